"""This finds the files that lie beside a session: its subagents, and its summaries' usage."""

import os
import re
from pathlib import Path

from msgspec import Struct

from siftkit.agents.claude_code.lines import parse_billed
from siftkit.session.json_fields import epoch_seconds, listed, mapping, string
from siftkit.session.jsontext import Json
from siftkit.session.usage import Usage

CALLS_AGENT = "model-calls"  # the `agentId` of the lines that record requests beside a session
_SUBAGENTS = "subagents"
_SUFFIX = re.compile(r"\.jsonl(?:\.gz|\.zstd?)?\Z")
_PACKED = ("", ".gz", ".zst")


def calls_files(path: str) -> list[str]:
    """List the record of side requests for a session or one of its subagents, if there is one."""
    head, found, _ = os.path.abspath(path).rpartition(os.sep + _SUBAGENTS + os.sep)
    for folder in [_own_folder(path), *[os.path.join(head, _SUBAGENTS)] * bool(found)]:
        if os.path.isdir(folder):
            record = os.path.join(folder, CALLS_AGENT, "calls.jsonl.record")
            files = [record + each for each in _PACKED if os.path.isfile(record + each)]
            return files[:1] if _SUFFIX.search(path) else []
    return []


def subagent_files(path: str) -> list[str]:
    """List the files of a session's subagents, those of workflows included."""
    if not os.path.isdir(folder := _own_folder(path)):
        return []
    found = (each for each in Path(folder).rglob("agent-*") if _SUFFIX.search(each.name))
    return sorted(str(each) for each in found if each.is_file())


def _own_folder(path: str) -> str:
    return os.path.join(_SUFFIX.sub("", path), _SUBAGENTS)


class SideCall(Struct):
    """This is one request that is no reply in a conversation."""

    model: str
    is_summary: bool
    agent_id: str  # of the subagent whose summary it is, if it is one
    key: str = ""
    time: float = 0.0
    usage: Usage | None = None


class SideCalls:
    """This pairs each recorded request with its answer, which later lines link to."""

    def __init__(self) -> None:
        self.answered: dict[str, SideCall] = {}
        self._by_line: dict[str, SideCall] = {}

    def add(self, record: Json) -> None:
        attachment, uuid = mapping(record.get("attachment")), string(record.get("uuid"))
        call = self._by_line.get(string(record.get("parentUuid")))
        if sent := mapping(attachment.get("sent")):
            is_summary = attachment.get("source") == "compact"
            runs = map(mapping, listed(mapping(sent.get("from")).get("runs")))
            owners = [string(run.get("agentId")) for run in runs if is_summary]
            owner = next((each for each in reversed(owners) if each != CALLS_AGENT), "")
            call = SideCall(string(sent.get("model")), is_summary, owner)
        if call is None:
            return
        self._by_line[uuid] = call
        if came := mapping(attachment.get("came")):
            usage = parse_billed(came.get("usage"), call.model).usage
            key, time = (
                string(came.get("requestId")) or uuid,
                epoch_seconds(record.get("timestamp")),
            )
            if usage and usage.tokens:
                self.answered[key] = SideCall(
                    call.model, call.is_summary, call.agent_id, key, time, usage
                )
