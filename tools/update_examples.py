"""Refreshes the outputs in the docs' console blocks: `python -m tools.update_examples [PAGE]...`.

An output that holds a `...` line was abridged by its author, and is left alone.
"""

import argparse
import sys
import tempfile
import textwrap
from pathlib import Path

from tools import examples
from tools.examples import Block


def update(page: Path) -> None:
    lines = page.read_text("utf-8").splitlines(keepends=True)
    # From the end, so that the blocks still to come keep their line numbers.
    for block in reversed(examples.blocks(page)):
        if block.language != "console":
            continue
        if block.needs_shared and not examples.SHARED.is_dir():
            print(f"{block.place}: skipped, for want of ../shared", file=sys.stderr)
            continue
        indent = lines[block.line - 1].partition("`")[0]
        end = block.line + block.text.count("\n")
        lines[block.line : end] = [textwrap.indent(_refreshed(block), indent)]
    page.write_bytes("".join(lines).encode())


def _refreshed(block: Block) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        outputs = examples.console_outputs(block, Path(scratch))
    text = ""
    for shown, actual in zip(examples.exchanges(block), outputs, strict=True):
        is_right = shown.matches(actual)
        if shown.is_abridged and not is_right:
            print(f"{block.place}: edit this abridged output by hand:\n{actual}", file=sys.stderr)
        kept = is_right or shown.is_abridged
        text += f"$ {shown.command}\n{shown.output if kept else examples.tidy(actual)}"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=examples.pages())
    try:
        for page in parser.parse_args().pages:
            update(page)
    except examples.ExampleFailed as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
