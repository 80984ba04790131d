"""What a replay cannot know about a subject, and the verdict that follows."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from siftkit.subjects.serve import EXCEPTION, NOT_TEXT, STATUS, TIMEOUT

PRICED, PARTLY, CANNOT, UNCHANGED = "priced", "partly", "cannot", "unchanged"
FAILURES = (EXCEPTION, STATUS, TIMEOUT, NOT_TEXT)
ONLY_INSTRUCTS = "instructions"

# By kind: the best verdict that it leaves, its sentence, and what is counted, if anything is.
_KINDS = {
    "load": (CANNOT, "does not load{example}", ""),
    "setup": (CANNOT, "lacks a set-up step that it was given{example}", ""),
    "unproven": (CANNOT, "Pi did not reproduce any recording{example}", ""),
    "crash": (CANNOT, "ended the replay of {count}{example}", "session"),
    "slow": (CANNOT, "passed the time limit on {count}{example}", "session"),
    "block": (CANNOT, "blocks {count}{example}; what would follow was never recorded", "call"),
    "rewrite": (CANNOT, "rewrites {count}{example}; their output was never recorded", "call"),
    "replace": (CANNOT, "replaces a recorded tool{example}; its output was never recorded", ""),
    "disable": (CANNOT, "turns off the tool of {count}{example}", "recorded call"),
    "swallow": (CANNOT, "keeps {count} from the model", "prompt"),
    "switch": (CANNOT, "switches the model{example}", ""),
    "model": (CANNOT, "calls a model", ""),
    "credential": (CANNOT, "looks for a key to call a model or a service{example}", ""),
    "network": (CANNOT, "uses the network{example}", ""),
    ONLY_INSTRUCTS: (CANNOT, "only adds instructions: their cost shows, their effect cannot", ""),
    "throw": (PARTLY, "threw {count}{example}", "error"),
    "warning": (PARTLY, "gave {count}{example}", "warning"),
    "tool": (
        PARTLY,
        "adds a tool that no recording calls{example}; only declaring it is priced",
        "",
    ),
    "program": (PARTLY, "starts a program{example}, which a replay refuses", ""),
    "file": (PARTLY, "reads project files{example}, which a recording does not hold", ""),
    "output": (
        PARTLY,
        "reads the whole output of {count}, of which only the end is recorded",
        "command",
    ),
    "chance": (PARTLY, "two runs differed on {count}; the figures are the first's", "session"),
    "unfired": (PARTLY, "has a hook that never fired and may change requests{example}", ""),
    "pairs": (PARTLY, "parts a call from its result in {count}; providers may refuse", "request"),
    "request": (PARTLY, "asks for {count} that no recording holds, and is not charged", "request"),
    "dialog": (PARTLY, "asked the user {count}, and got no answer", "question"),
    "thinking": (PARTLY, "sets the thinking level{example}", ""),
    "summary": (PARTLY, "alters a summary in {count}; what that removes earns nothing", "request"),
    EXCEPTION: (PARTLY, "raised an exception on {count}{example}", "result"),
    STATUS: (PARTLY, "failed on {count}{example}", "result"),
    TIMEOUT: (PARTLY, "timed out on {count}{example}", "result"),
    NOT_TEXT: (PARTLY, "gave no text for {count}{example}", "result"),
    "enlarged": (PRICED, "made {count} longer", "result"),
    "abort": (PRICED, "aborted {count}, which a person would have had to resume", "run"),
    "branches": (PRICED, "{count} on abandoned branches did not pass through it", "request"),
}
_LONGEST_EXAMPLE = 160


class Trouble(Struct, frozen=True):
    count: int = 1
    example: str = ""


class Findings(Struct, omit_defaults=True):
    """Of one session, or the sum of several."""

    troubles: dict[str, Trouble] = {}
    hooks: dict[str, int] = {}  # how often each was called
    commands: list[str] = []

    def note(self, kind: str, example: str = "", count: int = 1) -> None:
        earlier = self.troubles.get(kind, Trouble(0, example))
        self.troubles[kind] = Trouble(earlier.count + count, earlier.example)

    @classmethod
    def of_all(cls, parts: Iterable["Findings"]) -> Self:
        whole, hooks = cls(), Counter[str]()
        for part in parts:
            for kind, trouble in part.troubles.items():
                whole.note(kind, trouble.example, trouble.count)
            hooks.update(part.hooks)
            whole.commands = sorted({*whole.commands, *part.commands})
        whole.hooks = dict(hooks)
        return whole

    @property
    def rule_out_a_price(self) -> bool:
        return any(_KINDS[kind][0] == CANNOT for kind in self.troubles)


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


def judge(findings: Findings, changed: bool, only_adds: bool = False) -> tuple[str, list[str]]:
    """The verdict over all sessions and its reasons, gravest first."""
    whole = Findings.of_all([findings])
    unfired = [name for name in sorted(_HOOKS_THAT_CHANGE_REQUESTS) if whole.hooks.get(name) == 0]
    if unfired:
        whole.note("unfired", ", ".join(unfired))
    if only_adds and "tool" not in whole.troubles:
        whole.note(ONLY_INSTRUCTS)
    found = [kind for kind in _KINDS if kind in whole.troubles]
    reasons = [_sentence(kind, whole.troubles[kind]) for kind in found]
    verdict = _KINDS[found[0]][0] if found else PRICED
    if changed or verdict == CANNOT:
        return verdict, reasons
    return (UNCHANGED if verdict == PRICED else verdict), [*reasons, _changed_nothing(whole)]


def _sentence(kind: str, trouble: Trouble) -> str:
    _, sentence, unit = _KINDS[kind]
    example = " ".join(trouble.example.split())
    if len(example) > _LONGEST_EXAMPLE:
        example = example[:_LONGEST_EXAMPLE] + "..."
    count = f"{trouble.count:,} {unit}{'s' * (trouble.count != 1)}"
    return sentence.format(count=count, example=f" ({example})" if example else "")


def _changed_nothing(findings: Findings) -> str:
    said = "changed nothing in this replay"
    if findings.hooks:
        said += f"; its hooks are {', '.join(sorted(findings.hooks))}"
    if findings.commands:
        commands = ", ".join(f"/{name}" for name in findings.commands)
        said += f"; if a command turns it on ({commands}), give that with --setup"
    return said
