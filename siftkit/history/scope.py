"""Narrowing a history by date, project or model."""

import mmap
import os
import re

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.ledger.trace import RESULT, Step, Trace
from siftkit.session.entries import epoch_seconds, string
from siftkit.session.jsontext import Json, dumps, well_formed

_PEEK_BYTES = 2**16
_DAY_SECONDS = 86_400
_MARGIN_SECONDS = _DAY_SECONDS  # an entry is stamped when it ends, a request when it starts
_TIMESTAMP = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_PLAIN_HEADER = b'{"type":"session",'


class Scope(Struct, frozen=True):
    """Dates and the model choose requests; the project chooses whole sessions."""

    since: float | None = None
    until: float | None = None  # exclusive
    project: str | None = None
    model: str | None = None

    @property
    def narrows_requests(self) -> bool:
        return self.since is not None or self.until is not None or self.model is not None

    def has_session(self, header: Json) -> bool:
        if self.project is None:
            return True
        cwd = string(header.get("cwd"))
        if os.path.isabs(self.project):
            return (cwd + os.sep).startswith(self.project.rstrip(os.sep) + os.sep)
        return self.project in cwd

    def has_step(self, step: Step) -> bool:
        return (
            (self.since is None or step.time >= self.since)
            and (self.until is None or step.time < self.until)
            and (self.model is None or self.model in step.model)
        )

    def has_requests(self, trace: Trace) -> bool:
        return not self.narrows_requests or any(
            step.usage and self.has_step(step) for step in trace.steps
        )

    def counted(self, trace: Trace) -> list[bool]:
        """For each step, whether it is in scope and not a copy."""
        steps = trace.steps
        counted = [not step.is_copy for step in steps]
        if self.narrows_requests:
            counted = [not step.is_copy and self.has_step(step) for step in steps]
        elif all(counted):
            return counted
        for position, step in enumerate(steps):
            if step.kind == RESULT and not step.usage and step.parent >= 0:
                counted[position] = counted[
                    step.parent
                ]  # it belongs to the reply that called for it
        return counted

    def rules_out(self, path: str) -> bool:
        """Whether a look at the bytes shows, without parsing them, that nothing here is wanted."""
        if self.project is None and not self.narrows_requests:
            return False
        with open(path, "rb") as file:
            start = file.read(_PEEK_BYTES)
            header = start.partition(b"\n")[0]
            if _header_is_staged(header) is not False:
                return False
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if self.model and not all(_may_hold(data, part) for part in self.model.split("/")):
                    return True
                elsewhere = self.project is not None and not _may_hold(
                    header, self.project.rstrip(os.sep)
                )
                outside = elsewhere or self._outside_dates(start, data[-_PEEK_BYTES:])
                return outside and data.find(_PLAIN_HEADER, 1) < 0  # no second session follows

    def _outside_dates(self, start: bytes, end: bytes) -> bool:
        first, last = _times(start), _times(end.partition(b"\n")[2])
        too_new = (
            self.until is not None and bool(first) and min(first) > self.until + _MARGIN_SECONDS
        )
        too_old = self.since is not None and bool(last) and max(last) < self.since - _MARGIN_SECONDS
        return too_new or too_old


def is_staged(path: str) -> bool | None:
    """By a look at the first line. None where that is not a header as Pi writes it."""
    try:
        with open(path, "rb") as file:
            return _header_is_staged(file.readline(_PEEK_BYTES))
    except OSError:
        return None


def _header_is_staged(line: bytes) -> bool | None:
    return b'"siftkit":' in line if line.startswith(_PLAIN_HEADER) else None


def parse_scope(
    since: str | None, until: str | None, project: str | None, model: str | None
) -> Scope:
    start, end = _moment("--since", since), _moment("--until", until)
    if until and end and len(until) <= len("2026-01-31"):
        end += _DAY_SECONDS
    if start and end and start >= end:
        raise SettingError("--since must come before --until")
    if project and project.startswith((".", "~")):
        project = os.path.abspath(os.path.expanduser(project))
    return Scope(start, end, project and well_formed(project), model and well_formed(model))


def _moment(option: str, text: str | None) -> float | None:
    if text is not None and not epoch_seconds(text):
        raise SettingError(
            f"{option} must be a date such as 2026-01-31, or an ISO time, not {text!r}"
        )
    return epoch_seconds(text) or None


def _may_hold(data: bytes | mmap.mmap, text: str) -> bool:
    return not text.isascii() or data.find(dumps(text)[1:-1]) >= 0


def _times(data: bytes) -> list[float]:
    stamps = (epoch_seconds(stamp.decode(errors="replace")) for stamp in _TIMESTAMP.findall(data))
    return list(filter(None, stamps))
