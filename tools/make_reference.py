"""Writes man/ and docs/commands.md from the commands' help: `python -m tools.make_reference`."""

from pathlib import Path

from tools.reference.commands import commands, program
from tools.reference.man import man_pages
from tools.reference.markdown import reference

ROOT = Path(__file__).resolve().parents[1]


def pages() -> dict[Path, str]:
    described = program(), commands()
    manuals = {ROOT / "man" / name: text for name, text in man_pages(*described).items()}
    return manuals | {ROOT / "docs" / "commands.md": reference(*described)}


def main() -> None:
    fresh = pages()
    for obsolete in set(ROOT.glob("man/*.1")) - set(fresh):
        obsolete.unlink()
    for path, text in fresh.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())


if __name__ == "__main__":
    main()
