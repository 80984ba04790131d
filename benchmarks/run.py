"""This times siftkit beside ccusage and a bare parse, and prints Markdown tables.

  python -m benchmarks.run --prepare   make the inputs (2.5 GB) and install ccusage, only
  python -m benchmarks.run --write     measure for a few minutes, and update docs/performance.md
  python -m benchmarks.run --growth    run the long checks of growth and memory instead

ccusage needs npm and Node 22. The status is 1 if something was not measured or is over its limit.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import inputs, peers, tables
from benchmarks.bench import Bench
from benchmarks.growth import GROWTH, MEMORY_LIMITS
from benchmarks.jobs import JOBS

PAGE = inputs.ROOT / "docs" / "performance.md"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
# Noise matters little in a long run, so no run is repeated after this much time.
_ENOUGH_SECONDS, _ENOUGH_SECONDS_FOR_EACH_JOB = 3.0, 0.4


def with_figures(page: str, figures: str) -> str:
    return _FIGURES.sub(lambda _: figures, page)


def _figures(bench: Bench) -> Iterator[str]:
    yield tables.conditions()
    yield tables.history_table(bench)
    yield tables.format_table(bench)
    yield tables.job_table(JOBS, Bench(bench.scratch, bench.real, _ENOUGH_SECONDS_FOR_EACH_JOB))
    yield tables.large_session_table(bench)


def _checks(bench: Bench) -> Iterator[str]:
    yield tables.growth_table(GROWTH, bench)
    yield tables.memory_table(MEMORY_LIMITS, bench)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    modes = parser.add_mutually_exclusive_group()
    for mode in ("--prepare", "--write", "--growth"):
        modes.add_argument(mode, action="store_true")
    parser.add_argument(
        "--real", type=Path, default=inputs.REAL_SESSIONS, help="a folder of real sessions"
    )
    parser.add_argument(
        "--scratch",
        type=Path,
        default=Path(tempfile.gettempdir()) / "siftkit-benchmarks",
        help="where inputs and ccusage are kept between runs (default: %(default)s)",
    )
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    bench = Bench(options.scratch.resolve(), options.real.resolve(), _ENOUGH_SECONDS)
    if options.prepare:
        peers.install(bench)
        for name in ("1gb", "new", "large", "images", *tables.FORMATS):
            bench.path(name)
        return 0
    bench.compile()
    blocks = []
    for block in _checks(bench) if options.growth else _figures(bench):
        print(block, flush=True)
        blocks.append(block)
    text = "\n".join(blocks)
    if options.write:
        PAGE.write_text(with_figures(PAGE.read_text(), text))
    return int(tables.NOT_MEASURED in text or tables.OVER in text)


if __name__ == "__main__":
    sys.exit(main())
