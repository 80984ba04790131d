"""Plain text with other content inside: compress each section, or each embedded JSON value."""

from siftkit.sift.compressors import run_compressor
from siftkit.sift.content import Hints, Kind
from siftkit.sift.detection import KindDetector
from siftkit.sift.detection.sections import TextSection, sections_of
from siftkit.sift.jsondata.scanner import OPENING_BRACKET, ValueScanner
from siftkit.sift.strings import size

_MIN_EMBEDDED_SIZE = 512


def compress_mixed(detector: KindDetector, hints: Hints) -> str | None:
    """The text with its parts compressed, or None if that gains nothing."""
    text, sections = detector.text, sections_of(detector)
    if len(sections) == 1:
        return _compress_embedded_json(text, hints)
    output = _compress_sections(sections, hints)
    return output if output is not None and size(output) < size(text) else None


def _compress_sections(sections: list[TextSection], hints: Hints) -> str | None:
    outputs = [
        _shrink(section.kind, section.text, hints._replace(line_offset=section.first_piece))
        for section in sections
    ]
    if all(output is None for output in outputs):
        return None
    parts: list[str] = []
    for section, output in zip(sections, outputs, strict=True):
        part = section.text if output is None else output
        # Quirk: a blank line at the end of a section is taken for the separator, and so is lost.
        if parts and not parts[-1].endswith("\n"):
            parts.append("\n" + part)
        elif part or not parts:
            parts.append(part)
    return "".join(parts)


def _compress_embedded_json(text: str, hints: Hints) -> str | None:
    scanner = ValueScanner(text)
    parts: list[str] = []
    copied_to = position = 0
    while bracket := OPENING_BRACKET.search(text, position):
        start, position = bracket.span()
        end = scanner.end_of_value(start)
        if end is None or size(text[start:end]) < _MIN_EMBEDDED_SIZE:
            continue
        position = end
        if (output := _shrink(Kind.JSON, text[start:end], hints)) is not None:
            parts += text[copied_to:start], output
            copied_to = end
    return "".join([*parts, text[copied_to:]]) if parts else None


def _shrink(kind: Kind, text: str, hints: Hints) -> str | None:
    # Quirk: side entries are dropped, so their markers lead nowhere.
    abridgement = run_compressor(kind, text, hints)
    return abridgement.text if abridgement and size(abridgement.text) < size(text) else None
