"""One run of a command: from its options to a history, and from its result to the output."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click
from msgspec.structs import replace

from siftkit.cli import destination, standard_input
from siftkit.cli.console import Messages, Progress, columns
from siftkit.cli.options import parsed
from siftkit.engine.ledger.catalogue import Catalogue, user_catalogue
from siftkit.errors import InputError, SettingError
from siftkit.history.cache import Cache, default_folder
from siftkit.history.calendar import LOCAL
from siftkit.history.history import History
from siftkit.history.places import pi_sessions
from siftkit.history.scope import parse_scope
from siftkit.history.workers import default_jobs
from siftkit.notes import MOST_LINES, Note, Rank
from siftkit.render.formats import FOR_PEOPLE, FORMATS
from siftkit.render.text import as_table
from siftkit.reports.report import EVERY_ROW, TOP_ROWS, Report
from siftkit.reports.top import topped
from siftkit.scenario.choices import Choices, all_settings
from siftkit.scenario.config import load_config
from siftkit.session import find
from siftkit.settings import table
from siftkit.settings.pi_setup import PiSetup, read_setup

Renderer = Callable[[Report], str]

_SCREEN_LINES = 50 - MOST_LINES
_FEWEST_ROWS = 3


class Run:
    """A `sealed` run ignores the variables and Pi's folder, so that it is the same everywhere."""

    def __init__(
        self, options: dict[str, Any], *, sealed: bool = False, advises: bool = False
    ) -> None:
        self.options, self.sealed, self.advises = options, sealed, advises
        if options["verbose"] and options["quiet"]:
            raise click.UsageError("Choose one of --verbose and --quiet.")
        if options.get("top") and options.get("all_rows"):
            raise click.UsageError("Choose one of --top and --all.")
        self.messages = Messages(options["verbose"], options["quiet"])
        click.get_current_context().call_on_close(self.messages.flush)
        self.config = load_config(Path(options["config"]) if options["config"] else None)
        self.environ: dict[str, str] = {} if sealed else dict(os.environ)
        if options["agent_dir"]:
            if not os.path.isdir(os.path.expanduser(options["agent_dir"])):
                raise SettingError(f"--agent-dir {options['agent_dir']}: no such folder")
            self.environ["PI_CODING_AGENT_DIR"] = options["agent_dir"]
        ambient = table.with_variables(self.config.settings, self.environ)
        self.pi = self._pi_setup()
        self.choices = Choices(parsed(options, all_settings()), ambient, self.pi.sizes)
        self.target: str = options.get("output") or destination.STDOUT
        # Files besides sessions, which no output may replace.
        self.also_read = [self.config.file, *_searched_for_settings()]
        self.refused = False

    def _pi_setup(self) -> PiSetup:
        if "window" not in self.options or (self.sealed and not self.options["agent_dir"]):
            return PiSetup()
        try:
            return read_setup(self.environ)
        except InputError as error:
            if self.sealed or self.options["strict"] or self.advises:
                raise
            self.messages.warn(_left_out(str(error)))
            return PiSetup()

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
        scope = parse_scope(options, "UTC" if self.sealed else LOCAL)
        paths = self._paths()
        with Progress(self.messages) as progress:
            history = History(
                paths,
                self.choices,
                self._catalogue(),
                scope=scope,
                strict=options["strict"],
                jobs=options["jobs"] or default_jobs(),
                cache=None if options["no_cache"] else Cache(default_folder(os.environ)),
                warn=progress.warn,
                progress=progress.advance,
            )
            agent_folders = [find.agent_folder(each) for each in (self.environ, os.environ, {})]
            for target in filter(None, (self.target, options.get("write_baseline"))):
                destination.refuse_pi_file(target, agent_folders)
                history.sources = destination.sources_besides(
                    target, history.sources, self.also_read
                )
            yield history
        self.refused = bool(history.refused)

    def _catalogue(self) -> Catalogue:
        if self.sealed and not self.options["agent_dir"]:
            return Catalogue()
        catalogue, faults = user_catalogue(find.agent_folder(self.environ))
        for fault in faults:
            if self.sealed or self.options["strict"]:
                raise InputError(fault)
            self.messages.warn(_left_out(fault))
        return catalogue

    def _paths(self) -> list[str]:
        if find.STDIN in self.options["paths"] and not sys.stdin:
            raise InputError("standard input is closed; name a session file or a folder of them")
        if self.options["paths"]:
            return list(self.options["paths"])
        environ = dict(os.environ) | self.environ
        if not (self.options["last"] or self.options["session"]):
            if standard_input.is_connected():
                advice = "for Pi's folder, give --last, or add </dev/null"
                standard_input.await_data(
                    "name the sessions to check" if self.sealed else advice,
                    self.messages,
                )
                return [find.STDIN]
            if self.sealed:
                raise InputError("no sessions to check; name their files or folders")
        return pi_sessions(environ, self.messages.note, or_relatives=not self.options["agent_dir"])

    def output(self) -> AbstractContextManager[BinaryIO]:
        return destination.opened(self.target)

    def show(self, report: Report, renderers: Mapping[str, Renderer] | None = None) -> None:
        form = self.options["form"]
        to_terminal = form == "table" and self.target == destination.STDOUT and sys.stdout
        render = {**FORMATS, **(renderers or {})}[form]
        if to_terminal and render is as_table:
            render = partial(as_table, width=columns(sys.stdout))
        if form in FOR_PEOPLE and not self.options["all_rows"]:
            text = self._top_rows(report, render)
        else:
            text = render(replace(report, notes=self.messages.warnings + report.notes))
        with self.output() as stream:
            stream.write(
                text.encode(sys.stdout.encoding if to_terminal else "utf-8", "backslashreplace")
            )
        if form not in FOR_PEOPLE:
            for heading, snippet in report.snippets.items():
                joined = " ".join(snippet.replace("\nexport", "; export").split())
                self.messages.note(Note(f"{heading}: {joined}", rank=Rank.DETAIL))
            self.messages.verdict(report.verdict)
        for note in report.notes:
            self.messages.note(note)
        self.finish()

    def _top_rows(self, report: Report, render: Renderer) -> str:
        """As many as were asked for; else fewer and fewer until the output fits a screen."""
        text = render(topped(report, self.options["top"]))
        if not self.options["top"] and all(table.top != EVERY_ROW for table in report.tables):
            for most in range(TOP_ROWS - 1, _FEWEST_ROWS - 1, -1):
                if text.count("\n") <= _SCREEN_LINES or not report.tables:
                    break
                text = render(topped(report, at_most=most))
        return text

    def finish(self) -> None:
        if self.refused:
            raise InputError(
                "an input that was named could not be read, and is left out of these figures"
            )


def _left_out(fault: str) -> Note:
    brief = "{n} fault{s} in Pi's settings or models left out; -v says where"
    return Note(f"{fault}; left out", brief, Rank.FIGURES)


def _searched_for_settings() -> list[str]:
    return [str(folder / "pyproject.toml") for folder in (Path.cwd(), *Path.cwd().parents)]
