"""What a history says of inputs that it could not use whole."""

from collections import Counter
from collections.abc import Iterator, Sequence

from siftkit.errors import InputError, NotASession, Unrelated
from siftkit.history.scope import Scope
from siftkit.notes import Note, Rank
from siftkit.session.find import STDIN, Source, display_path, is_named_like_a_session
from siftkit.session.model import Problem

_PROBLEMS_SHOWN_PER_FILE = 20
_DAMAGED = "{n} damaged line{s} skipped or mended; -v says where"


def of_problem(file: str, problem: Problem) -> Note:
    text = f"{file}:{problem.line}: {problem.message}"
    return Note(text, _DAMAGED, Rank.FIGURES if problem.damage else Rank.DETAIL)


def of_problems(file: str, problems: list[Problem]) -> Iterator[Note]:
    yield from (of_problem(file, each) for each in problems[:_PROBLEMS_SHOWN_PER_FILE])
    if hidden := problems[_PROBLEMS_SHOWN_PER_FILE:]:
        damaged = sum(each.damage for each in hidden)
        text = f"{file}: {len(hidden)} more problems like these"
        yield Note(text, _DAMAGED, Rank.FIGURES if damaged else Rank.DETAIL, damaged)


def left_out(message: str, reason: str) -> Note:
    """Files that fail for one reason are counted together."""
    general = not any(map(str.isdigit, reason.removeprefix("line ")[:1]))
    brief = "{n} file{s} left out" + (f": {reason}" if general else "; -v says why")
    return Note(f"{message}; left out", brief, Rank.MISSING)


def skipped(files: dict[Source, NotASession]) -> Iterator[Note]:
    """Only those that the user may have taken for sessions are worth a warning."""
    if count := sum(
        is_named_like_a_session(source.path) or not isinstance(failure, Unrelated)
        for source, failure in files.items()
    ):
        what = "file that is not a Pi session" if count == 1 else "files that are not Pi sessions"
        yield Note(f"skipped {count} {what}")
    for seems, count in Counter(map(str, files.values())).most_common():
        yield Note(f"skipped {count} file{'s' * (count > 1)}: {seems}", rank=Rank.DETAIL)


def simulated(file: str) -> Note:
    return Note(
        f"{file}: simulated by siftkit, so left out of the recorded sessions",
        "{n} file{s} simulated by siftkit, so left out of the recorded sessions",
    )


def nothing_found(paths: Sequence[str], scope: Scope, skipped: Counter[str]) -> InputError:
    places = ", ".join("standard input" if at == STDIN else display_path(at) for at in paths[:3])
    given = {
        "--since": scope.since is not None,
        "--until": scope.until is not None,
        "--project": scope.project,
        "--model": scope.model,
        f"--session {scope.session}": scope.session,
    }
    if narrowing := ", ".join(filter(given.get, given)):
        return InputError(f"no Pi session found in {places} within {narrowing}")
    seen = f" (of a file there, {skipped.most_common(1)[0][0]})" if skipped else ""
    return InputError(
        f"no Pi session found in {places}{seen}; name a session file or a folder of them"
    )
