"""The process that stands between all of siftkit's workers and one compressor.

It remembers every answer, so the compressor sees each distinct input once, and it keeps a runner
for each worker that asks at the same time. It ends when its standard input does.
"""

import os
import pickle
import shutil
import socket
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from siftkit.errors import SettingError, SiftkitError
from siftkit.external.runners import CommandRunner, CompressorRunner, PythonRunner
from siftkit.external.serve import PYTHON, TIMEOUT, CompressorAnswer, CompressorInput

_MOST_TIMEOUTS_AT_FIRST = 5


class _Broker:
    def __init__(self, kind: str, target: str, seconds: float) -> None:
        self.kind, self.target, self.seconds = kind, target, seconds
        self.idle: SimpleQueue[CompressorRunner] = SimpleQueue()
        self.answers: dict[bytes, CompressorAnswer] = {}
        self.asking: dict[bytes, Lock] = {}
        self.timeouts, self.has_answered = 0, False

    def runner(self) -> CompressorRunner:
        with suppress(Empty):
            return self.idle.get_nowait()
        return (PythonRunner if self.kind == PYTHON else CommandRunner)(self.target, self.seconds)

    def answer(self, result: CompressorInput, key: bytes) -> CompressorAnswer:
        with self.asking.setdefault(key, Lock()):
            if key not in self.answers:
                runner = self.runner()
                self.answers[key] = answer = runner.answer(result)
                self.idle.put(runner)
                self.timeouts += answer.failure == TIMEOUT
                self.has_answered |= answer.failure != TIMEOUT
        if self.timeouts >= _MOST_TIMEOUTS_AT_FIRST and not self.has_answered:
            raise SettingError(
                f"{self.target} took over {self.seconds:g} s on each of its first"
                f" {_MOST_TIMEOUTS_AT_FIRST} results; --time-limit allows more"
            )
        return self.answers[key]

    def serve(self, connection: socket.socket) -> None:
        with suppress(EOFError, OSError), connection, connection.makefile("rwb") as stream:
            reply: object
            try:
                reply = [self.answer(*each) for each in pickle.load(stream)]
            except SiftkitError as error:
                reply = error
            pickle.dump(reply, stream)

    def listen(self, listener: socket.socket) -> None:
        while True:
            Thread(target=self.serve, args=(listener.accept()[0],), daemon=True).start()


def main(address: str, kind: str, target: str, seconds: str) -> None:
    """Serve the compressor at this address until standard input ends.

    It first prints why the compressor does not load, if so, and whether it is a class.
    """
    broker, listener = _Broker(kind, target, float(seconds)), socket.socket(socket.AF_UNIX)

    def start() -> None:
        try:
            listener.bind(address)
            listener.listen()
            broker.idle.put(first := broker.runner())
            loaded = "", first.is_class
        except (SiftkitError, OSError) as error:
            loaded = str(error), False
        os.write(1, pickle.dumps(loaded))
        if not loaded[0]:
            broker.listen(listener)

    Thread(target=start, daemon=True).start()
    os.read(0, 1)
    shutil.rmtree(os.path.dirname(address), ignore_errors=True)
    os._exit(0)  # each runner's guard then ends its processes
