"""`apply`: one tool as a step of a pipe."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from msgspec import Struct

from siftkit.errors import InputError, SettingError, SiftkitError
from siftkit.external.limitations import PRICED, Limitations, judge
from siftkit.history.history import History
from siftkit.history.staging import in_chunks, without_simulated
from siftkit.history.visit import visit_sessions
from siftkit.notes import Note, Rank
from siftkit.reports.report import summed
from siftkit.reports.trial.running import refuse_if_broken, running_on, suited_to, warn_unproven
from siftkit.reports.unpriced_cuts import UnpricedCuts
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.staging import PipeStep
from siftkit.session.model import Session
from siftkit.stages.external_tools import ExternalTools
from siftkit.stages.inspection import Mapper

_LINES_HELD_BACK = 2  # the last may be an added entry, which a reader would not miss


class _AppliedSession(Struct):
    """Comes before a session's lines."""

    file: str
    limitations: Limitations
    cuts: UnpricedCuts
    changes_messages: bool
    head: float  # tokens that the prompt gains


def apply(history: History, external_tools: ExternalTools) -> Generator[bytes, None, None]:
    """Yield the sessions as the tool would have left them, for the next step of a pipe.

    The stream stays incomplete until the tool is known to be sound, so that the rest of a pipe
    can never give a figure for one that is not.
    """
    if external_tools.count > 1:
        raise SettingError("`apply` takes one tool; pipe it into another `apply` for the next")
    history = without_simulated(suited_to(history, external_tools))
    seen, held = list[_AppliedSession](), b""
    with running_on(history, external_tools) as (stage,):
        visitor = partial(_items, PipeStep(stage, history.choices))
        with closing(visit_sessions(history, visitor, in_workers=True, is_slow=True)) as items:
            for item in items:
                if isinstance(item, bytes):
                    lines = (held + item).rsplit(b"\n", _LINES_HELD_BACK + 1)
                    start = len(lines) > _LINES_HELD_BACK + 1
                    held = b"\n".join(lines[start:])
                    yield from [lines[0] + b"\n"] * start
                elif item.limitations.unproven:
                    warn_unproven(history, item.file, item.limitations.unproven)
                else:
                    _refuse_if_priceless(stage.label, item)
                    seen.append(item)
    _judge(history, stage.label, seen)
    yield held


def _items(
    step: PipeStep, session: Session, measured: MeasuredSession, mapper: Mapper
) -> Iterator[_AppliedSession | bytes]:
    entries, notes = step.run(session, measured, mapper)
    limitations, changes = notes.limitations or Limitations(), notes.changes
    messages = bool(changes.rewrites or changes.edits or changes.summaries or not notes.limitations)
    file = measured.staging.file if measured.staging else session.file
    head = max(changes.head.values(), key=abs, default=0.0)
    yield _AppliedSession(
        file, limitations, UnpricedCuts.of(measured.trace.steps, changes), messages, head
    )
    if not limitations.unproven:
        yield from in_chunks(entries)


def _refuse_if_priceless(name: str, seen: _AppliedSession) -> None:
    limitations = seen.limitations
    if limitations.rule_out_a_price or limitations.always_failed("crash", "slow"):
        reasons = "; ".join(limitations.reasons())
        raise SiftkitError(f"{name} cannot be priced on {seen.file}: it {reasons}")


def _judge(history: History, name: str, seen: list[_AppliedSession]) -> None:
    if not seen:
        raise InputError("Pi reproduced none of these sessions, so no extension can be applied")
    limitations = Limitations.of_all(each.limitations for each in seen)
    refuse_if_broken(name, limitations)
    summed(UnpricedCuts(), (each.cuts for each in seen)).note_in(limitations)
    messages = any(each.changes_messages for each in seen)
    only_adds = not messages and any(each.head > 0 for each in seen)
    verdict, reasons = judge(limitations, messages or any(each.head for each in seen), only_adds)
    named = name if verdict == PRICED else f"{name} ({verdict})"
    for reason in reasons:
        history.warn(Note(f"{named} {reason}", rank=Rank.FIGURES))
