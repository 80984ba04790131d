"""Measuring sizes: the growth of the recorded prompt, shared among the messages that caused it."""

from array import array
from copy import copy

import numpy as np

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.changes import SUMMARY_WRAPPER_TOKENS
from siftkit.engine.ledger.counter import IMAGE_TOKENS, counter_of
from siftkit.engine.ledger.trace import Edit, Size, Step, Trace
from siftkit.measure import estimates
from siftkit.measure.counts import TextCounts
from siftkit.session.entry import Cut
from siftkit.session.model import Session, Tree
from siftkit.session.usage import Usage

# Growth is believed when it is this near to what the local count expects.
_LEAST_SHARE, _MOST_SHARE = 0.6, 1.7
_SLACK_PER_MESSAGE = 60
_MOST_IMAGE_TOKENS = 6000
_ROUNDING = 0.5
_LEAST_PER_MESSAGE = 0.005  # sizes are kept to a hundredth of a token
_BLIP_SHARE = 0.5
_LONGEST_PLACEHOLDER, _LEAST_UNSEEN_SUMMARY = 300, 1000  # tokens
_MOST_REGROWTH = 4  # times the messages; more would swell those that never shrank


def measure(session: Session, trace: Trace, tokenizer: str | None) -> None:
    """Give each step its size in tokens, estimated from its text and corrected by the bill."""
    counts = TextCounts(session, trace.steps, tokenizer)
    estimates.learn_counters(trace, counts)
    _Measurer(trace, counts, estimates.estimate_sizes(trace, counts)).run()
    trace.tokenizer = tokenizer
    if trace.starts_midway:  # its fixed prompt is unknown, so nothing could be predicted
        for step in trace.steps:
            step.predicted_prompt = None


class _BranchContext:
    """A path is the recorded context along one branch. Its lists are indexed by depth."""

    def __init__(self) -> None:
        self.positions: list[int] = []
        self.sizes = array("d")  # which numpy can rescale in place
        self.unsent: list[int] = []  # depths added since the last request
        self.borrows = False
        self.kept = 0
        self.sent = 0  # depth of the last request
        self.held = 0.0  # messages in context, without the unsent
        self.summary = 0.0
        self.overhead = 0.0
        self.surplus = 0.0  # the unexplained part of the overhead
        self.shrunk = 0.0  # what unexplained shrinks took from the messages in context
        self.deferred = 0.0  # a change in those messages that is still too small to spread
        self.previous: Step | None = None
        self.compaction: Step | None = None  # since the last request
        self.cut = Cut()  # of that compaction
        self.prompt_change: float | None = None  # system text stored since the last request
        self.docs_block: int | None = None
        self.edited = False  # since the last request

    def fork(self) -> "_BranchContext":
        """A side branch borrows the long lists, for a copy at every fork would be quadratic."""
        twin = copy(self)
        twin.unsent, twin.borrows = self.unsent[:], True
        return twin

    def own_lists(self) -> None:
        """Copy any borrowed lists. Call this before changing the size of a sent message."""
        if self.borrows:
            self.positions, self.sizes, self.borrows = self.positions[:], self.sizes[:], False


