"""Replaying a session through an unmodified Pi extension, in the host under Node."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import msgspec
from msgspec import Struct

from siftkit.external.limitations import Limitation, Limitations
from siftkit.external.pi_install import HOST, PiInstall
from siftkit.external.processes import OutputTooLongError, ProcessGroup, output_of
from siftkit.external.script import script_of, tools_called
from siftkit.session import kinds
from siftkit.session.jsontext import Json, dumps
from siftkit.session.model import Session

SECONDS_FOR_A_SESSION = 300.0
_MOST_OUTPUT_GROWTH, _SPARE_OUTPUT_BYTES = 10, 128 * 2**20
_MARK, _STARTED = "siftkit-run:", "siftkit-extension-starts"
_SCRATCH_IN_TEXT = b"/tmp/siftkit"  # so that no figure depends on a random name
_STAND_IN_LINE = "Summary.\n"
# With these, Pi would fetch and load code that the user did not name.
_CODE_SETTINGS = ("packages", "extensions")

Blocks = list[Json]


class ExtensionToReplay(Struct, frozen=True):
    """Names a Pi extension to replay, and holds all that the user gives it."""

    pi: PiInstall
    path: str
    folder: str  # holds the scratch folder of each run, and the compiled code that they share
    setup: tuple[str, ...] = ()  # commands, such as "/prune on"
    settings: bytes = b"{}"  # Pi's settings.json
    files: tuple[tuple[str, bytes], ...] = ()  # under "~/" or the working folder
    variables: tuple[tuple[str, str], ...] = ()
    flags: tuple[tuple[str, str | bool], ...] = ()
    seconds: float = SECONDS_FOR_A_SESSION

    @property
    def compiled(self) -> str:
        return os.path.join(self.folder, "compiled")


class MessageForm(Struct, frozen=True):
    """Says how a request shows a message. By default it is shown as it was stored."""

    content: Blocks | None = None
    removed: bool = False
    inserted: list[Blocks] = []  # messages beside it that the recording lacks


class SentPrompt(Struct, frozen=True, rename="camel"):
    """Holds the system prompt and the tool declarations that a request sent."""

    text: str
    tools: dict[str, str]  # declarations
    in_place: bool  # sent as a patch, so the cache holds


class SentRequest(Struct, frozen=True):
    """Holds what changed since the previous request, apart from messages that were summarised."""

    position: int  # of its reply
    tokens: float  # roughly, for the simulated usage
    forms: dict[int, MessageForm] = {}
    prompt: SentPrompt | None = None


class ContextEdit(Struct, frozen=True):
    """Describes an edit that the extension stored. The requests' `forms` show its effect too."""

    after: int
    target: int
    replacement: Json | None


class ExtensionCompaction(Struct, frozen=True, rename="camel"):
    """Describes a compaction made after an entry, or in its place if it is a recorded one."""

    after: int
    first_kept: int | None = None
    summary: str | None = None  # None: a model would have been called for it
    cancelled: bool = False


class HostRun(Struct, rename="camel"):
    """Holds all that the host saw while it played a session once."""

    requests: list[SentRequest] = []
    results: dict[int, Blocks] = {}  # that were stored changed
    edits: list[ContextEdit] = []
    compactions: list[ExtensionCompaction] = []
    limitations: dict[str, Limitation] = {}
    hooks: dict[str, int] = {}
    commands: list[str] = []
    tools: list[str] = []
    differs_at: int | None = None
    seconds: float = 0.0  # of CPU, without imports and loading

    @property
    def effects(self) -> object:
        return self.requests, self.results, self.compactions


class ExtensionReplay(Struct):
    """Holds a session's runs with and without the extension. Positions index `Session.entries`."""

    limitations: Limitations
    plain: HostRun = msgspec.field(default_factory=HostRun)  # with no extension
    run: HostRun = msgspec.field(default_factory=HostRun)


class _StopReason(Struct):
    kind: str
    why: str


