"""Billing each request once, though forks copy it and parents repeat their subagents' spend."""

from collections.abc import Sequence
from copy import copy

from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger.trace import METADATA, Position, Subagent, Trace
from siftkit.history.subagent_spend import Families, Family, family_of
from siftkit.scenario.measured import MeasuredSession
from siftkit.session.usage import Usage, total_usage


class Claims(Struct, array_like=True):
    """Lists what one session says that it spent, so that others' copies can be recognised.

    The three lists run in parallel, with an item for each step that has an id or a time.
    """

    started: float
    positions: list[Position]
    by_id: list[str]  # the step's id and tokens, or "" if it has no id
    by_time: list[str]  # its time and tokens, or "" if it has no time
    family: Family
    may_share: bool  # some of it may be another session's


class BilledElsewhere(Struct, frozen=True):
    """Says what in a session is paid for by another."""

    copies: tuple[Position, ...] = ()
    children: tuple[tuple[Position, Usage], ...] = ()  # what subagents' own sessions hold of a step


def claims_of(trace: Trace) -> Claims:
    positions, by_id, by_time = [], [], []
    for position, step in enumerate(trace.steps):
        if step.identity or step.stamp:
            # The share of a running total that falls to an entry depends on the rest of its file.
            usage = step.usage if step.kind != METADATA else None
            tokens = f"{usage.prompt}+{usage.output}" if usage else ""
            positions.append(position)
            by_id.append(step.identity and f"{step.identity} {tokens}")
            by_time.append(step.stamp and f"{step.stamp} {tokens}")
    predates = bool(positions) and trace.steps[positions[0]].time < trace.started
    family = family_of(trace)
    may_share = trace.is_fork or predates or bool(family.reports)
    return Claims(trace.started, positions, by_id, by_time, family, may_share)


def settle(
    sessions: list[Claims], files: list[str]
) -> tuple[dict[int, BilledElsewhere], dict[int, int]]:
    """Return what is billed elsewhere in each session, and each subagent's parent, by index."""
    copies = _copies(sessions)
    families = Families([each.family for each in sessions], files, copies)
    elsewhere = {
        at: BilledElsewhere(own, tuple(families.held.get(at, ())))
        for at, own in enumerate(copies)
        if own or at in families.held
    }
    return elsewhere, families.parents


def own_spend(session: MeasuredSession, elsewhere: BilledElsewhere | None) -> MeasuredSession:
    """Return the session without the spend that others pay for."""
    if not elsewhere:
        return session
    steps = session.trace.steps[:]
    for position in elsewhere.copies:
        steps[position] = replace(steps[position], is_copy=True)
    for position, held in elsewhere.children:
        steps[position] = step = copy(steps[position])
        if step.usage:
            rest = total_usage([step.usage], less=[held])
            step.usage = rest if rest.tokens else None
        step.subagents = _without(step.subagents, held) if step.usage else ()
    return replace(session, trace=replace(session.trace, steps=steps))


def _without(subagents: tuple[Subagent, ...], held: Usage) -> tuple[Subagent, ...]:
    """Leave out the subagent that spent this, or take it from one that stands for several."""
    for number, child in enumerate(subagents):
        if child.usage == held:
            return subagents[:number] + subagents[number + 1 :]
    if len(subagents) != 1:
        return subagents
    return (Subagent(total_usage([subagents[0].usage], less=[held]), subagents[0].link),)


def _copies(sessions: Sequence[Claims]) -> list[tuple[Position, ...]]:
    """Find each session's copies. A request is billed to the oldest session that holds it."""
    billed, copies = _BilledRequests(), list[tuple[Position, ...]]([()] * len(sessions))
    ages = [(each.started, len(each.positions)) for each in sessions]
    for at in sorted(range(len(sessions)), key=ages.__getitem__):
        copies[at] = billed.copies_in(sessions[at])
        billed.add(sessions[at])
    return copies


class _BilledRequests:
    """Recognises a request by its id, or by its time where it or its original has no id."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._times: set[str] = set()
        self._times_without_id: set[str] = set()

    def add(self, claims: Claims) -> None:
        self._ids.update(filter(None, claims.by_id))
        self._times.update(filter(None, claims.by_time))
        if "" in claims.by_id:
            pairs = zip(claims.by_id, claims.by_time, strict=True)
            self._times_without_id.update(time for own_id, time in pairs if not own_id)

    def copies_in(self, claims: Claims) -> tuple[Position, ...]:
        if self._ids.isdisjoint(claims.by_id) and self._times.isdisjoint(claims.by_time):
            return ()
        steps = zip(claims.positions, claims.by_id, claims.by_time, strict=True)
        return tuple(
            position
            for position, own_id, time in steps
            if own_id in self._ids or time in (self._times_without_id if own_id else self._times)
        )
