"""The interface of a stage, which changes a session before it is priced, and the list of stages."""

import os
import pkgutil
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, ClassVar, Self, TypeVar, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Position, Step
from siftkit.external.limitations import Limitations
from siftkit.settings.table import Setting
from siftkit.settings.values import switch

if TYPE_CHECKING:
    from siftkit.engine.compaction.editing import Editor
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.stages.inspection import Inspection


class Phase(IntEnum):
    """A phase says what a stage acts on, which fixes its place in a scenario and in a pipe."""

    RESULT = 0  # each tool result, once; it sees the text that the stages before it left
    PROMPT = 1  # the system prompt
    REQUEST = 2  # the context, as it stands before each request


class Remark(Struct, frozen=True, omit_defaults=True, gc=False):
    """A remark says what a stage found at one step, such as why it left a result alone."""

    label: str
    kind: str = ""
    counts: dict[str, float] = {}


class Notes(Struct, frozen=True, omit_defaults=True):
    """Notes are what a stage learnt from a session. They are stored, so they hold no text."""

    changes: Changes = Changes()
    remarks: dict[Position, Remark] = {}
    # What a replay cannot know of another's tool. They are not piped, and may quote its errors
    # only if the stage is never cached.
    limitations: Limitations | None = None


class Stage(Struct, frozen=True, kw_only=True):
    """A stage changes a session before it is priced. Most need only `name` and `inspect`.

    Its fields are its options. Once it is registered, its `name` is a switch, with the first line
    of its docstring as help, and each field annotated with `option` is a command-line option, a
    TOML key and an API keyword. `label`, `title` and `phase` may be set as class attributes.
    """

    name: ClassVar[str]

    @property
    def label(self) -> str:
        """Name its row in a table."""
        return self.name

    @property
    def title(self) -> str:
        """Name it in a sentence."""
        return self.label

    @property
    def phase(self) -> Phase:
        """Say what it acts on."""
        return Phase.RESULT

    def inspect(self, session: "Inspection") -> Notes:
        """Read the session's text, and note all that pricing will need."""
        return Notes()

    def changes(self, notes: Notes, ledger: "Ledger", so_far: Changes) -> Changes:
        """Return what it alters, on top of what the stages before it have altered."""
        return notes.changes

    def editor(self, ledger: "Ledger") -> "Editor | None":
        """Return a new editor for one replay, if its edits depend on the simulated context."""
        return None

    def rewrite(self, session: "Inspection", notes: Notes, ledger: "Ledger") -> None:
        """Write its changes into the session's entries, for a pipe."""
        session.write_results(self.changes(notes, ledger, session.so_far).rewrites)


class ReplayableStage(Stage, frozen=True, kw_only=True):
    """This marks a built-in stage whose notes are the same whatever its options.

    One look at the text then serves every choice of options, and a pipe stores the options so
    that later commands can apply them again. Of any other stage, a pipe stores only the changes.
    """

    placeholder: ClassVar[str] = ""  # the text that its editor leaves in place of a result

    def remarks(self, notes: Notes, ledger: "Ledger") -> dict[Position, Remark]:
        """Return its remarks as they apply under its options."""
        return notes.remarks

    def recovery(self, notes: Notes, ledger: "Ledger") -> Changes:
        """Return the user's own edits to get hidden text back, where no tool can read it again."""
        return Changes()

    def after(self, earlier: Self) -> Self:
        """Return the stage that has the effect of running this one after an earlier run."""
        return self

    def accepts(self, notes: Notes, steps: list[Step]) -> bool:
        """Say whether notes that were read from a file are such as this stage takes."""
        return True


def built_in() -> list[ReplayableStage]:
    """Return each of the built-in stages with its default options."""
    return [kind() for kind in registered().values() if issubclass(kind, ReplayableStage)]


def placeholder_stage(stages: Iterable[Stage]) -> ReplayableStage | None:
    """Find the stage, if any, whose edits leave a placeholder."""
    ours = (each for each in stages if isinstance(each, ReplayableStage))
    return next((each for each in ours if each.placeholder), None)


def takes_notes(stage: Stage) -> bool:
    """Say whether a stage looks at a session's text at all."""
    return type(stage).inspect is not Stage.inspect


def is_cacheable(stage: Stage) -> bool:
    """Say whether a stage's results may be cached.

    Other people's code may depend on anything, and a stage that fills a stash must really run.
    """
    is_ours = type(stage).__module__.startswith("siftkit.")
    return is_ours and isinstance(stage, ReplayableStage) and not getattr(stage, "stash", None)


AnyStage = TypeVar("AnyStage", bound=Stage)

_registered: dict[str, type[Stage]] = {}
_switch_aliases: dict[str, tuple[str, ...]] = {}
# These modules run other people's tools. They register nothing, and are slow to import.
_NOT_SEARCHED = ("compressor", "extension", "external_tools", "inspection")


def register(stage: type[AnyStage], *switch_aliases: str) -> type[AnyStage]:
    """Give a stage its switch, its options and its scenario in `compare`."""
    _registered[stage.name], _switch_aliases[stage.name] = stage, switch_aliases
    return stage


def registered() -> dict[str, type[Stage]]:
    """Return the registered stages by name, in the order of their phases."""
    _import_stage_modules()
    return dict(sorted(_registered.items(), key=lambda item: item[1]().phase))


@cache
def _import_stage_modules() -> None:
    for module in pkgutil.iter_modules([os.path.dirname(__file__)]):
        if module.name not in _NOT_SEARCHED:
            import_module(f"{__package__}.{module.name}")


@cache
def options_of(stage: type[Stage]) -> tuple[Setting, ...]:
    """Return a setting for each of a stage's fields that is annotated with `option`."""
    hints, plain = get_type_hints(stage, include_extras=True), stage()
    return tuple(
        replace(hints[name].__metadata__[0], name=name, default=getattr(plain, name))
        for name in stage.__struct_fields__
        if get_origin(hints[name]) is Annotated
    )


def switch_of(stage: type[Stage]) -> Setting:
    """Return the setting that turns a stage on or off."""
    summary = (stage.__doc__ or "").strip().partition("\n")[0]
    return Setting(stage.name, switch, "", summary, _switch_aliases.get(stage.name, ()))


def values_of(stage: Stage) -> dict[str, object]:
    """Return the values of the settings that select this stage with these options."""
    options = {each.name: getattr(stage, each.name) for each in options_of(type(stage))}
    return {stage.name: True, **options}
