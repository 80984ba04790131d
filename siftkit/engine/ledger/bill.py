"""This works out what each recorded request is charged."""

from typing import Literal

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.prices import RATE_NAMES, price_usage, rates_used
from siftkit.engine.ledger.trace import Step, Tier, Trace, Value
from siftkit.errors import SettingError
from siftkit.session.usage import Usage

TOOLS_AND_SUMMARIES = "Tools/summaries"
END_OF_NAME = "$"

Basis = Literal["recorded", "list", "given", "unpriced"]


class GivenPrice(Value, frozen=True):
    """This holds the rates that the user gave with --price, for all models or for some."""

    rates: Tier
    model: str = ""  # for the models whose provider/id holds this text
    missing: tuple[str, ...] = ()  # rates that were left out, and so stand at the input rate

    def covers(self, model: str) -> bool:
        """Say whether it is for this model. A tool's own usage may name none."""
        wanted = self.model.lower()
        if wanted.endswith(END_OF_NAME) or (wanted and not model):
            return wanted.removesuffix(END_OF_NAME) == (model or TOOLS_AND_SUMMARIES).lower()
        return wanted in model.lower()


class Prices:
    """This charges requests at the session's own rates, unless the user gave others."""

    def __init__(self, trace: Trace, given: tuple[GivenPrice, ...]) -> None:
        self._trace, self._models = trace, trace.models
        self._given = sorted(given, key=lambda price: -len(price.model))  # the closest match wins
        if any(price.missing for price in given):
            self._refuse_missing_rates()

    def _refuse_missing_rates(self) -> None:
        for model, used in self.rates_used().items():
            price = self._closest(model)
            if price and (lacking := [name for name in price.missing if name in used]):
                raise SettingError(
                    f"--price lacks {', '.join(lacking)}, which {model or TOOLS_AND_SUMMARIES}"
                    " uses; give each in dollars per million tokens, or as 0 if it is free"
                )

    def rates_used(self) -> dict[str, list[str]]:
        """Name the rates that each model's usage needs."""
        used: dict[str, set[str]] = {}
        for step in self._trace.steps:
            if step.usage:
                used.setdefault(step.model, set()).update(rates_used(step.usage))
        return {model: [name for name in RATE_NAMES if name in own] for model, own in used.items()}

    def _closest(self, model: str) -> GivenPrice | None:
        return next((price for price in self._given if price.covers(model)), None)

    def given(self, model: str) -> Tier | None:
        price = self._closest(model) if self._given else None
        return price.rates if price else None

    def tiers(self, model: str) -> tuple[Tier, ...]:
        if given := self.given(model):
            return (given,)
        return self._models[model].tiers if model in self._models else ()

    def charge(self, model: str, usage: Usage) -> tuple[float, Basis]:
        given = self._given and self.given(model)
        if not given and ((billed := usage.cost.billed) or not usage.tokens):
            return billed, "recorded"
        if tiers := self.tiers(model):
            return usage.price_factor * price_usage(tiers, usage), "given" if given else "list"
        return 0.0, "unpriced"

    def scale(self, model: str, usage: Usage) -> float:
        """Divide this request's charge by the usual one. A service tier may raise it."""
        tiers = self.tiers(model)
        usual = price_usage(tiers, usage) if tiers else 0.0
        return self.charge(model, usage)[0] / usual if usual else 1.0


def model_label(step: Step) -> str:
    """Name a model as Pi's own breakdown does."""
    return step.model if step.kind in kinds.OWN_REQUESTS else TOOLS_AND_SUMMARIES
