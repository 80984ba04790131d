"""Standard input, where it is read only because no input was named."""

import stat
import sys
from io import BufferedReader
from typing import cast

from siftkit.cli.console import Messages
from siftkit.cli.destination import status_of
from siftkit.errors import InputError


def is_connected() -> bool:
    """Tell whether standard input is a pipe or a file, and not a terminal or the null device."""
    status = status_of(sys.stdin)
    return status is not None and not stat.S_ISCHR(status.st_mode)


def await_data(advice: str, messages: Messages) -> None:
    """Wait for standard input, and say so if that takes long.

    Editors, agents and schedulers connect a pipe that nothing ever comes down.
    """
    with messages.while_waiting(f"waiting on standard input; {advice}"):
        try:
            has_data = cast(BufferedReader, sys.stdin.buffer).peek(1)
        except OSError as error:
            raise InputError(f"<stdin>: {error.strerror}") from None
    if not has_data:
        raise InputError(f"no session found: standard input is empty; {advice}")
