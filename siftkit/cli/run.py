"""A run turns a command's options into a history, and its result into output."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click
from msgspec.structs import replace

from siftkit.agents.known import AGENTS
from siftkit.cli import destination, standard_input
from siftkit.cli.console import Messages, Progress, columns
from siftkit.cli.options import parsed
from siftkit.errors import InputError, SettingError
from siftkit.history.calendar import LOCAL
from siftkit.history.default_folders import default_sessions
from siftkit.history.history import History
from siftkit.history.opening import AgentFiles, open_history
from siftkit.history.workers import default_jobs
from siftkit.notes import MOST_LINES, Note, Rank
from siftkit.render.formats import FOR_PEOPLE, FORMATS
from siftkit.render.text import as_table
from siftkit.reports.report import EVERY_ROW, TOP_ROWS, Report
from siftkit.reports.top_rows import with_top_rows
from siftkit.scenario.choices import all_settings
from siftkit.scenario.config import load_config
from siftkit.session import find
from siftkit.settings import table

Renderer = Callable[[Report], str]

_SCREEN_LINES = 50 - MOST_LINES
_FEWEST_ROWS = 3


class Run:
    """This holds the options, settings and messages of one run of a command.

    A `sealed` run ignores the variables and the agent's folder, so that it is the same everywhere.
    """

    def __init__(
        self, options: dict[str, Any], *, sealed: bool = False, advises: bool = False
    ) -> None:
        self.options, self.sealed = options, sealed
        if options["verbose"] and options["quiet"]:
            raise click.UsageError("Choose one of --verbose and --quiet.")
        if options.get("top") and options.get("all_rows"):
            raise click.UsageError("Choose one of --top and --all.")
        self.messages = Messages(options["verbose"], options["quiet"])
        click.get_current_context().call_on_close(self.messages.flush)
        self.config = load_config(Path(options["config"]) if options["config"] else None)
        self._files = AgentFiles(
            {} if sealed else os.environ,
            options,
            may_read=not sealed,
            strict=sealed or options["strict"],
            warn=self.messages.warn,
        )
        self.environ = self._files.environ
        ambient = table.with_variables(self.config.settings, self.environ)
        if "window" in options:  # the command simulates
            self._files.read_setups(advises)
        self.setups = self._files.setups
        self.choices = self._files.choices(parsed(options, all_settings()), ambient)
        self.target: str = options.get("output") or destination.STDOUT
        # Files besides sessions, which no output may replace.
        self.also_read = [self.config.file, *_searched_for_settings()]
        self.refused = False

    def one_of(self, default: str) -> str:
        """Give the view that the options choose."""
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
        """Open the inputs, show progress meanwhile, and refuse an output that would do harm."""
        options = self.options
        reading = {"jobs": options["jobs"] or default_jobs(), "cache": not options["no_cache"]}
        with Progress(self.messages) as progress:
            history = open_history(
                self._paths,
                options | reading,
                self.choices,
                self._files,
                warn=progress.warn,
                progress=progress.advance,
                default_zone="UTC" if self.sealed else LOCAL,
            )
            for target in filter(None, (self.target, options.get("write_baseline"))):
                self.refuse_agent_file(target)
                sources = destination.sources_besides(target, history.sources, self.also_read)
                history = history.but(sources=sources)
            yield history
        self.refused = bool(history.refused)

    def refuse_agent_file(self, target: str) -> None:
        """Refuse to write output over one of any agent's own files."""
        if target == destination.STDOUT:
            return
        for agent in AGENTS.values():
            if any(agent.owns(target, each) for each in (self.environ, os.environ, {})):
                raise SettingError(
                    f"{find.display_path(target)} is one of {agent.title}'s own files; write to"
                    " another file"
                )

    def _paths(self) -> list[str]:
        if find.STDIN in self.options["paths"] and not sys.stdin:
            raise InputError("standard input is closed; name a session file or a folder of them")
        if self.options["paths"]:
            return list(self.options["paths"])
        environ = dict(os.environ) | self.environ
        if not (self.options["last"] or self.options["session"]):
            if standard_input.is_connected():
                advice = "for your own sessions, give --last, or add </dev/null"
                standard_input.await_data(
                    "name the sessions to check" if self.sealed else advice,
                    self.messages,
                )
                return [find.STDIN]
            if self.sealed:
                raise InputError("no sessions to check; name their files or folders")
        return default_sessions(
            environ, self.messages.note, self._files.chosen, has_folder=self._files.has_folder
        )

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
        """Render the rows that were asked for, or else as many as fit on a screen."""
        text = render(with_top_rows(report, self.options["top"]))
        if not self.options["top"] and all(table.top != EVERY_ROW for table in report.tables):
            for most in range(TOP_ROWS - 1, _FEWEST_ROWS - 1, -1):
                if text.count("\n") <= _SCREEN_LINES or not report.tables:
                    break
                text = render(with_top_rows(report, at_most=most))
        return text

    def finish(self) -> None:
        if self.refused:
            raise InputError(
                "an input that was named could not be read, and is left out of these figures"
            )


def _searched_for_settings() -> list[str]:
    return [str(folder / "pyproject.toml") for folder in (Path.cwd(), *Path.cwd().parents)]
