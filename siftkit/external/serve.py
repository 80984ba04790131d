"""Loads a Python compressor, and as a program serves it over standard input and output.

It imports only the standard library, so that it starts at once.
"""

import os
import pickle
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NamedTuple

PYTHON, COMMAND = "python", "command"
DEFAULT_FUNCTION = "compress"
EXCEPTION, STATUS, TIMEOUT, NOT_TEXT = "exception", "status", "timeout", "not_text"
TOO_LONG = "too_long"
_MOST_GROWTH, _SPARE_LENGTH = 10, 100_000


class CompressorInput(NamedTuple):
    """Holds the tool result that a compressor is given."""

    text: str
    tool: str
    arguments: dict[str, Any]
    is_error: bool


class CompressorAnswer(NamedTuple):
    """Holds the text that a compressor returned, or says how it failed."""

    text: str | None = None  # None leaves the result alone
    failure: str = ""  # its kind
    where: str = ""  # says how it failed without quoting the transcript


TOO_LONG_ANSWER = CompressorAnswer(
    None, TOO_LONG, f"over {_MOST_GROWTH} times the original's length"
)


def longest_answer(given_length: int) -> int:
    """Return how long a compressor's answer may be, so that a runaway cannot fill the memory."""
    return _MOST_GROWTH * given_length + _SPARE_LENGTH


def split_target(target: str) -> tuple[str, str]:
    """Split `MODULE:FUNCTION` into the module or file, and the name in it."""
    module, _, name = target.rpartition(":")
    return (module, name) if module and not target.endswith(".py") else (target, DEFAULT_FUNCTION)


def load(target: str) -> Any:
    place, name = split_target(target)
    is_file = place.endswith(".py")
    folder = os.path.dirname(os.path.realpath(place)) if is_file else os.getcwd()
    if folder not in sys.path:
        sys.path.insert(0, folder)
    found = _run_file(place) if is_file else import_module(place)
    for part in name.split("."):
        found = getattr(found, part)
    return found


def _run_file(path: str) -> ModuleType:
    name, path = os.path.basename(path).removesuffix(".py"), os.path.realpath(path)
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != path:
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    # From the source: bytecode goes stale when a file is edited twice in one second.
    loader = SourceFileLoader(name, path)
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    return module


def call(
    function: Callable[[CompressorInput], object], result: CompressorInput
) -> CompressorAnswer:
    try:
        text = function(result)
    except (Exception, SystemExit) as error:
        return CompressorAnswer(None, EXCEPTION, _where(error))
    if isinstance(text, str) and len(text) > longest_answer(len(result.text)):
        return TOO_LONG_ANSWER
    if text is None or isinstance(text, str):
        return CompressorAnswer(None if text is None else "".join([text, ""]))  # not a subclass
    return CompressorAnswer(None, NOT_TEXT, f"it returned {type(text).__name__}")


def _where(error: BaseException) -> str:
    trace = error.__traceback__ and error.__traceback__.tb_next
    if trace is None:
        return type(error).__name__
    file = trace.tb_frame.f_code.co_filename
    while trace.tb_next and trace.tb_next.tb_frame.f_code.co_filename == file:
        trace = trace.tb_next
    place = f"{type(error).__name__} at {os.path.basename(file)}:{trace.tb_lineno}"
    is_code = isinstance(error, NameError | ImportError)
    is_code |= str(error) in trace.tb_frame.f_code.co_consts
    return f"{place}: {error}" if is_code else place


def _serve(target: str) -> None:
    with open(os.dup(0), "rb") as source, open(os.dup(1), "wb") as sink:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what the compressor prints
        sys.stdout = sys.stderr

        def send(*answer: object) -> None:
            pickle.dump(answer, sink)
            sink.flush()

        try:
            function = load(target)
        except (Exception, SystemExit) as error:
            send(f"{type(error).__name__}: {error}", False)
            return
        send("" if callable(function) else "it is not a function", isinstance(function, type))
        while source.peek():
            send(*call(function, CompressorInput(*pickle.load(source))))


if __name__ == "__main__":
    _serve(sys.argv[1])
