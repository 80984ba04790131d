"""Running a stage over a history, emitting each session as it is done."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import groupby, islice

from msgspec import Struct

from siftkit.errors import InputError
from siftkit.history.history import History
from siftkit.history.scope import Scope, is_staged
from siftkit.history.task import sessions_in
from siftkit.history.workers import Workers
from siftkit.session.find import Source
from siftkit.session.model import Problem
from siftkit.session.write import json_lines
from siftkit.stages.compress import Mapper
from siftkit.stages.run import Stage

_LARGEST_FILE_FOR_A_WORKER = 16 * 2**20  # a worker's output waits in memory
_BYTES_WORTH_WORKERS = 2**20
_ENTRIES_PER_WRITE = 64


class _Opening(Struct):
    """Comes before each session's lines."""

    was_staged: bool
    problems: list[Problem]


Piece = _Opening | bytes | InputError


def _pieces(stage: Stage, scope: Scope, source: Source, mapper: Mapper = map) -> Iterator[Piece]:
    try:
        for session in sessions_in(source, scope, keep_images=True):
            if result := stage.apply(
                session, mapper, scope.has_step if scope.narrows_requests else None
            ):
                entries, problems = result
                yield _Opening(session.staged, problems)
                while batch := list(islice(entries, _ENTRIES_PER_WRITE)):
                    yield json_lines(batch)
    except InputError as failure:
        yield failure


def _all_pieces(stage: Stage, scope: Scope, source: Source) -> list[Piece]:
    return list(_pieces(stage, scope, source))


def _by_source(
    history: History, stage: Stage, workers: Workers
) -> Iterator[tuple[Source, Iterator[Piece]]]:
    def is_small(source: Source) -> bool:
        return source.size is not None and source.size <= _LARGEST_FILE_FOR_A_WORKER

    for small, group in groupby(history.sources, is_small):
        sources = list(group)
        size = sum(source.size or 0 for source in sources)
        if small and history.jobs > 1 and len(sources) > 1 and size > _BYTES_WORTH_WORKERS:
            batches = ([source] for source in sources)
            results = workers.map(
                partial(_all_pieces, stage, history.scope), batches, 2 * history.jobs
            )
            yield from zip(sources, map(iter, results), strict=True)
        else:
            for source in sources:
                if stage.name == "sift":
                    workers.prepare_to_share(source.size)
                yield source, _pieces(stage, history.scope, source, workers.share)


def _leave_out_simulated(history: History) -> None:
    """As a report does with those in a folder; but a stage must know before it starts to write."""
    staged = {source: is_staged(source.path) for source in history.sources if source.size}
    if False in staged.values():
        for source in [each for each in staged if staged[each] and not each.named]:
            history.leave_out_simulated(source)
            history.sources.remove(source)


def run_stage(history: History, stage: Stage) -> Generator[bytes, None, None]:
    _leave_out_simulated(history)
    failures: dict[Source, InputError | None] = {}
    kinds: set[bool] = set()
    with Workers(history.jobs) as workers:
        for done, (source, pieces) in enumerate(_by_source(history, stage, workers), 1):
            for piece in pieces:
                if isinstance(piece, InputError):
                    failures[source] = piece
                elif isinstance(piece, _Opening):
                    kinds.add(piece.was_staged)
                    if len(kinds) > 1:
                        raise InputError(
                            f"{source.label}: simulated and recorded sessions cannot go through a"
                            " stage together;"
                            " name one kind only"
                        )
                    history.report_problems(source.label, piece.problems)
                else:
                    yield piece
            history.progress(done / len(history.sources))
    history.sort_failures(failures)
    if not kinds:
        raise history.nothing_found()
