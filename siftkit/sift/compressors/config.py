"""YAML, TOML and INI: drop comments and blank lines."""

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.detection.config import Flavour, config_flavour
from siftkit.sift.strings import join_lines, size, split_lines, trim, trim_each


def compress(text: str, hints: Hints) -> Abridgement | None:
    flavour = config_flavour(text)
    lines = split_lines(text)
    if flavour is None or _may_have_multiline_strings(flavour, text, lines):
        return None
    if flavour is Flavour.INI:
        kept = [line for line in lines if not line.startswith(("#", ";"))]
    else:
        kept = [line for line in lines if trim(line)[:1] not in ("", "#")]
    if len(kept) == len(lines):
        return None
    # Quirk: without a final LF in the input, the note lands on the last line.
    output = f"{join_lines(kept, text)}[{len(lines) - len(kept)} comment/blank lines elided]"
    return Abridgement(output) if size(output) < size(text) else None


def _may_have_multiline_strings(flavour: Flavour, text: str, lines: list[str]) -> bool:
    """In those, a blank line or a `#` is data."""
    if flavour is Flavour.YAML:
        values = trim_each(line.partition(":")[2] for line in lines)
        return any(value.startswith(("|", ">")) for value in values)
    return flavour is Flavour.TOML and ('"""' in text or "'''" in text)
