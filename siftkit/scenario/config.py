"""This reads the configuration: `siftkit.toml`, or `[tool.siftkit]` in `pyproject.toml`."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.scenario.choices import all_settings
from siftkit.session.json_fields import mapping
from siftkit.settings.budgets import BUDGETS
from siftkit.settings.model import Values
from siftkit.settings.table import parse_values

# These apply to the recorded side too, so they cannot differ between scenarios.
_NOT_PER_SCENARIO = ("price", "tokenizer")


class Config(Struct, frozen=True):
    """This holds the checked contents of a configuration file."""

    file: str = ""
    settings: Values = {}
    scenarios: dict[str, Values] = {}
    budgets: Values = {}


def load_config(path: Path | None = None) -> Config:
    """Load that file, or else the nearest one here or above, but not outside this repository."""
    if path:
        if (table := _table(path)) is None:
            raise SettingError(f"{path}: it has no [tool.siftkit] table")
        return _parse(path, table)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for file in (folder / "siftkit.toml", folder / "pyproject.toml"):
            if file.is_file() and (table := _table(file)) is not None:
                return _parse(file, table)
        if (folder / ".git").exists():
            break
    return Config()


def _table(path: Path) -> dict[str, Any] | None:
    shared = path.name == "pyproject.toml"
    text = path.read_text("utf-8-sig", "replace")
    if shared and "siftkit" not in text:
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{path}: not valid TOML in UTF-8: {error}") from None
    own = mapping(document.get("tool")).get("siftkit", None if shared else document)
    return None if own is None else _subtable(own, f"{path}: tool.siftkit")


def _subtable(value: object, called: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise SettingError(f"{called} must be a table")
    return dict(value)


def _parse(path: Path, table: dict[str, Any]) -> Config:
    check = _subtable(table.pop("check", {}), f"{path}: check")
    budgets = parse_values(check, BUDGETS, f"{path}: [check] ")
    if "baseline" in budgets:
        budgets["baseline"] = str(path.parent / budgets["baseline"])
    scenarios = {
        name: parse_scenario(
            _subtable(values, f"{path}: scenarios.{name}"), f"{path}: [scenarios.{name}] "
        )
        for name, values in _subtable(table.pop("scenarios", {}), f"{path}: scenarios").items()
    }
    only_budgets = {each.name for each in BUDGETS} - {each.name for each in all_settings()}
    for key in table:
        if key.replace("-", "_") in only_budgets:
            raise SettingError(f"{path}: {key} is a budget; put it under [check]")
    return Config(str(path), parse_values(table, all_settings(), f"{path}: "), scenarios, budgets)


def parse_scenario(raw: dict[str, Any], where: str) -> Values:
    values = parse_values(raw, all_settings(), where)
    for name in _NOT_PER_SCENARIO:
        if name in values:
            raise SettingError(f"{where}{name} applies to all scenarios; move it to the top level")
    return values