def replay(
    extension: ExtensionToReplay,
    session: Session,
    tokens: Sequence[float] | None = None,
    windows: Mapping[int, int] | None = None,
    summary_tokens: float = 1500,
) -> ExtensionReplay:
    """Play the session without the extension and with it, and return what each run sent.

    Sizes, windows and the size of a model's summary shape only the usage that the extension sees.
    """
    script, limitations = script_of(session, tokens, windows or {}), Limitations()
    replies = [entry["position"] for entry in script if "results" in entry]
    if not replies:
        return ExtensionReplay(limitations)
    tools = tools_called(script)
    job = {
        "entries": script,
        "tools": tools,
        "recordedCwd": session.header.project.rstrip("/"),
        "standInSummary": _STAND_IN_LINE * round(4 * summary_tokens / len(_STAND_IN_LINE)),
    }
    runs, stopped = _host(extension, job | {"seed": 1})
    if why := _disproof(session, replies, runs, stopped):
        return ExtensionReplay(Limitations(unproven=why))
    plain = runs[0]
    if len(runs) < 2:
        limitations.note(stopped.kind, stopped.why)
        return ExtensionReplay(limitations, plain)
    run = runs[1]
    limitations = Limitations(run.limitations, run.hooks, run.commands, runs=1)
    if replaced := [name for name in run.tools if name in tools]:
        limitations.note("replace", ", ".join(replaced))
    declared = {name for each in run.requests if each.prompt for name in each.prompt.tools}
    usual = {name for each in plain.requests if each.prompt for name in each.prompt.tools}
    if added := sorted(declared - usual):
        limitations.note("tool", ", ".join(added))
    if elsewhere := _replies_in(session) - len(replies):
        limitations.note("branches", count=elsewhere)
    if not limitations.rule_out_a_price:
        baseline = {str(each.position): each.tokens for each in plain.requests}
        again, _ = _host(extension, job | {"seed": 2, "baseline": baseline})
        if not again or again[0].effects != run.effects:
            limitations.note("chance")
    return ExtensionReplay(limitations, plain, run)


def _replies_in(session: Session) -> int:
    return sum(entry.kind == kinds.REPLY for entry in session.entries)


def _disproof(
    session: Session, replies: list[int], runs: list[HostRun], stopped: _StopReason
) -> str:
    if not runs:
        return f"with no extension, the replay did not finish: {stopped.why}"
    plain = runs[0]
    wrong = set(replies) ^ {each.position for each in plain.requests}
    wrong |= {each.position for each in plain.requests if each.forms} | plain.results.keys()
    wrong |= {each.after for each in plain.compactions}
    if plain.differs_at is not None:
        wrong.add(plain.differs_at)
    if not wrong:
        return ""
    line = session.entries[min(wrong)].line
    return f"with no extension, Pi departs from the recording at line {line}"


