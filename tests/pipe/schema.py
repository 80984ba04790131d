"""Describes what a staged session stores. `python -m tests.pipe.schema` records it.

Recording is for a format that no release has written yet. Once one has, raise `FORMAT_VERSION`
first, and upgrade the older data in `siftkit/pipe/records.py`.
"""

import json
import sys
from pathlib import Path

import msgspec
from msgspec import inspect as types

import siftkit
from siftkit.pipe.records import FORMAT_VERSION, StagedHeader

FROZEN_BY_RELEASE = {3: (0, 3)}
RECORDED = Path(__file__).parent / f"format{FORMAT_VERSION}/schema.txt"


def stored_fields(record):
    """Returns the fields of a record that reach a file."""
    return [each for each in record.fields if each.name != "limitations"]


def records():
    """Returns every stored class by its name."""
    found, waiting = {}, [types.type_info(StagedHeader)]
    while waiting:
        kind = waiting.pop()
        if isinstance(kind, types.StructType):
            found[kind.cls.__name__] = kind
            waiting += [each.type for each in stored_fields(kind)]
        else:
            waiting += _inner(kind)
    return dict(sorted(found.items()))


def default_of(field):
    has_factory = field.default_factory is not msgspec.NODEFAULT
    return json.loads(
        msgspec.json.encode(field.default_factory() if has_factory else field.default)
    )


def schema():
    """Returns a line for each field, with its type and default, and its place if that counts."""
    return "".join(
        f"{name}{f'[{place}]' * record.array_like}.{field.encode_name}: {_spelt(field.type)}"
        + ("\n" if field.required else f" = {json.dumps(default_of(field))}\n")
        for name, record in records().items()
        for place, field in enumerate(stored_fields(record))
    )


def _inner(kind):
    single = [getattr(kind, name, None) for name in ("item_type", "key_type", "value_type")]
    return [*getattr(kind, "types", ()), *getattr(kind, "item_types", ()), *filter(None, single)]


def _spelt(kind):
    if isinstance(kind, types.StructType):
        return kind.cls.__name__
    inner = ", ".join(map(_spelt, _inner(kind)))
    return type(kind).__name__.removesuffix("Type").lower() + f"[{inner}]" * bool(inner)


if __name__ == "__main__":
    release = tuple(map(int, siftkit.__version__.split(".")[:2]))
    if release >= FROZEN_BY_RELEASE[FORMAT_VERSION]:
        sys.exit(f"Format {FORMAT_VERSION} is released and cannot change; start the next one.")
    RECORDED.parent.mkdir(exist_ok=True)
    RECORDED.write_text(schema())
