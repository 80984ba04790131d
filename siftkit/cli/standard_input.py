"""Standard input, where it is read only because no input was named."""

import stat
import sys
import threading
from collections.abc import Callable
from io import BufferedReader
from typing import cast

from siftkit.cli.destination import status_of
from siftkit.errors import InputError

_PATIENCE_SECONDS = 2.0


def is_connected() -> bool:
    """To a pipe or a file, and not to a terminal or the null device."""
    status = status_of(sys.stdin)
    return status is not None and not stat.S_ISCHR(status.st_mode)


def await_data(advice: str, tell: Callable[[str], None]) -> None:
    """Editors, agents and schedulers connect a pipe that nothing ever comes down."""
    timer = threading.Timer(_PATIENCE_SECONDS, tell, [f"waiting on standard input; {advice}"])
    timer.start()
    try:
        has_data = cast(BufferedReader, sys.stdin.buffer).peek(1)
    except OSError as error:
        raise InputError(f"<stdin>: {error.strerror}") from None
    finally:
        timer.cancel()
        timer.join()
    if not has_data:
        raise InputError(f"no Pi session found: standard input is empty; {advice}")
