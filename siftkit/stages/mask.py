"""This stage replaces old tool results by a placeholder, a batch at a time."""

from collections import deque
from typing import TYPE_CHECKING, Annotated

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Edit, Position
from siftkit.settings import values as parse
from siftkit.settings.table import option
from siftkit.stages.stage import Phase, ReplayableStage, register

if TYPE_CHECKING:
    from siftkit.engine.compaction.editing import Editor, NextRequest
    from siftkit.engine.ledger.ledger import Ledger

_PLACEHOLDER_TOKENS = 14


@register
class Mask(ReplayableStage, frozen=True, kw_only=True):
    """Replace old tool results by a placeholder."""

    name = "mask"
    title = "masking"
    phase = Phase.REQUEST
    placeholder = "[Old tool result removed. Run the tool again if you need it.]"

    mask_keep: Annotated[
        int, option(parse.whole(), "N", "Recent tool results that masking keeps.")
    ] = 10
    mask_trigger: Annotated[
        int | None,
        option(parse.whole(), "TOKENS", "Mask above this size. By default, half the window."),
    ] = None
    mask_min_free: Annotated[
        int, option(parse.whole(), "TOKENS", "Mask only if it frees this much.")
    ] = 20_000
    mask_exempt: Annotated[
        tuple[str, ...], option(parse.names, "TOOLS", "Tools whose results are never masked.")
    ] = ()
    mask_when_cold: Annotated[
        bool, option(parse.switch, "", "Mask only when the cache is cold anyway.")
    ] = False

    def editor(self, ledger: "Ledger") -> "Editor":
        return _BatchEditor(self, ledger)


class _BatchEditor:
    """This editor waits until enough old results have gathered, and masks them together."""

    def __init__(self, options: Mask, ledger: "Ledger") -> None:
        self.options, self.ledger = options, ledger
        self.edited = {edit.target for step in ledger.steps for edit in step.edits}
        self.recent: deque[Position] = deque()
        self.due: deque[tuple[Edit, float]] = deque()  # old enough, and what each would free
        self.due_tokens = 0.0
        self.seen_depth = 0

    def edits_before(self, request: "NextRequest") -> list[Edit]:
        options, trigger = self.options, self.options.mask_trigger
        self._collect_old_results(request)
        if trigger is None:
            trigger = self.ledger.window_of(self.ledger.steps[request.position].model) // 2
        if (
            not self.due
            or self.due_tokens < options.mask_min_free
            or request.prompt_tokens <= trigger
            or (options.mask_when_cold and not request.is_cold)
        ):
            return []
        edits = [edit for edit, _ in self.due]
        self.due.clear()
        self.due_tokens = 0.0
        return edits

    def _collect_old_results(self, request: "NextRequest") -> None:
        # This needs numpy, which a command that only reads the options does without.
        from siftkit.engine.ledger.counter import message_size

        ledger, recent = self.ledger, self.recent
        depths, active = ledger.tree.depths, ledger.tree.active
        fresh = active[self.seen_depth : depths[request.position]]
        recent.extend(at for at in fresh if ledger.steps[at].kind == kinds.RESULT)
        self.seen_depth = depths[request.position]
        while self.due and not request.holds(self.due[0][0].target):
            self.due_tokens -= self.due.popleft()[1]
        # A result that the model has not seen yet stays.
        while len(recent) > self.options.mask_keep and depths[recent[0]] < request.context.sent:
            old = recent.popleft()
            exempt = old in self.edited or ledger.steps[old].tool in self.options.mask_exempt
            if request.holds(old) and not exempt:
                counter = ledger.counter_at(request.position)
                tokens = _PLACEHOLDER_TOKENS * counter.ratio
                size = message_size(counter, tokens, tokens, len(Mask.placeholder))
                if (freed := request.tokens_of(old) - size.tokens) > 0:
                    self.due.append((Edit(old, size), freed))
                    self.due_tokens += freed
