"""A pipe stores the changes of a stage whose code later commands do not have."""

from siftkit.stages.stage import Phase, Stage


class CarriedStage(Stage, frozen=True, kw_only=True):
    """This stands for a stage that ran earlier in a pipe, of which only the changes are left."""

    name = "carried"

    ran_as: str
    ran_in: Phase

    @property
    def label(self) -> str:
        return self.ran_as

    @property
    def phase(self) -> Phase:
        return self.ran_in
