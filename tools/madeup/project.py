"""A made-up project, and the steps that an agent can take in it.

A step gives the tool calls of one or more replies. Files come into being when first read.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tools.madeup import calls, documents
from tools.madeup.calls import Call
from tools.madeup.dice import WORDS, Dice
from tools.madeup.languages import Language
from tools.madeup.source import Edit, SourceFile

_DEEP_EDIT_SHARE = 0.1
_HEAD_EDIT_SHARE = 0.5
_REMEMBERED = 12


class Move(NamedTuple):
    """One reply: a template for what the model says, and the tools that it calls."""

    remark: str
    calls: list[Call]


class _Document(NamedTuple):
    make: Callable[[Dice, str, int], str]
    call: Callable[[str, str], Call]
    target: str
    least: int
    most: int


_DOCUMENTS = {
    "log": _Document(documents.service_log, calls.bash, "grep $noun logs/$area.log", 60, 300),
    "build": _Document(documents.build_log, calls.bash, "make build", 15, 90),
    "json": _Document(documents.json_records, calls.bash, "bin/admin list $noun~s --json", 12, 90),
    "html": _Document(documents.html_page, calls.bash, "cat vendor/docs/$noun~s.html", 6, 30),
    "list": _Document(documents.listing, calls.bash, "ls -l fixtures/$area/$noun~s", 6, 40),
    "history": _Document(documents.commit_log, calls.bash, "git log --oneline -S$noun", 5, 25),
    "csv": _Document(documents.csv_table, calls.read, "data/$noun~s-$many.csv", 40, 200),
    "yaml": _Document(documents.yaml_settings, calls.read, "deploy/$region-$many.yaml", 4, 20),
    "notes": _Document(documents.markdown_notes, calls.read, "docs/$noun-$field.md", 4, 30),
    "huge": _Document(documents.markdown_notes, calls.read, "docs/$noun-history.md", 190, 260),
}


class Project:
    def __init__(self, dice: Dice, language: Language, cwd: str, scale: float) -> None:
        """`scale` multiplies the size of files and outputs."""
        self._dice = dice
        self._language = language
        self._cwd = cwd
        self._scale = scale
        self._files: deque[SourceFile] = deque(maxlen=_REMEMBERED)
        self._edits: deque[tuple[str, Edit]] = deque(maxlen=_REMEMBERED)
        self.noun = dice.pick(WORDS["noun"])

    def step(self, name: str) -> Iterator[Move]:
        """A kind of document, or the name of one of the steps below."""
        if name in _DOCUMENTS:
            return self._look_at(_DOCUMENTS[name])
        steps = (self.read, self.search, self.edit, self.write, self.diff, self.missing)
        others = (self.skim, self.plan, self.test, self.fail, self.check, self.image)
        return {step.__name__: step for step in steps + others}[name]()

    def touched_files(self) -> dict[str, list[str]]:
        modified = {path for path, _ in self._edits}
        read = {file.path for file in self._files} - modified
        return {"readFiles": sorted(read), "modifiedFiles": sorted(modified)}

    def read(self) -> Iterator[Move]:
        files = [self._new_file() for _ in range(self._dice.mostly_small(1, 3))]
        reads = [calls.read(file.path, file.text) for file in files]
        yield Move("I'll read the code that handles $noun~s.", reads)

    def skim(self) -> Iterator[Move]:
        """Excerpts of other files. Unlike whole files, they seldom give sift anything to cut."""
        parts = []
        for _ in range(self._dice.between(9, 16)):
            file = self._file(self._dice.pick(WORDS["noun"]))
            offset = self._dice.between(1, file.text.count("\n") // 2)
            parts.append(calls.read_part(file.path, file.text, offset, self._dice.between(20, 50)))
        yield Move("Let me see how the callers use it.", parts)

    def plan(self) -> Iterator[Move]:
        text = documents.markdown_notes(self._dice, self.noun, self._dice.between(8, 20))
        note = calls.write(self._fill("docs/plans/$noun-$many.md"), text)
        yield Move("I'll write down the rules before changing them.", [note])

    def search(self) -> Iterator[Move]:
        word = self._dice.pick(WORDS["field"])
        hits = [
            f"{file.path}:{number}:{line}"
            for file in [
                self._file(self._dice.pick(WORDS["noun"])) for _ in range(self._size(4, 9))
            ]
            for number, line in enumerate(file.text.split("\n"), 1)
            if word in line
        ]
        search = calls.bash(f"git grep -n {word}", "\n".join(hits), status=0 if hits else 1)
        yield Move(f"Let me see where else the {word} is used.", [search])

    def edit(self) -> Iterator[Move]:
        if not self._files:
            yield from self.read()
        file = self._files[-1]
        text = file.text
        if self._dice.chance(_DEEP_EDIT_SHARE):
            change = file.edit_body()
        elif self._dice.chance(_HEAD_EDIT_SHARE):
            change = file.edit_head()
        else:
            change = file.edit_body()
            limit = change.old.count("\n") + self._dice.between(5, 9)
            part = calls.read_part(file.path, text, change.line - 2, limit)
            yield Move("I'll check the exact lines first.", [part])
        self._edits.append((file.path, change))
        yield Move("Now the $field handling.", [calls.edit(file.path, change)])

    def write(self) -> Iterator[Move]:
        file = self._new_file()
        yield Move("This belongs in a module of its own.", [calls.write(file.path, file.text)])

    def diff(self) -> Iterator[Move]:
        if not self._edits:
            yield from self.edit()
        lines, shown = [], None
        for path, change in sorted(self._edits, key=lambda edit: (edit[0], edit[1].line)):
            if path != shown:
                index = f"index {self._dice.hex(7)}..{self._dice.hex(7)} 100644"
                lines += [f"diff --git a/{path} b/{path}", index, f"--- a/{path}", f"+++ b/{path}"]
            lines.append(change.hunk())
            shown = path
        yield Move("Let me go over the changes.", [calls.bash("git diff", "\n".join(lines))])

    def missing(self) -> Iterator[Move]:
        path = self._fill(self._language.source_path)
        yield Move("There may be a helper for this.", [calls.read_missing(self._cwd, path)])

    def test(self) -> Iterator[Move]:
        yield Move("Running the tests.", [self._test_run(failures=0)])

    def fail(self) -> Iterator[Move]:
        yield Move("Let me see what fails.", [self._test_run(self._dice.between(1, 3))])

    def check(self) -> Iterator[Move]:
        problems = [self._fill(self._language.check_problem) for _ in range(self._size(2, 9))]
        run = calls.bash(self._language.check_command, "\n".join(problems), status=2)
        yield Move("The type checker will list what is left.", [run])

    def image(self) -> Iterator[Move]:
        path = self._fill("screenshots/$noun-$id.png")
        picture = calls.read_image(self._dice, path, self._dice.between(1_010_000, 2_990_000))
        yield Move("I'll look at the screenshot.", [picture])

    def _look_at(self, document: _Document) -> Iterator[Move]:
        text = document.make(self._dice, self.noun, self._size(document.least, document.most))
        call = document.call(self._fill(document.target), text)
        yield Move("Let me see what this says about $noun~s.", [call])

    def _test_run(self, failures: int) -> Call:
        language, passes = self._language, self._size(8, 70)
        outcome = f"{failures} failed, {passes} passed" if failures else f"{passes} passed"
        templates = [
            language.test_start,
            *[language.test_passed] * passes,
            *[language.test_failed] * failures,
            language.test_end,
        ]
        output = "\n".join(self._fill(template, outcome=outcome) for template in templates)
        return calls.bash(self._fill(language.test_command), output, status=min(failures, 1))

    def _file(self, noun: str) -> SourceFile:
        return SourceFile(self._dice, self._language, noun, functions=self._size(3, 22))

    def _new_file(self) -> SourceFile:
        file = self._file(self.noun)
        while any(file.path == known.path for known in self._files):
            file = self._file(self.noun)
        self._files.append(file)
        return file

    def _size(self, least: int, most: int) -> int:
        return max(1, int(self._dice.mostly_small(least, most) * self._scale))

    def _fill(self, template: str, **values: str) -> str:
        return self._dice.fill(template, noun=self.noun, cwd=self._cwd, **values)
