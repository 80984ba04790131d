"""This sorts the lines of a Claude Code file into its conversations."""

from collections.abc import Iterator
from contextlib import suppress

from siftkit.agents.claude_code.conversation import Conversation
from siftkit.agents.claude_code.lines import LINE_DECODER, LineFields
from siftkit.agents.claude_code.other_spend import (
    Request,
    RunningTotal,
    add_side_calls,
    add_subagents_spend,
    add_unrecorded_spend,
    requests_in,
)
from siftkit.agents.claude_code.side_files import (
    CALLS_AGENT,
    SideCalls,
    calls_files,
    subagent_files,
)
from siftkit.errors import InputError, NotASession, UnrelatedFile
from siftkit.session.containers import Transcript, decode_whole
from siftkit.session.entry import Header
from siftkit.session.json_fields import epoch_seconds, string
from siftkit.session.jsontext import Json
from siftkit.session.model import Problem, Session

TITLES = {"ai-title": "aiTitle", "custom-title": "customTitle"}
_MOST_INLINE_SUBAGENTS = 64  # that are taken to run at the same time


def read_sessions(transcript: Transcript) -> Iterator[Session]:
    """Yield every session in the transcript, each as soon as it ends."""
    family = _Family(transcript)
    for line, fields, whole in transcript.records(LINE_DECODER):
        if isinstance(fields, str):
            family.report(Problem(line, fields))
            continue
        if fields.session_id != family.id and family.ends_at(fields):
            yield from family.finish()
            family = _Family(transcript)
        family.add(line, fields, whole)
    if not family.conversations and family.early_problems:
        raise NotASession("it seems to be from Claude Code, but no message in it is whole")
    if not family.conversations and family.calls.answered:
        raise UnrelatedFile(
            "it is Claude Code's record of summaries, which is read with its session"
        )
    yield from family.finish()


def first_header(transcript: Transcript) -> Header | None:
    """Read as far as the first request that is no copy, which settles when the session began."""
    family = _Family(transcript)
    for line, fields, whole in transcript.records(LINE_DECODER):
        if not isinstance(fields, str):
            if fields.session_id != family.id and family.ends_at(fields):
                break
            family.add(line, fields, whole)
            if family.latest and family.latest.has_own_request:
                break
    return next((each.session.header for each in family.conversations.values()), None)


class _Family:
    """This gathers the lines of one session id: a conversation, and any subagents of it."""

    def __init__(self, transcript: Transcript) -> None:
        self._file, self._keeps_images = transcript.label, transcript.keeps_images
        self.id: object = None
        self.conversations: dict[str, Conversation] = {}  # by the subagent's id, or "" for none
        self.latest: Conversation | None = None
        self.calls = SideCalls()
        self.early_problems: list[Problem] = []
        self._inline: list[Conversation] = []
        self._totals: list[RunningTotal] = []
        self._open_totals: list[RunningTotal] = []  # no line with a time has followed them
        self._started = 0.0
        self._titles: dict[str, tuple[str, int]] = {}

    def report(self, problem: Problem) -> None:
        if self.latest:
            self.latest.session.report(problem)
        else:
            self.early_problems[1:] = [problem]  # the first and the last are enough

    def ends_at(self, line: LineFields) -> bool:
        """Say whether a line with another session id starts a new session.

        Older versions resume under a new id, in a file that first repeats the earlier lines.
        """
        if self.latest is None or type(line.session_id) is not str:
            return False
        if type(line.uuid) is not str:
            return line.type == "queue-operation" and bool(self._totals)
        return string(line.parent_uuid) not in self.latest.positions

    def add(self, line: int, fields: LineFields, whole: bytes | Json) -> None:
        if fields.timestamp and (self._open_totals or not self._started):
            self._note_time(epoch_seconds(fields.timestamp), fields)
        if type(fields.uuid) is not str and fields.type in ("user", "assistant"):
            fields.uuid = f"{string(fields.session_id)} {string(fields.timestamp)} {line}"
        if type(fields.uuid) is not str:
            if fields.type == "cost-state" and fields.session_id == self.id:
                self._totals.append(RunningTotal.of(decode_whole(whole, line)))
                self._open_totals.append(self._totals[-1])
            elif type(fields.type) is str and fields.type in TITLES:
                title = string(decode_whole(whole, line).get(TITLES[fields.type]))
                self._titles[fields.type] = title, line
        elif fields.agent_id == CALLS_AGENT:
            self.calls.add(decode_whole(whole, line))
        else:
            key = self._subagent_of(fields) if fields.is_sidechain is True else ""
            self.latest = self.conversations.get(key) or self._start(key, line, fields, whole)
            self.id = fields.session_id or self.id
            self.latest.add(line, fields, whole)

    def _note_time(self, time: float, line: LineFields) -> None:
        self._started = self._started or time
        is_own_message = line.uuid and line.is_sidechain is not True and line.session_id == self.id
        if time and is_own_message:
            for total in self._open_totals:
                total.ended = time
            self._open_totals = []

    def _subagent_of(self, line: LineFields) -> str:
        """The oldest versions write subagents into the parent's file, and give them no id."""
        if own := string(line.agent_id):
            return own
        parent, recent = string(line.parent_uuid), self._inline[-_MOST_INLINE_SUBAGENTS:]
        return next((each.agent_id for each in recent if parent in each.positions), str(line.uuid))

    def _start(self, key: str, line: int, fields: LineFields, whole: bytes | Json) -> Conversation:
        started = epoch_seconds(fields.timestamp) if self.conversations else self._started
        new = Conversation(self._file, line, decode_whole(whole, line), started, self._keeps_images)
        new.session.problems, self.early_problems = self.early_problems, []
        self.conversations[key] = new
        if key and not fields.agent_id:
            self._inline.append(new)
        return new

    def finish(self) -> list[Session]:
        main = self.conversations.get("")
        sessions = [each.finish() for each in self.conversations.values()]
        if main or any(entry.cut for session in sessions for entry in session.entries):
            self._read_calls()
        for conversation in self.conversations.values():
            add_side_calls(conversation, self.calls.answered.values())
        if main and self._titles:
            header = main.session.header
            header.name, header.name_line = self._titles[max(self._titles)]  # the user's own wins
        if main:
            beside = list(_requests_of_subagents(self._file))
            if self._totals:
                inline = (each for each in sessions if each.header.is_subagent)
                requests = [request for session in inline for request in requests_in(session)]
                add_unrecorded_spend(main, self._totals, requests + beside)
            add_subagents_spend(main, beside)
        return sessions

    def _read_calls(self) -> None:
        for path in calls_files(self._file):
            with suppress(OSError, InputError), open(path, "rb") as file:
                for line, fields, whole in Transcript(file, path).records(LINE_DECODER):
                    if not isinstance(fields, str) and fields.session_id == self.id:
                        self.calls.add(decode_whole(whole, line))


def _requests_of_subagents(parent_file: str) -> Iterator[Request]:
    """The spend of a subagent whose file cannot be read stays in its parent's total."""
    for path in subagent_files(parent_file):
        with suppress(OSError, InputError), open(path, "rb") as file:
            for session in read_sessions(Transcript(file, path, keeps_images=False)):
                yield from requests_in(session)
