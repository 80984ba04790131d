"""Diffs: keep the biggest files and the most relevant hunks, with little context."""

import re
from collections.abc import Iterator

from siftkit.sift.compressors.diff_noise import changed_lines, without_noise
from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.omissions import keep_lines
from siftkit.sift.relevance import cjk_pairs, keyword_pattern, query_words
from siftkit.sift.stash import stash_key
from siftkit.sift.strings import parse_u64, size

_MIN_LINES = 50
_MAX_FILES = 20
_MAX_HUNKS = 10
_CONTEXT = 2

_STRUCTURE = re.compile(
    r"(?P<file>diff --(?:combined |cc |git a/.* b/))"
    r"|(?P<new>new file mode)|(?P<deleted>deleted file mode)"
    r"|(?P<rename>rename |copy |similarity |dissimilarity )"
    r"|(?P<binary>(?=Binary files ).* differ\Z)"
    r"|(?P<old_name>--- (?:a/.|/dev/null\Z))|(?P<new_name>\+\+\+ (?:b/.|/dev/null\Z))"
    r"|(?P<hunk>(?P<fence>@{2,4})(?=[^@]* -)(?=[^@+]*\+(?P<new_start>[0-9]+))"
    r"(?: [-+][0-9]++(?:,[0-9]++)?)+ ?(?P=fence))"
)
_IMPORTANT = keyword_pattern(
    "error exception failed failure fatal critical crash panic important note todo fixme hack xxx"
    " bug fix security auth password secret token"
)


class _Hunk:
    def __init__(self, header: int, new_start: int) -> None:
        self.header = header
        self.new_start = new_start
        self.numbers: list[int] = []
        self.body: list[str] = []

    def count(self, sign: str) -> int:
        return len(changed_lines(self.body, sign))

    def changes(self) -> int:
        return self.count("+") + self.count("-")

    def score(self, terms: list[str]) -> float:
        lowered = "\n".join(self.body).lower()
        score = min(self.changes() * 0.03, 0.3)
        for term in terms:
            if term in lowered:
                score += 0.2
        if _IMPORTANT.search(lowered):
            score += 0.3
        return min(score, 1.0)

    def kept_lines(self) -> list[int]:
        """The numbers of its header, and of the body lines that are changes or near one."""
        anchors = [index for index, line in enumerate(self.body) if line.startswith(("+", "-"))]
        if not anchors:
            return [self.header, *self.numbers[:_CONTEXT]]
        near = {index + step for index in anchors for step in range(-_CONTEXT, _CONTEXT + 1)}
        kept = (index for index, line in enumerate(self.body) if index in near or line[:1] == "\\")
        return [self.header, *map(self.numbers.__getitem__, kept)]


class _File:
    def __init__(self, header: int) -> None:
        self.heading = range(header, header + 1)
        """The lines before its first hunk."""
        self.renames: list[str] = []
        self.facts: dict[str, str] = {}
        """The last line of each other kind that `_STRUCTURE` knows."""
        self.hunks: list[_Hunk] = []

    def changes(self) -> int:
        return sum(hunk.changes() for hunk in self.hunks)

    def kept_hunk_lines(self, terms: list[str]) -> list[int]:
        hunks = self.hunks
        if len(hunks) > _MAX_HUNKS:
            best = sorted(hunks[1:-1], key=lambda hunk: -hunk.score(terms))[: _MAX_HUNKS - 2]
            hunks = sorted([hunks[0], *best, hunks[-1]], key=lambda hunk: hunk.new_start)
        return [number for hunk in hunks for number in hunk.kept_lines()]

    def digest(self, lines: list[str], hunk_lines: list[int]) -> Iterator[str]:
        yield lines[self.heading.start]
        yield from self.renames
        # Quirk: the real mode is lost.
        if "new" in self.facts:
            yield "new file mode 100644"
        elif "deleted" in self.facts:
            yield "deleted file mode 100644"
        if "binary" in self.facts:
            yield "Binary files differ"
            return
        yield from (self.facts[name] for name in ("old_name", "new_name") if name in self.facts)
        yield from map(lines.__getitem__, hunk_lines)


def compress(text: str, hints: Hints) -> Abridgement:
    denoised = without_noise(text)
    source = text if denoised is None else denoised
    lines = source.split("\n")
    files = _parse(lines) if len(lines) >= _MIN_LINES else []
    if not files:
        return Abridgement(source)

    kept = list(range(files[0].heading.start))
    digest = lines[: len(kept)]
    if len(files) > _MAX_FILES:
        files = sorted(files, key=lambda file: -file.changes())[:_MAX_FILES]
    terms = [*query_words(hints.query), *cjk_pairs(hints.query)]
    for file in files:
        hunk_lines = file.kept_hunk_lines(terms)
        kept += *file.heading, *hunk_lines
        digest += file.digest(lines, hunk_lines)
    digest.append(_totals(files))
    if denoised is None and 5 * len(digest) < 4 * len(lines):
        digest.append(
            f"[{len(lines)} lines compressed to {len(digest)}. "
            f"Retrieve full diff: hash={stash_key(text)}]"
        )

    outputs = [source, "\n".join(digest)]
    if denoised is None and hints.stash_file:
        outputs.append(keep_lines(text, kept, hints))
    return Abridgement(min(outputs, key=size))


def _parse(lines: list[str]) -> list[_File]:
    """Quirk: hunk lengths are not checked, and a file's facts count even inside a hunk."""
    files: list[_File] = []
    for number, line in enumerate(lines):
        found = _STRUCTURE.match(line)
        role = found and found.lastgroup
        if role == "file":
            files.append(_File(number))
        if not files:
            continue
        file = files[-1]
        if found and role == "hunk":
            file.hunks.append(_Hunk(number, parse_u64(found["new_start"]) or 0))
        elif role == "rename":
            file.renames.append(line)
        elif role:
            file.facts[role] = line
        elif file.hunks:
            file.hunks[-1].numbers.append(number)
            file.hunks[-1].body.append(line)
        if not file.hunks:
            file.heading = range(file.heading.start, number + 1)
    return files


def _totals(files: list[_File]) -> str:
    hunks = [hunk for file in files for hunk in file.hunks]
    added, deleted = (sum(hunk.count(sign) for hunk in hunks) for sign in "+-")
    omitted = sum(max(0, len(file.hunks) - _MAX_HUNKS) for file in files)
    omissions = f", {omitted} hunks omitted" if omitted else ""
    return f"[{len(files)} files changed, +{added} -{deleted} lines{omissions}]"
