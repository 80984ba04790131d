"""A policy is asked at checkpoints. A *run* is all that the agent does in answer to one prompt."""

from typing import Final

from msgspec import Struct

from siftkit.engine.ledger.trace import Depth, Position

RUN_START: Final = "run start"
IN_RUN: Final = "in run"
RUN_END: Final = "run end"


class Checkpoint(Struct, frozen=True, gc=False):
    """A checkpoint is a moment just after a step, at which a policy may compact."""

    position: Position
    depth: Depth
    kind: str
    model: str
    window: int
    next_reply: Position | None
    next_prompt: float = 0.0  # of that reply, in the timeline, where it is about to be sent
    unbilled: float = float("inf")  # inside a run, Pi's estimate of what followed the last usage
