"""How the user's Pi is set up now: its compaction settings and its extensions."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from siftkit.compaction.parameters import ByModel
from siftkit.errors import InputError
from siftkit.ledger.cache_rules import LONG, SHORT
from siftkit.session.entries import listed, mapping, model_name, string
from siftkit.session.find import agent_folder, merged_settings, read_pi_file
from siftkit.session.jsontext import Json
from siftkit.settings.model import Values
from siftkit.settings.values import whole

_SIZES = {"reserveTokens": "reserve_tokens", "keepRecentTokens": "keep_recent_tokens"}


class PiSetup(Struct, frozen=True):
    sizes: Values = {}  # the reserves and keeps, as siftkit's settings
    compacts: bool = True
    extensions: tuple[str, ...] = ()  # packages, paths and file names, in lower case
    retention: str | None = None  # where the variable is set


def read_setup(environ: Mapping[str, str]) -> PiSetup:
    folders = [agent_folder(environ)]
    files = [read_pi_file(folders[0] / "settings.json")]
    if Path(".pi").is_dir() and _is_trusted(folders[0], files[0]):
        folders.append(Path(".pi"))
        files.append(read_pi_file(Path(".pi", "settings.json")))
    compaction = mapping(merged_settings(files[0], files[-1]).get("compaction"))
    extensions = [name for settings in files for name in _listed_extensions(settings)]
    for folder in folders:
        with suppress(OSError):
            extensions += _loaded_unlisted(folder / "extensions")
    retention = environ.get("PI_CACHE_RETENTION")
    return PiSetup(
        _sizes(compaction),
        compaction.get("enabled") is not False,
        tuple(name.lower() for name in extensions),
        (LONG if retention == LONG else SHORT) if retention else None,
    )


def _is_trusted(agent: Path, settings: Json) -> bool:
    """By the nearest saved decision. With none Pi asks, and the user is taken to agree."""
    decisions, here = read_pi_file(agent / "trust.json"), Path.cwd().resolve()
    for folder in (here, *here.parents):
        if isinstance(decision := decisions.get(str(folder)), bool):
            return decision
    return settings.get("defaultProjectTrust") != "never"


def _listed_extensions(settings: Json) -> list[str]:
    """Without a package whose extensions are filtered out, or a path that is excluded."""
    packages = [
        string(each) or string(mapping(each).get("source"))
        for each in listed(settings.get("packages"))
        if mapping(each).get("extensions") != []
    ]
    paths = map(string, listed(settings.get("extensions")))
    return packages + [path for path in paths if not path.startswith(("!", "-"))]


def _loaded_unlisted(folder: Path) -> list[str]:
    with os.scandir(folder) as items:
        return sorted(
            item.name
            for item in items
            if not item.name.startswith(".")
            and (item.is_dir() or item.name.endswith((".ts", ".js")))
        )


def _sizes(compaction: Json) -> Values:
    sizes: Values = {}
    for key, name in _SIZES.items():
        if compaction.get(key) is not None:
            sizes[name] = _size(compaction[key], key)
        by_model: ByModel = tuple(
            (model_key(model), _size(own[key], f"modelOverrides: {key}"))
            for model, own in sorted(mapping(compaction.get("modelOverrides")).items())
            if mapping(own).get(key) is not None
        )
        if by_model:
            sizes[f"model_{name}"] = by_model
    return sizes


def model_key(name: str) -> str:
    """A provider/id as traces hold it."""
    provider, _, model_id = name.partition("/")
    return f"{provider}/{model_name(model_id)}"


def _size(value: object, called: str) -> int:
    try:
        return whole()(value)
    except ValueError as error:
        raise InputError(f"Pi's settings.json: {called} {error}") from None
