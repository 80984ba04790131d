"""How rows and tables name a session."""

import re
from datetime import UTC, datetime
from typing import Any

from siftkit.history.calendar import Zone
from siftkit.history.headings import Heading
from siftkit.history.history import SessionResult
from siftkit.reports.report import Column, Row

SHORT_ID_LENGTH = 8
_LONGEST_IN_A_TITLE = 48
# They read the fields of `session_fields`, and `file` where a session has no header.
SESSION_COLUMNS = (
    Column("date", "date"),
    Column("project", "session", "session"),
    Column("short_id", "id"),
)


def session_fields(session: SessionResult[Any]) -> Row:
    """Return the fields that name a session in a row.

    They are the transcript's own text, so they are never for the page, a baseline or the cache.
    """
    return {"agent": session.agent} | fields_of(session.heading(), session.started, session.zone)


def fields_of(heading: Heading, seconds: float, zone: Zone) -> Row:
    started = datetime.fromtimestamp(seconds, UTC)
    return {
        "id": heading.id or None,
        # The start of Pi's ids is a time, which sessions of one minute share.
        "short_id": heading.id[-SHORT_ID_LENGTH:] or None,
        "project": heading.project or None,
        "session_name": heading.name or None,
        "started": f"{started:%Y-%m-%dT%H:%M:%SZ}" if seconds else None,
        "date": zone.day(seconds) if seconds else None,
    }


def project_of(session: SessionResult[Any]) -> str:
    return session.heading().project or "unknown"


def described(row: Row) -> str:
    """Describe a row's session in a few words, by its project and name."""
    folder = _last_part(row.get("project") or "")
    return ": ".join(filter(None, [folder, row.get("session_name")])) or _last_part(
        row.get("file") or ""
    )


def title_of(row: Row) -> str:
    """Return the title of a table that is about one session."""
    words = described(row)
    if len(words) > _LONGEST_IN_A_TITLE:
        words = words[: _LONGEST_IN_A_TITLE - len("...")].rsplit(" ", 1)[0] + "..."
    return "  ".join(filter(None, [row.get("date"), words, row.get("short_id")]))


def _last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or path
