"""Times siftkit's commands beside the floor and other tools, and prints Markdown tables.

  python -m benchmarks.run                     everything; the inputs take 2.4 GB of disk
  python -m benchmarks.run --only targets      just what the targets need
  python -m benchmarks.run --only 49mb real --commands stats savings --repeats 5

The other tools need npm and Node 22 or later on PATH. For the growth with the size of one tool
result, see benchmarks/sift_core.py.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import inputs, tables
from benchmarks.jobs import LABELS, PLAN, Bench
from benchmarks.measure import Failed
from benchmarks.peers import PEERS, time_peer
from benchmarks.targets import TARGETS, Results

_WITH_PEERS = ("real", "49mb", "100mb", "1gb")


def choose(only: Sequence[str], jobs: Sequence[str]) -> dict[str, list[str]]:
    """The jobs for each input. A job that is named runs on every input that is named."""
    needed = {case for target in TARGETS for case in target.cases}
    named = [name for name in PLAN if name in only]
    chosen = {}
    for name in named or PLAN:
        planned = PLAN[name] + list(PEERS) * (name in _WITH_PEERS)
        if jobs:
            planned = [job for job in jobs if named or job in planned]
        if "targets" in only:
            planned = [job for job in planned if (name, job) in needed]
        if planned:
            chosen[name] = planned
    return chosen


def time_input(name: str, path: Path, jobs: Sequence[str], bench: Bench, results: Results) -> None:
    results.floors[name] = bench.floor(path)
    for job in jobs:
        print(f"timing {job} on {name}", file=sys.stderr)
        case = (name, job)
        try:
            if job == "tune":
                results.settings_tried[name] = bench.settings_tried(path)
            if job in PEERS:
                results.first[case] = time_peer(job, path, bench)
            else:
                results.first[case], results.again[case] = bench.first_and_again(job, path)
        except Failed as failure:
            results.failures[case] = str(failure)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.run",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for flag, names in (("--only", ["targets", *PLAN]), ("--commands", [*LABELS, *PEERS])):
        parser.add_argument(
            flag, nargs="+", choices=names, default=[], metavar="NAME", help=", ".join(names)
        )
    parser.add_argument("--repeats", type=int, default=3, help="best of this many (default: 3)")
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
    """The status is 1 if a siftkit command failed. A missed target is only reported."""
    options = _parse(arguments)
    bench, results = Bench(options.scratch.resolve(), options.repeats), Results()
    print(tables.conditions(options.repeats))
    for name, jobs in choose(options.only, options.commands).items():
        path = inputs.prepare(name, bench.scratch, options.real.resolve())
        if not path.exists():
            print(f"Not measured: {inputs.DESCRIPTIONS[name]}, for want of {path}; see --real.\n")
            continue
        time_input(name, path, jobs, bench, results)
        print(tables.input_table(name, path, jobs, results), flush=True)
    print(tables.target_table(results))
    return int(any(job not in PEERS for _, job in results.failures))


if __name__ == "__main__":
    sys.exit(main())
