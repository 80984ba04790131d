"""Measure sift's core on generated text: its speed, and how the time grows with the size.

    python benchmarks/sift_core.py              # every shape
    python benchmarks/sift_core.py log json     # those named
    python benchmarks/sift_core.py --large 1    # 0.1 MB against 1 MB

Times are CPU time on one core. A growth of 10 is linear.
"""

import argparse
import gc
import json
import random
import time
from collections.abc import Callable
from typing import NamedTuple

from siftkit.sift.pipeline import compress

QUERY = "shell command output: grep -rn 'late refund' src"
WORDS = (
    *("the", "a", "of", "when", "late", "refund", "cart", "order", "vendor", "shelf", "price"),
    *("check", "build", "merge", "weekly", "quiet", "stale", "invoice", "parcel", "depot"),
)


class Shape(NamedTuple):
    """A text made of a head, any number of parts, and a tail."""

    part: Callable[[random.Random, int], str]
    head: str = ""
    tail: str = ""
    source_path: str | None = None

    def generate(self, size: int) -> str:
        rng = random.Random(0)
        parts = [self.head]
        while size > 0:
            parts.append(self.part(rng, len(parts)))
            size -= len(parts[-1].encode())
        return "".join(parts) + self.tail


def repeated(part: str, head: str = "", tail: str = "") -> Shape:
    return Shape(lambda rng, n: part * 64, head, tail)


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))


def prose(rng: random.Random, n: int) -> str:
    return f"{words(rng, 9).capitalize()}. Then {words(rng, rng.randint(3, 12))} {n}.\n"


def row(rng: random.Random, n: int) -> str:
    return json.dumps({"id": n, "name": words(rng, 3), "price": rng.randint(1, 999) / 4}) + ",\n"


def log_line(rng: random.Random, n: int) -> str:
    level = rng.choice(("INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"))
    return f"2026-05-03 10:{n % 60:02}:00 {level} {words(rng, rng.randint(3, 12))}\n"


def diff_file(rng: random.Random, n: int) -> str:
    body = "".join(f"{rng.choice('    +-')}{words(rng, 6)}\n" for _ in range(30))
    return f"diff --git a/{n}.py b/{n}.py\n--- a/{n}.py\n+++ b/{n}.py\n@@ -1,9 +1,9 @@\n{body}"


def function(rng: random.Random, n: int) -> str:
    body = "".join(f"    {rng.choice(WORDS)} = load({words(rng, 4)!r})\n" for _ in range(20))
    return f"def step_{n}(cart):\n{body}\n\n"


def mixed(rng: random.Random, n: int) -> str:
    logs = "".join(log_line(rng, n) for _ in range(3))
    return "".join(prose(rng, n) for _ in range(12)) + f'{{"step": {n}, "ok": true}}\n{logs}'


SHAPES = {
    "text": Shape(prose),
    "mixed": Shape(mixed, head="A line of prose.\n" * 200),
    "json": Shape(row, '{"items": [', "{}]}"),
    "json-table": Shape(row, "[", '{"id": 0}]'),
    "log": Shape(log_line),
    "search": Shape(lambda rng, n: f"src/{n // 40}.py:{n}:{words(rng, 7)}\n"),
    "diff": Shape(diff_file),
    "table": Shape(
        lambda rng, n: f"| {n:<9} | {words(rng, 3):<30} |\n", "| id | name |\n| --- | --- |\n"
    ),
    "csv": Shape(lambda rng, n: f'{n},"{words(rng, 2)}",{n % 7}\n', "id,name,shelf\n"),
    "config": Shape(lambda rng, n: f"# {words(rng, 6)}\n[s{n}]\nsize = {n}\nopen = true\n\n"),
    "html": Shape(
        lambda rng, n: f'<p>{words(rng, 12)} <a href="/{n}">more</a></p>\n',
        "<!doctype html><html><body>",
        "</body></html>",
    ),
    "code": Shape(function, source_path="steps.py"),
    # Shapes that cost square time, or a deep stack, when handled naively.
    "many-angles": repeated("<a "),
    "unclosed-tags": repeated("<x></y>"),
    "unclosed-quotes": repeated("<a \"b' "),
    "shielded-tags": repeated("<x/> and\n", "diff --git a/x b/x\n"),
    "many-brackets": repeated("["),
    "bracket-lines": repeated("[\n"),
    "deep-json": repeated("[" * 120 + "]" * 120 + " ", "See "),
    "unclosed-json": repeated('"[", ', "[" * 100),
    "sparse-rows": Shape(lambda rng, n: f'{{"key{n}": {n % 9}}},', "[", "{}]"),
    "one-line": Shape(lambda rng, n: words(rng, 20) + " "),
    "one-word": repeated("ab"),
    "blank-lines": repeated("\n", "A line of prose."),
    "cjk": Shape(lambda rng, n: "".join(map(chr, rng.choices(range(0x4E00, 0x4F00), k=90)))),
    "comma-lines": repeated("one, two.\n" * 49 + "[x\n"),
    "flat-keys": repeated("key: value\n" * 150 + "[x\n"),
    "html-lines": repeated("<html>\n" * 400 + "[x\n"),
    "dashed-hit": repeated("-1-a", "a.py:1:x\n" * 9 + "a", "/"),
    "slashed-warning": repeated("/", "ERROR x\n" * 60 + "warning: "),
    "deep-code": Shape(lambda rng, n: "(\n" * 64, "x = ", source_path="deep.js"),
    "broken-code": Shape(lambda rng, n: "/* a\n" * 64, source_path="broken.ts"),
    "raw-strings": Shape(lambda rng, n: 'r#" a\n' * 64, source_path="broken.rs"),
    "stray-brackets": Shape(lambda rng, n: "]a\n" * 64, source_path="broken.c"),
    "stray-arrows": Shape(lambda rng, n: "=> a\n" * 64, source_path="Broken.java"),
}


def cpu_seconds(text: str, source_path: str | None) -> float:
    """The best of as many as five runs, fewer if they are slow."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        gc.collect()
        started = time.process_time()
        compress(text, QUERY, source_path)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--large", type=float, default=5, metavar="MB", help="the larger size")
    options = parser.parse_args()
    if unknown := set(options.shapes) - SHAPES.keys():
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")

    sizes = options.large / 10, options.large
    print(f"{'shape':<16} {'route':<9} {sizes[0]:>6g} MB {sizes[1]:>6g} MB {'MB/s':>7} growth")
    for name in options.shapes or SHAPES:
        shape = SHAPES[name]
        small, large = (shape.generate(int(megabytes * 1e6)) for megabytes in sizes)
        route = compress(small, QUERY, shape.source_path).kind or "unchanged"
        short, long = cpu_seconds(small, shape.source_path), cpu_seconds(large, shape.source_path)
        speed = len(large.encode()) / 1e6 / long
        times = f"{short:>7.3f} s {long:>7.3f} s"
        print(f"{name:<16} {route:<9} {times} {speed:>7.1f} {long / short:>6.1f}", flush=True)


if __name__ == "__main__":
    main()
