"""Links between the sessions of parents and their subagents, which give no path away."""

import re

from blake3 import blake3

_PARTS_OF_A_PLAIN_PATH = 3  # the run's id, the run's number and "session.jsonl"


def link_to(path: str) -> str:
    """Hash the end of a session's path, which stays when its folder moves to another machine."""
    return blake3(_end_of(path).encode(errors="replace")).hexdigest(8)


def link_by_start(started: float) -> str:
    """Link by its start to a child whose path is not to be given away, even as a hash."""
    return f"@{started:.3f}"


def has_impersonal_link(path: str) -> bool:
    """Say whether its link is of ids and times alone, so that guessing it teaches nothing."""
    return bool(re.fullmatch(r"(?:[\da-fTZ_/.:-]|run|session)+", _end_of(path)))


def _end_of(path: str) -> str:
    parts = re.split(r"[/\\]+", re.sub(r"\.jsonl[^/\\]*\Z", "", path))
    has_own_id = sum(map(str.isdigit, parts[-1])) >= 8
    return "/".join(parts[-1:] if has_own_id else parts[-_PARTS_OF_A_PLAIN_PATH:])
