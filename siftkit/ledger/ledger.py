"""The recorded side of the ledger: a session's requests, rates and windows, ready for pricing."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from siftkit.ledger import trace as kinds
from siftkit.ledger.bill import Prices
from siftkit.ledger.changes import FROM_THE_START
from siftkit.ledger.estimates import counter_of, readers
from siftkit.ledger.prices import dollars, long_writes, rates_of
from siftkit.ledger.trace import Counter, Part, Tier, Trace
from siftkit.session.model import Tree
from siftkit.session.prompt import UNSECTIONED
from siftkit.tokens.local import Floats

DEFAULT_WINDOW = 200_000
_RECENT_REQUESTS = 5
_FREE = Tier(0.0, 0.0, 0.0, 0.0)


class Window(Struct, frozen=True):
    tokens: int
    source: str  # "given", "catalogue", "default" or "disproved"


class Ledger:
    """Arrays have one element per *request*: a reply or cache warm whose context is known."""

    def __init__(self, trace: Trace, price: Tier | None, window: int | None, reserve: int) -> None:
        self.trace, self.steps = trace, trace.steps
        self.tree = Tree([step.parent for step in trace.steps], trace.leaf)
        self.prices = Prices(trace, price)
        self.requests = [at for at in self.tree.order if self.steps[at].overhead is not None]
        self.request_at = {position: index for index, position in enumerate(self.requests)}
        self.model_names = list(trace.models)
        self._take_requests()
        self._take_tiers()
        self.windows = {name: self._window(name, window, reserve) for name in trace.models}
        self.default_window = window or DEFAULT_WINDOW
        self.window: Floats = np.array(
            [self.windows[name].tokens for name in self.model_names], float
        )[self.model]

    def _take_requests(self) -> None:
        numbers = {name: number for number, name in enumerate(self.model_names)}
        rows = []
        for position in self.requests:
            step = self.steps[position]
            if usage := step.usage:
                buckets = usage.input, usage.output, usage.cache_read, usage.cache_write
                cost = self.prices.charge(step.model, usage)[0]
                rows.append((numbers[step.model], *buckets, long_writes(usage), cost))
        table = np.array(rows, float).reshape(-1, 7).T
        self.model = table[0].astype(int)
        self.plain, self.output, self.read, self.write, self._long, self.cost = table[1:]
        self.prompt: Floats = self.plain + self.read + self.write
        read, written, long = (
            np.bincount(self.model, column, len(numbers))[self.model]
            for column in (self.read, self.write, self._long)
        )
        self.caches = (read + written) > 0
        self.writes = (self.write > 0) | ((written > 0) & (self.read > 0))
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
        self.scale: Floats = np.divide(self.cost, usual, out=np.ones(len(usual)), where=usual > 0)

    def _rates_at(self, request: Any, prompt: Any) -> Any:
        model = self.model[request]
        level: Any = 0
        for upper in range(1, self._floors.shape[1]):
            level = level + (prompt > self._floors[model, upper])
        return self._rates[:, model, level]

    def price(
        self, request: Any, plain: Any, output: Any, read: Any, write: Any, tier_prompt: Any = None
    ) -> Any:
        """Dollars for these tokens on the terms of that request. Numbers or arrays alike."""
        rates = self._rates_at(
            request, plain + read + write if tier_prompt is None else tier_prompt
        )
        long = write * self.long_share[request]
        return self.scale[request] * dollars(rates, plain, output, read, write, long)

    def _window(self, name: str, given: int | None, reserve: int) -> Window:
        if given:
            return Window(given, "given")
        listed = self.trace.models[name].window
        largest = int(self.prompt[self.model == self.model_names.index(name)].max(initial=0))
        if largest > (listed or DEFAULT_WINDOW):
            return Window(largest + reserve, "disproved")
        return Window(listed, "catalogue") if listed else Window(DEFAULT_WINDOW, "default")

    def typical(self, request: int) -> int:
        """A recent request on the model's usual terms, for pricing one that a scenario adds."""
        recent = range(max(request - _RECENT_REQUESTS + 1, 0), request + 1)
        alike = [each for each in recent if self.model[each] == self.model[request]]
        return sorted(alike, key=self.scale.__getitem__)[(len(alike) - 1) // 2]

    def counter_at(self, position: int) -> Counter:
        """How the model that first reads this step counts tokens."""
        return counter_of(self.trace, self._readers[max(position, 0)] if self.steps else "")

    @cached_property
    def _readers(self) -> list[str]:
        return readers(self.trace)

    def window_of(self, model: str) -> int:
        return self.windows[model].tokens if model in self.windows else self.default_window

    @cached_property
    def other_charges(self) -> Floats:
        """By step, the dollars that no scenario changes: tools' own usage, branch summaries."""
        costs = np.zeros(len(self.steps))
        for position, step in enumerate(self.steps):
            if step.usage and step.overhead is None and step.kind != kinds.COMPACTION:
                costs[position] = self.prices.charge(step.model, step.usage)[0]
        return costs

    @cached_property
    def prompts(self) -> dict[int, dict[str, Part]]:
        """The system prompt after each system message. Before the first it is unknown: empty."""
        prompts: dict[int, dict[str, Part]] = {FROM_THE_START: {}}
        for position, step in enumerate(self.steps):
            if step.kind == kinds.SYSTEM:
                parts = dict(prompts[self.prompt_before(position)])
                for name, part in (step.parts or {}).items():
                    if part is None:
                        parts.pop(name, None)
                    elif name == UNSECTIONED and name in parts:
                        parts[name] = Part(
                            parts[name].tokens + part.tokens, parts[name].chars + part.chars
                        )
                    else:
                        parts[name] = part
                prompts[position] = parts
        return prompts

    def prompt_before(self, position: int) -> int:
        """The system message in force before this step."""
        parent = self.steps[position].parent
        return self._latest_prompt[parent] if parent >= 0 else FROM_THE_START

    @cached_property
    def _latest_prompt(self) -> list[int]:
        latest: list[int] = []
        for position, step in enumerate(self.steps):
            inherited = latest[step.parent] if step.parent >= 0 else FROM_THE_START
            latest.append(position if step.kind == kinds.SYSTEM else inherited)
        return latest