def _host(extension: ExtensionToReplay, job: Json) -> tuple[list[HostRun], _StopReason]:
    """The runs that finished, and why the next did not."""
    with TemporaryDirectory(dir=extension.folder, ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        places, variables = _furnish(scratch, extension)
        permissions = ["--permission", "--allow-fs-read=*", f"--allow-fs-write={scratch}"]
        permissions.append(f"--allow-fs-write={extension.compiled}")
        command = [extension.pi.node, *permissions, "--no-warnings", str(HOST / "main.mjs")]
        with ProcessGroup() as group:
            process = group.start(
                command, env=variables, cwd=places["cwd"], stderr=subprocess.STDOUT
            )
            output, cut_short = _output(process, dumps(job | places), extension.seconds)
    stopped = cut_short or _StopReason("crash", f"status {process.returncode}")
    text = output.replace(os.fsencode(scratch), _SCRATCH_IN_TEXT).decode(errors="replace")
    lines = [line for line in text.split("\n") if line not in ("", _STARTED)]
    if not cut_short and lines and not lines[-1].startswith(_MARK):
        stopped.why += f": {lines[-1]}"
    # Not orjson, which refuses the half of a surrogate pair that `slice` can leave.
    printed = [json.loads(line[len(_MARK) :]) for line in lines if line.startswith(_MARK)]
    try:
        return msgspec.convert(printed, list[HostRun], str_keys=True), stopped
    except msgspec.ValidationError as error:
        sound = msgspec.convert(printed[:-1], list[HostRun], str_keys=True)
        return sound, _StopReason("crash", f"it made a malformed message: {error}")


def _output(
    process: "subprocess.Popen[bytes]", job: bytes, seconds: float
) -> tuple[bytes, _StopReason | None]:
    """Return the host's whole lines, and the limit that stopped it, if one did.

    The time limit starts with the extension, after the replay without it.
    """
    output, has_started = bytearray(), False
    deadline = monotonic() + max(seconds, SECONDS_FOR_A_SESSION)
    most_bytes = _MOST_OUTPUT_GROWTH * len(job) + _SPARE_OUTPUT_BYTES
    printed = output_of(process, job, lambda: deadline, most_bytes)
    try:
        for data in printed:
            output += data
            if not has_started and _STARTED.encode() in output[-len(data) - len(_STARTED) :]:
                has_started, deadline = True, monotonic() + seconds
    except TimeoutError:
        stopped = _StopReason("slow", f"over {seconds:g} s; see --time-limit")
    except OutputTooLongError:
        stopped = _StopReason("crash", f"it printed more than {most_bytes // 2**20} MB")
    else:
        return bytes(output), None
    # Only the host's own lines are kept, as the rest may be millions of short ones.
    return b"".join(re.findall(rb"(?m)^%b.*\n" % _MARK.encode(), output)), stopped


def _furnish(scratch: Path, extension: ExtensionToReplay) -> tuple[Json, dict[str, str]]:
    """Makes its home and working folder. Returns the rest of the job, and its environment."""
    home, cwd, temporary = scratch / "home", scratch / "project", scratch / "tmp"
    agent = home / ".pi" / "agent"
    for folder in (agent, cwd, temporary, scratch / "outputs"):
        folder.mkdir(parents=True)
    os.makedirs(extension.compiled, exist_ok=True)
    (temporary / "jiti").symlink_to(extension.compiled)
    given = json.loads(extension.settings)
    settings = {key: value for key, value in given.items() if key not in _CODE_SETTINGS}
    (agent / "settings.json").write_bytes(dumps(settings))
    for name, data in extension.files:
        file = home / name[2:] if name.startswith("~/") else cwd / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    path = Path(extension.path)
    places = {
        "mark": _MARK,
        "startMark": _STARTED,
        "piEntry": extension.pi.entry,
        "piFolder": extension.pi.folder,
        "extension": str(_entry_of(path)),
        "ownFolder": str(_package_of(path)),
        "scratch": str(scratch),
        "cwd": str(cwd),
        "outputs": str(scratch / "outputs"),
        "agentDir": str(agent),
        "settings": settings,
        "setup": extension.setup,
        "flags": dict(extension.flags),
    }
    own = {"HOME": home, "TMPDIR": temporary, "PI_CODING_AGENT_DIR": agent, "PI_OFFLINE": 1}
    own["NODE_COMPILE_CACHE"] = extension.compiled
    return places, dict(extension.variables) | {name: str(value) for name, value in own.items()}


def _entry_of(path: Path) -> Path:
    """Pi would take a plain folder that also holds prompts or skills for a package of those."""
    is_package = (path / "package.json").exists() or (path / "extensions").exists()
    indexes = () if is_package else (path / "index.ts", path / "index.js")
    return next(filter(Path.exists, indexes), path)


def _package_of(path: Path) -> Path:
    """The folder whose files are the extension's own."""
    folder = path if path.is_dir() else path.parent
    return next(
        (each for each in (folder, *folder.parents) if (each / "package.json").exists()), folder
    )
