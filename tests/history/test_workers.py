import subprocess
import sys

import pytest

SCRIPT = """
import os
from siftkit.errors import SiftkitError
from siftkit.history.workers import Workers

with Workers(2) as workers:
    try:
        list(workers.map({function}, [[{item}]] * 4, 3))
    except (SiftkitError, ValueError) as error:
        print(error)
    print(list(workers.map(abs, [[-1, -2], [-3], [], [-4]], 3)))
"""


@pytest.mark.parametrize(
    ("function", "item", "message"),
    [("os._exit", "1", "a worker process died"), ("int", "'x'", "invalid literal")],
)
def test_a_failure_in_a_worker_is_raised_and_leaves_nothing_behind(function, item, message):
    script = SCRIPT.format(function=function, item=item)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    first, second = done.stdout.splitlines()
    assert (first.startswith(message), second) == (True, "[1, 2, 3, 4]")
