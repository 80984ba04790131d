"""What a replay cannot know about an external tool, and the verdict that follows."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

PRICED, PARTLY, CANNOT, UNCHANGED = "priced", "partly", "cannot", "unchanged"
FAILURES = ("exception", "status", "timeout", "not_text", "too_long")
ONLY_INSTRUCTS, HIDES_EARLY = "instructions", "early"
CUTS_PROMPTS, CUTS_REPLIES, CUTS_SYSTEM = "prompts", "replies", "system"
_UNPRICED_CUTS = (HIDES_EARLY, CUTS_PROMPTS, CUTS_REPLIES, CUTS_SYSTEM)
_NO_PRICE = "; a replay cannot price what that loses"

# By the best verdict that it leaves, each kind's sentence. `{n:call}` is "1 call" or "2 calls".
_SENTENCES = {
    CANNOT: {
        "load": "does not load{such}",
        "block": "blocks {n:call}{such}; what would have followed was never recorded",
        "rewrite": "rewrites {n:call}{such}; their output was never recorded",
        "replace": "replaces a recorded tool{such}; its output was never recorded",
        "disable": "turns off the tool of {n:recorded call}{such}",
        "swallow": "keeps {n:prompt} from the model",
        "switch": "switches the model{such}",
        "model": "calls a model",
        "credential": "looks for a key to call a model or a service{such}",
        "network": "uses the network{such}",
        ONLY_INSTRUCTS: "only adds instructions: their cost shows, but not their effect",
    },
    PARTLY: {
        "crash": "ended the replay of {n:session}{such}",
        "slow": "passed the time limit on {n:session}{such}",
        HIDES_EARLY: "hides {n:result} within ten replies of the model's answer" + _NO_PRICE,
        CUTS_PROMPTS: "cuts {n:user message}" + _NO_PRICE,
        "pairs": "breaks a pair of call and result in {n:request}, which providers may refuse",
        CUTS_REPLIES: "cuts the model's own text or calls in {n:message}" + _NO_PRICE,
        CUTS_SYSTEM: "shortens the system prompt in {n:session}" + _NO_PRICE,
        "throw": "threw {n:error}{such}",
        "warning": "gave {n:warning}{such}",
        "tool": "adds a tool that no recording calls{such}; only its declaration is priced",
        "program": "starts a program{such}, which a replay refuses",
        "file": "reads project files{such}, which a recording does not hold",
        "output": "reads the whole output of {n:command}, of which only the end is recorded",
        "chance": "two runs differed on {n:session}; the figures are those of the first",
        "unfired": "has a hook that never fired and may change requests{such}",
        "request": "asks for {n:request} that no recording holds, at an unknown cost",
        "dialog": "asked the user {n:question}, and got no answer",
        "thinking": "sets the thinking level{such}",
        "summary": "alters the summary in {n:request}; what that removes is not counted",
        "exception": "raised an exception on {n:result}{such}",
        "status": "failed on {n:result}{such}",
        "timeout": "timed out on {n:result}{such}",
        "not_text": "gave other than text for {n:result}{such}",
        "too_long": "gave too much text for {n:result}{such}",
    },
    PRICED: {
        "empty": "always gave empty output ({n:result}), which is a likely mistake",
        "setup": "was given a set-up step that it lacks{such}",
        "enlarged": "made {n:result} longer",
        "inserts": "inserts {n:message}, taken to leave the model's replies as they were",
        "abort": "aborted {n:run}, which a person would have had to resume",
        "branches": "did not see {n:request} on abandoned branches",
    },
}
_VERDICTS = {kind: verdict for verdict, kinds in _SENTENCES.items() for kind in kinds}
_LONGEST_EXAMPLE = 160


class Limitation(Struct, frozen=True):
    """Counts how often one kind of limitation came up, and keeps the first example."""

    count: int = 1
    example: str = ""


class Limitations(Struct, omit_defaults=True):
    """Collects what a replay cannot know about a tool, in one session or summed over several."""

    by_kind: dict[str, Limitation] = {}
    hooks: dict[str, int] = {}  # how often each was called
    commands: list[str] = []
    runs: int = 0  # that ended well: of a compressor on a result, or an extension on a session
    unproven: str = ""  # why the session must be left out
    emptied: int = 0  # results that it left with no text
    with_text: int = 0  # and those that still had some

    def note(self, kind: str, example: str = "", count: int = 1) -> None:
        earlier = self.by_kind.get(kind, Limitation(0, example))
        self.by_kind[kind] = Limitation(earlier.count + count, earlier.example)

    def note_output(self, original: str, output: str) -> None:
        if output.strip():
            self.with_text += 1
        elif original.strip():
            self.emptied += 1

    @classmethod
    def of_all(cls, parts: Iterable["Limitations"]) -> Self:
        whole, hooks = cls(), Counter[str]()
        for part in parts:
            for kind, limitation in part.by_kind.items():
                whole.note(kind, limitation.example, limitation.count)
            hooks.update(part.hooks)
            whole.runs += part.runs
            whole.emptied += part.emptied
            whole.with_text += part.with_text
            whole.commands = sorted({*whole.commands, *part.commands})
        whole.hooks = dict(hooks)
        return whole

    @property
    def rule_out_a_price(self) -> bool:
        return any(_VERDICTS[kind] == CANNOT for kind in self.by_kind)

    @property
    def has_unpriced_cuts(self) -> bool:
        return any(kind in self.by_kind for kind in _UNPRICED_CUTS)

    @property
    def is_always_empty(self) -> bool:
        return self.emptied > 0 and not self.with_text

    def always_failed(self, *kinds: str) -> bool:
        return not self.runs and any(kind in self.by_kind for kind in kinds)

    def reasons(self) -> list[str]:
        """Return a sentence for each limitation, the gravest first."""
        return [_sentence(kind, self.by_kind[kind]) for kind in _VERDICTS if kind in self.by_kind]


_HOOKS_THAT_CHANGE_REQUESTS = frozenset(
    [
        "input",
        "before_agent_start",
        "context",
        "context_with_system",
        "before_provider_request",
        "message_end",
        "tool_call",
        "tool_result",
        "turn_end",
        "agent_before_settle",
        "session_before_compact",
        "session_before_tree",
        "user_bash",
        "cache_warming_decision",
    ]
)


def judge(
    limitations: Limitations, changed: bool, only_adds: bool = False
) -> tuple[str, list[str]]:
    """Return the verdict on a tool over all sessions, and its reasons."""
    whole = Limitations.of_all([limitations])
    unfired = [name for name in sorted(_HOOKS_THAT_CHANGE_REQUESTS) if whole.hooks.get(name) == 0]
    if unfired:
        whole.note("unfired", ", ".join(unfired))
    if whole.is_always_empty:
        whole.note("empty", count=whole.emptied)
    if only_adds and whole.runs and "tool" not in whole.by_kind:
        whole.note(ONLY_INSTRUCTS)
    verdict = next((_VERDICTS[kind] for kind in _VERDICTS if kind in whole.by_kind), PRICED)
    if whole.always_failed("crash", "slow"):
        verdict = CANNOT
    reasons = whole.reasons()
    if changed or verdict == CANNOT:
        return verdict, reasons
    return (UNCHANGED if verdict == PRICED else verdict), [*reasons, _changed_nothing(whole)]


class _Count(int):
    def __format__(self, unit: str) -> str:
        return f"{int(self):,} {unit}{'s' * (self != 1)}"


def _sentence(kind: str, limitation: Limitation) -> str:
    example = " ".join(limitation.example.split())
    if len(example) > _LONGEST_EXAMPLE:
        example = example[:_LONGEST_EXAMPLE] + "..."
    such = f" ({example})" if example else ""
    return _SENTENCES[_VERDICTS[kind]][kind].format(n=_Count(limitation.count), such=such)


def _changed_nothing(limitations: Limitations) -> str:
    said = "changed nothing in this replay"
    if limitations.hooks:
        said += f"; its hooks are {', '.join(sorted(limitations.hooks))}"
    if limitations.commands:
        commands = ", ".join(f"/{name}" for name in limitations.commands)
        said += f"; if a command turns it on ({commands}), give that with --setup"
    return said
