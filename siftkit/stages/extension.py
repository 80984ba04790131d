"""Another's Pi extension: what the host saw it do, turned into numbers."""

from msgspec.structs import replace

from siftkit.agents.known import AGENTS
from siftkit.agents.pi.content import typed_blocks
from siftkit.agents.pi.records import text_of
from siftkit.engine.compaction.summaries import summary_size
from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import (
    FROM_THE_START,
    SUMMARY_WRAPPER_TOKENS,
    Changes,
    Rewrite,
    Summary,
)
from siftkit.engine.ledger.ledger import Ledger
from siftkit.engine.ledger.trace import Edit, Position, Size
from siftkit.errors import SettingError
from siftkit.external.extension import ExtensionToReplay, HostRun, MessageForm, SentPrompt, replay
from siftkit.external.limitations import Limitations
from siftkit.session.content import Content, Text
from siftkit.session.jsontext import Json
from siftkit.session.names import PI
from siftkit.settings.model import Settings
from siftkit.stages.inspection import Inspection
from siftkit.stages.stage import Notes, Stage

_AS_STORED = MessageForm()
_REMOVED = Rewrite(Size(), hidden=1.0)
_LEAST_CHANGE = 0.01  # tokens


class ExtensionStage(Stage, frozen=True, kw_only=True):
    """This stage plays the session through a real Pi extension, and measures what that did."""

    name = "extension"

    called: str
    extension: ExtensionToReplay
    settings: Settings  # for the windows and the size of a summary

    @property
    def label(self) -> str:
        return self.called

    def inspect(self, session: Inspection) -> Notes:
        require_pi(session.trace.agent)
        settings, steps = self.settings, session.trace.steps
        ledger = Ledger(session.trace, settings.price, settings.window, settings.pi_reserves)
        replies = (at for at, step in enumerate(steps) if step.kind == kinds.REPLY)
        replayed = replay(
            self.extension,
            session.session,
            [session.size_of(at).tokens for at in range(len(steps))],
            {at: ledger.window_of(steps[at].model) for at in replies},
            summary_size(ledger, settings.summary_tokens).output,
        )
        run, limitations = replayed.run, replayed.limitations
        rewrites = _rewrites(session, run)
        for result in session.results() if limitations.runs else ():
            limitations.note_output(result.text, session.texts.get(result.position, result.text))
        head, resets = _prompt_changes(session, replayed.plain, run)
        changes = Changes(
            rewrites,
            _edits(session, run, rewrites, limitations),
            head,
            cache_resets=resets,
            summaries=_summaries(session, run, ledger),
            drops_only_tools=_drops_only_tools(replayed.plain, run),
        )
        _add_entries(session, run)
        return Notes(changes, limitations=limitations)


def require_pi(agent: str) -> None:
    """Refuse to run an extension on another agent's session."""
    if agent != PI:
        raise SettingError(
            f"an extension of Pi cannot run on a session of {AGENTS[agent].title}; give --agent pi,"
            " or try a tool with --python or --command"
        )


def _typed(blocks: list[Json]) -> Content:
    return Content(typed_blocks(blocks))


def _rewrites(session: Inspection, run: HostRun) -> dict[Position, Rewrite]:
    contents = {}
    for position, content in run.results.items():
        old, new = session.content(position), _typed(content)
        if new.text != old.text or len(new.images) != len(old.images):
            contents[position] = Content([Text(new.text), *new.images])
            session.texts[position] = new.text
    return session.measure_contents(contents)


