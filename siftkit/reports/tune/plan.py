"""A plan is the result of the search for the sessions of one agent."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from siftkit.advice.changes import SIZE, AgentLevers, Change, Levers, after
from siftkit.advice.objections import Objection
from siftkit.advice.pi import commands, extensions
from siftkit.advice.pi.levers import PiLevers, state_of_relatives
from siftkit.advice.pi.models import UsedModels
from siftkit.advice.replay_error import ReplayError
from siftkit.advice.search import AdviceLimits, Search, at_size
from siftkit.advice.trials import RecordedSession, Trials
from siftkit.agents.agent import Agent, ListedModel, SettingsEdit, Setup
from siftkit.agents.pi.agent import Pi
from siftkit.agents.pi.edits import settings_edit
from siftkit.agents.pi.setup import PiSetup
from siftkit.history.history import MeasuredHistory, SessionResult
from siftkit.reports.report import summed_by
from siftkit.reports.savings.report import tools_that_lose
from siftkit.reports.tune.job import SessionProfile
from siftkit.settings.model import Values

Sessions = dict[int, SessionResult[SessionProfile]]  # by their index in the history


class Plan(Struct, kw_only=True):
    """This holds the changes to make, and all that is needed to explain them."""

    agent: Agent
    setup: Setup | None  # None for the relatives of an agent, whose settings are their own
    sessions: list[SessionResult[SessionProfile]]
    search: Search
    changes: list[Change]
    repairs: list[Change] = []  # which come first, whatever they save
    harm_by_dp: Objection | None = None
    crowded: list[ListedModel] = []  # by a reserve that is too large
    models: UsedModels = UsedModels([], [])
    environ: Mapping[str, str] = {}

    @property
    def trials(self) -> Trials:
        return self.search.trials

    @property
    def profiles(self) -> list[SessionProfile]:
        return [each.result for each in self.sessions]

    @property
    def requests(self) -> int:
        return sum(each.requests for each in self.profiles)

    @property
    def now(self) -> Values:
        return self.trials.today

    @property
    def repaired(self) -> Values:
        return after(self.now, *self.repairs)

    @property
    def final(self) -> Values:
        return after(self.repaired, *self.changes)

    @property
    def size(self) -> int | None:
        """Give the size that the changes set, if they set one."""
        return next((each.size for each in self.changes if each.lever == SIZE), None)

    @property
    def size_for_all(self) -> int | None:
        """Give the size to advise, even if no model in the sessions can be given it yet."""
        return self.size or self.size_for_unlisted

    @property
    def size_for_unlisted(self) -> int | None:
        """Give the size that will be advised next, once the agent lists the other models."""
        return self.search.choose_size(self.final).advised if self.models.unlisted else None

    @property
    def final_for_all(self) -> Values:
        return at_size(self.final, self.size_for_unlisted)

    def edit(self, before: Values, changed: Values) -> SettingsEdit:
        """Give the edit of the agent's settings that leads from one state to the other."""
        if self.setup is None:
            return SettingsEdit("", {})
        if changed["compact_at"] == before["compact_at"]:
            return SettingsEdit(self.setup.file, {})
        return self.agent.settings_for(changed["compact_at"], self.setup)

    def shell(self, before: Values, changed: Values) -> list[str]:
        """Give the commands to run besides that edit."""
        return []

    def variables(self, state: Values) -> dict[str, str]:
        """Give the environment variables that must change to reach a state."""
        return {}


class PiPlan(Plan, kw_only=True):
    """Pi has more levers than a size, and some of them are installed from the shell."""

    setup: PiSetup

    def edit(self, before: Values, changed: Values) -> SettingsEdit:
        return settings_edit(before, changed, self.setup)

    def shell(self, before: Values, changed: Values) -> list[str]:
        return commands.shell_lines(before, changed, self.setup, self.environ)

    def variables(self, state: Values) -> dict[str, str]:
        return commands.variables(self.now, state, self.environ)


def plan_for_pi(
    measured: MeasuredHistory[Any],
    sessions: Sessions,
    now: Values,
    limits: AdviceLimits,
    setup: Setup,
    environ: Mapping[str, str],
) -> Plan:
    """Mend what is wrong with the user's setup, and search all of Pi's levers from there."""
    assert isinstance(setup, PiSetup)
    trials = _trials(measured, Pi(), sessions, now, ReplayError())
    profiles = [each.result for each in sessions.values()]
    used = (model for each in profiles for model in each.models)
    levers = PiLevers(
        UsedModels.of(used, setup.default_model, measured.history.catalogue),
        tools_that_lose(
            summed_by(item for at in trials.older for item in profiles[at].tools.items())
        ),
        extensions.has_other_compactor(setup) or _another_extension_compacted(profiles, now),
    )
    search = Search(trials, levers, limits)
    repairs, harm = levers.repairs(search, now)
    return PiPlan(
        agent=Pi(),
        sessions=list(sessions.values()),
        search=search,
        changes=search.run(after(now, *repairs)),
        repairs=repairs,
        harm_by_dp=harm,
        crowded=levers.crowded_models(now),
        models=levers.models,
        setup=replace(setup, models=tuple(levers.models.listed)),
        environ=environ,
    )


def plan_for_size(
    measured: MeasuredHistory[Any],
    sessions: Sessions,
    now: Values,
    limits: AdviceLimits,
    agent: Agent,
    setup: Setup,
) -> Plan:
    """Search for a size alone, which needs nothing of an agent but its interface."""
    profiles = [each.result for each in sessions.values()]
    trials = _trials(measured, agent, sessions, now, ReplayError.of(e.check for e in profiles))
    limits = replace(limits, least_size=max(limits.least_size, setup.least_size))
    search = Search(trials, AgentLevers(agent, setup), limits)
    return Plan(
        agent=agent,
        setup=setup,
        sessions=list(sessions.values()),
        search=search,
        changes=search.run(now),
    )


def plan_for_relatives(
    measured: MeasuredHistory[Any], sessions: Sessions, limits: AdviceLimits
) -> Plan:
    """Search for a size for oh-my-pi and OpenClaw, which compact as a fresh Pi does."""
    now = state_of_relatives(measured.history.choices)
    search = Search(_trials(measured, Pi(), sessions, now, ReplayError()), Levers(), limits)
    chosen = list(sessions.values())
    return Plan(agent=Pi(), setup=None, sessions=chosen, search=search, changes=search.run(now))


def _another_extension_compacted(profiles: Sequence[SessionProfile], now: Values) -> bool:
    has_dp = now["policy"].startswith("dp")
    return not has_dp and any(each.compactions_by_extensions for each in profiles)


def _trials(
    measured: MeasuredHistory[Any],
    agent: Agent,
    sessions: Sessions,
    now: Values,
    error: ReplayError,
) -> Trials:
    recorded = [
        RecordedSession(
            index,
            each.started,
            each.result.requests,
            each.result.caveats.spent.cost + each.result.caveats.estimated_summary_cost,
        )
        for index, each in sessions.items()
    ]
    return Trials(measured, agent.name, recorded, now, error)
