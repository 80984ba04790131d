"""What your Pi sessions would have cost with sift, DP compaction and docs-slim.

>>> import siftkit
>>> report = siftkit.savings("sample_sessions", by="tool")
>>> report.rows[0]["name"], report.verdict  # doctest: +SKIP
"""

from typing import TYPE_CHECKING, Any

from siftkit.errors import InputError, SettingError, SiftkitError
from siftkit.version import VERSION as __version__

if TYPE_CHECKING:
    from siftkit.api import (
        Report,
        apply,
        check,
        compare,
        diff,
        redact,
        replay,
        report,
        savings,
        sections,
        stage,
        stats,
        try_tools,
        tune,
    )

__all__ = [
    "InputError",
    "Report",
    "SettingError",
    "SiftkitError",
    "__version__",
    "apply",
    "check",
    "compare",
    "diff",
    "redact",
    "replay",
    "report",
    "savings",
    "sections",
    "stage",
    "stats",
    "try_tools",
    "tune",
]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line does not pay for it.
    if name in __all__:
        from siftkit import api

        return getattr(api, name)
    raise AttributeError(f"module 'siftkit' has no attribute {name!r}")
