"""This reads how the user's Codex is set up, and writes the setting that makes it compact."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path

from msgspec import field

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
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
    counts_only_growth: bool = False
    trust_levels: dict[str, object] = field(default_factory=dict)  # by project folder

    def overriding_file(self, edit: SettingsEdit, project: Path) -> str:
        for file in reversed(_project_files(project, self.trust_levels, Path(self.file))):
            if str(file) == edit.file:
                break
            if _sets_any(file, edit.keys):
                return str(file)
        return ""


def home_folder(environ: Environ) -> Path:
    """Give the folder in which Codex keeps the user's settings and sessions."""
    return Path(os.path.expanduser(environ.get(FOLDER_VARIABLE, "").strip() or f"~/{OWN_FOLDER}"))


def read_setup(environ: Environ, amend: Amend = as_read) -> CodexSetup:
    """Read the user's settings, and over them those of the project here if Codex trusts it."""
    home = home_folder(environ)
    settings, project_file = amend(home / CONFIG_FILE, _read_config(home / CONFIG_FILE)), ""
    projects = mapping(settings.get("projects"))
    trust_levels = {folder: mapping(own).get("trust_level") for folder, own in projects.items()}
    for file in _project_files(Path.cwd(), trust_levels, home / CONFIG_FILE):
        own = amend(file, _read_config(file))
        settings |= own
        if LIMIT in own or _SCOPE in own:
            project_file = str(file)
    profiles = sorted(home.glob(f"*.{CONFIG_FILE}"))
    return CodexSetup(
        file=str(home / CONFIG_FILE),
        sizes=_sizes(settings),
        project_file=project_file,
        profile_files=tuple(str(each) for each in profiles if _sets_any(each, [LIMIT])),
        counts_only_growth=settings.get(_SCOPE) == _ONLY_GROWTH,
        trust_levels=trust_levels,
    )


def limit_edit(size: int, setup: CodexSetup) -> SettingsEdit:
    """Give the keys that make Codex compact at this size, or at today's limit if that is lower.

    Codex itself keeps the limit below each model's window, so one value serves all models.
    """
    today = setup.sizes.get("compact_at") or setup.sizes.get("growth_limit") or size
    keys: Json = {LIMIT: min(size, today)}
    if setup.counts_only_growth:
        keys[_SCOPE] = _WHOLE_CONTEXT
    elif today <= size and "compact_at" in setup.sizes:
        keys = {}
    if setup.project_file:  # which beats the profiles too
        return SettingsEdit(setup.project_file, keys)
    return SettingsEdit(setup.file, keys, overridden_by=" or ".join(setup.profile_files))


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


def _sets_any(file: Path, keys: Iterable[str]) -> bool:
    try:
        return not _read_config(file).keys().isdisjoint(keys)
    except InputError:  # it matters only to runs with that profile, or in that project
        return False


def _project_files(start: Path, trust_levels: dict[str, object], user_file: Path) -> list[Path]:
    """List the trusted settings from a project's root down to a folder. The last one wins."""
    here = Path(os.path.realpath(start))
    folders = [here, *here.parents]
    root = next((at for at, each in enumerate(folders) if os.path.exists(each / ".git")), 0)
    folders = folders[: root + 1]
    files = []
    for at, folder in enumerate(folders):
        levels = (trust_levels.get(str(each)) for each in folders[at:])
        is_trusted = next(filter(None, levels), None) == "trusted"
        if is_trusted and folder / OWN_FOLDER != user_file.parent.resolve():
            files.append(folder / OWN_FOLDER / CONFIG_FILE)
    return files[::-1]


def _sizes(settings: Json) -> Values:
    sizes: Values = {}
    if LIMIT in settings:
        name = "growth_limit" if settings.get(_SCOPE) == _ONLY_GROWTH else "compact_at"
        sizes[name] = max(settings[LIMIT], 1)  # 0 does not turn compaction off
    if settings.get(_WINDOW, 0) > 0:
        sizes["agent_window"] = settings[_WINDOW]
    if settings.get(_RUN_END_PERCENT, 0) > 0:
        sizes["run_end_share"] = settings[_RUN_END_PERCENT] / 100
    return sizes
