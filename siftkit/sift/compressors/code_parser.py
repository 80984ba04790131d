"""Parse source code with tree-sitter, within a limit on work that is the same on every machine.

Broken text takes tree-sitter square time in two ways, and both are counted as they happen:

- The lexer runs far ahead for the end of a comment or a string, and comes back to try again.
- Each recovery from a syntax error copies all that the recoveries next to it have skipped, or
  tries to close ("reduce") every construct that is still open.

Upstream has no limit, and would spend hours on megabytes of such text.
"""

from functools import cache
from importlib import import_module

import tree_sitter

from siftkit.sift.languages import Language

MAX_BYTES_READ_AGAIN = 100_000_000
MAX_RECOVERY_WORK = 500_000

# A text this short is over before the limits could stop it, so it is spared the cost of counting.
_UNMETERED_BYTES = 12_000
_CHUNK_BYTES = 512  # Small, because a step back within a chunk goes uncounted.
# Only the parser's log tells of errors, and it makes parsing many times slower. So it is on for a
# few lines every few kilobytes, and stays on for as long as errors keep coming.
_CHUNKS_PER_PROBE = 20
_LINES_PER_PROBE = 40
_LINES_AFTER_ERROR = 300
# The log lines that tell of an error, and the work that each stands for. A "reduce" line is 1.
_WORK_OF_ERRORS = {"detect_error": 0, "resume": 100, "recover_to_previous": 100, "skip_token": 100}


def parse(text: str, language: Language) -> tree_sitter.Node | None:
    """The root of the tree, or None if the text is too broken to parse within the limits."""
    source, parser = text.encode(), tree_sitter.Parser(_grammar(language))
    if len(source) <= _UNMETERED_BYTES:
        return parser.parse(source).root_node
    return _MeteredParse(source, parser).run()


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    package = import_module(f"tree_sitter_{language.name}")
    return tree_sitter.Language(getattr(package, language.grammar_function)())


class _MeteredParse:
    """Hands the source to a parser in chunks, and ends it early once a limit is passed."""

    def __init__(self, source: bytes, parser: tree_sitter.Parser) -> None:
        self._source = source
        self._parser = parser
        # The binding never frees what `_read` returns, so that is always this one buffer.
        self._chunk = bytearray()
        self._offset = 0
        self._read_again = 0
        self._recovery_work = 0
        self._chunks = 0
        self._log_lines_left = 0

    def run(self) -> tree_sitter.Node | None:
        try:
            tree = self._parser.parse(self._read)
        except SystemError as error:
            # The binding wraps whatever is raised in a callback, such as Ctrl-C.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None
        finally:
            del self._parser.logger
            self._chunk.clear()
        return None if self._is_over_limit() else tree.root_node

    def _is_over_limit(self) -> bool:
        return self._read_again > MAX_BYTES_READ_AGAIN or self._recovery_work > MAX_RECOVERY_WORK

    def _read(self, offset: int, _: tree_sitter.Point) -> bytearray | None:
        self._read_again += max(0, self._offset - offset)
        self._offset = offset
        if self._is_over_limit():
            return None
        self._chunks += 1
        if self._chunks % _CHUNKS_PER_PROBE == 0:
            self._log_lines_left = max(self._log_lines_left, _LINES_PER_PROBE)
            self._parser.logger = self._on_log_line
        # Uneven, so that the probes cannot fall in step with a text that repeats itself.
        source, end = self._source, offset + _CHUNK_BYTES + self._chunks % 61
        # The lexer would crash if it were refused the rest of a character.
        while end < len(source) and source[end] & 0xC0 == 0x80:
            end += 1
        self._chunk[:] = source[offset:end]
        return self._chunk

    def _on_log_line(self, _: tree_sitter.LogType, line: str) -> None:
        event = line.partition(" ")[0]
        if event == "reduce":
            self._recovery_work += 1
        elif event in _WORK_OF_ERRORS:
            self._recovery_work += _WORK_OF_ERRORS[event]
            self._log_lines_left = _LINES_AFTER_ERROR
        else:
            self._log_lines_left -= 1
            if not self._log_lines_left:
                del self._parser.logger
