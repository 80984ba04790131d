"""Counting a session's text: each step's local counts, and what else only the text can tell."""

import re

import numpy as np

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Step
from siftkit.session.content import Content, CountableText
from siftkit.session.entry import Cut, Entry
from siftkit.session.jsontext import js_length
from siftkit.session.model import Session
from siftkit.session.prompt import OMIT_MARKER
from siftkit.tokens import local

SUMMARY_RESULT_CHARS = 2000  # all that a summary request holds of a tool result
_TEXTS_HELD = 1000  # many are copies, which would double the room that a long session takes
_TOO_LONG = (
    r"(?i)(?:prompt|input) is too long|request_too_large|context[ _](?:length|window|size)"
    r"|maximum (?:prompt length|number of tokens)|reduce the length of the messages"
)


class MessageCounts:
    """This holds the counts of one message. Its texts are rows of `TextCounts.features`."""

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
    """This counts every text of a session once. Row 0 of `features` is the empty text."""

    def __init__(self, session: Session, steps: list[Step], tokenizer: str | None) -> None:
        self._texts, self._rows = [""], 1  # those yet to be counted, and the number of all
        counted = []
        self.messages: list[MessageCounts] = []
        self.first_rows = [1]  # of each step's texts, and then their end
        self.parts: dict[int, dict[str, tuple[int, int] | None]] = {}  # text row and characters
        self.targets: dict[int, int] = {}
        self.docs_blocks: dict[int, float] = {}
        self.compactions: dict[int, tuple[Cut, Content]] = {}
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

    def _count(self, position: int, entry: Entry) -> MessageCounts:
        step, counted = self._steps[position], MessageCounts()
        if not self._note_entry(position, entry, step):
            return counted
        content = CountableText(entry.content)
        counted.chars, counted.images = content.chars, content.images
        if step.kind == kinds.SYSTEM:
            self._count_prompt(position, entry.content)
            return counted
        text = "\n".join(content.texts)
        counted.text = counted.in_summary = self._row(text)
        if step.kind == kinds.REPLY:
            self._count_reply(step, entry.content.error, content, counted)
        elif len(text) > SUMMARY_RESULT_CHARS and (
            step.kind == kinds.RESULT or self._replaces_result(position)
        ):
            counted.in_summary = self._row(text[:SUMMARY_RESULT_CHARS])
        return counted

    def _replaces_result(self, position: int) -> bool:
        return position in self.targets and self._steps[self.targets[position]].kind == kinds.RESULT

    def _note_entry(self, position: int, entry: Entry, step: Step) -> bool:
        """Note what is special to the entry's kind, and say whether it has text to count."""
        if step.kind == kinds.CUSTOM_ENTRY:
            step.json_chars = entry.content.json_chars
        elif step.kind == kinds.EDIT:
            if (target := self._earlier(position, entry.target)) is None:
                return False
            self.targets[position] = target
        elif step.kind == kinds.PI_DOCS and entry.content.stated_tokens:
            self.docs_blocks[position] = entry.content.stated_tokens
        elif entry.cut:
            self._note_cut(position, entry.cut, step)
            self.compactions[position] = entry.cut, entry.content
        return step.kind != kinds.METADATA

    def _earlier(self, position: int, entry_id: str) -> int | None:
        found = self._session.positions.get(entry_id, position)
        return found if found < position else None

    def _note_cut(self, position: int, cut: Cut, step: Step) -> None:
        step.from_hook, step.tokens_before = cut.by_extension, cut.tokens_before
        if (first_kept := self._earlier(position, cut.first_kept)) is not None:
            step.first_kept = first_kept
        elif cut.first_kept not in self._session.positions and (
            # A damaged line takes its id with it.
            cut.may_be_unknown or any(each.damage for each in self._session.problems)
        ):
            step.first_kept = kinds.CUT_UNKNOWN

    def _count_prompt(self, position: int, content: Content) -> None:
        self.parts[position] = {
            name: None
            if text is None
            else (0 if text == OMIT_MARKER else self._row(text), js_length(text))
            for name, text in content.prompt.items()
        }

    def _count_reply(
        self, step: Step, error: str, content: CountableText, counted: MessageCounts
    ) -> None:
        step.too_long = step.stop == "error" and bool(re.search(_TOO_LONG, error))
        calls = "\n".join(content.calls)
        counted.calls, counted.call_count = self._row(calls), len(content.calls)
        counted.thinking, counted.thinks = (
            self._row("\n".join(content.thinking)),
            bool(content.thinking),
        )
