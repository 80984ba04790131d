"""Billing each request once, though forks copy it and parents repeat their subagents' spend."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from msgspec import Raw, Struct, msgpack

from siftkit.history.cache import Cache
from siftkit.ledger.trace import Position, Trace
from siftkit.measure.subagents import link_by_start, link_to, total_usage
from siftkit.session.usage import Usage

Key = TypeVar("Key", bound=Hashable)


class Fingerprint(Struct, array_like=True, gc=False):
    position: Position
    identity: str
    content: str


class Child(Struct, array_like=True, gc=False):
    position: Position
    number: int  # among that result's subagents
    link: str
    tokens: str


class Claims(Struct):
    """What one session says that it spent."""

    started: float
    prints: list[Fingerprint]
    children: list[Child]
    tokens: str  # in all, for matching it with what a parent says of it
    may_share: bool  # some of it may be another session's
    link: str = ""


class Share(Struct, frozen=True):
    """What in a session is paid for by another."""

    copies: tuple[Position, ...] = ()
    children: tuple[tuple[Position, int], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.copies or self.children)


def _signature(usages: Iterable[Usage]) -> str:
    prompt = output = 0
    for usage in usages:
        prompt, output = prompt + usage.prompt, output + usage.output
    return f"{prompt}+{output}"


def claims_of(trace: Trace) -> Claims:
    prints, children, usages = [], [], []
    for position, step in enumerate(trace.steps):
        if step.identity or step.stamp:
            tokens = ""
            if usage := step.usage:
                tokens = f"{usage.prompt}+{usage.output}"
                usages.append(usage)
            identity = step.identity and f"{step.identity} {tokens}"
            prints.append(Fingerprint(position, identity, step.stamp and f"{step.stamp} {tokens}"))
        if step.subagents:
            children += [
                Child(position, number, child.link, _signature([child.usage]))
                for number, child in enumerate(step.subagents)
            ]
    predates = bool(prints) and trace.steps[prints[0].position].time < trace.started
    may_share = trace.is_fork or predates or bool(children)
    return Claims(trace.started, prints, children, _signature(usages), may_share, trace.link)


def settle(trace: Trace, share: Share) -> None:
    """Take out of a trace's own spend what others pay for."""
    for position in share.copies:
        trace.steps[position].is_copy = True
    for position, number in sorted(share.children, reverse=True):
        step = trace.steps[position]
        if step.usage:
            rest = total_usage([step.usage], less=[step.subagents[number].usage])
            step.usage = rest if rest.tokens else None
        step.subagents = step.subagents[:number] + step.subagents[number + 1 :]


def divided(
    claims: list[Raw], files: list[str], cache: Cache | None
) -> tuple[dict[int, Share], dict[int, int]]:
    """`divide` for encoded claims, by index and without the empty shares."""
    if len(claims) < 2 or not cache:
        return _divided(claims, files)
    key = cache.key("shares", claims, [each.encode(errors="replace") for each in files])
    if (stored := cache.get(key)) is None:
        cache.put(key, stored := msgpack.encode(_divided(claims, files)))
    return msgpack.decode(stored, type=tuple[dict[int, Share], dict[int, int]])


def _divided(claims: list[Raw], files: list[str]) -> tuple[dict[int, Share], dict[int, int]]:
    decoded = map(msgpack.Decoder(Claims).decode, claims)
    shares, parents = divide(dict(enumerate(decoded)), dict(enumerate(files)))
    return {at: share for at, share in shares.items() if share}, parents


def divide(
    sessions: Mapping[Key, Claims], files: Mapping[Key, str]
) -> tuple[dict[Key, Share], dict[Key, Key]]:
    """Each session's share, and each subagent's parent. A copy is billed to the oldest holder."""
    by_age = sorted(sessions, key=lambda key: (sessions[key].started, len(sessions[key].prints)))
    any_children = any(claims.children for claims in sessions.values())
    by_link = {
        link: key
        for key in (by_age if any_children else ())
        for link in (
            sessions[key].link or link_to(files[key]),
            link_by_start(sessions[key].started),
        )
    }
    by_tokens = {sessions[key].tokens: key for key in by_age}
    seen, shares, parents = _Seen(), {}, dict[Key, Key]()
    for key in by_age:
        claims, present, reported = sessions[key], [], set()
        for child in claims.children:
            found = by_link.get(child.link, by_tokens.get(child.tokens))
            if found is not None and found != key and parents.get(key) != found:
                parents.setdefault(found, key)
                present.append((child.position, child.number))
            elif child.link and (child.link, child.tokens) in reported:  # as by a later status call
                present.append((child.position, child.number))
            reported.add((child.link, child.tokens))
        shares[key] = Share(tuple(seen.copies_among(claims.prints)), tuple(present))
    return shares, parents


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
