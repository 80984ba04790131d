"""A policy decides when to compact, what is kept, and what that costs.

Every command needs the policies' names, and `stats` starts without numpy. So a policy's module
imports the classes that need numpy only for type checking.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

from msgspec import Struct

from siftkit.engine.compaction.checkpoint import Checkpoint
from siftkit.engine.compaction.parameters import Parameters
from siftkit.engine.ledger.trace import Depth, Position
from siftkit.session.names import PI

if TYPE_CHECKING:
    from siftkit.engine.compaction.branch import Branch
    from siftkit.engine.compaction.context import Context
    from siftkit.engine.compaction.summaries import SummarySize
    from siftkit.engine.ledger.ledger import Ledger
    from siftkit.engine.ledger.loss import Charge


class Decision(Struct, frozen=True, gc=False):
    """A decision says whether to compact at a checkpoint, where to cut, and why."""

    reason: str
    cut: Depth | None = None  # of the first step to keep; None is not to compact
    from_hook: bool = False  # an extension chose the cut, and leaves out what was kept before
    is_cached: bool = False  # its summary request carries cache marks
    cancels: bool = False  # the agent was about to compact, and an extension stopped it


class WrittenSummary(NamedTuple):
    """This says what the request for a summary costs, and what it leaves in the context."""

    tokens: float  # all that stands before the cut afterwards: the summary, and anything put back
    input_tokens: int
    output_tokens: int
    cost: float


class Policy(ABC):
    """A policy is one way of compacting. It may hold state, so each replay makes its own.

    A rule for Pi derives from `PiCompaction`, and then needs only `name`, `title` and `check`.
    """

    name: ClassVar[str]  # the value of --policy
    title: ClassVar[str]  # its name in a sentence
    compacts: ClassVar[bool] = True  # it is asked whenever a run ends
    checks_inside_runs: ClassVar[bool] = True  # and before each request too
    keeps_recorded: ClassVar[bool] = False  # the recorded compactions stay as they are
    uses_threshold: ClassVar[bool] = False  # --compact-at sets the size at which it compacts
    uses_hindsight: ClassVar[bool] = False  # it knows the future, so no agent could run it
    is_compared: ClassVar[bool] = True  # it is a scenario of `compare`

    idle_up_to = -1  # inside a run it need not be asked at this size, short of an overflow

    def __init__(self, branch: "Branch", parameters: Parameters) -> None:
        self.branch, self.parameters = branch, parameters

    @classmethod
    def thresholds(cls, ledger: "Ledger", parameters: Parameters, model: str) -> dict[str, float]:
        """Give the context sizes at which it acts on this model, by their labels in a chart."""
        return {}

    @classmethod
    def aborts_run(cls, gaps: Sequence[int]) -> bool:
        """Say whether the agent gives up a run whose compactions are so many replies apart."""
        return False

    def planned(self, charge: "Charge | None") -> "Policy":
        """Return the policy to replay. One that uses hindsight makes its plan here."""
        return self

    @abstractmethod
    def check(self, point: Checkpoint, context: "Context") -> Decision:
        """Decide whether to compact now, and which messages to keep."""

    @abstractmethod
    def context_tokens(self, depth: Depth, context: "Context") -> int:
        """Estimate the size of the context after this step, as the agent would."""

    @abstractmethod
    def summarise(
        self, point: Checkpoint, context: "Context", decision: Decision, size: "SummarySize"
    ) -> WrittenSummary:
        """Price the summary of a compaction that the recording does not have."""

    @abstractmethod
    def summarise_as_recorded(self, position: Position, context: "Context") -> WrittenSummary:
        """Price the summary of the recorded compaction at this step, in the simulated context."""

    @abstractmethod
    def cached_after(self, context: "Context") -> float:
        """Count the tokens past the system prompt that are still cached after it has compacted.

        The count is negative if a part of the system prompt must be sent again too.
        """


AUTO = "auto"  # stands for the policy that each session's own agent runs today
AnyPolicy = TypeVar("AnyPolicy", bound=Policy)

_registered: dict[str, type[Policy]] = {}


def register(policy: type[AnyPolicy]) -> type[AnyPolicy]:
    """Make a policy a value of --policy and a scenario of `compare`."""
    _registered[policy.name] = policy
    return policy


def policies() -> dict[str, type[Policy]]:
    """Return the registered policies by name."""
    _import_policy_modules()
    return _registered


def policy_of(agent: str) -> type[Policy]:
    """Return an agent's own policy, which has the agent's name. Pi's stands in if there is none."""
    return policies().get(agent) or policies()[PI]


@cache
def _import_policy_modules() -> None:
    package = Path(__file__).parents[2]
    for module in pkgutil.iter_modules([str(package / "engine" / "policies")]):
        import_module(f"siftkit.engine.policies.{module.name}")
    for file in sorted(package.glob("agents/*/policy.py")):
        import_module(f"siftkit.agents.{file.parent.name}.policy")
