"""This infers the context window that a session really had, which transcripts do not record.

Only the session and the user's own Pi settings are evidence, never a setting under test.
"""

from typing import Final, Literal

from msgspec import Struct

from siftkit.engine.ledger import trace as kinds
from siftkit.engine.ledger.trace import Trace
from siftkit.session.names import PI

DEFAULT_WINDOW = 200_000
DEFAULT_RESERVE = 16_384
LISTED: Final = "listed"  # as --window: early compactions are no sign of a smaller window

TODAY: Final = "today"  # as --window: a model that is listed has just the window that is listed
# The commonest first, as neighbours can explain the same compactions.
_USUAL_WINDOWS = (
    *(200_000, 128_000, 272_000, 400_000, 1_000_000, 262_144, 256_000, 131_072),
    *(204_800, 163_840, 100_000, 65_536, 32_768, 500_000, 1_048_576, 2_000_000),
)
_OVERSHOOT = 0.12  # how far past its threshold a context is taken to get before Pi compacts


class Window(Struct, frozen=True):
    """This gives a model's context window, and how that is known."""

    tokens: int
    source: Literal["given", "catalogue", "default", "compactions", "prompt"]

    @property
    def is_guess(self) -> bool:
        return self.source not in ("given", "catalogue")


def forced_sizes(trace: Trace) -> dict[str, list[int]]:
    """List by model the sizes at which Pi compacted.

    After a refused prompt one counts twice, since it cannot have been asked for.
    """
    sizes: dict[str, list[int]] = {}
    if trace.agent != PI:  # other agents compact at sizes that say nothing of the window
        return sizes
    refused = False
    for step in trace.steps:
        if step.kind == kinds.REPLY:
            refused = step.too_long
        elif step.kind == kinds.COMPACTION and step.tokens_before and not step.from_hook:
            sizes.setdefault(step.model, []).extend([step.tokens_before] * (1 + refused))
    return sizes


def infer_window(listed: int | None, largest: int, compacted_at: list[int], reserve: int) -> Window:
    """Infer a model's window from its `largest` recorded prompt and the user's `reserve`."""
    window = Window(listed, "catalogue") if listed else Window(DEFAULT_WINDOW, "default")
    if largest > window.tokens:
        window = Window(largest + DEFAULT_RESERVE, "prompt")
    elif any(_explains(window.tokens - reserve, size) for size in compacted_at):
        return window
    # Earlier compactions, in a context that later grew larger, were asked for.
    near_peak = [size for size in compacted_at if size > (1 - 2 * _OVERSHOOT) * largest]
    if len(near_peak) < 2:
        return window
    if window.source != "prompt" and max(near_peak) > window.tokens - DEFAULT_RESERVE:
        return window
    # A reserve that leaves no room was set for the listed window, after this session.
    for taken in dict.fromkeys(
        (reserve if reserve < largest else DEFAULT_RESERVE, DEFAULT_RESERVE)
    ):
        for usual in _USUAL_WINDOWS:
            fits = usual >= largest and (usual < window.tokens or window.source == "prompt")
            if fits and sum(_explains(usual - taken, size) for size in near_peak) >= 2:
                return Window(usual, "compactions")
    # Any other window needs a third compaction: two at one size may be the user's habit.
    odd = max((min(near_peak) + DEFAULT_RESERVE - 1) // 1000 * 1000, largest)
    if odd < window.tokens and sum(_explains(odd - DEFAULT_RESERVE, s) for s in near_peak) >= 3:
        return Window(odd, "compactions")
    return window


def _explains(threshold: int, size: int) -> bool:
    return threshold < size <= (1 + _OVERSHOOT) * threshold
