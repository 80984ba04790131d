"""A plan is the result of the search for the sessions of one agent."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from siftkit.advice.changes import SIZE, Change, Levers, SettingsEdit, after
from siftkit.advice.objections import Objection
from siftkit.advice.pi import commands, extensions
from siftkit.advice.pi.levers import PiLevers, state_of_relatives
from siftkit.advice.pi.models import ListedModel, Models
from siftkit.advice.pi.settings import settings_edit
from siftkit.advice.search import Limits, Search, at_size
from siftkit.advice.trials import Recorded, Trials
from siftkit.history.history import SessionResult
from siftkit.history.passes import Passes
from siftkit.reports.report import summed_by
from siftkit.reports.savings.report import tools_that_lose
from siftkit.reports.tune.job import Profile
from siftkit.settings.model import Values
from siftkit.settings.pi_setup import PiSetup

Sessions = dict[int, SessionResult[Profile]]  # by their index in the history


class Plan(Struct, kw_only=True):
    """This holds the changes to make, and all that is needed to explain them."""

    sessions: list[SessionResult[Profile]]
    search: Search
    changes: list[Change]
    repairs: list[Change] = []  # which come first, whatever they save
    harm_by_dp: Objection | None = None
    crowded: list[ListedModel] = []  # by a reserve that is too large
    models: Models = Models([], [])
    setup: PiSetup | None = None  # None for the relatives of Pi, whose settings are their own
    environ: Mapping[str, str] = {}

    @property
    def trials(self) -> Trials:
        return self.search.trials

    @property
    def profiles(self) -> list[Profile]:
        return [each.result for each in self.sessions]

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
        if self.size or not self.models.unlisted:
            return self.size
        return self.search.choose_size(self.final).advised

    @property
    def final_for_all(self) -> Values:
        return at_size(self.final, self.size_for_all)

    def edit(self, before: Values, changed: Values) -> SettingsEdit:
        if self.setup is None:
            return SettingsEdit("", {})
        return settings_edit(before, changed, self.models, self.setup)

    def shell(self, before: Values, changed: Values) -> list[str]:
        return commands.shell_lines(before, changed, self.setup, self.environ) if self.setup else []


def plan_for_pi(
    passes: Passes,
    sessions: Sessions,
    now: Values,
    limits: Limits,
    setup: PiSetup,
    environ: Mapping[str, str],
) -> Plan:
    """Mend what is wrong with the user's setup, and search all of Pi's levers from there."""
    trials, profiles = _trials(passes, sessions, now), [each.result for each in sessions.values()]
    used = (model for each in profiles for model in each.models)
    levers = PiLevers(
        Models.of(used, setup.default_model, passes.history.catalogue),
        tools_that_lose(
            summed_by(item for at in trials.older for item in profiles[at].tools.items())
        ),
        extensions.has_other_compactor(setup) or _another_extension_compacted(profiles, now),
    )
    search = Search(trials, levers, limits)
    repairs, harm = levers.repairs(search, now)
    return Plan(
        sessions=list(sessions.values()),
        search=search,
        changes=search.run(after(now, *repairs)),
        repairs=repairs,
        harm_by_dp=harm,
        crowded=levers.crowded_models(now),
        models=levers.models,
        setup=setup,
        environ=environ,
    )


def plan_for_relatives(passes: Passes, sessions: Sessions, limits: Limits) -> Plan:
    """Search for a size alone."""
    now = state_of_relatives(passes.history.choices)
    search = Search(_trials(passes, sessions, now), Levers(), limits)
    return Plan(sessions=list(sessions.values()), search=search, changes=search.run(now))


def _another_extension_compacted(profiles: Sequence[Profile], now: Values) -> bool:
    has_dp = now["policy"].startswith("dp")
    return not has_dp and any(each.compactions_by_extensions for each in profiles)


def _trials(passes: Passes, sessions: Sessions, now: Values) -> Trials:
    recorded = [
        Recorded(
            index,
            each.started,
            each.result.requests,
            each.result.caveats.spent.cost + each.result.caveats.estimated_summary_cost,
        )
        for index, each in sessions.items()
    ]
    return Trials(passes, recorded, now)
