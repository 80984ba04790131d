import os

import pytest

from tests.subjects.hosted import PI


@pytest.fixture(autouse=True)
def pi_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{PI / '.bin'}{os.pathsep}{os.environ['PATH']}")