class _Measurer:
    def __init__(self, trace: Trace, counts: TextCounts, least: dict[int, float]) -> None:
        self.trace, self.steps, self.counts, self.least = trace, trace.steps, counts, least
        self.tree = Tree([step.parent for step in trace.steps], trace.leaf)
        self.settled: set[int] = set()  # a size that one branch relies on is not measured again

    def run(self) -> None:
        for position, path in self.tree.walk(_BranchContext(), _BranchContext.fork):
            step, depth = self.steps[position], self.tree.depths[position]
            if len(path.sizes) > depth:  # a side branch has appended to them
                del path.positions[depth:], path.sizes[depth:]
            if step.kind == kinds.USER and path.docs_block is not None:
                step.edits, path.docs_block = (Edit(path.docs_block, Size()),), None
            if step.edits:
                self._edit(path, step)
            if step.usage and step.is_request:
                if not self._is_blip(path, position, step.usage.request):
                    self._request(path, step, step.usage.request)
            elif step.kind == kinds.WARM and step.usage:
                self._warm(path, step, step.usage)
            elif step.kind in kinds.NEW_CONTEXTS:
                self._compact(path, position, step)
            elif step.kind == kinds.PI_DOCS:
                path.docs_block = position
            elif step.parts:
                added = sum(part.tokens for part in step.parts.values() if part)
                path.prompt_change = (path.prompt_change or 0.0) + added
            if step.size.tokens:
                path.unsent.append(len(path.sizes))
            path.positions.append(position)
            path.sizes.append(step.size.tokens)

    def _is_blip(self, path: _BranchContext, position: int, usage: Usage) -> bool:
        """Say whether a prompt is far too small for the context, and the next one is not."""
        expected = path.overhead + path.summary + path.held
        if path.previous is None or path.compaction or usage.prompt > _BLIP_SHARE * expected:
            return False
        later = (at for at in range(position + 1, len(self.steps)) if self.steps[at].is_request)
        following = next(later, None)
        if following is None or not self.tree.is_ancestor(position, following):
            return self.steps[position].failed
        next_usage = self.steps[following].usage
        return (
            bool(next_usage and next_usage.request.prompt >= 0.9 * expected)
            or self.steps[position].failed
        )

    def _depth_on(self, path: _BranchContext, position: int) -> int | None:
        depth = self.tree.depths[position]
        return depth if depth < len(path.positions) and path.positions[depth] == position else None

    def _settle(self, path: _BranchContext, depths: list[int]) -> None:
        for depth in depths:
            position = path.positions[depth]
            self.settled.add(position)
            path.sizes[depth] = self.steps[position].size.tokens
            path.held += path.sizes[depth]
        path.unsent = [] if depths is path.unsent else [d for d in path.unsent if d not in depths]

    def _edit(self, path: _BranchContext, step: Step) -> None:
        (edit,) = step.edits
        depth = self._depth_on(path, edit.target)
        editable = self.steps[edit.target].kind in kinds.MESSAGES | {kinds.PI_DOCS}
        if depth is None or depth < path.kept or not editable:
            step.edits = ()
            return
        if depth in path.unsent:
            self._settle(path, [depth])
        path.edited = True
        path.own_lists()
        path.held += edit.size.tokens - path.sizes[depth]
        path.sizes[depth] = edit.size.tokens

    def _compact(self, path: _BranchContext, position: int, step: Step) -> None:
        self._settle(path, path.unsent)
        if step.first_kept == kinds.CUT_UNKNOWN:
            step.first_kept = self._likeliest_cut(path, position, step)
        depth = self._depth_on(path, step.first_kept) if step.first_kept >= 0 else None
        if depth is None:
            step.first_kept, depth = kinds.NOTHING_KEPT, len(path.sizes)
        path.kept, path.held, path.summary = depth, sum(path.sizes[depth:]), step.summary
        path.shrunk, path.deferred, path.compaction = 0.0, 0.0, step
        cut, _ = self.counts.compactions.get(position, (None, None))
        path.cut = cut or Cut()

    def _likeliest_cut(self, path: _BranchContext, position: int, compaction: Step) -> int:
        """An event stream does not say what was kept, but the size of the next prompt does."""
        tail = -path.overhead - compaction.summary
        for later in range(position + 1, len(self.steps)):
            step = self.steps[later]
            if step.usage and step.is_request:
                tail += step.usage.request.prompt
                break
            tail -= step.size.tokens
        best, best_error = kinds.NOTHING_KEPT, abs(tail)
        for depth in reversed(range(path.kept, len(path.sizes))):
            tail -= path.sizes[depth]
            if (
                self.steps[path.positions[depth]].kind in kinds.CUT_POINTS
                and abs(tail) < best_error
            ):
                best, best_error = path.positions[depth], abs(tail)
        return best

    def _warm(self, path: _BranchContext, step: Step, usage: Usage) -> None:
        """A cache warm repeats the last request, so a scenario changes it in the same way."""
        last = path.previous.usage if path.previous else None
        if (
            last
            and not (path.compaction or path.edited)
            and abs(usage.prompt - last.prompt) <= 0.02 * last.prompt
        ):
            self._record(path, step, usage)

    def _request(self, path: _BranchContext, step: Step, usage: Usage) -> None:
        previous = path.previous
        self._settle(path, [d for d in path.unsent if path.positions[d] in self.settled])
        growth = usage.prompt - path.overhead - path.summary - path.held
        if previous is None:
            if path.prompt_change is not None:
                self._share(path, growth, beside=path.prompt_change)
        elif previous.model == step.model and not path.compaction and path.prompt_change is None:
            self._share(path, growth)
        self._settle(path, path.unsent)
        residual = usage.prompt - path.overhead - path.summary - path.held
        if path.compaction and path.compaction.predicted_prompt is None and previous:
            path.compaction.predicted_prompt = round(usage.prompt - residual, 2)
            if path.cut.sized_by_next_prompt:
                residual -= _size_by_prompt(path, path.compaction, residual)
            elif previous.model == step.model:
                residual -= _size_placeholder(path, path.compaction, residual)
        if abs(residual) > _ROUNDING:
            self._explain(path, step, residual)
        path.sent, path.edited = len(path.sizes), False
        path.overhead = self._record(path, step, usage)
        path.previous, path.compaction, path.prompt_change = step, None, None

    def _share(self, path: _BranchContext, growth: float, beside: float = 0.0) -> None:
        """Size the unsent messages so that they add up to the growth, if that is believable."""
        unsent = [path.positions[depth] for depth in path.unsent]
        others = [position for position in unsent if position not in self.least]
        expected = beside + sum([self.steps[position].size.tokens for position in others])
        for reply in unsent:
            if reply in self.least:
                growth -= self._size_reply(reply, growth - expected, expected)
        if not others:
            return
        pictures = {position: self.counts.messages[position].images for position in others}
        images = sum(pictures.values())
        text = expected - images * IMAGE_TOKENS
        most = _MOST_SHARE * text + _SLACK_PER_MESSAGE * len(unsent) + _MOST_IMAGE_TOKENS * images
        least = max(_LEAST_SHARE * text - _SLACK_PER_MESSAGE * len(unsent), 1.0)
        if not least <= growth <= most:
            return
        # Text is counted well and images are not, so images take up the difference.
        per_image = max(growth - text, 0.0) / images if images else 0.0
        factor = (growth - per_image * images) / text if text > 0 else 0.0
        for position in others:
            own_text = self.steps[position].size.tokens - pictures[position] * IMAGE_TOKENS
            self._resize(position, own_text * factor + per_image * pictures[position])

    def _size_reply(self, position: int, room: float, others: float) -> float:
        """A reply takes its output tokens, unless the growth shows that thinking was dropped.

        If its output was counted too early, it takes all the growth that others leave.
        """
        step = self.steps[position]
        tokens = step.size.tokens
        if step.usage and step.usage.is_partial and room > tokens:
            tokens = room
        elif room < tokens - (0.15 * others + _SLACK_PER_MESSAGE / 2):
            tokens = max(room, self.least[position])
            if step.thinking_share and tokens:
                visible = (1 - step.thinking_share) * step.size.tokens
                step.call_share = round(min(1.0, step.call_share * step.size.tokens / tokens), 4)
                step.thinking_share = round(max(0.0, 1 - visible / tokens), 4)
        self._resize(position, tokens)
        return step.size.tokens

    def _resize(self, position: int, tokens: float) -> None:
        step = self.steps[position]
        step.size = Size(round(tokens, 2), step.size.chars, step.size.in_summary)
        step.measured = True

    def _explain(self, path: _BranchContext, step: Step, residual: float) -> None:
        """Decide how much of a residual belongs to the messages. The overhead takes the rest."""
        to_messages = 0.0
        if path.previous is None:
            to_messages = min(residual, 0.0)
        elif path.prompt_change is not None and abs(residual) <= path.overhead + path.prompt_change:
            to_messages = min(residual + path.overhead / 2, 0.0)
        else:
            to_messages = self._recount(path, path.previous.model, step.model, residual)
            if to_messages:
                step.recount = 1 + to_messages / path.held
            rest = residual - to_messages
            step.unexplained = round(rest, 2)
            if rest > 0:
                regrown = (
                    min(rest, path.shrunk, _MOST_REGROWTH * path.held)
                    if rest > path.shrunk / 2
                    else 0.0
                )
                path.shrunk, path.surplus = path.shrunk - regrown, path.surplus + rest - regrown
                to_messages += regrown
            else:
                gone = min(-rest, path.surplus) if -rest < 2 * path.surplus else 0.0
                path.surplus, path.shrunk = path.surplus - gone, path.shrunk - rest - gone
                to_messages += rest + gone
        if abs(to_messages) > _ROUNDING and path.held > 1:
            self._spread(path, step, to_messages)

    def _spread(self, path: _BranchContext, step: Step, change: float) -> None:
        """Small changes wait until they show in a size: each would touch the whole context."""
        path.deferred += change
        if abs(path.deferred) > _LEAST_PER_MESSAGE * (len(path.sizes) - path.kept):
            step.rescale, path.deferred = max(0.0, 1 + path.deferred / path.held), 0.0
            path.own_lists()
            np.frombuffer(path.sizes)[path.kept :] *= step.rescale
            path.held *= step.rescale

    def _recount(
        self, path: _BranchContext, old_model: str, new_model: str, residual: float
    ) -> float:
        """Return the part of a residual that another model's tokenizer explains."""
        if old_model == new_model:
            return 0.0
        old, new = (counter_of(self.trace, name).ratio for name in (old_model, new_model))
        change = path.held * (new / old - 1)
        return max(min(residual, max(change, 0.0)), min(change, 0.0))

    def _record(self, path: _BranchContext, step: Step, usage: Usage) -> float:
        """Note the request's overhead, and how far into the messages the cache reached."""
        step.overhead = round(usage.prompt - path.summary - path.held, 3)
        uncached = float(usage.prompt - usage.cache_read)
        if usage.cache_read and uncached <= path.held + _ROUNDING / 2:
            depth = path.sent
            while depth > path.kept and path.sizes[depth - 1] <= uncached + _ROUNDING / 2:
                depth -= 1
                uncached -= path.sizes[depth]
            step.reach, step.overreach = depth, round(uncached, 3)
        return step.overhead


def _size_by_prompt(path: _BranchContext, compaction: Step, residual: float) -> float:
    """Let a summary take up what the next prompt leaves unexplained, and return what it gained."""
    if path.cut.rest_is_put_back:
        gained = round(max(residual, -compaction.put_back), 2)
        compaction.put_back = round(compaction.put_back + gained, 2)
    else:
        least = compaction.put_back + SUMMARY_WRAPPER_TOKENS
        gained = round(max(residual, least - compaction.summary), 2)
    path.summary = compaction.summary = round(compaction.summary + gained, 2)
    return gained


def _size_placeholder(path: _BranchContext, compaction: Step, residual: float) -> float:
    """Size a summary whose text only stands for it by the next prompt, and return what it gained.

    Some extensions have the provider keep the real summary, and store a line in its place.
    """
    unseen = round(residual - (path.prompt_change or 0.0), 2)
    if compaction.summary > _LONGEST_PLACEHOLDER or unseen < _LEAST_UNSEEN_SUMMARY:
        return 0.0
    path.summary = compaction.summary = round(compaction.summary + unseen, 2)
    return unseen
