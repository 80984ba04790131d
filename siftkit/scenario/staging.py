"""A step of a pipe takes a session, and gives it back with one more stage or a policy applied."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from siftkit.engine.ledger.changes import Changes
from siftkit.engine.ledger.trace import Position
from siftkit.errors import SettingError
from siftkit.pipe.staging import Staging
from siftkit.pipe.write import staged_entries
from siftkit.scenario.choices import (
    DP_OR_OWN_POLICY,
    Choices,
    Scenario,
    stage_from,
    switched_off,
)
from siftkit.scenario.measured import MeasuredSession, notes_key
from siftkit.scenario.prepare import inspect, need_text, with_notes, with_uses
from siftkit.scenario.simulation import Simulation
from siftkit.session.jsontext import Json
from siftkit.session.model import Session
from siftkit.session.names import PI
from siftkit.settings import table
from siftkit.settings.model import Values
from siftkit.stages.carried import CarriedStage
from siftkit.stages.inspection import Inspection, Mapper
from siftkit.stages.stage import (
    Notes,
    Phase,
    ReplayableStage,
    Stage,
    placeholder_stage,
    registered,
    values_of,
)

COMPACT = "compact"
_CARRIED_ON = ("window", "price", "cache_retention")


class PipeStep(Struct, frozen=True):
    """This applies `what`: a stage, the name of a registered one, or `COMPACT` for the policy."""

    what: str | Stage
    choices: Choices

    @property
    def name(self) -> str:
        return self.what if isinstance(self.what, str) else self.what.label

    def apply(
        self, session: Session, measured: MeasuredSession, mapper: Mapper = map
    ) -> Iterator[Json]:
        return self.run(session, measured, mapper)[0]

    def run(
        self, session: Session, measured: MeasuredSession, mapper: Mapper = map
    ) -> tuple[Iterator[Json], Notes]:
        """Return the entries to write, and the stage's notes if it is an external one."""
        earlier = measured.staging or Staging(session.file)
        measured = with_uses(session, measured)
        self._check_order(earlier)
        agent = measured.trace.agent
        stage, own = self._chosen(earlier, agent)
        names = list(dict.fromkeys([*earlier.stages, self.name]))
        settings = self._carried_on(earlier.settings, agent) | own
        staging = replace(
            earlier, file=_without_home(earlier.file), stages=names, settings=settings
        )
        values = staging.values()
        if stage and not isinstance(stage, ReplayableStage):
            values["stages"] += (stage,)
        elif stage:
            values |= asdict(stage)  # with its fields that are no settings, and do not travel
        scenario = Scenario.of(values)
        stage = next(
            (each for each in scenario.stages if stage and each.label == stage.label), None
        )
        added: dict[Position, list[Json]] = {}
        if stage and (stage not in earlier.scenario_stages()):
            measured, added = self._rewrite(session, measured, scenario, stage, mapper)
        measured = with_notes(session, measured, scenario.stages, mapper)
        simulation = Simulation(measured, scenario)
        run, notes = simulation.replay(scenario), dict(measured.notes)
        own_notes = Notes()
        if stage and not isinstance(stage, ReplayableStage):
            changes = simulation.own_changes(scenario.stages, stage)
            if stage.editor(simulation.ledger):
                changes += Changes(edits=run.edits)
            remarks = simulation.remarks(scenario.stages, stage)
            own_notes = replace(
                notes.pop(notes_key(scenario.stages, stage), Notes()), changes=changes
            )
            notes[stage.label] = Notes(changes, remarks)
            # An edit fixes a message's size, so no stage on results may come after one.
            phase = Phase.REQUEST if changes.edits else stage.phase
            staging.carried = [*staging.carried, CarriedStage(ran_as=stage.label, ran_in=phase)]
        editor = placeholder_stage(scenario.stages)
        return staged_entries(session, run, staging, notes, editor, added), own_notes

    def _rewrite(
        self,
        session: Session,
        measured: MeasuredSession,
        scenario: Scenario,
        stage: Stage,
        mapper: Mapper,
    ) -> tuple[MeasuredSession, dict[Position, list[Json]]]:
        """Write the stage's changes into the session. Return its notes and the entries it adds."""
        stages, ledger = scenario.stages, Simulation(measured, scenario).ledger
        look = Inspection(session, measured.trace)
        if getattr(stage, "stash", None):
            need_text(measured, "--stash")
        has_new_text = stage.phase == Phase.RESULT and not measured.trace.is_redacted
        if has_new_text or not measured.has(stages):
            measured, looks = inspect(session, measured, stages, [stage], mapper)
            look = looks[stage]
        look.session = session
        stage.rewrite(look, measured.notes_of(stages, stage), ledger)
        return measured, look.added

    def _check_order(self, earlier: Staging) -> None:
        """Refuse a wrong order. Stages on requests follow the others, and the policy is last."""
        phases = {name: kind().phase for name, kind in registered().items()}
        phases |= {each.label: each.phase for each in earlier.carried}
        if not isinstance(self.what, str):
            phases[self.name] = self.what.phase

        def place(name: str) -> int:
            return 2 if name == COMPACT else int(phases.get(name) == Phase.REQUEST)

        if any(place(name) > place(self.name) for name in earlier.stages):
            order = sorted(dict.fromkeys([*earlier.stages, self.name]), key=place)
            commands = (name if name in (*registered(), COMPACT) else "apply" for name in order)
            works = " | ".join(f"siftkit {name}" for name in commands)
            last = earlier.stages[-1]
            raise SettingError(f"{self.name} cannot follow {last}; this order works: {works}")

    def _chosen(self, earlier: Staging, agent: str) -> tuple[Stage | None, Values]:
        """Return the stage, if one is on, and all the settings that this step records."""
        switch = DP_OR_OWN_POLICY if self.what == COMPACT else {self.name: True}
        others = switched_off().keys() - switch.keys()
        ambient = {key: value for key, value in self.choices.ambient.items() if key not in others}
        if not isinstance(self.what, str):
            return self._first_run(self.what, earlier), {}
        chosen = replace(self.choices, ambient=ambient).resolve(switch, agent=agent)
        if self.what == COMPACT:
            names = [each.name for each in (table.POLICY, *table.POLICY_SETTINGS)]
            names += table.FROM_AGENTS_ONLY * (agent != PI)
            return None, {name: getattr(chosen.settings, name) for name in names}
        stage = stage_from(chosen.values, self.name)
        is_on = bool(chosen.values[self.name])
        if not isinstance(stage, ReplayableStage):
            return self._first_run(stage, earlier) if is_on else None, {}
        if earlier.settings.get(self.name):
            before = stage_from(earlier.settings, self.name)
            if stage.phase == Phase.RESULT and (stage != before or not is_on):
                raise SettingError(
                    f"{stage.title} has already run on this session with other settings, and its"
                    " originals are gone; run it once, on the original"
                )
            if isinstance(before, type(stage)):
                stage = stage.after(before)
        return stage if is_on else None, values_of(stage) | {self.name: is_on}

    def _first_run(self, stage: Stage, earlier: Staging) -> Stage:
        if stage.label in earlier.stages:
            raise SettingError(f"{stage.title} has already run on this session")
        return stage

    def _carried_on(self, done: Values, agent: str) -> Values:
        ambient, options = (
            {name: values[name] for name in _CARRIED_ON if name in values}
            for values in (self.choices.ambient, self.choices.options)
        )
        reserves = self.choices.resolve({}, agent=agent).settings.pi_reserves
        return ({"pi_reserves": reserves} if reserves else {}) | ambient | done | options


def _without_home(file: str) -> str:
    """Hide the home folder, which is named after the user, wherever the path spells it."""
    path, given = Path(os.path.abspath(file)), os.path.expanduser("~")
    for home in map(Path, (given, os.path.realpath(given))):
        is_spelt = os.path.isabs(file) or home.name in Path(file).parts
        if home.name and is_spelt and path.is_relative_to(home):
            return f"~/{path.relative_to(home).as_posix()}"
    return file
