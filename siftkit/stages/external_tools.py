"""From the tools that a user names to stages, with the processes that those need."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from siftkit.errors import SettingError, SiftkitError
from siftkit.external import serve
from siftkit.external.compressors import FunctionCompressor, start_compressor
from siftkit.external.extension import SECONDS_FOR_A_SESSION, ExtensionToReplay
from siftkit.external.pi_install import find_pi
from siftkit.external.processes import scratch_folder
from siftkit.settings import values as parse
from siftkit.settings.model import Settings
from siftkit.settings.table import Setting
from siftkit.stages.compressor import CompressorStage
from siftkit.stages.extension import ExtensionStage
from siftkit.stages.stage import Stage, registered

PythonTool = str | Callable[[serve.CompressorInput], str | None] | Stage | type[Stage]
_TIME_LIMIT = Setting("time_limit", parse.number(0.001, 86_400), "", "")
_OWN_ROWS = ("compact", "compaction", "retention", "redact", "docs")
_PLAIN_NAMES = (
    "index",
    "extension",
    "main",
    "src",
    "dist",
    "build",
    "pi",
    "adapters",
    "extensions",
)


class ExternalTools(Struct, frozen=True):
    """Lists the tools that the user named, and what their extensions are given.

    Only a command line or an API call makes one, never a file or a variable.
    """

    python: Sequence[PythonTool] = ()
    command: Sequence[str] = ()
    extension: Sequence[str] = ()
    time_limit: float | None = None
    # For every extension:
    setup: Sequence[str] = ()
    extension_settings: str | None = None
    extension_file: Sequence[str] = ()
    extension_env: Sequence[str] = ()
    extension_flag: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.count:
            raise SettingError("name a tool with --python, --command or --extension")
        for name in self.__struct_fields__[self.__struct_fields__.index("setup") :]:
            if getattr(self, name) and not self.extension:
                raise SettingError(f"--{name.replace('_', '-')} needs --extension")

    @property
    def count(self) -> int:
        return len(self.python) + len(self.command) + len(self.extension)


def take_external_tools(options: dict[str, Any]) -> ExternalTools:
    """Remove the options that name tools, and return the tools. One value means a list of one."""
    given = {name: options.pop(name, None) for name in ExternalTools.__struct_fields__}
    limit, settings = given.pop("time_limit"), given.pop("extension_settings")
    lists = {
        name: [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]
        for name, value in given.items()
        if value is not None
        for values in [value if isinstance(value, list | tuple) else [value]]
    }
    seconds: Any = None if limit is None else _TIME_LIMIT.parse(limit, _TIME_LIMIT.option)
    return ExternalTools(time_limit=seconds, extension_settings=settings, **lists)


@contextmanager
def started(external_tools: ExternalTools, settings: Settings) -> Iterator[tuple[Stage, ...]]:
    with ExitStack() as stack:
        starter = _Starter(external_tools, stack)
        stages = [
            *map(starter.python, external_tools.python),
            *map(starter.command, external_tools.command),
        ]
        stages += starter.extensions(settings) if external_tools.extension else ()
        yield tuple(stages)


class _Starter:
    def __init__(self, external_tools: ExternalTools, stack: ExitStack) -> None:
        self.external_tools, self.stack = external_tools, stack
        self.names = {*registered(), *_OWN_ROWS}

    def name(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self.names:
            number += 1
            name = f"{wanted} ({number})"
        self.names.add(name)
        return name

    def python(self, tool: PythonTool) -> Stage:
        if isinstance(tool, Stage | type):
            return self._own_stage(tool)
        if callable(tool):
            name = getattr(tool, "__name__", type(tool).__name__)
            return CompressorStage(called=self.name(name), compressor=FunctionCompressor(tool))
        if (place := serve.split_target(tool)[0]).endswith(".py") and not os.path.isfile(place):
            raise SettingError(f"--python {place}: no such file")
        limit = self.external_tools.time_limit
        compressor = self.stack.enter_context(start_compressor(serve.PYTHON, tool, limit))
        if compressor.is_class:
            with redirect_stdout(sys.stderr):
                return self._own_stage(serve.load(tool))
        return CompressorStage(called=self.name(os.path.basename(tool)), compressor=compressor)

    def _own_stage(self, tool: Stage | type[Stage]) -> Stage:
        kind = tool if isinstance(tool, type) else type(tool)
        if not issubclass(kind, Stage) or not hasattr(kind, "name"):
            raise SettingError(f"{kind.__name__} is neither a function nor a Stage with a name")
        self.stack.enter_context(_blaming(kind))
        try:
            stage = tool() if isinstance(tool, type) else tool
        except TypeError as error:
            raise SettingError(f"cannot make {kind.__name__}: {error}") from None
        if self.name(stage.label) != stage.label:
            raise SettingError(f"the name {stage.label} is taken; give {kind.__name__} another")
        return stage

    def command(self, command: str) -> Stage:
        if not command.strip():
            raise SettingError("--command is empty")
        runs = start_compressor(serve.COMMAND, command, self.external_tools.time_limit)
        name = self.name(" ".join(command.split()))
        return CompressorStage(called=name, compressor=self.stack.enter_context(runs))

    def extensions(self, settings: Settings) -> Iterator[Stage]:
        given = self.external_tools
        if missing := [path for path in given.extension if not os.path.exists(path)]:
            raise SettingError(f"--extension {missing[0]}: no such file or folder")
        setup = tuple("/" + each.strip().removeprefix("/") for each in given.setup)
        pi_settings = _pi_settings(given.extension_settings)
        files = tuple(map(_file, given.extension_file))
        variables = tuple(_pair(each, "--extension-env") for each in given.extension_env)
        flags = tuple(map(_flag, given.extension_flag))
        seconds, pi = given.time_limit or SECONDS_FOR_A_SESSION, find_pi()
        folder = self.stack.enter_context(scratch_folder())
        for path in map(os.path.realpath, given.extension):
            own = ExtensionToReplay(
                pi, path, folder, setup, pi_settings, files, variables, flags, seconds
            )
            yield ExtensionStage(
                called=self.name(_name_of(Path(path))), extension=own, settings=settings
            )


@contextmanager
def _blaming(kind: type[Stage]) -> Iterator[None]:
    """A stage runs inside siftkit, but its exceptions are its own."""
    try:
        yield
    except SiftkitError:
        raise
    except Exception as error:
        file = getattr(inspect.getmodule(kind), "__file__", None)
        places = "".join(traceback.format_exception(error)).split(f'File "{file}", line ')
        if not places[1:]:
            raise
        where = f"{os.path.basename(str(file))}:{places[-1].partition(',')[0]}"
        raise SiftkitError(f"{kind.__name__} raised {error!r} at {where}") from error


def _name_of(path: Path) -> str:
    """Its file's name, or its package's if that says nothing."""
    return next((each.name for each in (path, *path.parents) if each.stem not in _PLAIN_NAMES), "")


def _pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise SettingError(f"{option} {text}: give a name, then =, then a value")
    return name, value


def _flag(text: str) -> tuple[str, str | bool]:
    name, equals, value = text.removeprefix("--").partition("=")
    return name, value if equals else True


def _file(text: str) -> tuple[str, bytes]:
    place, source = _pair(text, "--extension-file")
    inside = PurePosixPath(place.removeprefix("~/"))
    if inside.is_absolute() or ".." in inside.parts or not inside.name:
        raise SettingError(
            f"--extension-file {place}: give a path in the working folder, or a quoted one that"
            " starts with ~/"
        )
    return place, _read(source, "--extension-file")


def _pi_settings(file: str | None) -> bytes:
    data = _read(file, "--extension-settings") if file else b"{}"
    try:
        return msgspec.json.encode(msgspec.json.decode(data.decode("utf-8-sig"), type=dict))
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise SettingError(f"--extension-settings {file}: not a JSON object ({error})") from None


def _read(file: str, option: str) -> bytes:
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        raise SettingError(f"{option} {file}: {error.strerror}") from None
