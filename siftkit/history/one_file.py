"""The work on one file, as plain functions: measure its sessions, and run a job on each.

Nothing here knows of the cache or of worker processes.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from msgspec import Raw, Struct, msgpack

from siftkit.engine.compaction.summaries import written_tokens
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.bill_job import BillJob, NoJob
from siftkit.history.deduplication import BilledElsewhere, Claims, claims_of, own_spend
from siftkit.history.headings import Bookmark, bookmark
from siftkit.history.misspelt import names_in
from siftkit.history.scope import Scope
from siftkit.pipe.staging import Staging
from siftkit.scenario.choices import Choices, Scenario
from siftkit.scenario.measured import MeasuredSession
from siftkit.session.find import Source
from siftkit.session.model import Problem, Session
from siftkit.session.names import PI
from siftkit.stages.stage import Stage, is_cacheable


class ConfiguredJob(Struct, frozen=True, dict=True):
    """Holds a job and all that its results depend on, besides the files."""

    job: BillJob[Any]
    choices: Choices
    catalogue: Catalogue
    scope: Scope

    def scenario(self, agent: str, staging: Staging | None = None) -> Scenario:
        """Choose the settings for an agent's session, given the stages that it has been through."""
        if agent not in self._usual_scenarios:
            self._usual_scenarios[agent] = self.choices.resolve(self.job.defaults, agent=agent)
        usual = self._usual_scenarios[agent]
        if not staging:
            return usual
        staged = {name: usual.values[name] for name in self.job.staged_defaults} | staging.values()
        return self.choices.resolve(self.job.defaults, staged, agent)

    def stage_lists(self, session: MeasuredSession) -> list[tuple[Stage, ...]]:
        """List the stages of each scenario that the job will price on this session."""
        if session.staging:
            return self._stages_of(self.scenario(session.trace.agent, session.staging))
        return self._usual_stages(session.trace.agent)

    def compacts(self, agent: str) -> bool:
        """Say whether the job simulates compactions in an agent's sessions."""
        scenarios = self.job.scenarios(self.scenario(agent))
        return any(each.settings.policy_class.compacts for each in scenarios)

    def tokenizer(self, session: Session) -> str | None:
        """Name the tokenizer to measure with. Only an option binds a staged session to one."""
        return (self.choices.options if session.staged else self.choices.given).get("tokenizer")

    @cached_property
    def is_cacheable(self) -> bool:
        """Say whether figures may be stored. Other people's code may depend on anything."""
        lists = self._usual_stages(self.scope.agent or PI)
        return all(is_cacheable(stage) for stages in lists for stage in stages)

    @cached_property
    def _usual_scenarios(self) -> dict[str, Scenario]:
        return {}

    @cached_property
    def _usual_stage_lists(self) -> dict[str, list[tuple[Stage, ...]]]:
        return {}

    def _usual_stages(self, agent: str) -> list[tuple[Stage, ...]]:
        if agent not in self._usual_stage_lists:
            self._usual_stage_lists[agent] = self._stages_of(self.scenario(agent))
        return self._usual_stage_lists[agent]

    def _stages_of(self, own: Scenario) -> list[tuple[Stage, ...]]:
        return list(dict.fromkeys(each.stages for each in self.job.scenarios(own)))


class Measurement(Struct):
    """Holds all that jobs need of one session, and none of its text."""

    session: MeasuredSession
    is_wanted: bool  # its project and id are in scope
    bookmark: Bookmark


class SessionRecord(Struct, array_like=True):
    """Holds a job's result for one session, and what the history must know of that session."""

    original: str | None  # the file that a staged session came from
    in_scope: bool
    problems: list[Problem]
    claims: Claims
    bookmark: Bookmark
    names: set[str]  # of its tools and sections
    result: Raw  # encoded, as only the job knows its type
    agent: str
    summaries: list[float]  # the output tokens of its own, if the job measured them


def measure_sessions(
    source: Source,
    sessions: Iterable[Session],
    configured: ConfiguredJob,
    mapper: Callable[..., Iterable[Any]],
    earlier: Iterator[Measurement],
) -> Iterator[Measurement]:
    """Measure each session of a file, building on any `earlier` measurement of the same text."""
    for session in sessions:
        is_wanted, mark = configured.scope.has_session(session.header), bookmark(session, source)
        job = configured.job if is_wanted else NoJob()
        known = next(earlier, None)
        if known and not session.staged and not _lacks_uses(known.session, configured):
            original, measured = session, known.session
        else:
            tokenizer = configured.tokenizer(session)
            original, measured = job.measure(session, configured.catalogue, tokenizer)
        if is_wanted:
            stage_lists = configured.stage_lists(measured)
            measured = job.with_notes(original, measured, stage_lists, mapper)
        yield Measurement(measured, is_wanted, mark)


def is_enough(measurement: Measurement, configured: ConfiguredJob) -> bool:
    """Say whether the job can run on this measurement without another look at the text."""
    session = measurement.session
    return not measurement.is_wanted or (
        all(map(session.has, configured.stage_lists(session)))
        and not _lacks_uses(session, configured)
    )


def _lacks_uses(session: MeasuredSession, configured: ConfiguredJob) -> bool:
    needs_uses = configured.job.needs_uses and bool(configured.stage_lists(session))
    return needs_uses and session.trace.pieces is None


def run_job(
    measurement: Measurement, configured: ConfiguredJob, elsewhere: BilledElsewhere | None
) -> SessionRecord:
    """Run the job on one session, leaving out what other sessions pay for."""
    job, scope, staging = configured.job, configured.scope, measurement.session.staging
    session, result = own_spend(measurement.session, elsewhere), None
    if in_scope := measurement.is_wanted and scope.has_requests(session.trace):
        scenario = configured.scenario(session.trace.agent, staging)
        counted = scope.counted(session.trace)
        result = job.run(job.session_type(session, scenario, counted, scope.zone))
    return SessionRecord(
        staging.file if staging else None,
        in_scope,
        session.trace.problems,
        claims_of(measurement.session.trace),
        measurement.bookmark,
        names_in(session.trace) if job.needs_sizes else set(),
        Raw(msgpack.encode(result)),
        session.trace.agent,
        [written_tokens(step) for step in session.trace.steps if step.summary and not step.is_copy],
    )
