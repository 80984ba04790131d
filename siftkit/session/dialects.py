"""Where the programs that are built on Pi keep their files."""

import os

# The folders of oh-my-pi and OpenClaw under the user's home, and where their sessions lie.
RELATIVES_SESSIONS = {".omp": "agent/sessions", ".openclaw": "agents/*/sessions"}
RELATIVES_SETTINGS = ("config.yml", "models.yml", "agent.db", "openclaw.json")
ARCHIVE_SUFFIX = r"(?:deleted|reset|bak)\b.*"  # OpenClaw's, as in ID.jsonl.deleted.TIME.zst
SIDE_FILE_NAME = r"\.trajectory\.jsonl"
SIDE_FOLDER = "subagent-artifacts"


def lies_with_a_relative(path: str) -> bool:
    return not RELATIVES_SESSIONS.keys().isdisjoint(os.path.abspath(path).split(os.sep))
