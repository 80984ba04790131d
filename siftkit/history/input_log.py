"""Keeps track of the inputs that could not be used whole, and warns of them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from siftkit.errors import InputError, NotASession, UnrelatedFile
from siftkit.history.misspelt import misspelt
from siftkit.history.reading import describe
from siftkit.history.scope import Scope
from siftkit.notes import Note, Rank
from siftkit.scenario.choices import Choices
from siftkit.session.find import STDIN, Source, display_path, is_named_like_a_session
from siftkit.session.model import Problem

_PROBLEMS_SHOWN_PER_FILE = 20
_DAMAGED = "{n} damaged line{s} skipped or mended; -v says where"


class InputLog:
    """Records what was wrong with the inputs, and gives each warning once.

    If it is `strict`, whatever would leave something out is an error instead.
    """

    def __init__(
        self, warn: Callable[[str], None], strict: bool, on_agent: Callable[[str], None]
    ) -> None:
        self.failures: dict[Source, InputError] = {}  # of every file that gave no session
        self.refused: list[str] = []  # named inputs that could not be read
        self.unreadable: list[str] = []  # those, and sessions in folders that could not
        self.names: set[str] = set()  # of the tools and sections in the sessions read so far
        self.agents: list[str] = []  # whose sessions those are
        self._warn, self._strict, self._on_agent = warn, strict, on_agent
        self._warned: set[str] = set()
        self._skipped: Counter[str] = Counter()  # files in folders, by what they seem to be

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def report_failures(self, failures: dict[Source, InputError], file_count: int) -> None:
        """Warn of the files that could not be read, or raise an error if none is left."""
        self.failures |= failures
        skipped: dict[Source, NotASession] = {}
        for source, failure in failures.items():
            if isinstance(failure, NotASession) and not source.named:
                skipped[source] = failure
                continue
            message = describe(source, failure)
            if self._strict or len(failures) == file_count:
                raise InputError(message)
            self.warn(_left_out(message, str(failure)))
            self.unreadable.append(source.label)
            if source.named:
                self.refused.append(source.label)
        if skipped:
            self._skipped = Counter(map(str, skipped.values()))
            for each in _skipped(skipped):
                self.warn(each)

    def report_agent(self, agent: str) -> None:
        """Remember that a session of this agent's is read, so that its settings matter."""
        if agent not in self.agents:
            self.agents.append(agent)
            self._on_agent(agent)

    def report_session(
        self, file: str, problems: list[Problem], staged: bool, names: set[str]
    ) -> None:
        """Warn of a session's damaged lines, and remember its tools and sections."""
        self.names |= names
        if self._strict and problems:
            more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
            first = _of_problem(file, problems[0])
            raise InputError(f"{first}{more}; leave out --strict to read the rest")
        if not staged:  # else its first stage has told of them
            for each in _of_problems(file, problems):
                self.warn(each)

    def report_simulated(self, source: Source) -> None:
        reason = "simulated by siftkit, so left out of the recorded sessions"
        self.warn(Note(f"{source.label}: {reason}", "{n} file{s} " + reason))

    def report_misspelt_names(self, choices: Choices) -> None:
        for each in misspelt(choices, self.names):
            self.warn(each)

    def nothing_found(self, paths: Sequence[str], scope: Scope) -> InputError:
        """Return the error for a history that has no session in scope."""
        return _nothing_found(paths, scope, self._skipped)


def _of_problem(file: str, problem: Problem) -> Note:
    text = f"{file}:{problem.line}: {problem.message}"
    return Note(text, _DAMAGED, Rank.FIGURES if problem.damage else Rank.DETAIL)


def _of_problems(file: str, problems: list[Problem]) -> Iterator[Note]:
    yield from (_of_problem(file, each) for each in problems[:_PROBLEMS_SHOWN_PER_FILE])
    if hidden := problems[_PROBLEMS_SHOWN_PER_FILE:]:
        damaged = sum(each.damage for each in hidden)
        text = f"{file}: {len(hidden)} more problems like these"
        yield Note(text, _DAMAGED, Rank.FIGURES if damaged else Rank.DETAIL, damaged)


def _left_out(message: str, reason: str) -> Note:
    """Word the warning so that files that fail for one reason are counted together."""
    general = not any(map(str.isdigit, reason.removeprefix("line ")[:1]))
    brief = "{n} file{s} left out" + (f": {reason}" if general else "; -v says why")
    return Note(f"{message}; left out", brief, Rank.MISSING)


def _skipped(files: dict[Source, NotASession]) -> Iterator[Note]:
    """Count the skipped files. Only those that look like sessions are worth a warning."""
    if count := sum(
        is_named_like_a_session(source.path) or not isinstance(failure, UnrelatedFile)
        for source, failure in files.items()
    ):
        what = "file that is not a session" if count == 1 else "files that are not sessions"
        yield Note(f"skipped {count} {what}")
    for seems, count in Counter(map(str, files.values())).most_common():
        yield Note(f"skipped {count} file{'s' * (count > 1)}: {seems}", rank=Rank.DETAIL)


def _nothing_found(paths: Sequence[str], scope: Scope, skipped: Counter[str]) -> InputError:
    places = ", ".join("standard input" if at == STDIN else display_path(at) for at in paths[:3])
    given = {
        "--since": scope.since is not None,
        "--until": scope.until is not None,
        "--project": scope.project,
        "--model": scope.model,
        f"--session {scope.session}": scope.session,
    }
    if narrowing := ", ".join(filter(given.get, given)):
        return InputError(f"no {scope.noun} found in {places} within {narrowing}")
    if scope.agent:
        return InputError(f"no {scope.noun} found in {places}; --agent all reads any agent's")
    seen = f" (of a file there, {skipped.most_common(1)[0][0]})" if skipped else ""
    return InputError(
        f"no session found in {places}{seen}; name a session file or a folder of them"
    )
