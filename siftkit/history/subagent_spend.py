"""Finding the sessions of subagents whose spend a parent reports too."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Position, Step, Trace
from siftkit.measure.session_links import link_by_start, link_to
from siftkit.session.usage import Usage, total_usage

Tokens = tuple[int, int]  # of prompts and of output

# A parent may count all that its child spent, or leave out the child's tools, or its summaries too.
_REPLY, _OTHER_REQUEST, _TOOL = 0, 1, 2
_WAYS_TO_COUNT = (_TOOL, _OTHER_REQUEST, _REPLY)
_MOST_CANDIDATES = 100  # the latest children that a report is tried against


class SubagentReport(Struct, array_like=True, gc=False):
    """Holds usage that a session reports, and that may be that of its subagents."""

    position: Position
    usage: Usage
    link: str  # to the child, if it is named
    called: float  # when the call that led to it was made
    time: float


class Spent(Struct, array_like=True, gc=False):
    """Holds the usage of one request in a session that has a parent."""

    position: Position
    usage: Usage
    time: float
    source: int


class Family(Struct, array_like=True):
    """Holds what one session says of its parent and its children."""

    started: float
    link: str
    parent_link: str
    reports: list[SubagentReport]
    totals: list[Tokens]  # for each way to count
    requests: list[Spent]  # only of a session that has a parent
    is_subagent: bool


def family_of(trace: Trace) -> Family:
    reports, requests, called = [], [], trace.started
    prompts, outputs = [0, 0, 0], [0, 0, 0]
    for position, step in enumerate(trace.steps):
        if step.kind == kinds.REPLY:
            called = step.time
        if not (usage := step.usage) or step.is_copy:
            continue
        source = _source_of(step)
        prompts[source] += usage.prompt
        outputs[source] += usage.output
        if trace.is_fork and usage.tokens:
            requests.append(Spent(position, usage, step.time, source))
        if source == _TOOL:
            reported = [(each.usage, each.link) for each in step.subagents] or [(usage, "")]
            reports += [SubagentReport(position, *each, called, step.time) for each in reported]
    totals = [(sum(prompts[: way + 1]), sum(outputs[: way + 1])) for way in _WAYS_TO_COUNT]
    return Family(
        trace.started, trace.link, trace.parent_link, reports, totals, requests, trace.is_subagent
    )


def _source_of(step: Step) -> int:
    if step.kind == kinds.REPLY:
        return _REPLY
    return _TOOL if step.kind == kinds.RESULT or step.subagents else _OTHER_REQUEST


def _tokens(usages: Iterable[Usage]) -> Tokens:
    prompt = output = 0
    for usage in usages:
        prompt, output = prompt + usage.prompt, output + usage.output
    return prompt, output


class _Child:
    """Tracks a subagent's session, whose requests may be reported a few at a time."""

    def __init__(self, index: int, family: Family, copies: set[Position]) -> None:
        self.index, self.started = index, family.started
        self.requests = [each for each in family.requests if each.position not in copies]
        self.reported = 0  # how many of them have been
        self._sums: list[list[Tokens]] = []  # of the first so many requests, for each way to count
        for way in _WAYS_TO_COUNT:
            self._sums.append(sums := [(0, 0)])
            for each in self.requests:
                prompt, output = _tokens([each.usage] * (each.source <= way))
                sums.append((sums[-1][0] + prompt, sums[-1][1] + output))

    def end_of_run(self, tokens: Tokens) -> int:
        """Find where the next requests, or all so far, add up to these tokens; else give 0."""
        for sums in self._sums:
            for before in (sums[self.reported], sums[0]):
                wanted = before[0] + tokens[0], before[1] + tokens[1]
                end = bisect_right(sums, wanted) - 1
                if sums[end] == wanted and wanted > sums[self.reported]:
                    return end
        return 0

    def unreported(self, time: float) -> list[Spent]:
        return list(takewhile(lambda each: each.time <= time, self.requests[self.reported :]))


