"""Pi's `models.json` and `models-store.json` add models to the bundled catalogue."""

from pathlib import Path

import msgspec

from siftkit.agents.pi.folders import read_pi_file
from siftkit.engine.ledger.catalogue import BUNDLED_ON, Catalogue, Listing
from siftkit.errors import InputError
from siftkit.session.json_fields import epoch_seconds, listed, mapping, string
from siftkit.session.jsontext import Json


def user_catalogue(agent_folder: Path) -> tuple[Catalogue, list[str]]:
    """Read what is usable in the user's two files, and say what is wrong with the rest."""
    reader = _CatalogueReader()
    store = agent_folder / "models-store.json"
    for provider, fetched in reader.read(store).items():
        if epoch_seconds(mapping(fetched).get("lastModified")) > epoch_seconds(BUNDLED_ON):
            reader.add_models(store, provider, mapping(fetched))
    custom = agent_folder / "models.json"
    for provider, entry in mapping(reader.read(custom).get("providers")).items():
        reader.add_models(custom, provider, mapping(entry))
        for model_id, override in mapping(mapping(entry).get("modelOverrides")).items():
            # An extension may provide the model, which is then in no catalogue.
            known = Catalogue(tuple(reader.listings))
            base = known.find(provider, (model_id,)) or Listing(provider, model_id, None)
            fields = msgspec.to_builtins(base)
            own = {
                "id": model_id,
                "cost": fields["cost"] | mapping(mapping(override).get("cost")),
                "isOnlyOverridden": not (known.lists(base) and base.id == model_id),
            }
            reader.add(custom, provider, fields | mapping(override) | own)
    return Catalogue(tuple(reader.listings)), reader.faults


class _CatalogueReader:
    def __init__(self) -> None:
        self.listings: list[Listing] = []
        self.faults: list[str] = []

    def read(self, file: Path) -> Json:
        try:
            return read_pi_file(file)
        except InputError as error:
            self.faults.append(str(error))
            return {}

    def add_models(self, file: Path, provider: str, entry: Json) -> None:
        for model in map(mapping, listed(entry.get("models"))):
            if string(model.get("id")) and model.get("type", "chat") == "chat":
                self.add(file, provider, model)

    def add(self, file: Path, provider: str, model: Json) -> None:
        try:
            # Not strict, since JavaScript makes no difference between 120000.0 and 120000.
            listing = msgspec.convert(model | {"provider": provider}, Listing, strict=False)
            self.listings.append(listing)
        except (msgspec.ValidationError, RecursionError):
            self.faults.append(
                f"{file}: the cost or contextWindow of {provider}/{model['id']} is not a usable"
                " number"
            )
