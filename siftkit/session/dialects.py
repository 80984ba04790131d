"""All that siftkit knows of what other people's extensions and forks of Pi write.

To add a shape, write a method that notes what its entry means, and name it in `_BY_TYPE` or
`_BY_CUSTOM_TYPE`. Billing a child session's spend only once then follows, in `history.owners`.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from siftkit.session.entries import listed, mapping, message_of, string
from siftkit.session.jsontext import Json
from siftkit.session.model import ROOT, Session
from siftkit.session.usage import Usage, parse_usage, total_usage

# The folders of oh-my-pi and OpenClaw under the user's home, and where their sessions lie.
RELATIVES_SESSIONS = {".omp": "agent/sessions", ".openclaw": "agents/*/sessions"}
RELATIVES_SETTINGS = ("config.yml", "models.yml", "agent.db", "openclaw.json")
ARCHIVE_SUFFIX = r"(?:deleted|reset|bak)\b.*"  # OpenClaw's, as in ID.jsonl.deleted.TIME.zst
SIDE_FILE_NAME = r"\.trajectory\.jsonl"
SIDE_FOLDER = "subagent-artifacts"
SIDE_FILE_BY_KEY = {
    "traceSchema": "an OpenClaw trajectory, the trace that lies beside a session",
    "recordType": "a subagent's copy of messages that its parent session holds",
}
# The types of oh-my-pi's entries: a session's name, a request beside the conversation, and /clear.
TITLE, SIDE_REQUEST, CLEARED = "title", "model_usage", "reset_boundary"

_OPENCLAW = "openclaw"
_MARKS_OF_A_SUBAGENT = frozenset({"agentId", "subagentType"})  # in a tool result's details
_LEAST_CACHE_READ = 1024
_LEAST_SHARE_CACHED = 0.9  # of a prompt, since caches keep whole blocks

Value = TypeVar("Value")


class ChildSpend(NamedTuple):
    usage: Usage
    path: str = ""  # of the child's session, if that is given


class Meaning(Struct):
    """What an entry means, where Pi's own format does not say."""

    usage: Usage | None = None  # in place of the recorded one
    outside_pi_total: bool = False  # Pi's sums leave that usage out
    children: tuple[ChildSpend, ...] = ()
    model: Json | None = None  # with the fields by which a reply names it
    is_bookkeeping: bool = False  # a message that no model saw or wrote


class _Totals(NamedTuple):
    calls: float
    usage: Usage


def lies_with_a_relative(path: str) -> bool:
    return not RELATIVES_SESSIONS.keys().isdisjoint(os.path.abspath(path).split(os.sep))


class _OnBranch(Generic[Value]):
    """A value that entries set for the rest of their branch. Use it in file order."""

    def __init__(self, parents: Sequence[int]) -> None:
        self._parents = parents
        self._at: dict[int, Value | None] = {ROOT: None}

    def set(self, position: int, value: Value) -> None:
        self._at[position] = value

    def before(self, position: int) -> Value | None:
        passed = []
        while (position := self._parents[position]) not in self._at:
            passed.append(position)
        self._at |= dict.fromkeys(passed, self._at[position])
        return self._at[position]