class Families:
    """Matches reports with sessions, by the surest evidence first. Sessions go by their index."""

    def __init__(
        self, sessions: Sequence[Family], files: Sequence[str], copies: Sequence[Iterable[Position]]
    ) -> None:
        self.parents: dict[int, int] = {}
        self.held: defaultdict[int, list[tuple[Position, Usage]]] = defaultdict(list)
        if not any(each.reports or each.is_subagent for each in sessions):
            return
        self._sessions, self._copies = sessions, [set(each) for each in copies]
        by_age = sorted(range(len(sessions)), key=lambda at: sessions[at].started)
        self._by_link = {
            link: at
            for at in by_age
            for link in (
                sessions[at].link or link_to(os.path.abspath(files[at])),
                link_by_start(sessions[at].started),
            )
        }
        self._by_total: defaultdict[Tokens, list[int]] = defaultdict(list)
        self._children: defaultdict[int | None, list[_Child]] = defaultdict(list)  # by parent
        self._named_parent = [self._by_link.get(each.parent_link) for each in sessions]
        for at in by_age:
            parent = self._named_parent[at]
            if sessions[at].is_subagent and parent is not None and self._may_be_child(at, parent):
                self.parents[at] = parent
            for total in set(sessions[at].totals):
                self._by_total[total].append(at)
            if sessions[at].requests:
                child = _Child(at, sessions[at], self._copies[at])
                self._children[self._named_parent[at]].append(child)
        self._wholly_reported: set[int] = set()
        waiting = [(at, each) for at in by_age for each in self._unlinked_reports(at)]
        for match in (self._match_run, self._match_total, self._match_several):
            waiting = [(at, each) for at, each in waiting if not match(at, each)]

    def _unlinked_reports(self, parent: int) -> Iterator[SubagentReport]:
        """Settle the reports that name their child, and give the rest."""
        seen = set()
        for report in self._sessions[parent].reports:
            child, mark = self._by_link.get(report.link), (report.link, _tokens([report.usage]))
            is_repeat = report.link and mark in seen  # as by a later call for the child's status
            seen.add(mark)
            if report.position in self._copies[parent] or not report.usage.tokens:
                continue
            if child is not None and self._may_be_child(child, parent):
                self._wholly_reported.add(child)
                self._settle(parent, report, report.usage, [child])
            elif is_repeat:
                self._settle(parent, report, report.usage, [])
            else:
                yield report

    def _may_be_child(self, child: int, parent: int) -> bool:
        return child != parent and self.parents.get(parent) != child

    def _settle(
        self, parent: int, report: SubagentReport, held: Usage, children: Iterable[int]
    ) -> None:
        self.held[parent].append((report.position, held))
        for child in children:
            self.parents.setdefault(child, parent)

    def _candidates(self, named: int | None, parent: int, report: SubagentReport) -> list[_Child]:
        """List the sessions that name this parent and had started, the latest first."""
        children = self._children.get(named, [])
        end = bisect_right(children, report.time, key=lambda child: child.started)
        return [
            child
            for child in reversed(children[max(end - _MOST_CANDIDATES, 0) : end])
            if child.index not in self._wholly_reported and self._may_be_child(child.index, parent)
        ]

    def _match_run(self, parent: int, report: SubagentReport) -> bool:
        """Match one child's requests since its last report, as when it has been resumed."""
        tokens = _tokens([report.usage])
        for named in (parent, None):  # a moved or forked parent is not the one that they name
            for child in self._candidates(named, parent, report):
                if end := child.end_of_run(tokens):
                    child.reported = end
                    self._settle(parent, report, report.usage, [child.index])
                    return True
        return False

    def _match_total(self, parent: int, report: SubagentReport) -> bool:
        """Match a whole session that spent just as much, and is in no other report."""
        alike = [
            at
            for at in self._by_total.get(_tokens([report.usage]), ())
            if at not in self.parents and self._may_be_child(at, parent)
        ]
        if not alike:
            return False
        child = min(alike, key=lambda at: abs(self._sessions[at].started - report.called))
        self._wholly_reported.add(child)
        self._settle(parent, report, report.usage, [child])
        return True

    def _match_several(self, parent: int, report: SubagentReport) -> bool:
        """Match the sum of several children, of which some may have no file."""
        started = self._sessions[parent].started
        named, strays = (self._candidates(each, parent, report) for each in (parent, None))
        strays = [child for child in strays if child.started >= started]
        during_call = [child for child in named if child.started >= report.called]
        strays_during_call = [child for child in strays if child.started >= report.called]
        for children in (during_call, named, strays_during_call, strays):
            spent = {child: child.unreported(report.time) for child in children}
            for way in _WAYS_TO_COUNT:
                counted = (
                    each.usage for own in spent.values() for each in own if each.source <= way
                )
                if _tokens(counted) == _tokens([report.usage]):
                    self._take(parent, report, report.usage, spent)
                    return True
        # Without an exact sum, only a child that names this parent and began in the call will do.
        taken, held = {}, Usage(0, 0, 0, 0)
        for child in during_call:
            requests = child.unreported(report.time)
            with_it = total_usage([held, *(each.usage for each in requests)])
            if not total_usage([with_it], less=[report.usage]).tokens:
                taken[child], held = requests, with_it
        if held.tokens:
            self._take(parent, report, held, taken)
        return bool(held.tokens)

    def _take(
        self, parent: int, report: SubagentReport, held: Usage, spent: dict[_Child, list[Spent]]
    ) -> None:
        for child, requests in spent.items():
            child.reported += len(requests)
        self._settle(parent, report, held, [child.index for child in spent if spent[child]])
