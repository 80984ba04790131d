"""Small builders shared by the tests of sift."""

from siftkit.sift.compressors import run_compressor
from siftkit.sift.content import Hints, Kind

STASH_FILE = "/s/k"


def lines(*parts):
    """Strings and lists of strings, joined by LF."""
    return "\n".join(line for part in parts for line in ([part] if isinstance(part, str) else part))


def numbered(template, numbers):
    return [template.format(n) for n in (range(numbers) if isinstance(numbers, int) else numbers)]


def output_of(kind, text, **hints):
    """What one compressor makes of a text, or None if it declines."""
    abridgement = run_compressor(Kind(kind), text, Hints(**hints))
    return abridgement and abridgement.text


def notice(count, first, path=STASH_FILE):
    return f'[... {count} lines omitted from file "{path}", starting at line {first}]'


# Equal in size and score but for their position, so the later half is what sift keeps.
SENTENCES = numbered("Parcel {0} left the depot before noon on day {0}.", range(10, 30))
PROSE = lines(SENTENCES)
KEPT_PROSE = lines(SENTENCES[10:])
