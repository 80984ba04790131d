"""Finds the project that a session belongs to."""

from siftkit.session.entries import string
from siftkit.session.jsontext import Json

# A redacted session has its project's number here, as Pi opens none whose `cwd` does not exist.
REDACTED_PROJECT = "redactedProject"


def project_in(header: Json) -> str:
    """Returns the session's working folder, or what stands for it once it is redacted."""
    return string(header.get("cwd")) or string(header.get(REDACTED_PROJECT))
