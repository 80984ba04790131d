"""Keeps only the names of tools that exist.

A model can call a tool by any name, and those that it invents are often a path or a password
from the conversation.
"""

from collections.abc import Iterable

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Trace
from siftkit.session.entry import Header
from siftkit.session.model import Session
from siftkit.session.names import NOT_A_NAME, UNKNOWN
from siftkit.session.prompt import TOOL_PREFIX


def forget_invented_tools(trace: Trace, session: Session) -> None:
    """Replaces the name of each tool that was neither declared nor ever called with success.

    Where results have no error flag, the reader lists the tools that it knows to exist.
    """
    real = {UNKNOWN, *session.header.tools, *_in_prompt_parts(trace)}
    for step, entry in zip(trace.steps, session.entries, strict=True):
        if step.tool:
            if step.tool not in real and entry.is_error is False:
                real.add(step.tool)
        elif step.kind in (kinds.SYSTEM, kinds.COMPACTION):
            real |= _tools_among(name for name, text in entry.content.prompt.items() if text)
    for step in trace.steps:
        if step.tool and step.tool not in real:
            step.tool = NOT_A_NAME


def real_tools(trace: Trace, header: Header) -> set[str]:
    """Returns the names that may be kept, once `forget_invented_tools` has run on the trace."""
    return {*header.tools, *_in_prompt_parts(trace), *(step.tool for step in trace.steps)}


def _in_prompt_parts(trace: Trace) -> set[str]:
    """A stored trace still has the declarations that slim took out of the entries."""
    return _tools_among(name for step in trace.steps for name in step.parts or ())


def _tools_among(parts: Iterable[str]) -> set[str]:
    return {name.removeprefix(TOOL_PREFIX) for name in parts if name.startswith(TOOL_PREFIX)}
