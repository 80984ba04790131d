"""This reads how the user's Codex is set up, and writes the setting that makes it compact."""

import os
import tomllib
from pathlib import Path

from siftkit.agents.agent import Environ, SettingsEdit, Setup
from siftkit.errors import InputError
from siftkit.session.json_fields import mapping
from siftkit.session.jsontext import Json
from siftkit.settings.model import Values

FOLDER_VARIABLE = "CODEX_HOME"
OWN_FOLDER, CONFIG_FILE = ".codex", "config.toml"
LIMIT = "model_auto_compact_token_limit"
_SCOPE = "model_auto_compact_token_limit_scope"
_WINDOW = "model_context_window"
_RUN_END_PERCENT = "model_post_turn_compact_threshold_percent"
_ONLY_GROWTH, _WHOLE_CONTEXT = "body_after_prefix", "total"


class CodexSetup(Setup, frozen=True, kw_only=True):
    """This is all that siftkit takes from Codex's settings. The defaults are a fresh Codex's."""

    file: str = f"~/{OWN_FOLDER}/{CONFIG_FILE}"
    project_file: str = ""  # that of the project here, if it sets the limit and so beats the user's
    profile_files: tuple[str, ...] = ()  # these set the limit too, for runs with their --profile


def home_folder(environ: Environ) -> Path:
    """Give the folder in which Codex keeps the user's settings and sessions."""
    return Path(os.path.expanduser(environ.get(FOLDER_VARIABLE, "").strip() or f"~/{OWN_FOLDER}"))


def read_setup(environ: Environ) -> CodexSetup:
    """Read the user's settings, and over them those of the project here if Codex trusts it."""
    home = home_folder(environ)
    settings, project_file = _read_config(home / CONFIG_FILE), ""
    for file in _project_files(settings, home):
        own = _read_config(file)
        settings |= own
        if LIMIT in own or _SCOPE in own:
            project_file = str(file)
    profiles = sorted(home.glob(f"*.{CONFIG_FILE}"))
    return CodexSetup(
        file=str(home / CONFIG_FILE),
        sizes=_sizes(settings),
        project_file=project_file,
        profile_files=tuple(str(each) for each in profiles if _sets_the_limit(each)),
    )


def limit_edit(size: int, setup: CodexSetup) -> SettingsEdit:
    """Give the keys that make Codex compact at this size, or at today's limit if that is lower.

    Codex itself keeps the limit below each model's window, so one value serves all models.
    """
    today = setup.sizes.get("compact_at") or size
    keys: Json = {LIMIT: min(size, today)}
    if setup.sizes.get("counts_only_growth"):
        keys[_SCOPE] = _WHOLE_CONTEXT
    elif today <= size and "compact_at" in setup.sizes:
        keys = {}
    return SettingsEdit(setup.project_file or setup.file, keys)


def _read_config(path: Path) -> Json:
    """Read a file's settings, if it is there. It may hold keys, so errors never quote it."""
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig", "replace"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        _, at, place = str(error).removesuffix(")").rpartition(" (at ")
        raise InputError(f"{path}: not valid TOML" + (f" at {place}" if at else "")) from None
    for key in (LIMIT, _WINDOW, _RUN_END_PERCENT):
        if type(settings.get(key, 0)) is not int:
            raise InputError(f"{path}: {key} must be a whole number, without quotation marks")
    return settings


def _sets_the_limit(profile: Path) -> bool:
    try:
        return LIMIT in _read_config(profile)
    except InputError:  # Codex reads it only when that profile is chosen
        return False


def _project_files(user: Json, home: Path) -> list[Path]:
    """List the trusted settings from the project's root down to here. The nearest wins."""
    here = Path.cwd().resolve()
    folders = [here, *here.parents]
    root = next((at for at, each in enumerate(folders) if (each / ".git").exists()), 0)
    folders, projects = folders[: root + 1], mapping(user.get("projects"))
    files = []
    for at, folder in enumerate(folders):
        levels = (mapping(projects.get(str(each))).get("trust_level") for each in folders[at:])
        is_trusted = next(filter(None, levels), None) == "trusted"
        if is_trusted and folder / OWN_FOLDER != home.resolve():
            files.append(folder / OWN_FOLDER / CONFIG_FILE)
    return files[::-1]


def _sizes(settings: Json) -> Values:
    sizes: Values = {}
    if LIMIT in settings:
        sizes["compact_at"] = max(settings[LIMIT], 1)  # 0 does not turn compaction off
    if settings.get(_WINDOW, 0) > 0:
        sizes["agent_window"] = settings[_WINDOW]
    if settings.get(_SCOPE) == _ONLY_GROWTH:
        sizes["counts_only_growth"] = True
    if settings.get(_RUN_END_PERCENT, 0) > 0:
        sizes["run_end_share"] = settings[_RUN_END_PERCENT] / 100
    return sizes
