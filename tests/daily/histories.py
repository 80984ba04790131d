"""Small histories in Pi's folder."""

import os
from pathlib import Path

from tests.build import START, Builder, source_code

DAY = 86_400


def in_pi_folder(session, name=None):
    folder = Path(os.environ["PI_CODING_AGENT_DIR"], "sessions", "--project--")
    folder.mkdir(parents=True, exist_ok=True)
    return session.write(folder / f"{name or session.header['id']}.jsonl")


def worked(session_id, *, turns=1, day=0, name=None, **header):
    session = Builder(session_id, **{"start": START + day * DAY} | header)
    for turn in range(turns):
        session.user()
        session.tool("read", {"path": "a.py"}, source_code(6, turn))
        session.reply()
    if name:
        session.add("session_info", name=name)
    return session
