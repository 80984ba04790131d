"""Hide custom (non-HTML) elements from the compressors behind placeholders, and put them back."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# From anywhere in a tag, outside quotes, through the `>` that ends it.
TAG_REST = re.compile(r"""(?>(?:[^>"']++|"[^"]*+"|'[^']*+')*)>""")

_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]*+"
_TAG_START = re.compile(rf"<(?:/({_NAME})[ \t\n\f\r]*+>|({_NAME}))")
_QUOTED_OR_ANGLE = re.compile(r""""[^"]*"?|'[^']*'?|<""")
_SELF_CLOSING_END = re.compile(r"""/[^ \t\n\f\r"']*""")

_HTML_NAMES = """
    a abbr address area article aside audio b base bdi bdo blockquote body br button canvas caption
    cite code col colgroup data datalist dd del details dfn dialog div dl dt em embed fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html i iframe img input
    ins kbd label legend li link main map mark math menu meta meter nav noscript object ol optgroup
    option output p param picture portal pre progress q rp rt ruby s samp script search section
    select slot small source span strong style sub summary sup svg table tbody td template textarea
    tfoot th thead time title tr track u ul var video wbr
"""
_HTML_ELEMENTS = frozenset(_HTML_NAMES.split())

_STEM = "{{CMPR_TAG_"
_PREFIXES = (_STEM, *(f"{_STEM}{number}_" for number in range(16)))
_LAST_RESORT_PREFIX = f"{_STEM}FALLBACK_a4f1c7e2_"
_PLACEHOLDER = re.compile(r"(\{\{CMPR_TAG_(?:[0-9]{1,2}_|FALLBACK_a4f1c7e2_)?[0-9]+\}\})")


class ShieldedText(NamedTuple):
    """A text in which placeholders stand for `spans`."""

    text: str
    spans: Sequence[str] = ()
    prefix: str = _STEM

    def restore(self, text: str) -> str:
        """Put back each span whose placeholder survived in `text`.

        Upstream restores one number after another, so a span that itself holds the placeholder of
        a later one gets that filled in too. This can grow without bound. We stop once the text is
        longer than the input, from where no result is accepted anyway.
        """
        if not self.spans:
            return text
        numbers = {_placeholder(self.prefix, number): number for number in range(len(self.spans))}
        room = len(self.text.encode()) + sum(len(span.encode()) for span in self.spans)
        restored = []
        pending = [(part, -1) for part in reversed(_PLACEHOLDER.split(text))]
        while pending and room >= 0:
            part, enclosing = pending.pop()
            number = numbers.get(part, -1)
            if number > enclosing:
                inner_parts = _PLACEHOLDER.split(self.spans[number])
                pending += [(inner, number) for inner in reversed(inner_parts)]
            else:
                restored.append(part)
                room -= len(part)
        return "".join(restored)


def shield_tags(text: str) -> ShieldedText:
    """Replace each outermost custom element by a placeholder."""
    spans = _custom_spans(text)
    if not spans:
        return ShieldedText(text)
    prefix = next((prefix for prefix in _PREFIXES if prefix not in text), _LAST_RESORT_PREFIX)
    parts: list[str] = []
    copied_to = 0
    for number, (start, end) in enumerate(spans):
        parts += text[copied_to:start], _placeholder(prefix, number)
        copied_to = end
    parts.append(text[copied_to:])
    return ShieldedText("".join(parts), [text[start:end] for start, end in spans], prefix)


def count_new_placeholders(original: str, output: str) -> int:
    """How many placeholders in `output` were not in `original`."""
    placeholders = _PLACEHOLDER.findall(output)
    quoted = set(_PLACEHOLDER.findall(original)) if placeholders else set()
    return sum(placeholder not in quoted for placeholder in placeholders)


def _placeholder(prefix: str, number: int) -> str:
    return f"{prefix}{number}}}}}"


def _custom_spans(text: str) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    waiting: list[tuple[str, int]] = []
    waiting_names: Counter[str] = Counter()
    for name, is_closing, start, end in _tags(text):
        if name in _HTML_ELEMENTS:
            continue
        if not is_closing:
            slash = text.rfind("/", start, end)
            if slash >= 0 and _SELF_CLOSING_END.fullmatch(text, slash, end):
                spans.append((start, end))
            else:
                waiting.append((name, start))
                waiting_names[name] += 1
        elif waiting_names[name]:
            opener = None
            while opener != name:
                opener, start = waiting.pop()
                waiting_names[opener] -= 1
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, end))
    return spans


def _tags(text: str) -> Iterator[tuple[str, bool, int, int]]:
    """The lower-case name of each tag, whether it is a closing tag, its start and its end."""
    # A search for `>` that fails would fail again from every `<` that it passed outside quotes.
    # There are three states of quoting, so remembering those leaves at most three failures.
    endless = bytearray(len(text))
    position = 0
    while found := _TAG_START.search(text, position):
        start, position = found.span()
        closing_name, opening_name = found.groups()
        if closing_name:
            yield closing_name.lower(), True, start, position
        elif endless[start]:
            continue
        elif rest := TAG_REST.match(text, position):
            position = rest.end()
            yield opening_name.lower(), False, start, position
        else:
            for passed in _QUOTED_OR_ANGLE.finditer(text, position):
                endless[passed.start()] = True
