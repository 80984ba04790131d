"""This says what it means to simulate Pi's extensions and rules on other agents' sessions."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from siftkit.advice.pi.stage_packages import PACKAGES
from siftkit.agents.known import AGENTS
from siftkit.engine.policies.pi_compaction import PiCompaction
from siftkit.notes import Note, Rank
from siftkit.reports import words
from siftkit.scenario.choices import Scenario
from siftkit.session.names import PI


class BorrowedFromPi(Struct, array_like=True):
    """This lists what was simulated on a session, although its agent cannot run it."""

    agent: str
    extensions: list[str]  # their titles
    has_policy: bool

    @classmethod
    def of(cls, agent: str, scenarios: Sequence[Scenario]) -> "BorrowedFromPi | None":
        if agent == PI:
            return None
        stages = (stage for each in scenarios for stage in each.stages)
        return cls(
            agent,
            sorted({stage.title for stage in stages if stage.name in PACKAGES}),
            any(issubclass(each.settings.policy_class, PiCompaction) for each in scenarios),
        )


def notes(every: Sequence[BorrowedFromPi]) -> list[str]:
    """Say which figures are what-ifs, and which follow a rule that the agent does not have."""

    def agents_with(is_wanted: Callable[[BorrowedFromPi], object]) -> list[str]:
        return sorted({AGENTS[each.agent].title for each in every if is_wanted(each)})

    said: list[str] = []
    if agents := agents_with(lambda each: each.has_policy):
        text = (
            f"{words.listed(agents)} {'do' if agents[1:] else 'does'} not compact as Pi and DP do;"
            " --policy auto follows each agent's own rule."
        )
        said.append(Note(text, rank=Rank.WARNING))
    if agents := agents_with(lambda each: each.extensions):
        titles = sorted({title for each in every for title in each.extensions})
        text = (
            f"Only Pi can run {words.listed(titles)}; for {words.listed(agents)} it is a what-if."
        )
        said.append(Note(text, rank=Rank.FIGURES))
    return said