class Dialect:
    """Reads one session for what Pi itself would not have written."""

    def __init__(self, session: Session) -> None:
        self.meanings: defaultdict[int, Meaning] = defaultdict(Meaning)
        self.is_relative = lies_with_a_relative(session.file)
        self._session = session
        self._models = _OnBranch[Json](session.parents)
        self._totals = _OnBranch[_Totals](session.parents)
        self._latest_totals: _Totals | None = None
        self._attributed: defaultdict[int, list[int]] = defaultdict(list)  # by the reply
        self._cache_users: defaultdict[tuple[str, str], list[int]] = defaultdict(list)  # by model
        for position, entry in enumerate(session.entries):
            if entry["type"] == "message":
                self._message(position, entry.get("message"))
            elif read := _BY_TYPE.get(entry["type"]):
                read(self, position, entry)
        for reply, attributions in self._attributed.items():
            self._take_children_out(reply, attributions)
        for replies in self._cache_users.values():
            self._mark_repeated_input(replies)

    def _message(self, position: int, message: object) -> None:
        if type(message) is not dict:
            return
        role, provider = message.get("role"), message.get("provider")
        usage = self._session.usages.get(position)
        if provider == _OPENCLAW:
            self.is_relative = True
            if not (usage and usage.tokens):  # such as its `delivery-mirror` rows
                self.meanings[position].is_bookkeeping = True
        elif role == "toolResult":
            if type(details := message.get("details")) is dict:
                self._subagent_result(position, details, usage)
        elif role == "assistant":
            if not (provider and message.get("model")):
                self._reply_without_model(position, message)
            if usage and usage.cache_read:
                self._cache_users[string(provider), string(message.get("model"))].append(position)
            if usage and "contextUsage" in mapping(message.get("usage")):
                self._usage_of_a_turn(position, mapping(message["usage"]["contextUsage"]), usage)

    def _subagent_result(self, position: int, details: Json, usage: Usage | None) -> None:
        """Subagent tools list their children under `results`, or name one beside their usage."""
        is_billed, children, model = bool(usage and usage.tokens), [], ""
        for result in map(mapping, listed(details.get("results"))):
            if spent := _spend(result.get("usage")):
                children.append(ChildSpend(spent, string(result.get("sessionFile"))))
                model = model or string(result.get("model"))
        if not children and usage and is_billed and not _MARKS_OF_A_SUBAGENT.isdisjoint(details):
            children = [ChildSpend(usage)]
        if children:
            meaning = self.meanings[position]
            meaning.children, meaning.model = tuple(children), _named_model(model)
            if not is_billed:
                meaning.usage = total_usage(child.usage for child in children)
                meaning.outside_pi_total = True

    def _child_usage(self, position: int, entry: Json) -> None:
        """A fork of Pi gives a child's spend an entry, which names the reply that started it."""
        if usage := _spend(entry.get("childUsage")):
            self.meanings[position] = Meaning(usage, True, (ChildSpend(usage),))
            target = self._session.positions.get(string(entry.get("targetId")))
            if target in self._session.usages:
                self._attributed[target].append(position)

    def _take_children_out(self, reply: int, attributions: list[int]) -> None:
        """When such a file is saved anew, the reply holds its children's usage beside its own."""
        recorded, first = self._session.usages[reply], self._session.entries[attributions[0]]
        aggregate = _spend(first.get("aggregateUsage"))
        if aggregate and recorded.tokens >= aggregate.tokens:
            child = self.meanings[attributions[0]].children[0].usage
            own = self.meanings[reply].usage = total_usage([aggregate], less=[child])
            held = recorded.tokens - own.tokens
            for meaning in map(self.meanings.__getitem__, attributions):
                held -= meaning.children[0].usage.tokens
                meaning.outside_pi_total = held < 0

    def _pruner_totals(self, position: int, data: Json) -> None:
        """A pruner saves the running totals of its own requests for summaries.

        They go on from the last that it saved or, once Pi has moved or restarted, from the last
        on the branch or from nothing.
        """
        counts = {"input": data.get("totalInputTokens"), "output": data.get("totalOutputTokens")}
        if not (usage := _spend(counts | {"cost": data.get("totalCost")})):
            return
        calls = data.get("callCount")
        now = _Totals(calls if isinstance(calls, int | float) else usage.tokens, usage)
        on_branch, latest = self._totals.before(position), self._latest_totals
        if now != on_branch:
            earlier = [each.usage for each in (latest, on_branch) if each and _grew(each, now)]
            self.meanings[position] = Meaning(total_usage([usage], less=earlier[:1]), True)
        self._totals.set(position, now)
        self._latest_totals = now

    def _model_snapshot(self, position: int, data: Json) -> None:
        self.is_relative = True  # it is OpenClaw's
        self._model_chosen(position, data)

    def _model_chosen(self, position: int, data: Json) -> None:
        if model := string(data.get("modelId")):
            named = {"provider": data.get("provider"), "model": model, "api": data.get("modelApi")}
            self._models.set(position, named)
        elif joined := _named_model(string(data.get("model"))):  # as oh-my-pi writes it
            self._models.set(position, joined)

    def _reply_without_model(self, position: int, message: Json) -> None:
        chosen = self._models.before(position)
        if chosen and message.get("model") in (None, "", chosen["model"]):
            own = {name: value for name, value in message.items() if value}
            self.meanings[position].model = chosen | own

    def _usage_of_a_turn(self, position: int, context: Json, usage: Usage) -> None:
        """OpenClaw sums the requests that another agent made for it, and sizes the last one."""
        self.is_relative = True
        prompt, total = context.get("promptTokens"), context.get("totalTokens")
        if isinstance(prompt, int | float) and 1 <= prompt < usage.prompt:
            is_known = isinstance(total, int | float) and prompt <= total <= prompt + usage.output
            output = int(context["totalTokens"] - prompt) if is_known else usage.output
            last = replace(usage, last_prompt=int(prompt), last_output=output)
            self.meanings[position].usage = last

    def _mark_repeated_input(self, replies: list[int]) -> None:
        """Some providers count cached tokens in `input` too. Pi then charges for them twice.

        Each request then reads from the cache what the one before had as `input` alone, where it
        would otherwise read that and the earlier cached tokens together.
        """
        recorded = self._session.usages
        if any(recorded[at].cache_read > recorded[at].input for at in replies):
            return
        usages = [self.meanings[at].usage or recorded[at] for at in replies]
        if _input_holds_the_cache(usages):
            for at, usage in zip(replies, usages, strict=True):
                cached = usage.cache_read + usage.cache_write
                repeated = cached if cached <= usage.input else usage.cache_read
                self.meanings[at].usage = replace(usage, repeated_input=repeated)

    def _custom(self, position: int, entry: Json) -> None:
        custom = string(entry.get("customType"))
        self.is_relative |= custom.startswith(_OPENCLAW)
        if read := _BY_CUSTOM_TYPE.get(custom):
            read(self, position, mapping(entry.get("data")))

    def _only_a_relative_writes(self, position: int, entry: Json) -> None:
        self.is_relative = True

    def _compaction(self, position: int, entry: Json) -> None:
        self.is_relative |= "retainedTail" in entry


