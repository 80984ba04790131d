"""The reference data that lies beside the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "sample_sessions"

# In CI the data must be there, so its absence fails these tests instead of skipping them.
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir() and not os.environ.get("CI"),
    reason="the reference data in ../shared is absent",
)


def shared_files(pattern):
    """Matching files, for parametrize. Never empty, so that missing data cannot pass unseen."""
    found = sorted(SHARED.glob(pattern)) or [SHARED / pattern]
    return [pytest.param(path, id=path.relative_to(SHARED).as_posix()) for path in found]
