"""Pi's settings give a size as a reserve for each model. These functions write such settings."""

import re
from typing import Protocol

from siftkit.agents.agent import SettingsEdit
from siftkit.agents.pi.setup import PiSetup, share_a_value
from siftkit.session.jsontext import Json
from siftkit.settings.model import Values

MODEL_OVERRIDES_SINCE = "0.86.0"


class SizedModel(Protocol):
    """A reserve applies to any model with a window, whether Pi lists it or not."""

    @property
    def key(self) -> str: ...

    @property
    def window(self) -> int: ...


def reserve_of(state: Values, model: SizedModel) -> int:
    """Give the reserve that Pi uses for this model."""
    own: dict[str, int] = dict(state["model_reserve_tokens"])
    return own.get(model.key, int(state["reserve_tokens"]))


def size_of(state: Values, model: SizedModel) -> int:
    """Give the size at which Pi compacts on this model."""
    size = model.window - reserve_of(state, model)
    return int(min(size, state["compact_at"] or size))


def settings_edit(before: Values, after: Values, setup: PiSetup) -> SettingsEdit:
    """Give the keys that differ, and the file in which they would take effect."""
    compaction: Json = {}
    if before["policy"] in ("none", "dp") and after["policy"] in ("pi", "dp+pi"):
        compaction["enabled"] = True
    overrides = {
        each.name: {"reserveTokens": each.window - size_of(after, each)}
        for each in setup.models
        if size_of(after, each) != size_of(before, each)
    }
    if overrides:
        compaction["modelOverrides"] = overrides
    is_overridden = share_a_value(compaction, setup.project_compaction)
    file = setup.project_file if is_overridden else setup.file
    return SettingsEdit(file, {"compaction": compaction} if compaction else {})


def is_too_old(setup: PiSetup, edit: SettingsEdit) -> bool:
    """Say whether the version of Pi that was last run would ignore this edit."""
    uses_overrides = "modelOverrides" in edit.keys.get("compaction", {})
    return uses_overrides and () < _numbers(setup.version) < _numbers(MODEL_OVERRIDES_SINCE)


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    return tuple(map(int, found.groups())) if found else ()
