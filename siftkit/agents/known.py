"""These are the agents that siftkit knows. A new one is a folder here, and an item in this list."""

from siftkit.agents.agent import Agent
from siftkit.agents.claude_code.agent import ClaudeCode
from siftkit.agents.codex.agent import Codex
from siftkit.agents.pi.agent import Pi

DEFAULT_AGENT: Agent = Pi()
AGENTS: dict[str, Agent] = {each.name: each for each in [DEFAULT_AGENT, ClaudeCode(), Codex()]}
