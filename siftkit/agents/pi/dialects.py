"""All that siftkit knows of what other people's extensions and forks of Pi write.

To add a shape, write a method that notes on the entry what it means, and name it in `_BY_TYPE` or
`_BY_CUSTOM_TYPE`. The history then bills a child session's spend only once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from siftkit.agents.pi.entries import DetailFields, MessageFields, PiEntry
from siftkit.agents.pi.folders import lies_with_a_relative
from siftkit.agents.pi.records import CLEARED, SIDE_REQUEST, TITLE, message_of
from siftkit.session import kinds
from siftkit.session.entry import ROOT, ChildSpend, Entry, ModelName
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.usage import Usage, parse_usage, total_usage

_OPENCLAW = "openclaw"
_LEAST_CACHE_READ = 1024
_LEAST_SHARE_CACHED = 0.9  # of a prompt, since caches keep whole blocks

Value = TypeVar("Value")


class _Totals(NamedTuple):
    calls: float
    usage: Usage


class _OnBranch(Generic[Value]):
    """The latest entry sets or gets a value that holds for the rest of its branch."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._at: dict[int, Value | None] = {ROOT: None}

    def set(self, value: Value) -> None:
        self._at[len(self._entries) - 1] = value

    def get(self) -> Value | None:
        passed, position = [], -1
        while (position := self._entries[position].parent) not in self._at:
            passed.append(position)
        self._at |= dict.fromkeys(passed, self._at[position])
        return self._at[position]


class Dialects:
    """This reads each entry, just after it is added, for what Pi would not have written."""

    def __init__(self, session: Session) -> None:
        self._session, self._header = session, session.header
        self._header.is_variant = lies_with_a_relative(session.file)
        self._models = _OnBranch[ModelName](session.entries)
        self._totals = _OnBranch[_Totals](session.entries)
        self._latest_totals: _Totals | None = None
        self._attributed: defaultdict[int, list[PiEntry]] = defaultdict(list)  # by the reply
        # The replies that read from the cache, by provider and model, and the models that are
        # known to leave cached tokens out of `input`.
        self._cache_users: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
        self._count_apart: set[tuple[str, ...]] = set()

    def read_message(self, entry: PiEntry, message: MessageFields) -> None:
        usage = entry.usage
        if message.provider == _OPENCLAW:
            self._header.is_variant = True
            if not (usage and usage.tokens):  # such as its `delivery-mirror` rows
                entry.kind, entry.usage, entry.model = kinds.METADATA, None, None
                entry.stop = entry.tool = ""
        elif model := entry.model:
            if not (message.provider and message.model):
                self._reply_without_model(entry, model)
            if usage and usage.cache_read > usage.input:
                self._count_apart.add(model[:2])
            elif usage and usage.cache_read:
                self._cache_users[model[:2]].append(entry)
            if usage and b"contextUsage" in bytes(message.usage):
                self._usage_of_a_turn(entry, usage)
        elif type(message.details) is DetailFields and entry.kind is kinds.RESULT:
            _note_subagents(entry, message.details)

    def read_other(self, entry: PiEntry, record: Json) -> None:
        if read := _BY_TYPE.get(record["type"]):
            read(self, entry, record)

    def finish(self) -> None:
        """Correct the usage that only the whole session explains."""
        for reply, attributions in self._attributed.items():
            _take_children_out(self._session.entries[reply], attributions)
        for model in self._cache_users.keys() - self._count_apart:
            _mark_repeated_input(self._cache_users[model])

    def _child_usage(self, entry: PiEntry, record: Json) -> None:
        """A fork of Pi gives a child's spend an entry, which names the reply that started it."""
        if usage := _spend(record.get("childUsage")):
            target = self._session.positions.get(string(record.get("targetId")))
            if target is not None and self._session.entries[target].usage:
                self._attributed[target].append(entry)
            entry.usage, entry.outside_total, entry.children = usage, True, (ChildSpend(usage),)

    def _pruner_totals(self, entry: PiEntry, data: Json) -> None:
        """A pruner saves the running totals of its own requests for summaries.

        They go on from the last that it saved or, once Pi has moved or restarted, from the last
        on the branch or from nothing.
        """
        counts = {"input": data.get("totalInputTokens"), "output": data.get("totalOutputTokens")}
        if not (usage := _spend(counts | {"cost": data.get("totalCost")})):
            return
        calls = data.get("callCount")
        now = _Totals(calls if isinstance(calls, int | float) else usage.tokens, usage)
        on_branch, latest = self._totals.get(), self._latest_totals
        if now != on_branch:
            earlier = [each.usage for each in (latest, on_branch) if each and _grew(each, now)]
            entry.usage, entry.outside_total = total_usage([usage], less=earlier[:1]), True
        self._totals.set(now)
        self._latest_totals = now

    def _model_snapshot(self, entry: PiEntry, data: Json) -> None:
        self._header.is_variant = True  # it is OpenClaw's
        self._model_chosen(entry, data)

    def _model_chosen(self, entry: PiEntry, data: Json) -> None:
        if model := string(data.get("modelId")):
            provider, api = string(data.get("provider")), string(data.get("modelApi"))
            self._models.set(ModelName(provider, model, api=api))
        elif joined := _named_model(string(data.get("model"))):  # as oh-my-pi writes it
            self._models.set(joined)

    def _reply_without_model(self, entry: Entry, own: ModelName) -> None:
        chosen = self._models.get()
        if chosen and own.asked_for in ("", chosen.asked_for):
            entry.model = ModelName(*(a or b for a, b in zip(own, chosen, strict=True)))

    def _usage_of_a_turn(self, entry: PiEntry, usage: Usage) -> None:
        """OpenClaw sums the requests that another agent made for it, and sizes the last one."""
        self._header.is_variant = True
        context = mapping(mapping(message_of(entry.whole()).get("usage")).get("contextUsage"))
        prompt, total = context.get("promptTokens"), context.get("totalTokens")
        if isinstance(prompt, int | float) and 1 <= prompt < usage.prompt:
            is_known = isinstance(total, int | float) and prompt <= total <= prompt + usage.output
            output = int(context["totalTokens"] - prompt) if is_known else usage.output
            entry.usage = replace(usage, last_prompt=int(prompt), last_output=output)

    def _custom(self, entry: PiEntry, record: Json) -> None:
        custom = string(record.get("customType"))
        self._header.is_variant |= custom.startswith(_OPENCLAW)
        if read := _BY_CUSTOM_TYPE.get(custom):
            read(self, entry, mapping(record.get("data")))

    def _only_a_variant_writes(self, entry: PiEntry, record: Json) -> None:
        self._header.is_variant = True

    def _compaction(self, entry: PiEntry, record: Json) -> None:
        self._header.is_variant |= "retainedTail" in record


