import os

import pytest

_OUTSIDE_INFLUENCES = ("DP_", "SIFT_", "PI_", "CLAUDE_", "CODEX_", "XDG_", "NO_COLOR")


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the developer's variables, home, agents' folders, cache or configuration."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_INFLUENCES):
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("private")
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(private / "agent"))
    monkeypatch.setenv("SIFTKIT_CACHE_DIR", str(private / "cache"))
    monkeypatch.chdir(tmp_path)
