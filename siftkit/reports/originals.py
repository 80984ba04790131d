"""`retrieve`: the original behind a stash key, from a stash or the session that it came from."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from siftkit.errors import InputError
from siftkit.history.history import History
from siftkit.history.task import sessions_in
from siftkit.ledger.catalogue import Catalogue
from siftkit.session.entries import message_of, text_of
from siftkit.session.find import Source, agent_folder
from siftkit.session.model import Session
from siftkit.settings.model import Choices
from siftkit.sift import stash
from siftkit.sift.strings import well_formed
from siftkit.stages.compress import Compression
from siftkit.stages.prepare import traced


def retrieve(
    key_or_marker: str,
    sessions: Sequence[str],
    stash_root: str | None,
    environ: Mapping[str, str],
    warn: Callable[[str], None],
) -> str:
    try:
        key = stash.parse_key(key_or_marker)
        original = _from_sessions(History(sessions, Choices(), Catalogue(), warn=warn), key)
        if original is not None:
            return original
        return stash.fetch(
            Path(stash_root) if stash_root else agent_folder(environ) / "sift", key, time.time()
        )
    except stash.UnknownKey as error:
        raise InputError(
            f"{error}, nor in the sessions named" if sessions else str(error)
        ) from None
    except stash.StashError as error:
        raise InputError(str(error)) from None


def _from_sessions(history: History, key: str) -> str | None:
    failures: dict[Source, InputError | None] = {}
    for source in history.sources:
        try:
            for session in sessions_in(source, history.scope):
                if (original := _within(history, session, key)) is not None:
                    return original
        except InputError as failure:
            failures[source] = failure
    history.sort_failures(failures)
    return None


def _within(history: History, session: Session, key: str) -> str | None:
    for message in map(message_of, session.entries):
        if message.get("role") == "toolResult":
            text = well_formed(text_of(message.get("content")))
            if stash.stash_key(text) == key:
                return text
    # sift also stashes parts of a JSON result, under keys that only running it can give.
    session, trace, _ = traced(session, history.catalogue, None)
    outcomes = () if trace.sift_ran else Compression(session, trace).outcomes.values()
    return next((outcome.stashed[key] for outcome in outcomes if key in outcome.stashed), None)
