"""These rows say what in the user's setup keeps a size from saving money."""

import os
from collections import defaultdict
from math import inf
from pathlib import Path

from msgspec.structs import replace

from siftkit.advice import objections
from siftkit.advice.pi import levers, model_entries
from siftkit.advice.search import LEAST_SIZE, at_size
from siftkit.agents.agent import SettingsEdit
from siftkit.reports.report import Row
from siftkit.reports.tune.plan import Plan
from siftkit.reports.tune.steps import saved_fields
from siftkit.settings.model import Settings


def too_large_a_keep(plan: Plan) -> Row | None:
    """Say what size would pay if Pi kept less of the conversation beside each summary."""
    usual, kept = Settings().keep_recent_tokens, plan.now.get("keep_recent_tokens", 0)
    if plan.size_for_all or not LEAST_SIZE < 2 * kept == plan.search.limits.least_size:
        return None
    search = replace(plan.search, limits=replace(plan.search.limits, least_size=LEAST_SIZE))
    lowered = plan.final | {"keep_recent_tokens": usual}
    if not (size := search.choose_size(lowered).advised):
        return None
    gain = plan.trials.gain(plan.final, at_size(lowered, size))
    found = {"kept_tokens": kept, "usual_tokens": usual, "compact_at": size, **saved_fields(gain)}
    return found if gain.cautious >= objections.least_saving(plan.trials) else None


def uncovered(plan: Plan) -> Row | None:
    """Say what the size would save on the models that Pi does not list, and how to list them."""
    size, unlisted = plan.size_for_all, plan.models.unlisted
    if not unlisted:
        return None
    # Pi takes the reserve of such a model from the window of some other one.
    own = dict(plan.now["model_reserve_tokens"])
    crowded = [each for each in unlisted if each.key in own or levers.is_crowded(plan.now, each)]
    if not (size or crowded):
        return None
    models = [each for each in unlisted if each.window > (0 if each in crowded else size or inf)]
    gain = plan.trials.gain(plan.final, plan.final_for_all)
    pays = gain.cautious >= objections.LEAST_DOLLARS
    entries = model_entries.safe_entries(each for each in models if pays or each in crowded)
    by_hand = [each for each in unlisted if each.key not in entries]
    by_hand = [each for each in by_hand if each in models or not each.window]
    return {
        "compact_at": plan.size_for_unlisted or size,
        **saved_fields(gain),
        "may_have_too_large_a_reserve": [each.key for each in crowded],
        "models_json": model_entries.as_models_json(entries),
        "to_add_by_hand": [each.key for each in by_hand],
        "has_shortened_ids": any(each.is_shortened for each in by_hand),
        "has_own_providers": not all(map(model_entries.is_built_in, by_hand)),
    }


def overriding_files(plan: Plan, edit: SettingsEdit) -> list[Row]:
    """List the projects' own settings that would beat the edit, with the saving that each holds."""
    if not (plan.setup and edit.keys):
        return []
    by_project = defaultdict[str, float](float)
    gains = plan.trials.gain(plan.now, plan.final).by_session
    for session, saved in zip(plan.sessions, gains, strict=True):
        if saved and os.path.isabs(project := session.heading().project):
            by_project[project] += saved
    rows: list[Row] = [
        {"file": file, "saved_cost": saved}
        for project, saved in by_project.items()
        if os.path.isdir(project) and (file := plan.setup.overriding_file(edit, Path(project)))
    ]
    return sorted(rows, key=lambda row: -row["saved_cost"])
