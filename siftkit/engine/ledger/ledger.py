"""This lays out a session's recorded requests, rates and windows, ready for pricing."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
from rpds import HashTrieMap

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.arrays import Amounts, Flags, Floats, Ints, Requests
from siftkit.engine.ledger.bill import GivenPrice, Prices
from siftkit.engine.ledger.cache_rules import LONG, RULES, CacheRule
from siftkit.engine.ledger.changes import FROM_THE_START
from siftkit.engine.ledger.counter import counter_of, readers
from siftkit.engine.ledger.first_sight import FirstSight
from siftkit.engine.ledger.loss import UseIndex
from siftkit.engine.ledger.prices import dollars, long_writes, rates_of
from siftkit.engine.ledger.trace import Counter, Model, Part, Position, Request, Step, Tier, Trace
from siftkit.engine.ledger.windows import (
    DEFAULT_RESERVE,
    DEFAULT_WINDOW,
    LISTED,
    TODAY,
    Window,
    forced_sizes,
    infer_window,
)
from siftkit.session.model import Tree
from siftkit.session.prompt import UNSECTIONED

Prompts = Mapping[Position, Mapping[str, Part]]

_RECENT_REQUESTS = 5
_FREE = Tier(0.0, 0.0, 0.0, 0.0)


class Ledger:
    """A ledger prices a session's requests.

    Its arrays have one element per *request*: a reply or cache warm whose context is known.

    `reserves` are those of the user's Pi settings, by model and under "" for the rest.
    """

    def __init__(
        self,
        trace: Trace,
        prices: tuple[GivenPrice, ...] = (),
        window: int | str | None = None,
        reserves: tuple[tuple[str, int], ...] = (),
    ) -> None:
        self.trace, self.steps = trace, trace.steps
        self.tree = Tree([step.parent for step in trace.steps], trace.leaf)
        self.prices = Prices(trace, prices)
        self.requests = [at for at in self.tree.order if self.steps[at].overhead is not None]
        self.request_at = {position: index for index, position in enumerate(self.requests)}
        self.positions: Ints = np.array(self.requests, int)
        self.model_names = list(trace.models)
        self._take_requests()
        self._take_tiers()
        self.retention: str | None = None  # as recorded
        self.keeps_terms: Flags = np.ones(len(self.requests), bool)
        self.reserves = dict(reserves)
        self._take_windows(window)

    def with_retention(self, retention: str) -> "Ledger":
        """Return a ledger of the same requests, had PI_CACHE_RETENTION been this."""
        if retention != LONG and not any(each.long_cache for each in self.trace.models.values()):
            return self
        twin = copy(self)
        pays = np.array([self.cache_rule(name).has_breakpoints for name in self.model_names], bool)
        twin.retention = retention
        twin.long_share = np.where(pays[self.model], float(retention == LONG), self.long_share)
        twin.keeps_terms = twin.long_share == self.long_share
        return twin

    def _take_requests(self) -> None:
        numbers = {name: number for number, name in enumerate(self.model_names)}
        rows = []
        for position in self.requests:
            step = self.steps[position]
            if usage := step.usage and step.usage.request:
                buckets = usage.input, usage.output, usage.cache_read, usage.cache_write
                cost = self.prices.charge(step.model, usage)[0]
                rows.append((numbers[step.model], *buckets, long_writes(usage), cost))
        table = np.array(rows, float).reshape(-1, 7).T
        self.model: Ints = table[0].astype(int)
        self.plain, self.output, self.read, self.write, self._long, self.cost = table[1:]
        self.prompt: Floats = self.plain + self.read + self.write
        read, written, long = (
            np.bincount(self.model, column, len(numbers))[self.model]
            for column in (self.read, self.write, self._long)
        )
        self.caches: Flags = (read + written) > 0
        self.writes: Flags = (self.write > 0) | ((written > 0) & (self.read > 0))
        self.long_share: Floats = np.where(
            self.write > 0, self._long / np.maximum(self.write, 1), long / np.maximum(written, 1)
        )

    def _take_tiers(self) -> None:
        tiers = [self.prices.tiers(name) or (_FREE,) for name in self.model_names]
        most = max(map(len, tiers), default=1)
        self._floors = np.full((len(tiers), most), np.inf)
        self._rates = np.zeros((4, len(tiers), most))
        for model, levels in enumerate(tiers):
            for level, tier in enumerate(levels):
                self._floors[model, level], self._rates[:, model, level] = (
                    tier.above,
                    rates_of(tier),
                )
        usual = dollars(
            self._rates_at(slice(None), self.prompt),
            self.plain,
            self.output,
            self.read,
            self.write,
            self._long,
        )
        # A request's own charge over the usual one carries service tiers into every scenario.
        self.scale: Floats = np.divide(
            self.cost, usual, out=np.ones(len(self.cost)), where=usual > 0
        )

    def _rates_at(self, request: Requests, prompt: Amounts) -> Floats:
        model = self.model[request]
        level: Ints | int = 0
        for upper in range(1, self._floors.shape[1]):
            level = level + (prompt > self._floors[model, upper])
        return self._rates[:, model, level]

    def price(
        self,
        request: Requests,
        plain: Amounts,
        output: Amounts,
        read: Amounts,
        write: Amounts,
        tier_prompt: Amounts | None = None,
    ) -> Floats:
        """Price these tokens, in dollars, on the terms of that request."""
        prompt = plain + read + write if tier_prompt is None else tier_prompt
        rates, long = self._rates_at(request, prompt), write * self.long_share[request]
        cost: Floats = self.scale[request] * dollars(rates, plain, output, read, write, long)
        return cost

    def _take_windows(self, given: int | str | None) -> None:
        self.default_window = given if isinstance(given, int) else DEFAULT_WINDOW
        largest = np.zeros(len(self.model_names))
        np.maximum.at(largest, self.model, self.prompt)
        compacted_at = {} if given == LISTED else forced_sizes(self.trace)
        self.windows: dict[str, Window] = {}
        for (name, model), prompt in zip(self.trace.models.items(), largest, strict=True):
            usual = self.reserves.get("", DEFAULT_RESERVE)
            reserve = self.reserves.get(self.settings_key(name), usual)
            if isinstance(given, int):
                window = Window(given, "given")
            elif given == TODAY and model.is_listed and model.window:
                window = Window(model.window, "catalogue")
            else:
                window = infer_window(
                    model.window, int(prompt), compacted_at.get(name, []), reserve
                )
            self.windows[name] = window
        sizes = np.array([each.tokens for each in self.windows.values()], float)
        self.window: Floats = sizes[self.model]

    def facts(self, model: str) -> Model:
        return self.trace.models.get(model) or Model()

    def settings_key(self, model: str) -> str:
        """Name this model as Pi's settings do."""
        return self.facts(model).asked_for or model

    def cache_rule(self, model: str) -> CacheRule:
        return RULES.get(self.facts(model).route, RULES[""])

    def lifetime(self, model: str) -> int:
        rule, is_long = self.cache_rule(model), self.facts(model).long_cache
        if self.retention and rule.can_retain:
            is_long = self.retention == LONG
        return rule.long_seconds if is_long else rule.seconds

    def is_warm(self, previous: Step | None, position: Position, sooner: float = 0.0) -> bool:
        """Say whether what the previous request cached is still there for this one."""
        step = self.steps[position]
        if previous is None or previous.model != step.model:
            return False
        in_time = step.time - sooner - previous.time <= self.lifetime(step.model)
        return in_time and bool(self.caches[self.request_at[position]])

    def is_still_cached(self, request: Request, next_reply: Position | None) -> bool:
        """Say whether a request's prompt is in the cache when the next reply is asked for."""
        if next_reply is None or next_reply not in self.request_at:
            return bool(self.caches[request])
        was_found = self.read[self.request_at[next_reply]] > self.prompt[request] / 2
        return bool(was_found) or self.is_warm(self.steps[self.requests[request]], next_reply)

    @cached_property
    def compactions(self) -> list[Position]:
        return [at for at, step in enumerate(self.steps) if step.kind == kinds.COMPACTION]

    @cached_property
    def evidence(self) -> UseIndex:
        return UseIndex(self.trace, self.tree)

    @cached_property
    def first_sight(self) -> FirstSight:
        return FirstSight(self.trace)

    def typical(self, request: Request) -> Request:
        """Find a recent request on the model's usual terms, to price one that a scenario adds."""
        recent = range(max(request - _RECENT_REQUESTS + 1, 0), request + 1)
        alike = [each for each in recent if self.model[each] == self.model[request]]
        return sorted(alike, key=self.scale.__getitem__)[(len(alike) - 1) // 2]

    def counter_at(self, position: Position) -> Counter:
        """Return how the model that first reads this step counts tokens."""
        return counter_of(self.trace, self._readers[max(position, 0)] if self.steps else "")

    @cached_property
    def _readers(self) -> list[str]:
        return readers(self.trace)

    def window_of(self, model: str) -> int:
        return self.windows[model].tokens if model in self.windows else self.default_window

    @cached_property
    def other_charges(self) -> Floats:
        """Give for each step the dollars that no scenario changes.

        They are tools' own usage, branch summaries, and a reply's usage beside its own request.
        """
        costs = np.zeros(len(self.steps))
        for position, step in enumerate(self.steps):
            if step.usage and step.overhead is None and step.kind != kinds.COMPACTION:
                costs[position] = self.prices.charge(step.model, step.usage)[0]
            elif step.usage and step.overhead is not None and step.usage.request is not step.usage:
                whole = self.prices.charge(step.model, step.usage)[0]
                costs[position] = whole - self.cost[self.request_at[position]]
        return costs

    @cached_property
    def prompts(self) -> Prompts:
        """Give the system prompt after each system message. Before the first it is empty."""
        # They share their unchanged parts, since a prompt may gain one in every turn.
        prompts: dict[Position, HashTrieMap[str, Part]] = {FROM_THE_START: HashTrieMap()}
        for position, step in enumerate(self.steps):
            if step.kind == kinds.SYSTEM:
                parts = prompts[self.prompt_before(position)]
                for name, part in (step.parts or {}).items():
                    if part and name == UNSECTIONED and (old := parts.get(name)):
                        part = Part(old.tokens + part.tokens, old.chars + part.chars)
                    parts = parts.insert(name, part) if part else parts.discard(name)
                prompts[position] = parts
        return prompts

    @cached_property
    def part_names(self) -> set[str]:
        """Name the sections and tools that any system prompt has."""
        patches = (self.steps[at].parts or {} for at in self.prompts if at != FROM_THE_START)
        return {name for patch in patches for name, part in patch.items() if part}

    def head_steps(self, levels: dict[Position, float]) -> dict[Position, float]:
        """Make `Changes.head` from the tokens that are added to each system prompt as a whole."""
        return {
            at: level - (levels[self.prompt_before(at)] if at != FROM_THE_START else 0.0)
            for at, level in levels.items()
        }

    def prompt_before(self, position: Position) -> Position:
        """Find the system message in force before this step."""
        parent = self.steps[position].parent
        return self._latest_prompt[parent] if parent >= 0 else FROM_THE_START

    @cached_property
    def _latest_prompt(self) -> list[int]:
        latest: list[int] = []
        for position, step in enumerate(self.steps):
            inherited = latest[step.parent] if step.parent >= 0 else FROM_THE_START
            latest.append(position if step.kind == kinds.SYSTEM else inherited)
        return latest
