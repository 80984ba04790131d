"""The models that a session used, with their rates and windows."""

from siftkit.engine.ledger.cache_rules import route_of
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.engine.ledger.prices import learn_tiers
from siftkit.engine.ledger.trace import NO_MODEL, OWN_REQUESTS, Model, Trace
from siftkit.session.entry import ModelName
from siftkit.session.json_fields import model_name, name_of
from siftkit.session.jsontext import well_formed
from siftkit.session.usage import Usage


class ModelsInUse:
    """This gathers a session's models and their usage, from which it learns their rates."""

    def __init__(self) -> None:
        self._last: ModelName | None = None  # the model seldom changes
        self._key = NO_MODEL
        self._names: dict[str, tuple[str, tuple[str, ...], str]] = {}
        self._usages: dict[str, list[Usage]] = {}

    def note(self, model: ModelName, usage: Usage | None) -> str:
        """Note one request, and return the name that its model has in the trace."""
        if model != self._last:
            provider, ids = (
                name_of(model.provider),
                (model.answered or model.asked_for, model.asked_for),
            )
            self._last, self._key = model, f"{provider}/{model_name(ids[0])}"
            self._names.setdefault(self._key, (provider, tuple(map(well_formed, ids)), model.api))
            self._usages.setdefault(self._key, [])
        if usage is not None:
            self._usages[self._key].append(usage)
        return self._key

    def priced(self, catalogue: Catalogue) -> dict[str, Model]:
        """Give each model the rates that its usage shows, or else those of the catalogue."""
        models = {}
        for key, usages in self._usages.items():
            provider, ids, api = self._names[key]
            # The names without folders are all that a redacted session has, and must find the same.
            listing = catalogue.find(provider, ids) or catalogue.find(
                provider, tuple(map(model_name, ids))
            )
            asked_for = f"{provider}/{model_name(ids[1])}"
            models[key] = Model(
                *learn_tiers(usages, listing.tiers if listing else ()),
                window=listing.context_window if listing else None,
                is_listed=listing is not None and catalogue.lists(listing),
                asked_for=asked_for if ids[1] and asked_for != key else "",
                route=route_of(provider, ids[0], api),
                long_cache=any(usage.cache_write_1h for usage in usages),
                is_shortened=bool(ids[1]) and model_name(ids[1]) != ids[1],
            )
        return models


def apply_catalogue(trace: Trace, catalogue: Catalogue) -> None:
    """Give a stored trace's models the rates and windows that this catalogue leads to."""
    usages: dict[str, list[Usage | None]] = {name: [None] for name in trace.models}
    for step in trace.steps:
        if step.kind in OWN_REQUESTS:
            usages[step.model].append(step.usage)
    for name, facts in trace.models.items():
        provider, _, answered = name.partition("/")
        asked = (facts.asked_for or name).partition("/")[2]
        model, models = ModelName(provider, asked, answered), ModelsInUse()
        for usage in usages[name]:
            models.note(model, usage)
        (listed,) = models.priced(catalogue).values()
        facts.tiers, facts.assumed_rates = listed.tiers, listed.assumed_rates
        facts.window, facts.is_listed = listed.window, listed.is_listed
        if trace.lacks_hidden_shares:  # as in formats 1 and 2, whose writers knew fewer routes
            facts.route = facts.route or listed.route
