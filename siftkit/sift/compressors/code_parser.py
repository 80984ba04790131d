"""Parse source code with tree-sitter, within a limit on work that is the same on every machine.

Broken text takes tree-sitter square time in two ways, and both are counted as they happen:

- The lexer runs far ahead for the end of a comment or a string, and comes back to try again.
- Each recovery from a syntax error copies all that the recoveries next to it have skipped, or
  tries to close ("reduce") every construct that is still open.

It takes square memory in one way. If the text ends amid open constructs, the parser copies its
whole stack for each way of reading them. That is one step, which cannot be stopped, so the stack is
measured while it grows.

Upstream has no limit, and would spend hours on megabytes of such text.
"""

import os
from functools import cache
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, Any

import tree_sitter

from siftkit.sift.languages import Language

MAX_BYTES_READ_AGAIN = 100_000_000
MAX_RECOVERY_WORK = 500_000
MAX_STACK_COPIES = 1_000_000  # the stack's nodes times its forks

# A text this short is over before the limits could stop it, so it is spared the cost of counting.
_UNMETERED_BYTES = 1_200
_CHUNK_BYTES = 512  # Small, because a step back within a chunk goes uncounted.
# Only the parser's log tells of errors, and it makes parsing many times slower. So it is on for a
# few lines every few kilobytes, and stays on for as long as errors keep coming.
_CHUNKS_PER_PROBE = 20
_LINES_PER_PROBE = 40
_LINES_AFTER_ERROR = 300
# The log lines that tell of an error, and the work that each stands for. A "reduce" line is 1.
_WORK_OF_ERRORS = {"detect_error": 0, "resume": 100, "recover_to_previous": 100, "skip_token": 100}
# The stack is measured at each probe, and sooner if the parser keeps following several readings at
# once. To notice that, a few lines of the log are read in every chunk.
_LINES_PER_CHUNK = 8
_LINES_AFTER_FORK = 30
_FORKED_STEPS_PER_MEASURE = 300
_FORKS_BETWEEN_MEASURES = 400  # an allowance for those that come before the next


def parse(text: str, language: Language) -> tree_sitter.Node | None:
    """The root of the tree, or None if the text is too broken to parse within the limits."""
    source, parser = text.encode(), tree_sitter.Parser(_grammar(language))
    if len(source) <= _UNMETERED_BYTES:
        return parser.parse(source).root_node
    with _nameless_file() as drawing:
        return _MeteredParse(source, parser, drawing).run()


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # which also works where no folder can be written
        return open(os.memfd_create("stack"), "r+b", buffering=0)
    return TemporaryFile(buffering=0)


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    package = import_module(f"tree_sitter_{language.name}")
    return tree_sitter.Language(getattr(package, language.grammar_function)())


class _MeteredParse:
    """Hands the source to a parser in chunks, and ends it early once a limit is passed."""

    def __init__(self, source: bytes, parser: tree_sitter.Parser, drawing: IO[bytes]) -> None:
        self._source = source
        self._parser = parser
        # The binding never frees what `_read` returns, so that is always this one buffer.
        self._chunk = bytearray()
        self._offset = 0
        self._read_again = 0
        self._recovery_work = 0
        self._chunks = 0
        self._log_lines_left = 0
        # The parser shows its stack only as a Graphviz drawing, written to this file at each step.
        self._drawing = drawing
        self._is_measure_due = self._is_drawing = False
        self._forked_steps = 0
        self._stack_copies = 0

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
            self._parser.print_dot_graphs(None)
            self._chunk.clear()
        return None if self._is_over_limit() else tree.root_node

    def _is_over_limit(self) -> bool:
        return (
            self._read_again > MAX_BYTES_READ_AGAIN
            or self._recovery_work > MAX_RECOVERY_WORK
            or self._stack_copies > MAX_STACK_COPIES
        )

    def _read(self, offset: int, _: tree_sitter.Point) -> bytearray | None:
        self._read_again += max(0, self._offset - offset)
        self._offset = offset
        if self._is_over_limit():
            return None
        self._chunks += 1
        self._keep_log_on(_LINES_PER_CHUNK)
        self._parser.logger = self._on_log_line
        if self._chunks % _CHUNKS_PER_PROBE == 0:
            self._keep_log_on(_LINES_PER_PROBE)
            self._is_measure_due = True
        # Uneven, so that the probes cannot fall in step with a text that repeats itself.
        source, end = self._source, offset + _CHUNK_BYTES + self._chunks % 61
        # The lexer would crash if it were refused the rest of a character.
        while end < len(source) and source[end] & 0xC0 == 0x80:
            end += 1
        self._chunk[:] = source[offset:end]
        return self._chunk

    def _keep_log_on(self, lines: int) -> None:
        self._log_lines_left = max(self._log_lines_left, lines)

    def _on_log_line(self, _: tree_sitter.LogType, line: str) -> None:
        event = line.partition(" ")[0]
        if event == "process":
            self._on_step(is_forked="version_count:1," not in line)
        elif event == "reduce":
            self._recovery_work += 1
            if self._is_drawing and self._drawing.tell():  # each of a long chain is drawn whole
                self._measure(self._end_drawing())
        elif event in _WORK_OF_ERRORS:
            self._recovery_work += _WORK_OF_ERRORS[event]
            is_early = self._chunks < _CHUNKS_PER_PROBE  # too early for errors to cost much time
            self._keep_log_on(_LINES_AFTER_FORK if is_early else _LINES_AFTER_ERROR)
        else:
            self._log_lines_left -= 1
            if self._log_lines_left <= 0 or event == "done":
                del self._parser.logger
                if self._is_drawing:  # a long token came first, so a later step must serve
                    self._end_drawing()

    def _on_step(self, is_forked: bool) -> None:
        if self._is_drawing:
            self._measure(self._end_drawing())
        elif self._is_measure_due and not self._is_over_limit():
            self._is_drawing = True
            descriptor: Any = os.dup(self._drawing.fileno())  # which the parser will close
            self._parser.print_dot_graphs(descriptor)
            self._keep_log_on(_LINES_PER_PROBE)
        if is_forked:
            self._keep_log_on(_LINES_AFTER_FORK)
            self._forked_steps += 1
            self._is_measure_due |= self._forked_steps % _FORKED_STEPS_PER_MEASURE == 0

    def _end_drawing(self) -> bytes:
        """Return the newest drawing of the stack, or nothing if none was made."""
        self._parser.print_dot_graphs(None)
        self._is_drawing = False
        self._drawing.seek(0)
        drawn = self._drawing.read()
        self._drawing.seek(0)
        self._drawing.truncate()
        _, has_stack, stack = drawn.rpartition(b"digraph stack")
        return stack if has_stack else b""

    def _measure(self, stack: bytes) -> None:
        self._is_measure_due = not stack
        nodes, links = stack.count(b'tooltip="position:'), stack.count(b" -> node_")
        self._recovery_work += nodes**2 // 1000  # drawing takes square time itself
        copies = nodes * (links - nodes + _FORKS_BETWEEN_MEASURES)
        self._stack_copies = max(self._stack_copies, copies)
