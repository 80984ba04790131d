"""`diff`: what the model saw in a message, against what it would have seen."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial

from msgspec import Struct

from siftkit.engine.ledger.loss import FULL
from siftkit.engine.ledger.trace import Position, Use
from siftkit.errors import SettingError
from siftkit.history.headings import heading_of
from siftkit.history.history import History
from siftkit.history.job import Job, SessionInScope
from siftkit.history.visit import visit_sessions
from siftkit.measure.uses import sent_text
from siftkit.reports import words
from siftkit.reports.naming import fields_of
from siftkit.reports.report import Report, Row
from siftkit.scenario.choices import (
    DEFAULT_COMPRESSOR,
    Choices,
    Scenario,
    switched_off,
    with_policy,
)
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.prepare import inspect, need_text, with_uses
from siftkit.session.jsontext import well_formed
from siftkit.session.model import Session
from siftkit.session.names import PI
from siftkit.stages.inspection import Inspection, Mapper
from siftkit.stages.stage import Phase, Remark, placeholder_stage

KEPT, CUT, NEW, NEEDED, GAP = " ", "-", "+", "!", "@"
_CONTEXT_LINES = 2

Rank = tuple[int, int, int]


class _Loss(Struct):
    """What a scenario hides of one message."""

    outcome: str
    tokens_left: float
    uses: list[tuple[Position, Use]] = []  # that needed what was hidden, each with its reply

    @property
    def edits(self) -> int:
        return len({(reply, use.edit) for reply, use in self.uses if use.edit is not None})


class _Shown(Struct):
    row: Row
    original: str
    left: str
    needed: set[str]
    rank: Rank
    identity: object  # a fork repeats its parent's messages


def _scenario(choices: Choices, agent: str = PI) -> Scenario:
    """sift, unless the options name something else that hides text."""
    asked = Choices(choices.options).resolve({})
    names_another = asked.stages or not asked.settings.policy_class.keeps_recorded
    own = switched_off() | {DEFAULT_COMPRESSOR: not names_another} | with_policy(choices.options)
    return choices.resolve({}, agent=agent).but(own)


def _losses(session: SessionInScope, scenario: Scenario) -> dict[Position, _Loss]:
    simulation, steps = session.simulation, session.trace.steps
    changes, run = simulation.changes(scenario.stages), simulation.replay(scenario, FULL)
    losses = {at: _Loss("rewritten", each.size.tokens) for at, each in changes.rewrites.items()}
    needs: defaultdict[Position, dict[tuple[Position, Use], None]] = defaultdict(dict)
    for reply, use, message in simulation.ledger.evidence.hidden_uses(changes):
        needs[message][reply, use] = None
    first_edited: dict[Position, Position] = {}
    for made_at, edits in sorted((*changes.edits.items(), *run.edits.items())):
        for edit in edits:
            if edit.keeps is not None and first_edited.setdefault(edit.target, made_at) == made_at:
                losses[edit.target] = _Loss("masked", edit.size.tokens)
    tree = simulation.ledger.tree
    start = 0
    for each in run.on_active_branch:
        cut = tree.depths[each.first_kept]
        for at in tree.active[start:cut] if not each.recorded else ():
            if steps[at].tool:
                losses.setdefault(at, _Loss("summarised", 0.0))
        start = max(start, cut)
    for reread in run.rereads:
        depth = tree.depths[reread.message]
        if depth < reread.kept:
            losses[reread.message] = _Loss("summarised", 0.0)
        needs[reread.message].update(dict.fromkeys((reread.reply, use) for use in reread.uses))
    for message in needs.keys() & losses.keys():
        losses[message].uses = list(needs[message])
    return losses


def _ranks(
    session: SessionInScope, losses: dict[Position, _Loss], riskiest: bool
) -> dict[Position, Rank]:
    """The messages that qualify; the highest rank comes first."""
    return {
        at: (
            loss.edits * riskiest,
            len(loss.uses) * riskiest,
            round(session.trace.steps[at].size.tokens) - round(loss.tokens_left),
        )
        for at, loss in losses.items()
        if session.counted[at] and (loss.uses or not riskiest)
    }


class _TopJob(Job[list[Rank]], frozen=True):
    choices: Choices
    count: int
    riskiest: bool
    result = list[Rank]

    def scenarios(self, own: Scenario) -> list[Scenario]:
        return [_scenario(self.choices)]

    def run(self, session: SessionInScope) -> list[Rank]:
        scenario = _scenario(self.choices, session.trace.agent)
        ranks = _ranks(session, _losses(session, scenario), self.riskiest)
        return heapq.nlargest(self.count, ranks.values())


def _narrow_to_the_top(history: History, count: int, riskiest: bool) -> History:
    """Ranking needs only numbers, which are cached; the texts are then read for a few files."""
    sources = history.sources
    if len(sources) <= count or any(source.size is None for source in sources):
        return history
    sessions = history.survey(_TopJob(history.choices, count, riskiest))
    if not sessions[0].staged:  # those bear the names of other files
        ranked = [(rank, each.file) for each in sessions for rank in each.result]
        top = heapq.nlargest(count, ranked, key=lambda item: item[0])
        files = {file for _, file in top} or {sessions[0].file}
        return history.but(sources=[source for source in sources if source.label in files])
    return history


def diff(
    history: History, line: int | None = None, count: int = 3, riskiest: bool = False
) -> Report:
    scenario = _scenario(history.choices)
    if line is None:
        history = _narrow_to_the_top(history, count, riskiest)
    chosen: dict[object, _Shown] = {}
    visitor = partial(_of_session, history, line, count, riskiest)
    for number, found in enumerate(visit_sessions(history, visitor, keep_images=False)):
        if number and line is not None:
            raise SettingError(
                "--line needs one session; name its file, or give --last or --session"
            )
        every = [*chosen.values(), *(each for each in found if each.identity not in chosen)]
        top = heapq.nlargest(count, every, key=lambda each: each.rank)
        chosen = {each.identity: each for each in top}
    if line is not None and not chosen:
        raise SettingError(
            f"--line {line} is not a tool result; `siftkit diff --largest 10` lists some"
        )
    shown = list(chosen.values())
    rows: list[Row] = [each.row | {"diff": well_formed("\n".join(_lines(each)))} for each in shown]
    return Report(rows, [], None, _verdict(scenario, shown, riskiest))


def _verdict(scenario: Scenario, shown: list[_Shown], riskiest: bool) -> str:
    titles = [each.title for each in scenario.stages]
    subject = (
        words.listed(titles + ["compaction"] * (not scenario.settings.policy_class.keeps_recorded))
        or "it"
    )
    if not shown:
        if riskiest:
            return f"The model needed nothing that {subject} would cut."
        return f"{subject} would change no result."
    if all(each.original == each.left for each in shown):
        return f"{subject} would leave this result alone ({shown[0].row['outcome']})."
    return (
        f"{subject} would cut {sum(each.row['removed_tokens'] for each in shown):,} tokens from"
        f" {words.counted(len(shown), 'result')},"
        f" of which the model later needed {sum(bool(each.needed) for each in shown)}"
        f" ({CUT} cut, {NEW} added, {NEEDED} cut and needed later)."
    )


def _of_session(
    history: History,
    line: int | None,
    count: int,
    riskiest: bool,
    session: Session,
    measured: MeasuredSession,
    mapper: Mapper,
) -> Iterator[list[_Shown]]:
    need_text(measured, "diff")
    scenario = _scenario(history.choices, measured.trace.agent)
    stages = scenario.stages
    measured, looks = inspect(session, with_uses(session, measured), stages, stages, mapper)
    trace, texts = measured.trace, dict[Position, str]()
    in_scope = SessionInScope(measured, scenario, history.scope.counted(trace))
    remarks: dict[Position, Remark] = {}
    edited: dict[Position, str] = {}
    for stage, look in looks.items():
        edited |= look.edited_texts
        if stage.phase == Phase.RESULT:
            own = in_scope.simulation.own_changes(stages, stage).rewrites
            texts |= {at: look.texts[at] for at in look.texts.keys() & own}
            remarks |= in_scope.simulation.remarks(stages, stage)
    losses = _losses(in_scope, scenario)
    ranks = _ranks(in_scope, losses, riskiest)
    wanted = heapq.nlargest(count, sorted(ranks), key=ranks.__getitem__)
    if line is not None:
        at_line = (at for at, step in enumerate(trace.steps) if step.line == line)
        wanted = [at for at in at_line if trace.steps[at].tool or at in losses]
    pieces = Inspection(session, trace).piece_texts
    masking = placeholder_stage(stages)
    placeholder = masking.placeholder if masking else ""
    named = {"agent": trace.agent} | fields_of(heading_of(session), trace.started, history.zone)
    shown = []
    for position in wanted:
        step, entry, remark = (
            trace.steps[position],
            session.entries[position],
            remarks.get(position),
        )
        original = entry.content.text
        if not step.tool:
            original = sent_text(entry.content, step).decode()
        loss = losses.get(position) or _Loss("rewritten", step.size.tokens)
        left = {"masked": edited.get(position, placeholder), "summarised": ""}.get(loss.outcome)
        outcome = loss.outcome if left is not None or position in texts else "unchanged"
        row = {
            "file": measured.staging.file if measured.staging else session.file,
            **named,
            "line": step.line,
            "tool": step.tool or "(reply)",
            "outcome": remark.label if remark and left is None else outcome,
            "kind": (remark.kind or None)
            if remark and left is None and position in texts
            else None,
            "tokens": round(step.size.tokens),
            "compressed_tokens": round(loss.tokens_left),
            "removed_tokens": round(step.size.tokens) - round(loss.tokens_left),
            "risky_edits": loss.edits,
            "first_needed_at_line": min(
                (trace.steps[at].line for at, _ in loss.uses), default=None
            ),
        }
        needed = {pieces[use.piece].decode(errors="replace") for _, use in loss.uses} - {""}
        left = texts.get(position, original) if left is None else left
        rank = ranks.get(position, (0, 0, 0))
        shown.append(_Shown(row, original, left, needed, rank, (step.time, hash(original))))
    yield shown


def _lines(result: _Shown) -> Iterator[str]:
    before, after = result.original.split("\n"), result.left.split("\n") if result.left else []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        yield f"{GAP} line {group[0][1] + 1}"
        for change, start, end, new_start, new_end in group:
            if change == "equal":
                yield from (f"{KEPT} {line}" for line in before[start:end])
                continue
            for line in before[start:end]:
                yield f"{NEEDED if any(text in line for text in result.needed) else CUT} {line}"
            yield from (f"{NEW} {line}" for line in after[new_start:new_end])
