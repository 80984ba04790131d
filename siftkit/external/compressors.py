"""Compressors of one result: a Python function or a shell command."""

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from copy import deepcopy
from hashlib import blake2b
from tempfile import gettempdir, mkdtemp
from typing import Protocol

from siftkit.errors import SettingError, SiftkitError
from siftkit.external.processes import require_posix
from siftkit.external.serve import COMMAND, CompressorAnswer, CompressorInput, call
from siftkit.session.jsontext import dumps

SECONDS_FOR_A_RESULT = 30.0
_LONGEST_SOCKET_FOLDER = 80  # bytes; a socket's whole path may have only about 100
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_BROKER = (
    "import sys; sys.path.append(sys.argv.pop(1));"
    "from siftkit.external.broker import main; main(*sys.argv[1:])"
)


class Compressor(Protocol):
    """Shortens tool results, each on its own."""

    def answers(self, results: Sequence[CompressorInput]) -> list[CompressorAnswer]:
        """Return an answer for each result. An input seen before, in any session, is not rerun."""


def _key(*seen: object) -> bytes:
    return blake2b(dumps(seen, sort_keys=True), digest_size=20).digest()


class CompressorProcess:
    """Asks a compressor that runs in processes of its own. Any worker may use a copy of this."""

    def __init__(self, kind: str, address: str, is_class: bool) -> None:
        self.kind, self.address, self.is_class = kind, address, is_class

    def answers(self, results: Sequence[CompressorInput]) -> list[CompressorAnswer]:
        if self.kind == COMMAND:
            results = [CompressorInput(each.text, each.tool, {}, False) for each in results]
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rwb") as stream:
                connection.connect(self.address)
                pickle.dump([(each, _key(*each)) for each in results], stream)
                stream.flush()
                reply: list[CompressorAnswer] | SiftkitError = pickle.load(stream)
        except (EOFError, OSError):
            raise SiftkitError("the process that runs the compressor died") from None
        if isinstance(reply, SiftkitError):
            raise reply
        return reply


@contextmanager
def start_compressor(
    kind: str, target: str, seconds: float | None = None
) -> Iterator[CompressorProcess]:
    require_posix()
    fits = len(os.fsencode(gettempdir())) <= _LONGEST_SOCKET_FOLDER
    private_folder = mkdtemp(prefix="siftkit-", dir=None if fits else "/tmp")
    address = os.path.join(private_folder, "s")
    limit = str(seconds or SECONDS_FOR_A_RESULT)
    with subprocess.Popen(
        [sys.executable, "-SPc", _BROKER, _ROOT, address, kind, target, limit],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        process_group=0,  # out of Ctrl-C's reach, so that it can tidy up
    ) as broker:
        assert broker.stdin and broker.stdout
        try:
            problem, is_class = pickle.load(broker.stdout)
            if problem:
                raise SettingError(problem)
            yield CompressorProcess(kind, address, is_class)
        finally:
            with suppress(BrokenPipeError):
                broker.stdin.write(b".")  # forked workers may still hold this pipe open


class FunctionCompressor:
    """Calls an API user's own function, in their process and so without a time limit."""

    def __init__(self, function: Callable[[CompressorInput], object]) -> None:
        self._function = function
        self._answers: dict[bytes, CompressorAnswer] = {}

    def answers(self, results: Sequence[CompressorInput]) -> list[CompressorAnswer]:
        keys = [_key(*each) for each in results]
        with redirect_stdout(sys.stderr):
            for key, result in zip(keys, results, strict=True):
                if key not in self._answers:
                    self._answers[key] = call(self._function, deepcopy(result))
        return [self._answers[key] for key in keys]
