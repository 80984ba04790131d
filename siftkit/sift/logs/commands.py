"""The lines of a log that say what was run, and are never dropped or rewritten."""

import re

from siftkit.sift.strings import NON_SPACE, SPACE, WHITESPACE, trim

_COMMAND_ECHO = re.compile(
    rf"{SPACE}*+(?>(?:\x1b\[[0-9;]*m{SPACE}*+)*)"
    rf"(?:(?:\$++|#++|\+++|>++){SPACE}"  # a prompt sign
    r"|PS [^>]++>"  # PowerShell
    r"|[A-Za-z]:[\\/][^>]*+>"  # cmd
    rf"|(?>{NON_SPACE}*?@){NON_SPACE}*+(?<=[$#]) "  # user@host
    rf"){SPACE}*+{NON_SPACE}"
)


def protected_lines(lines: list[str]) -> set[int]:
    """The numbers of the first non-blank line, the command echoes, and what continues them."""
    starts = [number for number, echo in enumerate(map(_COMMAND_ECHO.match, lines)) if echo]
    starts += next(([number] for number, line in enumerate(lines) if trim(line)), [])
    protected = set()
    for number in starts:
        while number < len(lines) and number not in protected:
            protected.add(number)
            if _is_continued(lines[number]):
                number += 1
    return protected


def _is_continued(line: str) -> bool:
    line = line.rstrip(WHITESPACE)
    backslashes = len(line) - len(line.rstrip("\\"))
    return backslashes % 2 == 1 or line.endswith(("`", "^", "|", "&&"))
