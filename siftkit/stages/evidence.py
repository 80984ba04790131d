"""Finding where the model used text that sift would have cut and that stood nowhere else."""

import re
from collections.abc import Iterator
from copy import copy

from msgspec import Struct
from msgspec.structs import astuple

from siftkit.ledger import trace as kinds
from siftkit.ledger.trace import Need, Step, Trace
from siftkit.session.entries import blocks, mapping, message_of, string, text_of, tool_calls
from siftkit.session.jsontext import Json
from siftkit.session.model import Session, Tree
from siftkit.session.prompt import DOCS, prompt_patch
from siftkit.sift.extension import Outcome
from siftkit.stages.quotes import is_distinctive, quotes_in, strings_in, words_in

# What a search or a diff puts before a line of a file.
_LINE_PREFIX = re.compile(r"(?m)^(?:[^\s:]{1,300}[:-]\d+[:-]|\d+[:\t]|[+-])[ \t]*")


class Evidence(Struct, frozen=True):
    reply: int
    need: Need
    text: str


class _Cut:
    """The lines that sift cut from one result."""

    def __init__(self, position: int, original: str, compressed: str) -> None:
        self.position = position
        kept = set(map(str.strip, compressed.split("\n")))
        self.lines = set(map(str.strip, original.split("\n"))) - kept
        self.text = "\n".join(sorted(self.lines))
        self.lines.update(_LINE_PREFIX.sub("", self.text).split("\n"))
        self.words = words_in(self.text)


class _View(Struct):
    """What the model would have before it on one branch, each item with its depth."""

    prompt: list[str] = []
    visible: list[tuple[int, str]] = []
    cuts: list[tuple[int, _Cut]] = []
    cut_lines: set[str] = set()  # of all the cuts, to rule most quotes out at once
    cut_words: set[str] = set()
    seen: set[str] = set()  # known to be visible

    def fork(self) -> "_View":
        return _View(*map(copy, astuple(self)))

    def add_cut(self, depth: int, cut: _Cut) -> None:
        self.cuts.append((depth, cut))
        self.cut_lines |= cut.lines
        self.cut_words |= cut.words

    def forget_before(self, depth: int) -> None:
        self.visible = [item for item in self.visible if item[0] >= depth]
        kept = [item for item in self.cuts if item[0] >= depth]
        self.cuts, self.cut_lines, self.cut_words, self.seen = [], set(), set(), set()
        for item in kept:
            self.add_cut(*item)

    def shows(self, text: str) -> bool:
        if text not in self.seen:
            for _, visible in reversed(self.visible):
                if text in visible:
                    break
            else:
                if not any(text in part for part in self.prompt):
                    return False
            self.seen.add(text)
        return True


def find_needs(session: Session, trace: Trace, outcomes: dict[int, Outcome]) -> list[Evidence]:
    """Set each reply's `needs`, and return the text behind them."""
    found: list[Evidence] = []
    if not any(outcome.label == "lossy" for outcome in outcomes.values()):
        return found
    tree = Tree(session.parents, session.leaf)
    for position, view in tree.walk(_View(), _View.fork):
        step, entry, depth = trace.steps[position], session.entries[position], tree.depths[position]
        message = message_of(entry)
        if step.kind == kinds.REPLY and view.cuts and not step.failed:
            own = [Evidence(position, need, text) for need, text in _needs(message, view)]
            step.needs = tuple(dict.fromkeys(each.need for each in own))
            found += own
        elif step.kind == kinds.COMPACTION:
            view.forget_before(tree.depths[step.kept_from(position)])
        elif step.kind == kinds.SYSTEM:
            # Without the docs, so that slim gives the same figures before sift as after it.
            view.prompt += [
                text for name, text in prompt_patch(message).items() if text and name != DOCS
            ]
            continue
        outcome = outcomes.get(position)
        if outcome and outcome.text and outcome.label == "lossy":
            view.add_cut(depth, _Cut(position, text_of(message.get("content")), outcome.text))
            view.visible.append((depth, outcome.text))
        elif text := _sent_text(entry, step):
            view.visible.append((depth, text))
    return found


def _sent_text(entry: Json, step: Step) -> str:
    holder = message_of(entry) or entry
    if step.failed or holder.get("excludeFromContext") or step.kind == kinds.METADATA:
        return ""
    texts = [string(holder.get(name)) for name in ("summary", "command", "output")]
    for block in blocks(holder.get("content")):
        texts += [string(block.get("text")), string(block.get("thinking"))]
        texts += strings_in(mapping(block.get("arguments")))
    return "\n".join(filter(None, texts))


def _needs(reply: Json, view: _View) -> Iterator[tuple[Need, str]]:
    for number, call in enumerate(tool_calls(reply)):
        quotes = quotes_in(call)
        old = view.cut_lines.intersection(quotes.old_lines).union(quotes.old_ends)
        shared = view.cut_words & quotes.words
        words = set(filter(is_distinctive, shared))
        view.cut_words -= shared - words  # plain words need no second look
        for text in sorted(old.union(view.cut_lines & quotes.lines, words)):
            if not view.shows(text):
                results = tuple(cut.position for _, cut in view.cuts if text in cut.text)
                if results:
                    yield Need(results, number if text in old else None), text
