"""Whether Pi can run here."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


def _node_is_ready():
    if not shutil.which("node") or not (Path(__file__).parent / "node_modules").is_dir():
        return False
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, version.strip("v\n").split(".")[:2])) >= (22, 19)


needs_pi = pytest.mark.skipif(
    not os.environ.get("CI") and not _node_is_ready(),
    reason="needs Node 22.19+ and `npm install` in tests/pi",
)
