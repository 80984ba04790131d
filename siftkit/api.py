"""Each function of the Python API is the command of that name, and returns its `Report`.

`inputs` is a path or a list of paths; without it, the agents' own folders are read. Keywords
are the command's options, with underscores: settings such as `policy="pi"` or
`dp_check_threshold=0.5`, and `last`, `session`, `since`, `until`, `timezone`, `project`, `model`,
`agent`, `strict`, `jobs` (1 by default) and `cache` (off by default).

An agent's models and settings count only without `inputs`, or with `agent_dir`. Nothing is taken
from `siftkit.toml` or the extensions' variables. Warnings come first in the report's `notes`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from siftkit.errors import InputError, SettingError
from siftkit.history.default_folders import default_sessions
from siftkit.history.history import History
from siftkit.history.opening import AgentFiles, open_history
from siftkit.history.scope import NARROWING
from siftkit.render.notebook import PrintableReport
from siftkit.reports.report import Report as Report
from siftkit.scenario.choices import STAGES, all_settings
from siftkit.scenario.config import parse_scenario
from siftkit.settings import values
from siftkit.settings.budgets import BUDGETS, Budgets
from siftkit.settings.model import Values
from siftkit.settings.table import Setting, parse_values
from siftkit.stages.stage import Stage, registered

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
Scenarios = Mapping[str, Mapping[str, Any]]


def _history(inputs: Inputs, options: dict[str, Any], warnings: list[str]) -> History:
    return _open(inputs, options, _agent_files(inputs, options, warnings))


def _agent_files(inputs: Inputs, options: dict[str, Any], warnings: list[str]) -> AgentFiles:
    files = AgentFiles(
        os.environ,
        options,
        may_read=inputs is None,
        strict=bool(options.get("strict")),
        warn=warnings.append,
        folder_option="agent_dir",
    )
    files.read_setups(are_needed=True)
    return files


def _open(inputs: Inputs, options: dict[str, Any], files: AgentFiles) -> History:
    given = {name: value for name, value in options.items() if value is not None}
    given.pop("agent_dir", None)
    reading = {name: given.pop(name, None) for name in (*NARROWING, "strict", "cache")}
    reading["jobs"] = _checked("jobs", given.pop("jobs", 1), values.whole(1))
    stages = {STAGES: tuple(own)} if (own := given.pop("stages", None)) else {}
    choices = files.choices(parse_values(given, all_settings()) | stages, {})

    def paths() -> list[str]:
        if inputs is None:
            return default_sessions(
                files.environ, files.warn, files.chosen, has_folder=files.has_folder
            )
        named = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
        return [os.path.expanduser(path) for path in named]

    return open_history(paths, reading, choices, files, warn=files.warn)


def _checked(name: str, value: object, parser: values.Parser) -> Any:
    return Setting(name, parser, "", "").parse(value, name)


def _report(make: Callable[[History], Report], inputs: Inputs, options: dict[str, Any]) -> Report:
    warnings: list[str] = []
    report = make(_history(inputs, options, warnings))
    report.notes[:0] = warnings
    return PrintableReport.of(report)


def _scenarios(own: Scenarios | None) -> dict[str, Values]:
    return {
        name: parse_scenario(dict(raw), f"scenario {name}: ") for name, raw in (own or {}).items()
    }


def stats(inputs: Inputs = None, by: str = "session", **options: Any) -> Report:
    """Report what was really spent.

    `by` is session, project, model, day, week, month or turn; or why, dearest, misses, context or
    accuracy.
    """
    from siftkit.reports.stats.views import VIEWS, stats

    _checked("by", by, values.one_of(*VIEWS))
    return _report(lambda history: stats(history, by), inputs, options)


def savings(inputs: Inputs = None, by: str = "source", **options: Any) -> Report:
    """Report what would have been saved.

    `by` is source, tool, kind, section, session, project, model, day or month.
    """
    from siftkit.reports.savings.report import GROUPINGS, savings

    _checked("by", by, values.one_of(*GROUPINGS))
    return _report(lambda history: savings(history, by), inputs, options)


def replay(inputs: Inputs = None, explain: int | None = None, **options: Any) -> Report:
    """Report a policy's decision at every turn."""
    from siftkit.reports.replay.report import replay

    turn = None if explain is None else _checked("explain", explain, values.whole(1))
    return _report(lambda history: replay(history, turn), inputs, options)


def sections(inputs: Inputs = None, **options: Any) -> Report:
    """Report what each part of the system prompt cost."""
    from siftkit.reports.sections import sections

    return _report(sections, inputs, options)


def compare(
    inputs: Inputs = None,
    scenarios: Scenarios | None = None,
    only: Iterable[str] = (),
    best_cost: bool = True,
    **options: Any,
) -> Report:
    """Compare the built-in scenarios and your own, or `only` some of them."""
    from siftkit.reports.compare import compare

    return _report(
        lambda history: compare(history, _scenarios(scenarios), list(only), best_cost),
        inputs,
        options,
    )


