"""Pi takes a reserve from the window that it lists, so only listed models can be given a size."""

from collections.abc import Iterable

from msgspec import Struct

from siftkit.agents.agent import ListedModel
from siftkit.engine.ledger.catalogue import Catalogue, model_key
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.trace import NO_MODEL, Tier


class UsedModel(Struct, array_like=True):
    """This is what one session shows of a model."""

    key: str  # provider/id, as traces hold it
    window: int
    is_shortened: bool
    thinks: bool
    rates: tuple[Tier, ...]


class UsedModels(Struct, frozen=True):
    """These are the models of a history, and the user's default model."""

    listed: list[ListedModel]
    unlisted: list[UsedModel]

    @classmethod
    def of(cls, used: Iterable[UsedModel], default: str, catalogue: Catalogue) -> "UsedModels":
        listed: dict[str, ListedModel] = {}
        unlisted: dict[str, UsedModel] = {}
        distinct = {(each.key, each.is_shortened): each for each in sorted(used, key=_window)}
        for (key, is_shortened), model in distinct.items():
            found = _listed(catalogue, key, is_shortened)
            listed |= found
            if not found:
                unlisted[key] = model
        if default:
            key = model_key(default)
            found = _listed(catalogue, key, key != default)
            listed |= {name: each for name, each in found.items() if name == default}
            if default not in found and key not in unlisted:
                unlisted[key] = UsedModel(default, 0, False, False, ())
        return cls(
            [listed[name] for name in sorted(listed)], [unlisted[key] for key in sorted(unlisted)]
        )


def _window(model: UsedModel) -> int:
    return model.window


def _listed(catalogue: Catalogue, key: str, is_shortened: bool) -> dict[str, ListedModel]:
    found = [
        ListedModel(key, f"{each.provider}/{each.id}", each.context_window)
        for each in catalogue.stated(key, is_shortened)
        if each.context_window
    ]
    # Ids that shorten to one key share one reserve in a replay, so they must share a window.
    return {each.name: each for each in found if each.window == found[-1].window}


def used_models(ledger: Ledger, numbers: Iterable[int]) -> list[UsedModel]:
    """Describe these of a ledger's models."""
    thinking = {step.model for step in ledger.steps if step.thinking_share}
    return [
        UsedModel(
            ledger.settings_key(name),
            ledger.window_of(name),
            ledger.facts(name).is_shortened,
            name in thinking,
            ledger.facts(name).tiers,
        )
        for name in (ledger.model_names[number] for number in sorted(set(numbers)))
        if name != NO_MODEL
    ]
