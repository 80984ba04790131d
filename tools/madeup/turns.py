"""This lets a made-up agent play random turns, to fill a large history."""

from tools.madeup import prose
from tools.madeup.claude_code import ClaudeCodeAgent
from tools.madeup.codex import CodexAgent
from tools.madeup.dice import WORDS

SESSION_BYTES = (100_000, 6_000_000)
_STEPS = "read read read skim search search edit edit edit write test fail check list log".split()  # noqa: SIM905


def play_until(agent: ClaudeCodeAgent | CodexAgent, size: int) -> None:
    """Play turns until the agent has written this many bytes."""
    while agent.bytes_written < size:
        noun = agent.dice.pick(WORDS["noun"])
        steps = [agent.dice.pick(_STEPS) for _ in range(agent.dice.mostly_small(2, 24))]
        agent.turn(agent.dice.fill_any(prose.REQUESTS, noun=noun), noun, " ".join(steps))