_Reader = Callable[[Dialects, PiEntry, Json], None]
_BY_TYPE: dict[str, _Reader] = {
    "custom": Dialects._custom,
    "compaction": Dialects._compaction,
    "model_change": Dialects._model_chosen,
    "child_usage_attributed": Dialects._child_usage,
    **dict.fromkeys((TITLE, SIDE_REQUEST, CLEARED), Dialects._only_a_variant_writes),
}
_BY_CUSTOM_TYPE: dict[str, _Reader] = {  # these get the record's `data`
    "context-prune-stats": Dialects._pruner_totals,
    "model-snapshot": Dialects._model_snapshot,
}


def _note_subagents(entry: Entry, details: DetailFields) -> None:
    """Subagent tools list their children under `results`, or name one beside their usage."""
    billed = entry.usage if entry.usage and entry.usage.tokens else None
    children, model = [], ""
    for result in map(mapping, listed(details.results)):
        if spent := _spend(result.get("usage")):
            children.append(ChildSpend(spent, string(result.get("sessionFile"))))
            model = model or string(result.get("model"))
    if billed and not children and (details.agent_id, details.subagent_type) != (UNSET, UNSET):
        children = [ChildSpend(billed)]
    if children:
        entry.children, entry.model = tuple(children), _named_model(model)
        if not billed:
            entry.usage, entry.outside_total = total_usage(each.usage for each in children), True


def _take_children_out(reply: Entry, attributions: list[PiEntry]) -> None:
    """When such a file is saved anew, the reply holds its children's usage beside its own."""
    recorded, aggregate = reply.usage, _spend(attributions[0].whole().get("aggregateUsage"))
    if recorded and aggregate and recorded.tokens >= aggregate.tokens:
        reply.usage = total_usage([aggregate], less=[attributions[0].children[0].usage])
        held = recorded.tokens - reply.usage.tokens
        for each in attributions:
            held -= each.children[0].usage.tokens
            each.outside_total = held < 0


def _mark_repeated_input(replies: list[Entry]) -> None:
    """Some providers count cached tokens in `input` too. Pi then charges for them twice.

    Each request then reads from the cache what the one before had as `input` alone, where it
    would otherwise read that and the earlier cached tokens together.
    """
    usages = [each.usage for each in replies if each.usage]
    if _input_holds_the_cache(usages):
        for reply, usage in zip(replies, usages, strict=True):
            cached = usage.cache_read + usage.cache_write
            repeated = cached if cached <= usage.input else usage.cache_read
            reply.usage = replace(usage, repeated_input=repeated)


def _spend(raw: object) -> Usage | None:
    """Read a usage whose `cost` may be one number. None stands for nothing spent."""
    fields = mapping(raw)
    cost = fields.get("cost")
    usage = parse_usage(fields if isinstance(cost, dict) else fields | {"cost": {"total": cost}})[0]
    return usage if usage and (usage.tokens or usage.cost.billed) else None


def _named_model(name: str) -> ModelName | None:
    provider, _, model = name.partition("/")
    return ModelName(provider, model) if model else None


def _grew(earlier: _Totals, later: _Totals) -> bool:
    old, new = earlier.usage, later.usage
    kept = old.input <= new.input and old.output <= new.output
    return kept and earlier.calls < later.calls and old.cost.billed <= new.cost.billed


def _input_holds_the_cache(usages: list[Usage]) -> bool:
    pairs = [pair for pair in pairwise(usages) if pair[0].cache_read >= _LEAST_CACHE_READ]
    reads = [
        later.cache_read
        for earlier, later in pairs
        if _LEAST_SHARE_CACHED * earlier.input <= later.cache_read <= earlier.input + earlier.output
        and later.cache_read < _LEAST_SHARE_CACHED * earlier.prompt
    ]
    # A cache that holds only the system prompt gives the same read each time, which shows nothing.
    return len(set(reads)) > 1 and 2 * len(reads) >= len(pairs)
