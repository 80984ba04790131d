"""The yardstick: parse every line of the named file, or of the sessions in the named folder."""

import os
import sys

import orjson


def parse(path: str) -> None:
    with open(path, "rb") as file:
        for line in file:
            # Not contextlib.suppress, which would add to the time of every line.
            try:  # noqa: SIM105
                orjson.loads(line)
            except orjson.JSONDecodeError:
                pass


if __name__ == "__main__":
    if os.path.isfile(sys.argv[1]):
        parse(sys.argv[1])
    for folder, _, names in os.walk(sys.argv[1]):
        for name in names:
            if name.endswith(".jsonl"):
                parse(os.path.join(folder, name))
