"""This reads how the user's Claude Code is set up, and gives the setting that makes it compact."""

import json
import os
import re
from contextlib import suppress
from math import ceil
from pathlib import Path

from msgspec import Struct

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
from siftkit.agents.claude_code import rules
from siftkit.errors import InputError
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.settings.model import Values

FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"
OWN_FOLDER, SETTINGS_FILE = ".claude", "settings.json"
WINDOW, ENABLED, BY_MODEL = "autoCompactWindow", "autoCompactEnabled", "modelSettings"
WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_OUTPUT_VARIABLE = "CLAUDE_CODE_MAX_OUTPUT_TOKENS"
_PERCENT_VARIABLE = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
_OFF_VARIABLES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")
_PROJECT_FILES = (SETTINGS_FILE, "settings.local.json")  # the later one wins
_AUTO = 0  # stands for "auto", which asks for the model's default
_USER_FILE = f"~/{OWN_FOLDER}/{SETTINGS_FILE}"


class Windows(Struct, frozen=True):
    """These are the values of autoCompactWindow that are in force."""

    general: int = _AUTO
    by_model: dict[str, int] = {}  # under the names that the settings use

    def under(self, settings: Json) -> "Windows":
        """Apply a file of higher rank. Its top-level key beats the entries of lower files too."""
        entries = mapping(settings.get(BY_MODEL)).items()
        values = {model: _window(mapping(entry).get(WINDOW)) for model, entry in entries}
        own = {model: value for model, value in values.items() if value is not None}
        general = _window(settings.get(WINDOW))
        return (
            Windows(self.general, self.by_model | own) if general is None else Windows(general, own)
        )


class ClaudeCodeSetup(Setup, frozen=True, kw_only=True):
    """This is what siftkit takes from Claude Code's settings. The defaults are a fresh one's."""

    file: str = _USER_FILE
    least_size: int = rules.size_at(rules.LEAST_SETTING, None, None)
    windows: Windows = Windows()
    deciding_file: str = ""  # the highest that sets a window or the switch, if not the user's
    variable_file: str = ""  # the settings file whose `env` sets the window, if one does
    overriding_variable: str = ""  # one that beats every key in the settings
    compacts: bool = True
    is_read: bool = False

    def overriding_file(self, edit: SettingsEdit, project: Path) -> str:
        files = _project_files(project, Path(self.file)) if self.is_read else []
        for file in reversed(files):
            if str(file) == edit.file:
                break
            with suppress(InputError):  # Claude Code leaves out a broken file too
                settings = _read_settings(file)
                if _decides(settings) or WINDOW_VARIABLE in mapping(settings.get("env")):
                    return str(file)
        return ""


def home_folder(environ: Environ) -> Path:
    """Give the folder in which Claude Code keeps the user's settings and sessions."""
    return Path(os.path.expanduser(environ.get(FOLDER_VARIABLE, "").strip() or f"~/{OWN_FOLDER}"))


def read_setup(environ: Environ, amend: Amend = as_read) -> ClaudeCodeSetup:
    """Read the user's settings, then those of the project here, and then the variables."""
    user_file = home_folder(environ) / SETTINGS_FILE
    windows, variables, is_enabled = Windows(), dict(environ), True
    deciding_file = variable_file = ""
    for file in [user_file, *_project_files(Path.cwd(), user_file)]:
        settings = amend(file, _read_settings(file))
        windows, own_variables = windows.under(settings), mapping(settings.get("env"))
        variables |= {name: str(value) for name, value in own_variables.items()}
        if type(settings.get(ENABLED)) is bool:
            is_enabled = settings[ENABLED]
        if _decides(settings):
            deciding_file = str(file)
        if WINDOW_VARIABLE in own_variables:
            variable_file = str(file)
    overriding = ""
    if forced := _number(variables.get(WINDOW_VARIABLE, "")):
        windows = Windows(max(int(forced), rules.LEAST_SETTING))
        overriding = "" if variable_file else WINDOW_VARIABLE
    off = [name for name in _OFF_VARIABLES if variables.get(name, "").lower() in ("1", "true")]
    sizes = _sizes(windows, variables)
    return ClaudeCodeSetup(
        file=str(user_file),
        sizes=sizes,
        least_size=_size_at(rules.LEAST_SETTING, sizes),
        windows=windows,
        deciding_file=deciding_file,
        variable_file=variable_file if forced else "",
        overriding_variable=off[0] if off else overriding,
        compacts=is_enabled and not off,
        is_read=True,
    )


