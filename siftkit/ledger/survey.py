"""Counting a session's text: each step's local counts, and what else only the text can tell."""

import re

import numpy as np

from siftkit.ledger import trace as kinds
from siftkit.ledger.trace import Step
from siftkit.session.entries import mapping, string, tool_calls
from siftkit.session.jsontext import Json, js_json, js_length
from siftkit.session.model import Session
from siftkit.session.prompt import DOCS, OMIT_MARKER, prompt_patch
from siftkit.tokens import local
from siftkit.tokens.pi import Content

RETRIEVE_TOOL = "sift_retrieve"
SUMMARY_RESULT_CHARS = 2000  # all that a summary request holds of a tool result
_ENDS_IN_MARKER = re.compile(r"<<stash:[0-9a-f]{24}>>\Z")
_TOO_LONG = (
    r"(?i)(?:prompt|input) is too long|request_too_large|context[ _](?:length|window|size)"
    r"|maximum (?:prompt length|number of tokens)|reduce the length of the messages"
)
_INSTALLED_DOCS = re.compile(r"node_modules/[^/\s]+/pi-coding-agent/(?:README\.md|docs|examples)")


class Counted:
    """One message. The texts are rows of the survey's features; row 0 is the empty text."""

    __slots__ = ("call_count", "calls", "chars", "images", "spoken", "text", "thinking", "thinks")

    def __init__(self) -> None:
        self.text = self.spoken = self.calls = self.thinking = 0
        self.chars = self.images = self.call_count = 0
        self.thinks = False


class Survey:
    def __init__(self, session: Session, steps: list[Step], tokenizer: str | None) -> None:
        self._texts = [""]
        self.messages: list[Counted] = []
        self.parts: dict[int, dict[str, tuple[int, int] | None]] = {}  # text row and characters
        self.targets: dict[int, int] = {}
        self.claimed: dict[int, tuple[float, int]] = {}  # the real sift's claim, and bytes left
        self.docs_blocks: dict[int, float] = {}
        self._docs_paths: list[str] = []
        self._session, self._steps = session, steps
        for position, entry in enumerate(session.entries):
            self.messages.append(self._count(position, entry))
        self.features: local.Floats = local.features(self._texts, tokenizer)
        self.counts: list[float] = np.asarray(self.features[:, 0]).tolist()
        del self._texts

    def _row(self, text: str) -> int:
        if not text:
            return 0
        self._texts.append(text)
        return len(self._texts) - 1

    def _count(self, position: int, entry: Json) -> Counted:
        step, counted = self._steps[position], Counted()
        message = self._message(position, entry, step)
        if not message:
            return counted
        content = Content(message)
        counted.chars, counted.images = content.chars, content.images
        if step.kind == kinds.SYSTEM:
            self._count_prompt(position, message)
            return counted
        text = "\n".join(content.texts)
        counted.text = counted.spoken = self._row(text)
        if step.kind == kinds.REPLY:
            self._count_reply(position, message, content, counted)
        elif step.kind == kinds.USER:
            step.wants_docs = text.startswith("/pi ")
        elif step.kind == kinds.RESULT or self._replaces_result(position):
            if len(text) > SUMMARY_RESULT_CHARS:
                counted.spoken = self._row(text[:SUMMARY_RESULT_CHARS])
            self._note_real_sift(position, message, text)
        return counted

    def _replaces_result(self, position: int) -> bool:
        return position in self.targets and self._steps[self.targets[position]].kind == kinds.RESULT

    def _message(self, position: int, entry: Json, step: Step) -> Json:
        """What the entry puts before the model, in the form of a message."""
        if step.kind == kinds.METADATA:
            return {}
        if entry["type"] == "message":
            return mapping(entry["message"])
        if step.kind == kinds.CUSTOM_ENTRY:
            content = entry.get("content")
            step.dp_chars = js_length(content if isinstance(content, str) else js_json(content))
            return {"content": content}
        if step.kind == kinds.EDIT:
            if (target := self._earlier(position, entry.get("targetId"))) is not None:
                self.targets[position] = target
                return mapping(entry.get("replacement"))
        elif step.kind == kinds.PI_DOCS:
            tokens = mapping(entry.get("data")).get("tokens")
            if isinstance(tokens, int | float) and 0 < tokens < 1e6:
                self.docs_blocks[position] = tokens
        elif step.kind in (kinds.COMPACTION, kinds.BRANCH_SUMMARY):
            if step.kind == kinds.COMPACTION:
                self._note_cut(position, entry, step)
            return {"content": string(entry.get("summary"))}
        return {}

    def _earlier(self, position: int, entry_id: object) -> int | None:
        found = self._session.positions.get(string(entry_id), position)
        return found if found < position else None

    def _note_cut(self, position: int, entry: Json, step: Step) -> None:
        step.from_hook = entry.get("fromHook") is True
        kept_id = entry.get("firstKeptEntryId")
        if (first_kept := self._earlier(position, kept_id)) is not None:
            step.first_kept = first_kept
        elif string(kept_id) not in self._session.positions and self._ids_may_be_lost(position):
            step.first_kept = kinds.CUT_UNKNOWN

    def _ids_may_be_lost(self, position: int) -> bool:
        """An event stream gives none, and a damaged line takes its own with it."""
        session = self._session
        return position in session.without_id or any(each.damage for each in session.problems)

    def _count_prompt(self, position: int, message: Json) -> None:
        patch = prompt_patch(message)
        self.parts[position] = {
            name: None
            if text is None
            else (0 if text == OMIT_MARKER else self._row(text), js_length(text))
            for name, text in patch.items()
        }
        docs = patch.get(DOCS) or ""
        self._docs_paths += re.findall(
            r"(?m)^- (?:Main documentation|Additional docs): (\S+)", docs
        )

    def _count_reply(
        self, position: int, message: Json, content: Content, counted: Counted
    ) -> None:
        if message.get("stopReason") == "error":
            self._steps[position].too_long = bool(
                re.search(_TOO_LONG, string(message.get("errorMessage")))
            )
        calls = "\n".join(content.calls)
        counted.calls, counted.call_count = self._row(calls), len(content.calls)
        counted.thinking, counted.thinks = (
            self._row("\n".join(content.thinking)),
            bool(content.thinking),
        )
        if calls.startswith(RETRIEVE_TOOL):
            names = [call.get("name") for call in tool_calls(message)]
            self._steps[position].only_retrieves = names.count(RETRIEVE_TOOL) == len(names)
        if "pi-coding-agent" in calls or self._docs_paths:
            reads = "\n".join(call for call in content.calls if call.startswith(("read{", "bash{")))
            if _INSTALLED_DOCS.search(reads) or any(path in reads for path in self._docs_paths):
                self._mark_prompt_of_run(position)

    def _mark_prompt_of_run(self, position: int) -> None:
        while position >= 0 and self._steps[position].kind != kinds.USER:
            position = self._steps[position].parent
        if position >= 0:
            self._steps[position].wants_docs = True

    def _note_real_sift(self, position: int, message: Json, text: str) -> None:
        self._steps[position].has_marker = bool(_ENDS_IN_MARKER.search(text[-40:]))
        details = mapping(message.get("details"))
        if details.get("siftCompressed") is True:
            claimed = details.get("siftTokensSaved")
            usable = isinstance(claimed, int | float) and 0 < claimed < 1e9
            left = len(text.encode(errors="replace"))
            self.claimed[position] = (details["siftTokensSaved"] if usable else 0, max(left, 1))
