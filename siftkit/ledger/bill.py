"""What each recorded request is charged."""

from typing import Literal

from siftkit.ledger import trace as kinds
from siftkit.ledger.prices import price_usage
from siftkit.ledger.trace import Step, Tier, Trace, Value
from siftkit.session.usage import Usage

TOOLS_AND_SUMMARIES = "Tools/summaries"

Basis = Literal["recorded", "list", "given", "unpriced"]


class GivenPrice(Value, frozen=True):
    rates: Tier
    model: str = ""  # for the models whose provider/id holds this text


class Prices:
    """The rates for a session: its own, but for the models whose rates are given."""

    def __init__(self, trace: Trace, given: tuple[GivenPrice, ...]) -> None:
        self._models = trace.models
        self._given = sorted(given, key=lambda price: -len(price.model))  # the closest match wins

    def given(self, model: str) -> Tier | None:
        for price in self._given:
            if price.model.lower() in model.lower():
                return price.rates
        return None

    def tiers(self, model: str) -> tuple[Tier, ...]:
        if given := self.given(model):
            return (given,)
        return self._models[model].tiers if model in self._models else ()

    def charge(self, model: str, usage: Usage) -> tuple[float, Basis]:
        given = self._given and self.given(model)
        if not given and ((billed := usage.cost.billed) or not usage.tokens):
            return billed, "recorded"
        if tiers := self.tiers(model):
            return price_usage(tiers, usage), "given" if given else "list"
        return 0.0, "unpriced"

    def scale(self, model: str, usage: Usage) -> float:
        """This request's charge over the usual one: a service tier, say, or a router's total."""
        tiers = self.tiers(model)
        usual = price_usage(tiers, usage) if tiers else 0.0
        return self.charge(model, usage)[0] / usual if usual else 1.0


def model_label(step: Step) -> str:
    """As in Pi's own breakdown."""
    return step.model if step.kind in kinds.OWN_REQUESTS else TOOLS_AND_SUMMARIES