_Reader = Callable[[Dialect, int, Json], None]
_BY_TYPE: dict[str, _Reader] = {
    "custom": Dialect._custom,
    "compaction": Dialect._compaction,
    "model_change": Dialect._model_chosen,
    "child_usage_attributed": Dialect._child_usage,
    **dict.fromkeys((TITLE, SIDE_REQUEST, CLEARED), Dialect._only_a_relative_writes),
}
_BY_CUSTOM_TYPE: dict[str, _Reader] = {  # these get the entry's `data`
    "context-prune-stats": Dialect._pruner_totals,
    "model-snapshot": Dialect._model_snapshot,
}


def child_paths(entry: Json) -> list[str]:
    """List the paths by which an entry names the sessions of its subagents."""
    results = listed(mapping(message_of(entry).get("details")).get("results"))
    return [string(mapping(result).get("sessionFile")) for result in results]


def _spend(raw: object) -> Usage | None:
    """Read a usage whose `cost` may be one number. None stands for nothing spent."""
    fields = mapping(raw)
    cost = fields.get("cost")
    usage = parse_usage(fields if isinstance(cost, dict) else fields | {"cost": {"total": cost}})[0]
    return usage if usage and (usage.tokens or usage.cost.billed) else None


def _named_model(name: str) -> Json | None:
    provider, _, model = name.partition("/")
    return {"provider": provider, "model": model} if model else None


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
