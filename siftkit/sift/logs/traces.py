"""Find the stack traces in a log, and the frames that can go from a long one."""

import re

from siftkit.sift.strings import SPACE, WHITESPACE

LONGEST_WHOLE_TRACE = 20

_INDENT = f"{SPACE}*+"
_HAS_POSITION = r"(?=.*:[0-9]+:[0-9])"
_PYTHON_FRAME = r'(?=File ")(?=.*", line )'
_ADDRESS_FRAME = r"[0-9]++: *+0x[0-9A-Fa-f]"
_GO_OPENER = r"panic: |fatal error: |goroutine [0-9]+ \["
_GO_CALL = r"created by |(?=[^(.]*+\.)[A-Za-z0-9._/*]*+\(.*\)\Z"

# For each kind of trace, in order of precedence: the line that opens it, and those that go on.
_KINDS = {
    "python": (
        rf"{_INDENT}(?:Traceback \(most recent call last\)|{_PYTHON_FRAME}.*[0-9]\Z)",
        r"[ \t]",
    ),
    "dotnet": (
        rf"{_INDENT}(?:Unhandled exception\.|at (?=.*\) in )(?=.*:line ))",
        rf"{_INDENT}(?:at |--->|--- End of|(?=[^:.]*+\.)[A-Za-z0-9._`+]*Exception:)",
    ),
    "javascript": (rf"{_INDENT}at (?=.*\()(?=.*\)){_HAS_POSITION}", rf"{_INDENT}at "),
    "java": (
        rf"{_INDENT}at [A-Za-z0-9._$/]+\(",
        rf"{_INDENT}(?:at |Caused by:|Suppressed:|\.\.\. [0-9]+{SPACE}*more{SPACE}*\Z)",
    ),
    "rust_diagnostic": (rf"{_INDENT}--> {_HAS_POSITION}", rf"{_INDENT}--> "),
    "rust_panic": (
        rf"{_INDENT}(?:thread '.*panicked at|stack backtrace:|{_ADDRESS_FRAME})",
        rf"[ \t]|{_INDENT}(?:[0-9]|stack backtrace:|note: run with)",
    ),
    "go": (_GO_OPENER, rf"\t|\[signal |{_GO_OPENER}|{_GO_CALL}"),
}
_OPENER = re.compile("|".join(f"(?P<{kind}>{opener})" for kind, (opener, _) in _KINDS.items()))

_LINK_STARTS = (
    *("Caused by:", "Suppressed:", "... ", "--->", "--- End of"),
    *("During handling", "The above exception"),
)
_FRAME = rf"{_INDENT}(?:at |{_PYTHON_FRAME}|{_ADDRESS_FRAME})|{_GO_CALL}|\t(?=.*\.go:).* \+0x"
_LIBRARY_STARTS = (
    *("at java.", "at jdk.", "at sun.", "at javax.", "at scala.", "at System.", "at Microsoft."),
    *("runtime.", "created by runtime."),
)
_LIBRARY_SIGNS = (
    *("site-packages/", "/usr/lib/python", "lib/python3."),
    *("node:internal/", "node_modules/", "(internal/"),
    *("core::", "std::", "alloc::", "rust_begin_unwind", "__rust_", "/rustc/"),
    *("/usr/local/go/src/", "/libexec/src/runtime/"),
)


def find_traces(lines: list[str]) -> list[range]:
    """Each maximal run of lines that are in a stack trace of any kind."""
    traces: list[range] = []
    kind: str | None = None
    length = 0
    for number, line in enumerate(lines):
        carries_on = kind is not None and _carries_on(kind, line, length)
        if carries_on and length < LONGEST_WHOLE_TRACE:
            length += 1
        elif opener := _OPENER.match(line):
            kind, length = opener.lastgroup, 1
        elif carries_on:
            length = 1
        else:
            kind = None
            continue
        start = traces.pop().start if traces and traces[-1].stop == number else number
        traces.append(range(start, number + 1))
    return traces


def folded_lines(lines: list[str], trace: range) -> set[int]:
    """The frames of a trace that are not worth keeping, with the lines that belong to them."""
    folded: set[int] = set()
    frames = own_frames = 0
    is_frame = re.compile(_FRAME).match
    for number in trace:
        line = lines[number]
        unindented = line.lstrip(WHITESPACE)
        if unindented.startswith(_LINK_STARTS):
            continue
        if is_frame(line):
            frames += 1
            if own_frames < 5 and not _is_library(unindented):
                own_frames += 1
            elif frames > 3:
                folded.add(number)
        elif number - 1 in folded and line.startswith((" ", "\t")):
            folded.add(number)
    return folded


def _carries_on(kind: str, line: str, length: int) -> bool:
    if not line or re.match(_KINDS[kind][1], line):
        return True
    if kind == "python":  # The name of the exception.
        return line.lstrip(WHITESPACE)[:1].isupper()
    return kind == "rust_panic" and length == 1  # The panic's message.


def _is_library(frame: str) -> bool:
    return frame.startswith(_LIBRARY_STARTS) or any(sign in frame for sign in _LIBRARY_SIGNS)
