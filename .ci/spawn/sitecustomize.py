"""On PYTHONPATH, this starts workers as macOS and Windows do. Each leaves a file as proof."""

import multiprocessing
import sys
from pathlib import Path

multiprocessing.set_start_method("spawn")
if "--multiprocessing-fork" in sys.orig_argv:
    Path("worker-was-spawned").touch()
