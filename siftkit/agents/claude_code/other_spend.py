"""This adds to a session the spend that none of its replies records."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from msgspec import Struct

from siftkit.agents.claude_code.conversation import Conversation, link_name
from siftkit.agents.claude_code.lines import model_named
from siftkit.agents.claude_code.rules import plain_model
from siftkit.agents.claude_code.side_files import SideCall
from siftkit.session import kinds
from siftkit.session.entry import ChildSpend, Entry
from siftkit.session.json_fields import epoch_seconds, mapping
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.usage import Usage, parse_usage, total_usage

_SUMMARY_DELAY_SECONDS = 120  # at most, between a summary's answer and its compaction
_NAMES_IN_A_TOTAL = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cacheRead": "cacheReadInputTokens",
    "cacheWrite": "cacheCreationInputTokens",
    "cacheWrite1h": "cacheCreationEphemeral1hInputTokens",
}


class RunningTotal(Struct):
    """A `cost-state` line holds all that was spent since `started`, by model."""

    started: float
    by_model: dict[str, Usage]
    ended: float = inf  # the time of the line after it

    @classmethod
    def of(cls, record: Json) -> "RunningTotal":
        usages = defaultdict[str, list[Usage]](list)
        for model, counts in mapping(record.get("modelUsage")).items():
            own = {ours: mapping(counts).get(name) or 0 for ours, name in _NAMES_IN_A_TOTAL.items()}
            if usage := parse_usage(own)[0]:
                usages[plain_model(model)].append(usage)
        by_model = {model: total_usage(own) for model, own in usages.items()}
        return cls(epoch_seconds(record.get("startTime")), by_model)


class Request(NamedTuple):
    time: float
    model: str
    key: str
    entry: Entry
    subagent: str  # its link, if a subagent made the request


def add_side_calls(conversation: Conversation, calls: Iterable[SideCall]) -> None:
    """Give each compaction the usage of its summary, and add the other calls as requests."""
    waiting = [each for each in conversation.session.entries if each.cut and not each.is_copy]
    waiting.sort(key=lambda each: each.time)
    own = [call for call in calls if call.agent_id == conversation.agent_id]
    for call in sorted(own, key=lambda call: -call.time):  # of several tries, the last succeeded
        assert call.usage is not None
        at = bisect_left(waiting, call.time - 1, key=lambda each: each.time)
        near = [each for each in waiting[at : at + 8] if each.usage is None and call.is_summary]
        nearest = min(near, key=lambda each: abs(each.time - call.time), default=None)
        if nearest and nearest.time - call.time < _SUMMARY_DELAY_SECONDS:
            nearest.usage, nearest.model = call.usage, model_named(call.model)
        else:
            conversation.add_request(model_named(call.model), call.usage, call.time, call.key)


def requests_in(session: Session) -> list[Request]:
    """List a session's requests without their text, and its compactions that have no usage."""
    found, model, header = [], "", session.header
    link = header.link_name if header.is_subagent else ""
    for entry in session.entries:
        if entry.model:
            model = entry.model.asked_for
        if entry.usage or (entry.cut and not entry.is_copy):
            bare = entry if entry.cut else Entry(entry.kind, "", 0, usage=entry.usage)
            found.append(
                Request(entry.time, model, entry.response_id or entry.identity, bare, link)
            )
    return found


def add_unrecorded_spend(
    conversation: Conversation, totals: list[RunningTotal], of_subagents: list[Request]
) -> None:
    """Add what the running totals hold beyond the requests of the session and its subagents."""
    session = conversation.session
    by_key = {each.key: each for each in [*of_subagents, *requests_in(session)]}
    requests = sorted(by_key.values(), key=lambda each: each.time)
    times = [each.time for each in requests]
    seen = {each.subagent for each in of_subagents}
    links = (link_name(conversation.session_id, each) for each in conversation.subagent_ids)
    absent = next((link for link in links if link not in seen), "")
    last_ones = {total.started: total for total in totals}.values()
    header, since = session.header, 0.0
    opening = next((each for each in session.entries if each.usage or each.cut), None)
    is_continued = header.has_parent or header.starts_midway or bool(opening and opening.cut)
    for total in last_ones:
        earlier: dict[str, Usage] = {}
        if is_continued and total.started == totals[0].started:
            # The first total includes an unknown amount that another session spent.
            since, earlier = totals[0].ended, totals[0].by_model
        covered = requests[bisect_left(times, since) : bisect_left(times, total.ended)]
        if _output(covered) > sum(each.output for each in total.by_model.values()):
            covered = [each for each in covered if each.time >= total.started]
        for model, rest in _rest(total, earlier, covered).items():
            if absent or not _give_to_summaries(rest, model, covered):
                time = covered[-1].time if covered else 0.0
                _add(conversation, model, rest, time, absent, str(total.started))
        since = max(since, total.ended)


def _output(requests: list[Request]) -> int:
    return sum(each.entry.usage.output for each in requests if each.entry.usage)


def _rest(total: RunningTotal, earlier: dict[str, Usage], known: list[Request]) -> dict[str, Usage]:
    if not total.by_model:
        return {}
    # Behind a gateway, the total may name a model otherwise than its replies do.
    most_used = max(total.by_model, key=lambda model: total.by_model[model].tokens)
    taken = defaultdict(list, {model: [usage] for model, usage in earlier.items()})
    for request in known:
        if request.entry.usage:
            model = plain_model(request.model)
            taken[model if model in total.by_model else most_used].append(request.entry.usage)
    rests = {name: total_usage([usage], less=taken[name]) for name, usage in total.by_model.items()}
    return {model: rest for model, rest in rests.items() if rest.tokens}


def _give_to_summaries(rest: Usage, model: str, requests: list[Request]) -> bool:
    """Share the rest among summaries without usage, or a replay would charge for them again."""
    unbilled = [each for each in requests if not each.entry.usage and not each.subagent]
    summaries = [each.entry for each in unbilled if plain_model(each.model) == model]
    if not summaries or 2 * rest.prompt < sum(
        each.cut.tokens_before for each in summaries if each.cut
    ):
        return False
    for left, summary in zip(range(len(summaries), 0, -1), summaries, strict=True):
        counts = rest.input, rest.output, rest.cache_read, rest.cache_write, rest.cache_write_1h
        plain, output, read, write, long = (count // left for count in counts)
        summary.usage = Usage(plain, output, read, write, long)
        rest = total_usage([rest], less=[summary.usage])
    return True


def add_subagents_spend(conversation: Conversation, requests: list[Request]) -> None:
    """Report what the subagents spent, so that a session read alone still has its whole bill."""
    own = {each.response_id for each in conversation.session.entries}
    groups = defaultdict[tuple[str, str], list[Request]](list)
    for request in {each.key: each for each in requests if each.key not in own}.values():
        groups[request.subagent, request.model].append(request)
    for (link, model), group in groups.items():
        usage = total_usage(each.entry.usage for each in group if each.entry.usage)
        if usage.tokens:
            _add(conversation, model, usage, group[0].time, link, group[0].key)


def _add(
    conversation: Conversation, model: str, usage: Usage, time: float, link: str, key: str
) -> None:
    """Add spend. That of a subagent is left out again if the subagent's own file is read too."""
    key = f"{conversation.session_id} {model} {key}"
    entry = conversation.add_request(model_named(model), usage, time, key)
    if link:
        entry.kind, entry.children = kinds.METADATA, (ChildSpend(usage, link),)
