"""The advice starts from the state in which each agent is today."""

from collections.abc import Mapping

from siftkit.advice.pi import levers
from siftkit.agents.agent import Setup
from siftkit.engine.compaction.policy import AUTO
from siftkit.engine.ledger.windows import TODAY
from siftkit.engine.policies.baselines import NeverCompact
from siftkit.scenario.choices import Choices
from siftkit.session.names import PI
from siftkit.settings.model import Values
from siftkit.stages.stage import registered

States = dict[str, Values]  # by the agent's name


def current_states(
    choices: Choices, setups: Mapping[str, Setup], environ: Mapping[str, str]
) -> States:
    """Give every agent's state: from its own settings, under the variables and the options."""
    return {
        name: levers.current_state(choices, setup, environ) if name == PI else _plain(choices, name)
        for name, setup in setups.items()
    }


def _plain(choices: Choices, agent: str) -> Values:
    """Give the state of an agent that has a size to set, and none of Pi's extensions."""
    given, today = choices.given, choices.today.get(agent, {})
    is_off = today.get("policy") == NeverCompact.name  # and a size in the state would turn it on
    return dict.fromkeys(registered(), False) | {
        "policy": AUTO,
        "compact_at": given.get("compact_at") or (None if is_off else today.get("compact_at")),
        "cache_retention": given.get("cache_retention"),
        "window": given.get("window") or TODAY,
    }
