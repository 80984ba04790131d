"""Billing each request once, though forks copy it and parents repeat their subagents' spend."""

from collections.abc import Sequence

from msgspec import Raw, Struct, msgpack

from siftkit.engine.ledger.trace import METADATA, Position, Subagent, Trace
from siftkit.history.cache import Cache
from siftkit.history.families import Families, Family, family_of
from siftkit.session.usage import Usage, total_usage


class Fingerprint(Struct, array_like=True, gc=False):
    position: Position
    identity: str
    content: str


class Claims(Struct):
    """What one session says that it spent."""

    started: float
    prints: list[Fingerprint]
    family: Family
    may_share: bool  # some of it may be another session's


class BilledElsewhere(Struct, frozen=True):
    """What in a session is paid for by another."""

    copies: tuple[Position, ...] = ()
    children: tuple[tuple[Position, Usage], ...] = ()  # what subagents' own sessions hold of a step

    def __bool__(self) -> bool:
        return bool(self.copies or self.children)


def claims_of(trace: Trace) -> Claims:
    prints = []
    for position, step in enumerate(trace.steps):
        if step.identity or step.stamp:
            # The share of a running total that falls to an entry depends on the rest of its file.
            usage = step.usage if step.kind != METADATA else None
            tokens = f"{usage.prompt}+{usage.output}" if usage else ""
            identity = step.identity and f"{step.identity} {tokens}"
            prints.append(Fingerprint(position, identity, step.stamp and f"{step.stamp} {tokens}"))
    predates = bool(prints) and trace.steps[prints[0].position].time < trace.started
    family = family_of(trace)
    return Claims(trace.started, prints, family, trace.is_fork or predates or bool(family.reports))


def settle(trace: Trace, share: BilledElsewhere) -> None:
    """Take out of a trace's own spend what others pay for."""
    for position in share.copies:
        trace.steps[position].is_copy = True
    for position, held in share.children:
        step = trace.steps[position]
        if step.usage:
            rest = total_usage([step.usage], less=[held])
            step.usage = rest if rest.tokens else None
        step.subagents = _without(step.subagents, held) if step.usage else ()


def _without(subagents: tuple[Subagent, ...], held: Usage) -> tuple[Subagent, ...]:
    """Leave out the subagent that spent this, or take it from one that stands for several."""
    for number, child in enumerate(subagents):
        if child.usage == held:
            return subagents[:number] + subagents[number + 1 :]
    if len(subagents) != 1:
        return subagents
    return (Subagent(total_usage([subagents[0].usage], less=[held]), subagents[0].link),)


def divided(
    claims: list[Raw], files: list[str], cache: Cache | None
) -> tuple[dict[int, BilledElsewhere], dict[int, int]]:
    """Give each session's share unless it is empty, and each subagent's parent, by index."""
    if len(claims) < 2 or not cache:
        return _divided(claims, files)
    key = cache.key("shares", claims, [each.encode(errors="replace") for each in files])
    if (stored := cache.get(key)) is None:
        cache.put(key, stored := msgpack.encode(_divided(claims, files)))
    return msgpack.decode(stored, type=tuple[dict[int, BilledElsewhere], dict[int, int]])


def _divided(
    claims: list[Raw], files: list[str]
) -> tuple[dict[int, BilledElsewhere], dict[int, int]]:
    sessions = list(map(msgpack.Decoder(Claims).decode, claims))
    copies = _copies(sessions)
    families = Families([each.family for each in sessions], files, copies)
    shares = {
        at: BilledElsewhere(own, tuple(families.held.get(at, ()))) for at, own in enumerate(copies)
    }
    return {at: share for at, share in shares.items() if share}, families.parents


def _copies(sessions: Sequence[Claims]) -> list[tuple[Position, ...]]:
    """Find each session's copies. A request is billed to the oldest session that holds it."""
    seen, copies = _Seen(), list[tuple[Position, ...]]([()] * len(sessions))
    ages = [(each.started, len(each.prints)) for each in sessions]
    for at in sorted(range(len(sessions)), key=ages.__getitem__):
        copies[at] = tuple(seen.copies_among(sessions[at].prints))
    return copies


class _Seen:
    def __init__(self) -> None:
        self._identities: set[str] = set()
        self._contents: dict[str, bool] = {}  # whether that copy had an id

    def copies_among(self, prints: list[Fingerprint]) -> list[Position]:
        copies = [each.position for each in prints if self._has(each)]
        self._identities.update([each.identity for each in prints if each.identity])
        for each in prints:
            if each.content and (not each.identity or each.content not in self._contents):
                self._contents[each.content] = bool(each.identity)
        return copies

    def _has(self, mark: Fingerprint) -> bool:
        if mark.identity in self._identities:
            return True
        had_id = self._contents.get(mark.content)
        return had_id is not None and not (had_id and mark.identity)
