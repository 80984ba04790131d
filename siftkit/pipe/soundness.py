"""Whether stored records fit together. A checksum shows only that they are as they were written."""

from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import Any

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import FROM_THE_START, Changes
from siftkit.engine.ledger.trace import Edit, Model, Position, Step, Trace
from siftkit.pipe.staging import Staging
from siftkit.session.model import ROOT, Tree
from siftkit.stages.stage import Notes, built_in

_KINDS = kinds.MESSAGES | kinds.NEW_CONTEXTS | kinds.OWN_REQUESTS
_KINDS |= {kinds.SYSTEM, kinds.EDIT, kinds.PI_DOCS, kinds.METADATA}

_MOST = 10**14
_WEIGHTS = 8
# The least and the most that a field may hold, by its name. Any other lies from 0 to _MOST.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("leaf", "parent", "reach", "first_kept"), (kinds.CUT_UNKNOWN, _MOST)),
    **dict.fromkeys(("overhead", "unexplained", "overreach", "predicted_prompt"), (-_MOST, _MOST)),
    **dict.fromkeys(("above", "weights", "head", "prompt_chars", "counts"), (-_MOST, _MOST)),
    **dict.fromkeys(("rescale", "recount"), (0, 10**4)),
    **dict.fromkeys(("input", "output", "cache_read", "cache_write"), (0, 10**24)),
    **dict.fromkeys(("time", "started"), (0, 253_402_000_000)),
    "hidden": (0, 1),
}


def check_sound(trace: Trace, notes: dict[str, Notes], staging: Staging) -> None:
    """Raises a ValueError that says what does not fit."""
    _check_ranges([trace, *notes.values()])
    _need(all(map(_can_count, trace.models.values())), "a model")
    steps = trace.steps
    _need(trace.leaf in range(len(steps)) if steps else trace.leaf == ROOT, "the leaf")
    _need(all(ROOT <= step.parent < at for at, step in enumerate(steps)), "a parent")
    tree = Tree([step.parent for step in steps], trace.leaf)
    for position, step in enumerate(steps):
        _need(_is_sound(step, position, trace, tree), f"the entry from line {step.line}")
    for piece in trace.pieces or ():
        _need(
            _within((*piece.holders, *piece.prompts, piece.reply), len(steps)),
            "the evidence of a use",
        )
    for own in notes.values():
        _need(
            _within(own.remarks, len(steps)) and _fit(own.changes, steps, tree), "a stage's notes"
        )
    for stage in built_in():
        _need(stage.accepts(notes.get(stage.label, Notes()), steps), f"{stage.title}'s notes")
    carried = {each.label for each in staging.carried}
    _need(carried <= notes.keys() & set(staging.stages), "the list of stages")
    _need(bool(staging.stages) or trace.is_redacted, "no stage")


def _need(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _check_ranges(values: Iterable[Any], field: str = "") -> None:
    """Checks every number in these values of one field, however deep it lies."""
    given = list(filter(None, values))
    for kind in set(map(type, given)):
        alike: list[Any] = [each for each in given if type(each) is kind]
        if issubclass(kind, Struct):
            for name in kind.__struct_fields__:
                _check_ranges(map(attrgetter(name), alike), name)
        elif kind is dict:
            _check_ranges(chain.from_iterable(map(dict.values, alike)), field)
        elif kind in (list, tuple, frozenset):
            _check_ranges(chain.from_iterable(alike), field)
        elif kind in (int, float):
            least, most = _RANGES.get(field, (0, _MOST))
            _need(least <= min(alike) and max(alike) <= most, f"a value of {field}")


def _can_count(model: Model) -> bool:
    counter = model.counter
    has_weights = counter is None or (counter.ratio > 0 and len(counter.weights) == _WEIGHTS)
    return has_weights and model.window != 0


def _within(positions: Iterable[int], end: int, start: int = 0) -> bool:
    return all(start <= each < end for each in positions)


def _lies_before(earlier: Position, position: Position, tree: Tree) -> bool:
    return 0 <= earlier <= position and tree.is_ancestor(earlier, position)


def _can_edit(edits: Iterable[Edit], position: Position, tree: Tree) -> bool:
    return all(_lies_before(edit.target, position, tree) for edit in edits)


def _is_sound(step: Step, position: Position, trace: Trace, tree: Tree) -> bool:
    uses = step.uses + step.prompt_uses
    is_priced = step.kind in (kinds.REPLY, kinds.WARM) and bool(step.usage and step.usage.prompt)
    return (
        step.kind in _KINDS
        and (step.kind == kinds.RESULT) == bool(step.tool)
        and (step.kind not in kinds.OWN_REQUESTS or step.model in trace.models)
        and (step.overhead is None or is_priced)
        and kinds.FRONT <= step.reach <= tree.depths[position]
        and (step.first_kept < 0 or _lies_before(step.first_kept, position, tree))
        and (not step.edits or _can_edit(step.edits, position, tree))
        and (not uses or _within((use.piece for use in uses), len(trace.pieces or ())))
    )


def _fit(changes: Changes, steps: list[Step], tree: Tree) -> bool:
    at_steps = *changes.rewrites, *changes.edits, *changes.summaries, *changes.prompt_chars
    return (
        _within((*at_steps, *changes.cache_resets, *changes.cache_neutral), len(steps))
        and _within(changes.head, len(steps), FROM_THE_START)
        and all(_within((e.target for e in edits), len(steps)) for edits in changes.edits.values())
        and all(not each or each.first_kept < len(steps) for each in changes.summaries.values())
    )
