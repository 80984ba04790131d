"""Tool and section names that the user gave, and that no session has."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from siftkit.engine.ledger.trace import Trace
from siftkit.notes import Note, Rank
from siftkit.scenario.choices import Choices, stage_options
from siftkit.session.prompt import DOCS, TOOL_PREFIX

_NOUNS = {"TOOLS": "tool", "NAMES": "section"}


def names_in(trace: Trace) -> set[str]:
    """Collect the names of a session's prompt sections and, with a prefix, of its tools."""
    tools = {step.tool for step in trace.steps} - {""}
    parts = {name for step in trace.steps if step.parts for name in step.parts}
    return parts | {TOOL_PREFIX + tool for tool in tools}


def misspelt(choices: Choices, present: Collection[str]) -> Iterator[Note]:
    """Warn of each name in the settings that no session has.

    A variable or a file serves other sessions too, so there only a near miss is a fault.
    """
    for setting in stage_options():
        if (noun := _NOUNS.get(setting.metavar)) and setting.name in choices.given:
            is_option = setting.name in choices.options
            yield from unmatched(noun, choices.given[setting.name], present, not is_option)


def unmatched(
    noun: str, wanted: Iterable[str], present: Collection[str], only_near: bool = False
) -> Iterator[Note]:
    """Warn of each wanted name that is not present, and suggest the nearest one."""
    known = {name.removeprefix(TOOL_PREFIX) for name in present if name.startswith(TOOL_PREFIX)}
    if noun == "section":  # which a tool's declaration is too
        known |= {DOCS, *present}
    for name in sorted(set(wanted) - known):
        folded = {each.casefold(): each for each in sorted(known)}
        near = get_close_matches(name.casefold(), folded, n=1, cutoff=0.7 if only_near else 0.4)
        if near or not only_near:
            hint = f"; did you mean {folded[near[0]]}?" if near else ""
            yield Note(f"these sessions have no {noun} {name}{hint}", rank=Rank.MISSING)
