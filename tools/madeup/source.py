"""Source files that can be read, searched and edited, and that parse after every edit."""

from dataclasses import dataclass

from tools.madeup.dice import Dice
from tools.madeup.languages import Language

_CONTEXT_LINES = 4


@dataclass(frozen=True)
class Edit:
    """One replacement, with the 1-based line where it starts and the lines around it."""

    old: str
    new: str
    line: int
    before: list[str]
    after: list[str]

    def marked_lines(self) -> list[str]:
        groups = (
            (" ", self.before),
            ("-", self.old.split("\n")),
            ("+", self.new.split("\n")),
            (" ", self.after),
        )
        return [mark + line for mark, lines in groups for line in lines]

    def hunk(self) -> str:
        start = self.line - len(self.before)
        shared = len(self.before) + len(self.after) + 1
        old, new = shared + self.old.count("\n"), shared + self.new.count("\n")
        return "\n".join([f"@@ -{start},{old} +{start},{new} @@", *self.marked_lines()])


class SourceFile:
    """A module about one noun. Each function is its signature followed by its statements."""

    def __init__(self, dice: Dice, language: Language, noun: str, functions: int) -> None:
        self._dice = dice
        self._language = language
        self.noun = noun
        self.path = dice.fill(language.source_path, noun=noun)
        self._preamble = dice.fill(language.preamble, noun=noun)
        self._functions = [self._function() for _ in range(functions)]

    @property
    def text(self) -> str:
        bodies = ("\n".join([*parts, self._language.closing]) for parts in self._functions)
        return "\n\n".join([self._preamble, *bodies]).rstrip() + "\n"

    def edit_head(self) -> Edit:
        """Change the first statement of a function."""
        new = self._dice.fill(self._language.opening, noun=self.noun)
        return self._replace(self._dice.pick(self._functions), 1, new)

    def edit_body(self) -> Edit:
        """Change a statement in the second half of the longest function."""
        function = max(self._functions, key=len)
        position = self._dice.between(len(function) // 2, len(function) - 1)
        return self._replace(function, position, self._statement(), self._statement())

    def _function(self) -> list[str]:
        head = (self._language.signature, self._language.opening)
        return [
            *(self._dice.fill(template, noun=self.noun) for template in head),
            *(self._statement() for _ in range(self._dice.mostly_small(1, 16))),
        ]

    def _statement(self) -> str:
        return self._dice.fill_any(self._language.statements, noun=self.noun)

    def _replace(self, function: list[str], position: int, *statements: str) -> Edit:
        text = self.text
        # Pi refuses old text that is not unique, so a model quotes more until it is.
        start = position
        while start and text.count("\n".join(function[start : position + 1])) > 1:
            start -= 1
        old = "\n".join(function[start : position + 1])
        new = "\n".join([*function[start:position], *statements])
        function[position : position + 1] = statements
        before, _, after = text.partition(old)
        return Edit(
            old,
            new,
            line=before.count("\n") + 1,
            before=before.splitlines()[-_CONTEXT_LINES:],
            after=after.splitlines()[1 : 1 + _CONTEXT_LINES],
        )
