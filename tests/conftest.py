import compileall
import gc
import inspect
import os
import tempfile
from functools import lru_cache
from pathlib import Path

import pytest

from siftkit.sift import extension
from tests.shared import ROOT

_OUTSIDE_INFLUENCES = ("DP_", "SIFT_", "PI_", "CLAUDE_", "CODEX_", "XDG_", "NO_COLOR")
# These read the same large sessions again and again, and the cache is not what they test.
# One cache for all would be slower, since every run that adds to a cache lists it.
_CACHE_GROUPS = (
    *("daily/test_quiet.py", "pi", "project", "redact/test_figures.py", "reference"),
    *("report", "reports", "tools", "tune"),
)


def pytest_configure(config):
    # The command sets these two for itself, but most tests call it in this process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 50, 100)
    if not hasattr(config, "workerinput"):
        # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile it all.
        compileall.compile_dir(ROOT / "siftkit", quiet=2)


def _move_home(monkeypatch, parent):
    folder = Path(tempfile.mkdtemp(prefix="", dir=parent))
    (folder / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder / "home"))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(folder / "agent"))
    monkeypatch.setenv("SIFTKIT_CACHE_DIR", str(folder / "cache"))


@pytest.fixture(scope="session", autouse=True)
def scratch_homes(tmp_path_factory):
    """Keep the developer's variables and home from fixtures that several tests share."""
    # Advice prints the agent folder, so its path must be as short as a user's. pytest's are not.
    homes = tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True)
    with homes, pytest.MonkeyPatch.context() as monkeypatch:
        parent = Path(homes.name).resolve()
        for name in list(os.environ):
            if name.startswith(_OUTSIDE_INFLUENCES):
                monkeypatch.delenv(name)
        _move_home(monkeypatch, parent)
        monkeypatch.chdir(tmp_path_factory.mktemp("work"))
        # Node then compiles Pi once, however many tests start it.
        monkeypatch.setenv("NODE_COMPILE_CACHE", str(tmp_path_factory.mktemp("node")))
        yield parent


def _cache_group(request):
    """Name the tests with which this one shares a cache, if there are any."""
    # A test that patches siftkit must neither be given cached figures nor leave its own.
    if "monkeypatch" in inspect.signature(request.function).parameters:
        return None
    is_in = request.path.is_relative_to
    return next((each for each in _CACHE_GROUPS if is_in(ROOT / "tests" / each)), None)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, scratch_homes, monkeypatch):
    """Give each test its own home, agent folder and working folder, and most their own cache."""
    _move_home(monkeypatch, scratch_homes)
    monkeypatch.chdir(tmp_path)
    if group := _cache_group(request):
        monkeypatch.setenv("SIFTKIT_CACHE_DIR", str(scratch_homes / "caches" / group))


_remembered_sift = lru_cache(8192)(extension._run_core)


@pytest.fixture(autouse=True)
def sift_remembers_more(request, monkeypatch):
    """Compress each text once, except in sift's own tests, which measure that work."""
    if not request.path.is_relative_to(ROOT / "tests/sift"):
        monkeypatch.setattr(extension, "_run_core", _remembered_sift)
