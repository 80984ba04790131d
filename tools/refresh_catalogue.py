"""Rebuilds the bundled model catalogue from Pi's npm package.

`python -m tools.refresh_catalogue [VERSION | TARBALL]`. The samples are priced from the catalogue,
so run `python -m tools.make_samples` afterwards.
"""

import argparse
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import orjson

from tools.madeup.provider import CATALOGUE

PACKAGE = "@earendil-works/pi-ai"
_DATA_FOLDER = PurePosixPath("package/dist/providers/data")
_KEPT_FIELDS = ("provider", "id", "contextWindow", "maxTokens", "cost", "promptCache")


class RefreshError(Exception):
    """The package could not be fetched, or holds no catalogue."""


def fetch(version: str, folder: Path) -> Path:
    """Have npm put the package's tarball into an empty folder."""
    npm = shutil.which("npm")
    if npm is None:
        raise RefreshError("npm is not installed; give the path of a tarball instead")
    command = [npm, "pack", "--ignore-scripts", f"{PACKAGE}@{version}"]
    packed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if packed.returncode:
        raise RefreshError(f"npm could not fetch {PACKAGE}@{version}:\n{packed.stderr.strip()}")
    return next(folder.glob("*.tgz"))


def _chat_models(tarball: Path) -> Iterator[dict[str, Any]]:
    with tarfile.open(tarball) as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            # The folder also holds a hidden manifest.
            if path.parent != _DATA_FOLDER or not path.match("[!.]*.json"):
                continue
            if file := archive.extractfile(member):
                for models in orjson.loads(file.read()).values():
                    yield from (model for key, model in models.items() if key.startswith("chat:"))


def _row(model: dict[str, Any]) -> dict[str, Any]:
    row = {field: model[field] for field in _KEPT_FIELDS if field in model}
    if model.get("compat", {}).get("supportsMidConvoSystemMessages"):
        row["midConvoSystem"] = True
    return row


def catalogue_text(tarball: Path) -> bytes:
    """A JSON array with one model a line, so that a refresh gives a readable diff."""
    rows = sorted(map(_row, _chat_models(tarball)), key=lambda row: (row["provider"], row["id"]))
    if not rows:
        raise RefreshError(f"{tarball.name} has no chat models in {_DATA_FOLDER}")
    return b"[\n" + b",\n".join(map(orjson.dumps, rows)) + b"\n]\n"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=f"Rebuild the model catalogue from {PACKAGE}.")
    parser.add_argument(
        "source", nargs="?", default="latest", help="a version (default: latest) or a .tgz file"
    )
    parser.add_argument("--output", type=Path, default=CATALOGUE, help="default: the bundled file")
    options = parser.parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory() as folder:
            is_local = options.source.endswith((".tgz", ".tar.gz"))
            tarball = Path(options.source) if is_local else fetch(options.source, Path(folder))
            options.output.write_bytes(catalogue_text(tarball))
    except (RefreshError, OSError, tarfile.TarError) as error:
        parser.exit(2, f"error: {error}\n")
    print(f"Wrote {options.output} from {tarball.name}")


if __name__ == "__main__":
    main()