def window_edit(size: int, setup: ClaudeCodeSetup) -> SettingsEdit:
    """Give the keys that make Claude Code compact at this size, and on no model later than now."""
    reserve = setup.sizes.get("output_reserve") or rules.OUTPUT_RESERVE
    usable = max(size + rules.MARGIN, ceil(size / (setup.sizes.get("limit_share") or 1)))
    wanted, today = max(usable + reserve, rules.LEAST_SETTING), setup.windows

    def lowered(value: int) -> int:
        return min(wanted, value or rules.DEFAULT_SETTING) if setup.compacts else wanted

    keys: Json = {}
    if lowered(today.general) != today.general:
        keys[WINDOW] = lowered(today.general)
        if setup.variable_file:
            keys = {"env": {WINDOW_VARIABLE: str(keys[WINDOW])}}
    # A new top-level key hides the entries of lower files, so each is written again beside it.
    entries = {model: {WINDOW: lowered(value)} for model, value in today.by_model.items()}
    if entries and (keys or any(lowered(value) != value for value in today.by_model.values())):
        keys[BY_MODEL] = entries
    if not setup.compacts:
        keys[ENABLED] = True
    file = setup.variable_file or setup.deciding_file or setup.file
    return SettingsEdit(file, keys, setup.overriding_variable)


def _project_files(project: Path, user_file: Path) -> list[Path]:
    files = (project / OWN_FOLDER / name for name in _PROJECT_FILES)
    return [file for file in files if os.path.realpath(file) != os.path.realpath(user_file)]


def _read_settings(path: Path) -> Json:
    """Read a file's settings, if it is there. It may hold keys, so errors never quote it."""
    try:
        settings = json.loads(path.read_text("utf-8-sig", "replace").strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}: not valid JSON{place}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: the settings must be a JSON object")
    return settings


def _decides(settings: Json) -> bool:
    sets_a_window = Windows().under(settings).by_model or _window(settings.get(WINDOW)) is not None
    return bool(sets_a_window) or settings.get(ENABLED) is False


def _window(value: object) -> int | None:
    """Give None for a value that Claude Code ignores, such as a number in quotation marks."""
    if value == "auto":
        return _AUTO
    if isinstance(value, int | float) and rules.LEAST_SETTING <= value < 10**12 and value % 1 == 0:
        return int(value)
    return None


def _number(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)([km]?)", text.strip().lower())
    return float(found[1]) * {"": 1, "k": 1e3, "m": 1e6}[found[2]] if found else 0.0


def _size_at(window: int, sizes: Values) -> int:
    return window and rules.size_at(window, sizes.get("output_reserve"), sizes.get("limit_share"))


def _sizes(windows: Windows, variables: Environ) -> Values:
    sizes: Values = {}
    if 1 <= (output := _number(variables.get(_OUTPUT_VARIABLE, ""))) < rules.OUTPUT_RESERVE:
        sizes["output_reserve"] = int(output)
    if 0 < (percent := _number(variables.get(_PERCENT_VARIABLE, ""))) < 100:
        sizes["limit_share"] = percent / 100
    if windows.by_model:
        named = {rules.plain_model(model): value for model, value in windows.by_model.items()}
        every = ({"": windows.general} | named).items()
        sizes["model_compact_at"] = tuple((model, _size_at(value, sizes)) for model, value in every)
    elif windows.general:
        sizes["compact_at"] = _size_at(windows.general, sizes)
    return sizes
