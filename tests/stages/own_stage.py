"""A stage from outside the package."""

from typing import Annotated

from siftkit.settings.table import option
from siftkit.settings.values import whole
from siftkit.stages.stage import Notes, Stage


class Head(Stage, frozen=True, kw_only=True):
    """Keep only the first lines of each tool result."""

    name = "head"

    head_lines: Annotated[int, option(whole(1), "N", "Lines to keep.")] = 5

    def inspect(self, session):
        lines = {result.position: result.text.split("\n") for result in session.results()}
        cut = {at: each[: self.head_lines] for at, each in lines.items() if each[self.head_lines :]}
        return Notes(session.shorten({at: "\n".join(each) for at, each in cut.items()}))