def _edits(
    session: Inspection, run: HostRun, rewrites: dict[Position, Rewrite], limitations: Limitations
) -> dict[Position, tuple[Edit, ...]]:
    """The ledger has no insertions, so an inserted message is part of the one beside it."""
    steps, edits = session.trace.steps, {}
    waiting: dict[Position, MessageForm] = {}
    shown: dict[Position, tuple[MessageForm, Size]] = {}
    for request in run.requests:
        waiting |= request.forms
        if not steps[request.position].is_request:  # unbilled, so it left nothing in the cache
            continue
        contents = {
            at: _typed(form.content) for at, form in waiting.items() if form.content is not None
        }
        measured, made = session.measure_contents(contents), []
        for target, form in sorted(waiting.items()):
            stored = rewrites[target].size if target in rewrites else session.size_of(target)
            earlier, size_before = shown.get(target, (_AS_STORED, stored))
            if form == earlier:
                continue
            own = _REMOVED if form.removed else measured.get(target) or Rewrite(stored, None)
            size = _sum(
                own.size, *(session.size_of_new(_typed(each), target) for each in form.inserted)
            )
            if size.tokens == size_before.tokens:  # other text breaks the cache, whatever its size
                size = replace(size, tokens=size.tokens + _LEAST_CHANGE)
            shown[target] = form, size
            made.append(Edit(target, size, own.keeps, own.hidden))
            if own.keeps is not None:
                session.edited_texts.setdefault(target, text_of(form.content))
            if new := sum(each not in earlier.inserted for each in form.inserted):
                limitations.note("inserts", count=new)
        if made:
            edits[request.position] = tuple(made)
        waiting = {}
    return edits


def _sum(*sizes: Size) -> Size:
    return Size(
        round(sum(each.tokens for each in sizes), 2),
        sum(each.chars for each in sizes),
        round(sum(each.in_summary for each in sizes), 2),
    )


def _prompt_changes(
    session: Inspection, plain: HostRun, run: HostRun
) -> tuple[dict[Position, float], frozenset[Position]]:
    """Pi builds a fresh prompt, so only its difference from that with no extension counts."""
    head, resets, level = dict[Position, float](), set(), 0.0
    usual = own = SentPrompt("", {}, False)
    for number, (without, request) in enumerate(zip(plain.requests, run.requests, strict=False)):
        if not (without.prompt or request.prompt):
            continue
        usual, own = without.prompt or usual, request.prompt or own
        before, after = (
            session.tokens_of("\n".join([each.text, *each.tools.values()]), request.position)
            for each in (usual, own)
        )
        if step := round(after - before - level, 2):
            head[request.position if number else FROM_THE_START] = step
            level += step
        if not without.prompt and not own.in_place:
            resets.add(request.position)
    return head, frozenset(resets)


def _drops_only_tools(plain: HostRun, run: HostRun) -> bool:
    """Say whether the prompt loses only tools, and the bullet points that Pi writes for them."""
    usual = own = SentPrompt("", {}, False)
    drops_tools = False
    for without, request in zip(plain.requests, run.requests, strict=False):
        if not (without.prompt or request.prompt):
            continue
        usual, own = without.prompt or usual, request.prompt or own
        dropped = sum(len(text) for name, text in usual.tools.items() if name not in own.tools)
        lost = set(usual.text.splitlines()) - set(own.text.splitlines())
        if sum(map(len, lost)) > dropped or not all(line.startswith("- ") for line in lost):
            return False
        if any(len(text) < len(usual.tools.get(name, "")) for name, text in own.tools.items()):
            return False
        drops_tools |= dropped > 0
    return drops_tools


def _summaries(session: Inspection, run: HostRun, ledger: Ledger) -> dict[Position, Summary | None]:
    summaries: dict[Position, Summary | None] = {}
    active, depths = ledger.tree.active, ledger.tree.depths
    for each in run.compactions:
        following = active[min(depths[each.after] + 1, len(active) - 1)]
        first_kept = following if each.first_kept is None else each.first_kept
        if each.cancelled:
            summaries[each.after] = None
        elif each.summary is None:
            summaries[each.after] = Summary(first_kept)
        else:
            tokens = round(session.tokens_of(each.summary, each.after) + SUMMARY_WRAPPER_TOKENS, 2)
            summaries[each.after] = Summary(first_kept, tokens, session.pieces_in(each.summary))
    return summaries


def _add_entries(session: Inspection, run: HostRun) -> None:
    added: list[tuple[Position, Json]] = []
    for edit in run.edits:
        target = session.session.entries[edit.target].id
        fields = {"targetId": target, "replacement": edit.replacement}
        added.append((edit.after, {"type": "context_edit", **fields}))
    for each in run.compactions:
        if each.summary is not None:
            added.append((each.after, {"type": "compaction", "summary": each.summary}))
    for position, entry in added:
        session.added.setdefault(position, []).append(entry)
