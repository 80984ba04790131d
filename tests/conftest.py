import os

import pytest

_OUTSIDE_INFLUENCES = ("DP_", "SIFT_", "PI_", "NO_COLOR")


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the developer's variables, Pi folder, cache or configuration."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_INFLUENCES):
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("private")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(private / "agent"))
    monkeypatch.setenv("SIFTKIT_CACHE_DIR", str(private / "cache"))
    monkeypatch.chdir(tmp_path)
