"""This module reads how the user's Pi is set up: its compaction settings and its extensions."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct, field

from siftkit.agents.agent import Amend, Environ, SettingsEdit, Setup, as_read
from siftkit.agents.pi.folders import agent_folder, merged_settings, read_pi_file
from siftkit.engine.compaction.parameters import ByModel
from siftkit.engine.ledger.cache_rules import LONG, SHORT
from siftkit.engine.ledger.catalogue import model_key
from siftkit.errors import InputError
from siftkit.session.json_fields import listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.settings.model import Values
from siftkit.settings.values import whole

_SIZES = {"reserveTokens": "reserve_tokens", "keepRecentTokens": "keep_recent_tokens"}


class InstalledExtension(Struct, frozen=True):
    """This is one extension that Pi loads."""

    source: str  # a package or a path, as Pi's settings or folders have it
    is_package: bool = False
    in_project: bool = False


class PiSetup(Setup, frozen=True, kw_only=True):
    """This is all that siftkit takes from Pi's settings. The defaults are a fresh Pi's."""

    compacts: bool = True
    extensions: tuple[InstalledExtension, ...] = ()
    retention: str | None = None  # where the variable is set
    default_model: str = ""  # provider/id
    version: str = ""  # the one that was last run
    file: str = "~/.pi/agent/settings.json"
    project_file: str = ""
    project_compaction: Json = field(default_factory=dict)  # which beats the user's

    @property
    def models_file(self) -> str:
        return os.path.join(os.path.dirname(self.file), "models.json")

    def overriding_file(self, edit: SettingsEdit, project: Path) -> str:
        file, agent = project / ".pi" / "settings.json", Path(self.file).parent
        if self.file == PiSetup().file or os.path.realpath(file) == os.path.realpath(edit.file):
            return ""
        with suppress(InputError):  # Pi ignores such a file too
            if share_a_value(edit.keys, read_pi_file(file)):
                is_trusted = _is_trusted(agent, read_pi_file(Path(self.file)), project)
                return str(file) if is_trusted else ""
        return ""


def share_a_value(ours: Json, theirs: Json) -> bool:
    """Say whether two sets of settings both give a value to some key, at any depth."""
    return any(
        share_a_value(value, mapping(theirs[key])) if isinstance(value, dict) else True
        for key, value in ours.items()
        if key in theirs
    )


def read_setup(environ: Environ, amend: Amend = as_read) -> PiSetup:
    """Read the user's settings, and those of the project here if Pi trusts it."""
    agent, here = agent_folder(environ), Path(".pi")
    user_file, project_file = agent / "settings.json", here / "settings.json"
    user = amend(user_file, read_pi_file(user_file))
    is_trusted = here.is_dir() and _is_trusted(agent, user, Path.cwd())
    project = amend(project_file, read_pi_file(project_file)) if is_trusted else {}
    merged = merged_settings(user, project)
    compaction = mapping(merged.get("compaction"))
    # A package that both name is loaded as the project has it.
    packages = _packages(user, in_project=False) | _packages(project, in_project=True)
    files = _files(agent, user) + (_files(here, project) if is_trusted else [])
    retention = environ.get("PI_CACHE_RETENTION")
    default = string(merged.get("defaultProvider")), string(merged.get("defaultModel"))
    return PiSetup(
        sizes=_sizes(compaction),
        compacts=compaction.get("enabled") is not False,
        extensions=(*filter(None, packages.values()), *files),
        retention=(LONG if retention == LONG else SHORT) if retention else None,
        default_model="/".join(default) if all(default) else "",
        version=string(user.get("lastChangelogVersion")),
        file=str(user_file),
        project_file=str(project_file.absolute()) if is_trusted else "",
        project_compaction=mapping(project.get("compaction")),
    )


def _is_trusted(agent: Path, settings: Json, project: Path) -> bool:
    """Go by the nearest saved decision. With none Pi asks, and the user is taken to agree."""
    decisions, here = read_pi_file(agent / "trust.json"), project.resolve()
    for folder in (here, *here.parents):
        if isinstance(decision := decisions.get(str(folder)), bool):
            return decision
    return settings.get("defaultProjectTrust") != "never"


def _packages(settings: Json, in_project: bool) -> dict[str, InstalledExtension | None]:
    """Give each package by its source, or None where its extensions are turned off."""
    found: dict[str, InstalledExtension | None] = {}
    for each in listed(settings.get("packages")):
        source = string(each) or string(mapping(each).get("source"))
        patterns = mapping(each).get("extensions")
        # Which files a package holds is not known here, so it is taken to have one extension.
        signs = {string(pattern)[:1] for pattern in listed(patterns)}
        is_off = patterns == [] or "-" in signs or ("!" in signs and "+" not in signs)
        found[source] = None if is_off else InstalledExtension(source, True, in_project)
    return found


def _files(folder: Path, settings: Json) -> list[InstalledExtension]:
    """List the files that the settings name or that load unlisted, less those turned off."""
    entries = [string(each) for each in listed(settings.get("extensions"))]
    paths = [each for each in entries if not each.startswith(("!", "-", "+"))]
    with suppress(OSError), os.scandir(folder / "extensions") as items:
        paths += sorted(
            f"extensions/{item.name}"
            for item in items
            if not item.name.startswith(".")
            and (item.is_dir() or item.name.endswith((".ts", ".js")))
        )

    def is_named(sign: str, path: str) -> bool:
        forms = [path.removeprefix("./"), os.path.abspath(folder / path), os.path.basename(path)]
        forms += [f"{form}/index.{suffix}" for form in forms for suffix in ("ts", "js")]
        patterns = (each[1:].removeprefix("./") for each in entries if each.startswith(sign))
        return any(fnmatchcase(form, pattern) for pattern in patterns for form in forms)

    return [
        InstalledExtension(path)
        for path in paths
        if not is_named("-", path) and (is_named("+", path) or not is_named("!", path))
    ]


def _sizes(compaction: Json) -> Values:
    sizes: Values = {}
    for key, name in _SIZES.items():
        if compaction.get(key) is not None:
            sizes[name] = _size(compaction[key], key)
        by_model: ByModel = tuple(
            (model_key(model), _size(own[key], f"modelOverrides: {key}"))
            for model, own in sorted(mapping(compaction.get("modelOverrides")).items())
            if mapping(own).get(key) is not None
        )
        if by_model:
            sizes[f"model_{name}"] = by_model
    return sizes


def _size(value: object, called: str) -> int:
    try:
        return whole()(value)
    except ValueError as error:
        raise InputError(f"Pi's settings.json: {called} {error}") from None
