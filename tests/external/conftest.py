import os

import pytest

from siftkit.external.extension import ExtensionToReplay
from tests.external.hosted import PI


@pytest.fixture(autouse=True)
def pi_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{PI / '.bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def pi_is_compiled_once(monkeypatch):
    """Share Node's compiled code. Tests that start siftkit as a process use its own folder."""
    monkeypatch.setattr(ExtensionToReplay, "compiled", os.environ["NODE_COMPILE_CACHE"])
