"""`diff`: what the model saw in a tool result, against what it would have seen."""

import heapq
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec import Struct

from siftkit.errors import InputError, SettingError
from siftkit.history.history import History
from siftkit.history.job import Case, Job
from siftkit.history.task import sessions_in
from siftkit.history.workers import Workers
from siftkit.ledger.trace import Trace
from siftkit.reports import words
from siftkit.reports.report import Report, Row
from siftkit.session.find import Source
from siftkit.session.jsontext import well_formed
from siftkit.session.model import Session
from siftkit.settings.model import Settings
from siftkit.stages import sift
from siftkit.stages.compress import Compression
from siftkit.stages.prepare import traced

KEPT, CUT, NEW, NEEDED, GAP = " ", "-", "+", "!", "@"
_CONTEXT_LINES = 2

Rank = tuple[int, int, int]


class _Result(Struct):
    row: Row
    original: str
    compressed: str
    needed: set[str]
    rank: Rank


def _ranks(
    trace: Trace, settings: Settings, counted: list[bool], riskiest: bool
) -> dict[int, Rank]:
    """By position, the results that qualify; the highest rank comes first."""
    steps = trace.steps
    changed = sift.compressed(steps, settings)
    edits = Counter(sift.risky_edits(steps, changed).values())
    uses = Counter(result for _, need in sift.live_needs(steps, changed) for result in need.results)
    return {
        at: (
            edits[at] * riskiest,
            uses[at] * riskiest,
            round(steps[at].bulk.tokens) - round(bulk.tokens),
        )
        for at, bulk in changed.items()
        if counted[at] and (uses[at] or not riskiest)
    }


class _TopJob(Job[list[Rank]], frozen=True):
    count: int
    riskiest: bool
    result = list[Rank]

    def needs_sift(self, settings: Settings) -> bool:
        return True

    def run(self, case: Case) -> list[Rank]:
        ranks = _ranks(case.trace, case.settings, case.counted, self.riskiest)
        return heapq.nlargest(self.count, ranks.values())


def _holding_the_top(history: History, count: int, riskiest: bool) -> list[Source]:
    """Ranking needs only numbers, which are cached; the texts are then read for a few files."""
    sources = history.sources
    if len(sources) <= count or any(source.size is None for source in sources):
        return sources
    sessions = history.survey(_TopJob(count, riskiest))
    if sessions[0].staged:  # these bear the names of other files
        return sources
    ranked = [(rank, each.file) for each in sessions for rank in each.result]
    top = heapq.nlargest(count, ranked, key=lambda item: item[0])
    files = {file for _, file in top} or {sessions[0].file}
    return [source for source in sources if source.label in files]


def diff(
    history: History, line: int | None = None, count: int = 3, riskiest: bool = False
) -> Report:
    settings = history.choices.resolve({})
    sources = history.sources if line is not None else _holding_the_top(history, count, riskiest)
    results = _results(history, sources, settings, line, riskiest)
    if line is not None:
        chosen = list(results)
        if not chosen:
            raise SettingError(
                f"--line {line} is not a tool result; `siftkit diff --largest 10` lists some"
            )
    else:
        chosen = heapq.nlargest(count, results, key=lambda each: each.rank)
    rows: list[Row] = [each.row | {"diff": well_formed("\n".join(_lines(each)))} for each in chosen]
    if not rows:
        verdict = (
            "The model needed nothing that sift would cut."
            if riskiest
            else "sift would change no result."
        )
    elif all(each.original == each.compressed for each in chosen):
        verdict = f"sift would leave this result alone ({rows[0]['outcome']})."
    else:
        verdict = (
            f"sift would cut {sum(row['removed_tokens'] for row in rows):,} tokens from"
            f" {words.counted(len(rows), 'result')},"
            f" of which the model later needed {sum(bool(each.needed) for each in chosen)}"
            f" ({CUT} cut, {NEW} added, {NEEDED} cut and needed later)."
        )
    return Report(rows, [], None, verdict)


def _results(
    history: History, sources: list[Source], settings: Settings, line: int | None, riskiest: bool
) -> Iterator[_Result]:
    failures: dict[Source, InputError | None] = {}
    seen: set[object] = set()  # a fork repeats its parent's results
    sessions = 0
    with Workers(history.jobs) as workers:
        for done, source in enumerate(sources, 1):
            workers.prepare_to_share(source.size)
            try:
                for session in sessions_in(source, history.scope):
                    sessions += 1
                    if line is not None and sessions > 1:
                        raise SettingError("--line needs one session; name its file")
                    yield from _of_session(
                        history, session, settings, line, riskiest, workers, seen
                    )
            except InputError as failure:
                if history.strict:
                    raise
                failures[source] = failure
            history.progress(done / len(sources))
    history.sort_failures(failures)
    if not sessions:
        raise history.nothing_found()


def _of_session(
    history: History,
    session: Session,
    settings: Settings,
    line: int | None,
    riskiest: bool,
    workers: Workers,
    seen: set[object],
) -> Iterator[_Result]:
    session, trace, staging = traced(session, history.catalogue, settings.tokenizer)
    if trace.sift_ran:
        raise InputError(
            "sift has already run on it, so the originals are gone; give diff the recorded session"
        )
    file, steps = staging.file if staging else session.file, trace.steps
    history.report_problems(file, trace.problems, staged=bool(staging))
    compression = Compression(session, trace, mapper=workers.share)
    changed = sift.compressed(steps, settings)
    ranks = _ranks(trace, settings, history.scope.counted(trace), riskiest)
    risky = list(sift.risky_edits(steps, changed).values())
    evidence = [
        each
        for each in compression.evidence
        if all(result in changed for result in each.need.results)
    ]
    for position, step in enumerate(steps):
        wanted = position in ranks if line is None else step.line == line and step.sifted
        original = compression.originals.get(position, "")
        if not wanted or not step.sifted or (identity := (step.time, hash(original))) in seen:
            continue
        seen.add(identity)
        uses = [each for each in evidence if position in each.need.results]
        after = changed.get(position, step.bulk)
        row = {
            "file": file,
            "line": step.line,
            "tool": step.tool,
            "outcome": sift.label(step, settings),
            "kind": step.sifted.kind if position in changed else None,
            "tokens": round(step.bulk.tokens),
            "compressed_tokens": round(after.tokens),
            "removed_tokens": round(step.bulk.tokens) - round(after.tokens),
            "risky_edits": risky.count(position),
            "first_needed_at_line": min((steps[each.reply].line for each in uses), default=None),
        }
        text = compression.outcomes[position].text if position in changed else None
        yield _Result(
            row,
            original,
            text or original,
            {each.text for each in uses},
            ranks.get(position, (0, 0, 0)),
        )


def _lines(result: _Result) -> Iterator[str]:
    before, after = result.original.split("\n"), result.compressed.split("\n")
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        yield f"{GAP} line {group[0][1] + 1}"
        for change, start, end, new_start, new_end in group:
            if change == "equal":
                yield from (f"{KEPT} {line}" for line in before[start:end])
                continue
            for line in before[start:end]:
                yield f"{NEEDED if any(text in line for text in result.needed) else CUT} {line}"
            yield from (f"{NEW} {line}" for line in after[new_start:new_end])
