"""Where a staged session came from, and what was done to it."""

from msgspec import Struct

from siftkit.settings.model import Values
from siftkit.stages.carried import CarriedStage
from siftkit.stages.stage import Stage, registered


class Staging(Struct):
    """This records the steps of a pipe that a session went through, and their settings."""

    file: str
    stages: list[str] = []  # the names of the steps of the pipe, in order
    settings: Values = {}
    carried: list[CarriedStage] = []

    def values(self) -> Values:
        """Return the settings of the scenario that ran."""
        kinds = registered()
        ran = [kinds[name]().label if name in kinds else name for name in self.stages]
        return self.settings | {"stages": tuple(self.carried), "ran": tuple(ran)}

    def scenario_stages(self) -> list[Stage]:
        """Return the stages that ran, in that order."""
        stages: dict[str, Stage] = {each.label: each for each in self.carried}
        for name, kind in registered().items():
            if self.settings.get(name):
                own = self.settings.keys() & kind.__struct_fields__
                stages[name] = kind(**{field: self.settings[field] for field in own})
        return [stages[name] for name in self.stages if name in stages]
