"""`--last` and `--session`: finding one session by a look at each file's ends."""

import os
from collections import defaultdict
from pathlib import PurePath

from msgspec.structs import replace

from siftkit.agents.known import AGENTS
from siftkit.errors import InputError, SettingError
from siftkit.history.headings import header_of
from siftkit.history.scope import Scope, last_time
from siftkit.session.entry import Header
from siftkit.session.find import Source
from siftkit.session.jsontext import well_formed

_IDS_SHOWN = 3


def chosen(scope: Scope, sources: list[Source]) -> Scope:
    """Narrow the scope to just one session, if it asks for one."""
    if not (scope.last or scope.session):
        return scope
    if scope.last and any(each.size is None for each in sources):
        raise SettingError("--last chooses among files, and cannot read a pipe")
    headers = {each: header_of(each) for each in sources if each.size}
    found = {at: each for at, each in headers.items() if each and scope.has_session(each)}
    scope = _newest(scope, found) if scope.last else _by_id(scope, found)
    return replace(scope, subagents=_subagents(scope, headers))


def _subagents(scope: Scope, headers: dict[Source, Header | None]) -> tuple[str, ...]:
    """List the chosen session's descendants, but for those that are read with it anyway."""
    parents: list[Header] = []
    children = defaultdict[str, list[tuple[Source, Header]]](list)
    read_with = set[str]()
    for source, header in headers.items():
        if header and scope.has_session(header):
            parents.append(header)
            read_with.update(AGENTS[header.agent].peek.files_read_with(source.path))
        elif header and header.is_subagent and header.parent_path:
            children[header.parent_path].append((source, header))
    chosen_count = len(parents)
    for parent in parents:  # which grows as children are found
        own = children.pop(parent.link_name, [])
        parents += [header for source, header in own if source.path not in read_with]
    return tuple(well_formed(each.id) for each in parents[chosen_count:])


def _by_id(scope: Scope, found: dict[Source, Header]) -> Scope:
    ids = sorted({each.id for each in found.values()})
    if exact := [each for each in ids if each.casefold() == scope.session]:
        return replace(scope, exactly=(well_formed(exact[0]), None))
    if ids[1:]:
        more = " and others" * (len(ids) > _IDS_SHOWN)
        raise SettingError(
            f"--session {scope.session} fits {len(ids)} sessions; give more of the id:"
            f" {', '.join(ids[:_IDS_SHOWN])}{more}"
        )
    return scope


def _newest(scope: Scope, headers: dict[Source, Header]) -> Scope:
    """By the time of the last entry. A subagent's file lies in a folder named for its parent's."""
    stems = {PurePath(each.path).with_suffix("") for each in headers}
    candidates = [
        each
        for each in headers
        if stems.isdisjoint(PurePath(each.path).parents) and not scope.rules_out(each.path)
    ]
    if not candidates:
        raise InputError(f"--last found no {scope.noun}")

    def age(source: Source) -> tuple[bool, bool, float, float]:
        header = headers[source]
        latest = max(header.started, last_time(source.path, AGENTS[header.agent].peek))
        return (
            not header.is_simulated,
            not header.is_subagent,
            latest,
            os.path.getmtime(source.path),
        )

    header = headers[max(candidates, key=age)]
    return replace(scope, exactly=(well_formed(header.id), header.started))
