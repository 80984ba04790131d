"""Times siftkit against its goals and against release 0.1.0, and prints Markdown tables.

  python -m benchmarks.run --write             the usual parts; goals and peers go into the manual
  python -m benchmarks.run --only first again  some parts
  python -m benchmarks.run --match compare     the goals whose row holds that text

The parts are first, again, growth and memory (goals), and commands (the time of each). Two more
run only when named: slow, the remaining goals on 1 GB; and peers, which needs npm and Node 22.
The inputs take 2.4 GB of disk. Release 0.1.0 is taken from this repository's git history.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import inputs, tables
from benchmarks.bench import Bench
from benchmarks.goals import GOALS, Goal

PAGE = inputs.ROOT / "docs" / "performance.md"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
_USUAL = ["first", "again", "growth", "memory", "commands"]


def chosen_goals(parts: Sequence[str], text: str = "") -> list[Goal]:
    return [goal for part in GOALS if part in parts for goal in GOALS[part] if text in goal.what]


def with_figures(page: str, figures: str) -> str:
    return _FIGURES.sub(lambda _: figures, page)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parts = [*GOALS, "commands", "peers"]
    parser.add_argument("--only", nargs="+", choices=parts, default=_USUAL, metavar="PART")
    parser.add_argument("--match", default="", metavar="TEXT")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--repeats", type=int, default=5, help="best of this many (default: 5)")
    parser.add_argument(
        "--real", type=Path, default=inputs.REAL_SESSIONS, help="a folder of real sessions"
    )
    parser.add_argument(
        "--scratch",
        type=Path,
        default=Path(tempfile.gettempdir()) / "siftkit-benchmarks",
        help="where inputs and other tools are kept between runs (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    """The status is 1 if something could not be measured. A missed goal is only reported."""
    options = _parse(arguments)
    bench = Bench(options.scratch.resolve(), options.real.resolve(), options.repeats)
    blocks, page = [], []

    def show(block: str, on_page: bool = True) -> None:
        blocks.append(block)
        page.extend([block] * on_page)
        print(block, flush=True)

    show(tables.conditions(options.repeats))
    if goals := chosen_goals(options.only, options.match):
        show(tables.goal_table(goals, bench))
    if "commands" in options.only and not options.match:
        show(tables.command_table(bench), on_page=False)
    if "peers" in options.only:
        show(tables.peer_table(bench))
    if options.write:
        PAGE.write_text(with_figures(PAGE.read_text(), "\n".join(page)))
    return int(any(tables.NOT_MEASURED in each for each in blocks))


if __name__ == "__main__":
    sys.exit(main())
