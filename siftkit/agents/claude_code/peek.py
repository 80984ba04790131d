"""These are the quick looks at a file of Claude Code's."""

from siftkit.agents.claude_code.reader import TITLES, first_header
from siftkit.agents.claude_code.side_files import calls_files, subagent_files
from siftkit.session.containers import Transcript
from siftkit.session.entry import Header
from siftkit.session.json_fields import string
from siftkit.session.peek import Peek, iso_times_in, object_in


class ClaudeCodePeek(Peek):
    def header(self, transcript: Transcript) -> Header | None:
        return first_header(transcript)

    def times(self, data: bytes) -> list[float]:
        return iso_times_in(data)

    def name_in(self, line: bytes) -> str | None:
        record = object_in(line)
        key = TITLES.get(string(record.get("type")))
        return string(record.get(key)) if key else None

    def files_read_with(self, path: str) -> list[str]:
        return [*calls_files(path), *subagent_files(path)]