def tune(
    inputs: Inputs = None,
    min_compact_at: int | None = None,
    tolerance: float | None = None,
    write: bool = False,
    undo: bool = False,
    settings_file: str | None = None,
    **options: Any,
) -> Report:
    """Say in `extra` what to change. With `write` make that change, and with `undo` take it back.

    The options stand in for today's settings. `settings_file` names a project's file to change.
    """
    from siftkit.reports.tune import writing
    from siftkit.reports.tune.report import tune

    if undo and (write or inputs is not None):
        raise SettingError("undo takes neither write nor inputs")
    warnings: list[str] = []
    files = _agent_files(inputs, options, warnings)
    if undo:
        return PrintableReport.of(writing.undo(files.setups, files.environ, files.chosen))
    least = min_compact_at and _checked("min_compact_at", min_compact_at, values.whole(1))
    share = None if tolerance is None else _checked("tolerance", tolerance, values.share)
    history = _open(inputs, options, files)
    why_not = writing.why_not_own([inputs] * (inputs is not None), options, history.choices)
    if write:
        writing.refuse_unless_own(why_not)
    extend = None if why_not else writing.with_history_of_changes(history, files.environ)
    report = tune(history, {}, least, share, extend=extend)
    report = writing.write(report, history.setups, settings_file) if write else report
    report.notes[:0] = warnings
    return PrintableReport.of(report)


def diff(
    inputs: Inputs = None,
    line: int | None = None,
    count: int = 3,
    riskiest: bool = False,
    **options: Any,
) -> Report:
    """Show what sift would cut from the result at `line`, or the `count` largest or riskiest."""
    from siftkit.reports.diff import diff

    return _report(lambda history: diff(history, line, count, riskiest), inputs, options)


def report(
    inputs: Inputs = None,
    scenarios: Scenarios | None = None,
    full_paths: bool = False,
    **options: Any,
) -> str:
    """Make the HTML page. It is meant to be shared, so it omits the warnings, which name files."""
    from siftkit.render.html.document import as_html
    from siftkit.reports.page.report import page

    history = _history(inputs, options, [])
    return as_html(page(history, _scenarios(scenarios), {}, full_paths))


def check(
    inputs: Inputs, budgets: Mapping[str, Any], scenarios: Scenarios | None = None, **options: Any
) -> Report:
    """Check budgets such as `{"max_cost": 5}`. The rows are the failures, so none means a pass."""
    from siftkit.reports.check.report import check

    options.setdefault("timezone", "UTC")
    limits = Budgets(**parse_values(budgets, BUDGETS))
    return _report(lambda history: check(history, limits, _scenarios(scenarios)), inputs, options)


def redact(inputs: Inputs = None, **options: Any) -> Iterator[bytes]:
    """Yield the sessions with their numbers but no text, in pieces of whole JSON lines."""
    return stage("redact", inputs, **options)


def stage(name: str | Stage, inputs: Inputs = None, **options: Any) -> Iterator[bytes]:
    """Yield the output of a stage, in pieces of whole JSON lines.

    The stage is redact, sift, slim, mask, compact or one of your own.
    """
    from siftkit.history.staging import run_stage

    if not isinstance(name, Stage):
        name = _checked("stage", name, values.one_of("redact", *registered(), "compact"))
    warnings: list[str] = []
    history = _history(inputs, options, warnings)
    yield from run_stage(history, name)
    if history.refused:
        raise InputError("; ".join(warnings))


def try_tools(
    inputs: Inputs,
    by_tool: bool = False,
    riskiest: int | None = None,
    by_session: bool = False,
    **options: Any,
) -> Report:
    """Rank the tools in `python`, `command` and `extension`. Each takes one tool or a list.

    `python` also takes a function or a `Stage`, which run in this process with no time limit.
    """
    from siftkit.reports.trial.report import try_tools
    from siftkit.stages.external_tools import take_external_tools

    external_tools = take_external_tools(options)
    count = None if riskiest is None else _checked("riskiest", riskiest, values.whole(1))
    return _report(
        lambda history: try_tools(history, external_tools, by_tool, count, by_session),
        inputs,
        options,
    )


def apply(inputs: Inputs, **options: Any) -> Iterator[bytes]:
    """Do as `stage` does, with the one tool in `python`, `command` or `extension`."""
    from siftkit.reports.trial.apply import apply
    from siftkit.stages.external_tools import take_external_tools

    external_tools = take_external_tools(options)
    warnings: list[str] = []
    history = _history(inputs, options, warnings)
    yield from apply(history, external_tools)
    if history.refused:
        raise InputError("; ".join(warnings))
