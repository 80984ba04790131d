"""A stage that ran earlier in a pipe, of which only the numbers are left."""

from siftkit.stages.stage import Phase, Stage


class Carried(Stage, frozen=True, kw_only=True):
    name = "carried"
    notes_fit_any_options = True

    ran_as: str
    ran_in: Phase

    @property
    def label(self) -> str:
        return self.ran_as

    @property
    def phase(self) -> Phase:
        return self.ran_in

    def fingerprint(self) -> bytes:
        return b""
