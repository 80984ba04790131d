"""The one interface of all that can be done to a session before it is priced."""

from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, Annotated, ClassVar, TypeVar, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Position
from siftkit.external.limitations import Limitations
from siftkit.settings.table import Setting
from siftkit.settings.values import switch

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from siftkit.engine.compaction.editing import Editor
    from siftkit.engine.ledger.arrays import Floats
    from siftkit.engine.ledger.cost import Replay
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.stages.inspection import Inspection


class Phase(IntEnum):
    """What a stage acts on, which fixes its place in a scenario and in a pipe."""

    RESULT = 0  # each tool result, once; it sees the text that the stages before it left
    PROMPT = 1
    REQUEST = 2  # the context, as it stands before each request


class Remark(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a stage found at one step, in its own terms."""

    label: str
    kind: str = ""
    counts: dict[str, float] = {}


class Notes(Struct, frozen=True, omit_defaults=True):
    """All that a stage keeps of a session's text. They are cached and piped, so hold no text."""

    changes: Changes = Changes()
    remarks: dict[Position, Remark] = {}
    # What a replay cannot know of another's tool. They are not piped, and may quote its errors
    # only if the stage has no fingerprint.
    findings: Limitations | None = None


class Stage(Struct, frozen=True, kw_only=True):
    """A stage's fields are its options.

    Once it is registered, its `name` is a switch, and each field annotated with `option` is an
    option, a TOML key and an API keyword of the same name.
    """

    name: ClassVar[str]
    help: ClassVar[str] = ""
    switch_aliases: ClassVar[tuple[str, ...]] = ()
    package: ClassVar[str] = ""  # what `pi install` takes; without one it is only a what-if
    placeholder: ClassVar[str] = ""  # the text of its editor's edits, in a staged session
    # Down a pipe it is then only its changes, and no later command needs or runs its code.
    travels_as_changes: ClassVar[bool] = True
    # Its options apply only after `inspect`, so one look at the text serves all of them.
    notes_fit_any_options: ClassVar[bool] = False

    @property
    def phase(self) -> Phase:
        return Phase.RESULT

    @property
    def label(self) -> str:
        """Its row in `savings`."""
        return self.name

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return self.label

    @property
    def excluded_tools(self) -> tuple[str, ...]:
        """Those whose results its options tell it to leave alone."""
        return ()

    def fingerprint(self) -> bytes | None:
        """Return None unless the figures may be cached, which only built-in stages' are."""
        return None

    def inspect(self, session: "Inspection") -> Notes:
        """The one look at text."""
        return Notes()

    def changes(self, notes: Notes, ledger: "Ledger", so_far: Changes) -> Changes:
        """What it alters, on top of the stages before it."""
        return notes.changes

    def editor(self, ledger: "Ledger") -> "Editor | None":
        """For edits that depend on the simulated context. Each replay asks for its own."""
        return None

    def recovery(self, notes: Notes, ledger: "Ledger") -> Changes:
        """Edits that the user would make to get back what it hid, where no re-read can."""
        return Changes()

    def remarks(self, notes: Notes, ledger: "Ledger") -> dict[Position, Remark]:
        """What became of each tool result under these options."""
        return notes.remarks

    def achieved(
        self, notes: Notes, price: "Callable[[Changes], Replay]", tools: set[str] | None = None
    ) -> "Floats | None":
        """Dollars by step that the real extension saved, on these tools; None if it was off."""
        return None

    def rewrite(self, session: "Inspection", notes: Notes, ledger: "Ledger") -> None:
        """Put its changes into the entries, for a pipe."""
        session.write_results(self.changes(notes, ledger, session.so_far).rewrites)

    def again(self: "AnyStage", earlier: "AnyStage") -> "AnyStage":
        """What stands when it runs on a session that it has run on before."""
        return self

    def candidates(self: "AnyStage", losing_tools: tuple[str, ...]) -> "Iterable[AnyStage]":
        """The forms of it that `tune` may try, simplest first."""
        return [self] if self.package else []

    def variables(self) -> dict[str, str]:
        """What gives the real extension these options."""
        return {}


AnyStage = TypeVar("AnyStage", bound=Stage)

_registered: dict[str, type[Stage]] = {}


def register(stage: type[AnyStage]) -> type[AnyStage]:
    _registered[stage.name] = stage
    return stage


def registered() -> dict[str, type[Stage]]:
    """By name, in the order of their phases."""
    import siftkit.stages.built_in  # noqa: F401

    return dict(sorted(_registered.items(), key=lambda item: item[1]().phase))


@cache
def options_of(stage: type[Stage]) -> tuple[Setting, ...]:
    hints, plain = get_type_hints(stage, include_extras=True), stage()
    return tuple(
        replace(hints[name].__metadata__[0], name=name, default=getattr(plain, name))
        for name in stage.__struct_fields__
        if get_origin(hints[name]) is Annotated
    )


def switch_of(stage: type[Stage]) -> Setting:
    return Setting(stage.name, switch, "", stage.help, stage.switch_aliases)


def values_of(stage: Stage) -> dict[str, object]:
    """The settings that give a registered stage."""
    options = {each.name: getattr(stage, each.name) for each in options_of(type(stage))}
    return {stage.name: True, **options}
