"""Whether stored records fit together. A checksum shows only that they are as they were written."""

from collections.abc import Iterable

from siftkit.ledger import trace as kinds
from siftkit.ledger.changes import FROM_THE_START, Changes
from siftkit.ledger.trace import Edit, Position, Step, Trace
from siftkit.pipe.staging import Staging
from siftkit.session.model import ROOT, Tree
from siftkit.stages.sift import ALREADY_COMPRESSED, Sift
from siftkit.stages.stage import Notes

_KINDS = kinds.MESSAGES | kinds.NEW_CONTEXTS | kinds.OWN_REQUESTS
_KINDS |= {kinds.SYSTEM, kinds.EDIT, kinds.PI_DOCS, kinds.METADATA}


def check_sound(trace: Trace, notes: dict[str, Notes], staging: Staging) -> None:
    """Raises a ValueError that says what does not fit."""
    steps = trace.steps
    _need(trace.leaf in range(len(steps)) if steps else trace.leaf == ROOT, "the leaf")
    _need(all(ROOT <= step.parent < at for at, step in enumerate(steps)), "a parent")
    tree = Tree([step.parent for step in steps], trace.leaf)
    for position, step in enumerate(steps):
        _need(_is_sound(step, position, trace, tree), f"the entry from line {step.line}")
    for piece in trace.pieces or ():
        _need(_within((*piece.holders, piece.reply), len(steps)), "the evidence of a use")
    for own in notes.values():
        _need(
            _within(own.remarks, len(steps)) and _fit(own.changes, steps, tree), "a stage's notes"
        )
    _need(_is_sifts(notes.get(Sift.name, Notes()), steps), "sift's notes")
    carried = {each.label for each in staging.carried}
    _need(carried <= notes.keys() & set(staging.stages), "the list of stages")
    _need(bool(staging.stages) or trace.is_redacted, "no stage")


def _need(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _within(positions: Iterable[int], end: int, start: int = 0) -> bool:
    return all(start <= each < end for each in positions)


def _lies_before(earlier: Position, position: Position, tree: Tree) -> bool:
    return 0 <= earlier <= position and tree.is_ancestor(earlier, position)


def _can_edit(edits: Iterable[Edit], position: Position, tree: Tree) -> bool:
    return all(_lies_before(edit.target, position, tree) for edit in edits)


def _is_sound(step: Step, position: Position, trace: Trace, tree: Tree) -> bool:
    is_priced = step.kind in (kinds.REPLY, kinds.WARM) and bool(step.usage and step.usage.prompt)
    return (
        step.kind in _KINDS
        and (step.kind == kinds.RESULT) == bool(step.tool)
        and (step.kind not in kinds.OWN_REQUESTS or step.model in trace.models)
        and (step.overhead is None or is_priced)
        and kinds.FRONT <= step.reach <= tree.depths[position]
        and (step.first_kept < 0 or _lies_before(step.first_kept, position, tree))
        and (not step.edits or _can_edit(step.edits, position, tree))
        and (not step.uses or _within((use.piece for use in step.uses), len(trace.pieces or ())))
    )


def _is_sifts(notes: Notes, steps: list[Step]) -> bool:
    compressed = (each for each in notes.remarks.values() if each.label == ALREADY_COMPRESSED)
    return all(at in notes.remarks and steps[at].tool for at in notes.changes.rewrites) and all(
        {"original_tokens", "original_chars"} <= each.counts.keys() for each in compressed
    )


def _fit(changes: Changes, steps: list[Step], tree: Tree) -> bool:
    at_steps = *changes.rewrites, *changes.edits, *changes.summaries, *changes.prompt_chars
    return (
        _within((*at_steps, *changes.cache_resets, *changes.cache_neutral), len(steps))
        and _within(changes.head, len(steps), FROM_THE_START)
        and all(_within((e.target for e in edits), len(steps)) for edits in changes.edits.values())
        and all(not each or each.first_kept < len(steps) for each in changes.summaries.values())
    )
