"""Counting a session's text: each step's local counts, and what else only the text can tell."""

import re

import numpy as np

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Step
from siftkit.session.entries import mapping, string
from siftkit.session.jsontext import Json, js_json, js_length
from siftkit.session.model import Session
from siftkit.session.prompt import OMIT_MARKER, prompt_patch
from siftkit.tokens import local
from siftkit.tokens.pi import MessageContent

SUMMARY_RESULT_CHARS = 2000  # all that a summary request holds of a tool result
_TEXTS_HELD = 1000  # many are copies, which would double the room that a long session takes
_TOO_LONG = (
    r"(?i)(?:prompt|input) is too long|request_too_large|context[ _](?:length|window|size)"
    r"|maximum (?:prompt length|number of tokens)|reduce the length of the messages"
)


class Counted:
    """One message. The texts are rows of `TextCounts.features`; row 0 is the empty text."""

    __slots__ = (
        "call_count",
        "calls",
        "chars",
        "images",
        "in_summary",
        "text",
        "thinking",
        "thinks",
    )

    def __init__(self) -> None:
        self.text = self.in_summary = self.calls = self.thinking = 0
        self.chars = self.images = self.call_count = 0
        self.thinks = False


class TextCounts:
    def __init__(self, session: Session, steps: list[Step], tokenizer: str | None) -> None:
        self._texts, self._rows = [""], 1  # those yet to be counted, and the number of all
        counted = []
        self.messages: list[Counted] = []
        self.first_rows = [1]  # of each step's texts, and then their end
        self.parts: dict[int, dict[str, tuple[int, int] | None]] = {}  # text row and characters
        self.targets: dict[int, int] = {}
        self.docs_blocks: dict[int, float] = {}
        self._session, self._steps = session, steps
        for position, entry in enumerate(session.entries):
            self.messages.append(self._count(position, entry))
            self.first_rows.append(self._rows)
            if len(self._texts) >= _TEXTS_HELD:
                counted.append(local.features(self._texts, tokenizer))
                self._texts.clear()
        counted.append(local.features(self._texts, tokenizer))
        self.features: local.Floats = np.concatenate(counted)
        self.tokens: list[float] = np.asarray(self.features[:, 0]).tolist()
        del self._texts

    def _row(self, text: str) -> int:
        if not text:
            return 0
        self._texts.append(text)
        self._rows += 1
        return self._rows - 1

    def _count(self, position: int, entry: Json) -> Counted:
        step, counted = self._steps[position], Counted()
        message = self._message(position, entry, step)
        if not message:
            return counted
        content = MessageContent(message)
        counted.chars, counted.images = content.chars, content.images
        if step.kind == kinds.SYSTEM:
            self._count_prompt(position, message)
            return counted
        text = "\n".join(content.texts)
        counted.text = counted.in_summary = self._row(text)
        if step.kind == kinds.REPLY:
            self._count_reply(position, message, content, counted)
        elif len(text) > SUMMARY_RESULT_CHARS and (
            step.kind == kinds.RESULT or self._replaces_result(position)
        ):
            counted.in_summary = self._row(text[:SUMMARY_RESULT_CHARS])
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
            step.json_chars = js_length(content if isinstance(content, str) else js_json(content))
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
        if isinstance(size := entry.get("tokensBefore"), int | float) and 0 < size < 1e9:
            step.tokens_before = int(size)
        kept_id = entry.get("firstKeptEntryId")
        if (first_kept := self._earlier(position, kept_id)) is not None:
            step.first_kept = first_kept
        elif string(kept_id) not in self._session.positions and (
            entry.get("retainedTail") or self._ids_may_be_lost(position)
        ):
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

    def _count_reply(
        self, position: int, message: Json, content: MessageContent, counted: Counted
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
