"""Keeping names and text from transcripts inert."""

import re

# Controls, line and paragraph separators, direction overrides, surrogates, and what XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_COMMAND = re.compile(r"(?m)^([^\S\n]*):(?=:)|#(?=#[a-z]{0,10}\[)")


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def visible(text: str) -> str:
    """Return the text as one line, with nothing in it that a terminal would act on."""
    return _UNSAFE.sub(_escaped, text)


def visible_lines(text: str) -> str:
    """Return the text with nothing that a terminal would act on, but for line ends and tabs."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in "\n\t" else _escaped(match), text)


def no_commands(text: str) -> str:
    """Disarm lines such as `::error::`, which CI runners obey wherever in a log they stand."""
    return _COMMAND.sub(lambda match: f"{match[1] or ''}{match[0][-1]}\\", text)


def csv_cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    if not isinstance(value, str):
        return str(value).lower() if isinstance(value, bool) else value
    text = visible(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@", "::")) else text


def markdown(text: str) -> str:
    text = re.sub(
        r"[\\`*\[\]|~#!]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.|:(?=//)|@", r"\\\g<0>", visible(text)
    )
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
