"""`retrieve`: the original behind a stash key, from a stash or the session that it came from."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from siftkit.agents.pi.folders import agent_folder
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.errors import InputError
from siftkit.history.default_folders import default_sessions
from siftkit.history.history import History
from siftkit.history.scope import Scope
from siftkit.history.visit import visit_sessions
from siftkit.scenario.choices import Choices
from siftkit.scenario.measured import MeasuredSession
from siftkit.scenario.prepare import need_text
from siftkit.session.model import Session
from siftkit.sift import stash
from siftkit.sift.strings import well_formed
from siftkit.stages.inspection import Inspection, Mapper
from siftkit.stages.sift import offered


def retrieve(
    key_or_marker: str,
    sessions: Sequence[str],
    stash_root: str | None,
    environ: Mapping[str, str],
    warn: Callable[[str], None],
    scope: Scope,
) -> str:
    if not sessions and (scope.last or scope.session):
        sessions = default_sessions(environ, warn)
    try:
        key = stash.parse_key(key_or_marker)
        history = History(sessions, Choices(), Catalogue(), scope=scope, warn=warn)
        found = visit_sessions(history, partial(_within, key), keep_images=False)
        for original in found if sessions else ():
            return str(original)
        return stash.fetch(
            Path(stash_root) if stash_root else agent_folder(environ) / "sift", key, time.time()
        )
    except stash.UnknownKey as error:
        raise InputError(
            f"{error}, nor in the sessions named" if sessions else str(error)
        ) from None
    except stash.StashError as error:
        raise InputError(str(error)) from None


def _within(key: str, session: Session, measured: MeasuredSession, mapper: Mapper) -> Iterator[str]:
    need_text(measured, "retrieve")
    look = Inspection(session, measured.trace, mapper=mapper)
    results = look.results()
    texts = (well_formed(result.text) for result in results)
    yield from (text for text in texts if stash.stash_key(text) == key)
    # sift also stashes parts of a JSON result, under keys that only running it can give.
    yield from (each.stashed[key] for _, each in offered(look, results) if key in each.stashed)
