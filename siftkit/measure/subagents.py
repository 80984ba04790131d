"""What a tool result says of the child sessions that it ran."""

import re
from collections.abc import Iterable

from blake3 import blake3

from siftkit.ledger.trace import Subagent
from siftkit.session.entries import listed, mapping, string
from siftkit.session.usage import Cost, Usage, parse_usage

_PARTS_OF_A_PLAIN_PATH = 3  # the run's id, the run's number and "session.jsonl"


def link_to(path: str) -> str:
    """The end of a session's path, which stays when its folder moves to another machine."""
    return blake3(_end_of(path).encode(errors="replace")).hexdigest(8)


def link_by_start(started: float) -> str:
    """For a child whose path is not to be given away, even as a hash."""
    return f"@{started:.3f}"


def has_impersonal_link(path: str) -> bool:
    """Whether its link is of ids and times alone, so that guessing it teaches nothing."""
    return bool(re.fullmatch(r"(?:[\da-fTZ_/.:-]|run|session)+", _end_of(path)))


def _end_of(path: str) -> str:
    parts = re.split(r"[/\\]+", re.sub(r"\.jsonl[^/\\]*\Z", "", path))
    has_own_id = sum(map(str.isdigit, parts[-1])) >= 8
    return "/".join(parts[-1:] if has_own_id else parts[-_PARTS_OF_A_PLAIN_PATH:])


def subagents_in(results: object) -> tuple[tuple[Subagent, ...], str]:
    """The children that spent anything, and the first model that they name."""
    children, model = [], ""
    for result in map(mapping, listed(results)):
        raw = mapping(result.get("usage"))
        cost = raw.get("cost")
        usage = parse_usage(raw if isinstance(cost, dict) else raw | {"cost": {"total": cost}})[0]
        if usage and usage.tokens:
            path = string(result.get("sessionFile"))
            children.append(Subagent(usage, path and link_to(path)))
            model = model or string(result.get("model"))
    return tuple(children), model


def total_usage(added: Iterable[Usage], less: Iterable[Usage] = ()) -> Usage:
    sums = [0.0] * 5
    for sign, usages in ((1, added), (-1, less)):
        for usage in usages:
            own = usage.input, usage.output, usage.cache_read, usage.cache_write, usage.cost.billed
            sums = [total + sign * amount for total, amount in zip(sums, own, strict=True)]
    plain, output, read, write = (max(int(count), 0) for count in sums[:4])
    return Usage(plain, output, read, write, cost=Cost(total=max(round(sums[4], 12), 0.0)))
