"""One run of a command: from its options to a history, and from its result to the output."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click

from siftkit.cli.console import Progress, tell
from siftkit.cli.options import parsed
from siftkit.errors import InputError, NotASession, SettingError
from siftkit.history.cache import Cache, default_folder
from siftkit.history.history import History
from siftkit.history.scope import Scope, parse_scope
from siftkit.history.task import sessions_in
from siftkit.history.workers import default_jobs
from siftkit.ledger.catalogue import Catalogue, user_catalogue
from siftkit.render.formats import FOR_PEOPLE, FORMATS
from siftkit.reports.report import Report
from siftkit.session import find
from siftkit.session.write import whole_file
from siftkit.settings import table
from siftkit.settings.config import load_config
from siftkit.settings.model import Choices

Renderer = Callable[[Report], str]


class Run:
    """A `sealed` run ignores the variables and Pi's folder, so that it is the same everywhere."""

    def __init__(self, options: dict[str, Any], *, sealed: bool = False) -> None:
        self.options, self.sealed = options, sealed
        self.config = load_config(Path(options["config"]) if options["config"] else None)
        self.environ: dict[str, str] = {} if sealed else dict(os.environ)
        if options["agent_dir"]:
            self.environ["PI_CODING_AGENT_DIR"] = options["agent_dir"]
        ambient = self.config.settings | table.from_environment(self.environ)
        self.choices = Choices(parsed(options, table.ALL), ambient)
        self.refused = False

    def one_of(self, default: str) -> str:
        chosen = [
            name.removeprefix("view_")
            for name, on in self.options.items()
            if on and name.startswith("view_")
        ]
        if len(chosen) > 1:
            raise click.UsageError(f"Choose one view, not {' and '.join(chosen)}.")
        return chosen[0] if chosen else default

    @contextmanager
    def history(self) -> Iterator[History]:
        options = self.options
        has_catalogue = options["agent_dir"] or not self.sealed
        with Progress() as progress:
            history = History(
                self._paths(),
                self.choices,
                user_catalogue(find.agent_folder(self.environ)) if has_catalogue else Catalogue(),
                scope=parse_scope(
                    options["since"], options["until"], options["project"], options["model"]
                ),
                strict=options["strict"],
                jobs=options["jobs"] or default_jobs(),
                cache=None if options["no_cache"] else Cache(default_folder(os.environ)),
                warn=progress.warn,
                progress=progress.advance,
            )
            for target in (options.get("output") or find.STDIN, options.get("write_baseline")):
                _spare_inputs(history, target)
            yield history
        self.refused = bool(history.refused)

    def _paths(self) -> list[str]:
        if self.options["paths"]:
            return list(self.options["paths"])
        if (status := _status(sys.stdin)) and not stat.S_ISCHR(status.st_mode):
            return [find.STDIN]
        if self.sealed:
            raise InputError("no sessions to check; name their files or folders")
        folder = find.session_folder(self.environ)
        if not folder.is_dir():
            raise InputError(
                f"no Pi session found: {folder} does not exist; name a session file or a folder"
                " of them"
            )
        return [str(folder)]

    @contextmanager
    def output(self, path: str | None = None) -> Iterator[BinaryIO]:
        path = path or self.options.get("output")
        if path in (None, find.STDIN):
            if not sys.stdout:
                raise SettingError("standard output is closed; give --output")
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        is_device = os.path.exists(path) and not os.path.isfile(path)
        try:
            with open(path, "wb") if is_device else whole_file(path) as stream:
                yield stream
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None

    def show(self, report: Report, renderers: Mapping[str, Renderer] | None = None) -> None:
        form = self.options["form"]
        text = {**FORMATS, **(renderers or {})}[form](report)
        to_terminal = form == "table" and not self.options["output"] and sys.stdout
        with self.output() as stream:
            stream.write(
                text.encode(sys.stdout.encoding if to_terminal else "utf-8", "backslashreplace")
            )
        if form not in FOR_PEOPLE:
            for heading, snippet in report.snippets.items():
                tell(
                    "note",
                    f"{heading}:"
                    f" {' '.join(snippet.replace(chr(10) + 'export', '; export').split())}",
                )
            tell("verdict", report.verdict)
        for note in report.notes:
            tell("note", note)
        self.finish()

    def finish(self) -> None:
        if self.refused:
            raise InputError(
                "an input that was named could not be read, and is left out of these figures"
            )


def _status(stream: Any) -> os.stat_result | None:
    try:
        return os.fstat(stream.fileno())
    except (OSError, AttributeError, ValueError):
        return None


def _spare_inputs(history: History, target: str | None) -> None:
    """Refuse to write over an input. An earlier output in a folder of sessions is not one."""
    if target == find.STDIN:
        status = _status(sys.stdout)
    else:
        status = os.stat(target) if target and os.path.exists(target) else None
    if not status or not stat.S_ISREG(status.st_mode):
        return
    for source in list(history.sources):
        own = _status(sys.stdin) if source.path == find.STDIN else os.stat(source.path)
        if own and os.path.samestat(own, status):
            if source.named or _holds_session(source):
                raise SettingError(
                    f"the output would overwrite the input {source.label}; write to another file"
                )
            history.sources.remove(source)


def _holds_session(source: find.Source) -> bool:
    try:
        next(sessions_in(source, Scope()))
    except NotASession:
        return False
    return True
