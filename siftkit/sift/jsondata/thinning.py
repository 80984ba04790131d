"""Shorten the long arrays and long strings inside a JSON value."""

from collections import Counter
from functools import cached_property

from siftkit.sift.compressors.text import summarise
from siftkit.sift.content import Kind
from siftkit.sift.detection import detect
from siftkit.sift.jsondata.rows import query_terms, select_rows
from siftkit.sift.jsondata.sampling import (
    MIN_THINNED_LENGTH,
    budget_for,
    deviation,
    far_out,
    is_alarming,
    mean,
)
from siftkit.sift.jsondata.values import Number, Row, Value, identity, label, magnitude
from siftkit.sift.strings import size

_MAX_DEPTH = 50
_LONGEST_WALKED_ARRAY = 4
_MIN_SUMMARISED_SIZE = 256
_SHIFT_WINDOW = 5


def thin(value: Value, query: str) -> Value:
    return _Thinner(query).walk(value, 0)


class _Thinner:
    def __init__(self, query: str) -> None:
        self._query = query

    @cached_property
    def _terms(self) -> set[str]:
        return query_terms(self._query)

    def walk(self, value: Value, depth: int) -> Value:
        if depth >= _MAX_DEPTH:
            return value
        if isinstance(value, str):
            return self._thin_string(value)
        if isinstance(value, dict):
            return {key: self.walk(inner, depth + 1) for key, inner in value.items()}
        if not isinstance(value, list):
            return value
        types = set(map(type, value))
        if len(value) <= _LONGEST_WALKED_ARRAY or types == {list}:
            return [self.walk(element, depth + 1) for element in value]
        if len(value) < MIN_THINNED_LENGTH:
            return value
        if types == {dict}:
            return self._thin_rows(value)
        if types in ({str}, {Number}):
            return [value[position] for position in sorted(self._select(value))]
        return self._thin_mixed(value)

    def _thin_string(self, text: str) -> str:
        if size(text) < _MIN_SUMMARISED_SIZE:
            return text
        summary = summarise(text, self._query, share=0.4, min_segments=4)
        if summary is None or size(summary) >= size(text) or detect(text) is not Kind.TEXT:
            return text
        return summary

    def _thin_rows(self, rows: list[Row]) -> list[Row]:
        method, kept = select_rows(rows, self._terms)
        dropped = [row for position, row in enumerate(rows) if position not in kept]
        if not dropped:
            return rows
        summary = {
            "_crushed": method,
            "_original_count": len(rows),
            "_dropped_count": len(dropped),
            "_dropped_sample": dropped[:3],
        }
        if fields := _summarise_fields(dropped):
            summary["_dropped_field_summary"] = fields
        return [*(rows[position] for position in sorted(kept)), summary]

    def _thin_mixed(self, elements: list[Value]) -> list[Value]:
        """Thin each type apart. Every repeat of a value that is kept comes back."""
        survivors: dict[type, set[str]] = {}
        for element_type in (dict, str, Number):
            members = [element for element in elements if isinstance(element, element_type)]
            if len(members) >= MIN_THINNED_LENGTH:
                survivors[element_type] = {identity(members[at]) for at in self._select(members)}
        return [
            element
            for element in elements
            if type(element) not in survivors or identity(element) in survivors[type(element)]
        ]

    def _select(self, elements: list[Value]) -> set[int]:
        """The positions to keep of elements that are all objects, all strings or all numbers."""
        if isinstance(elements[0], dict):
            return select_rows(elements, self._terms)[1]
        if isinstance(elements[0], str):
            return _sample(elements, _notable_strings(elements), skip_repeats=True)
        return _sample(elements, _notable_numbers(elements), skip_repeats=False)


def _summarise_fields(dropped: list[Row]) -> dict[str, dict[str, str]]:
    fields = {}
    for key in sorted(set(dropped[0]).intersection(*dropped)):
        tally = Counter(label(row[key]) for row in dropped if row[key] is not None)
        if 1 <= len(tally) <= 10:
            fields[key] = {name: f"{tally[name]}/{tally.total()}" for name in sorted(tally)}
    return fields


def _notable_strings(strings: list[str]) -> set[int]:
    alarming = {position for position, text in enumerate(strings) if is_alarming(text.lower())}
    return alarming | far_out(dict(enumerate(map(len, strings))))


def _notable_numbers(numbers: list[Number]) -> set[int]:
    """The outliers, and the places where the level shifts."""
    magnitudes = list(map(magnitude, numbers))
    known = {position: number for position, number in enumerate(magnitudes) if number is not None}
    if not known:
        return set(range(len(numbers)))
    notable = far_out(known)
    sigma = deviation(known.values())
    if sigma > 0:
        windows = (
            [number for number in magnitudes[start : start + _SHIFT_WINDOW] if number is not None]
            for start in range(len(numbers) - _SHIFT_WINDOW)
        )
        means = [mean(window) if window else None for window in windows]
        for position in range(_SHIFT_WINDOW, len(means)):
            before, after = means[position - _SHIFT_WINDOW], means[position]
            if before is not None and after is not None and abs(before - after) > 2 * sigma:
                notable.add(position)
    return notable


def _sample(scalars: list[Value], notable: set[int], *, skip_repeats: bool) -> set[int]:
    """Both ends and what is notable, then evenly spaced positions while there is room."""
    length = len(scalars)
    budget = budget_for(length)
    kept = {*range(budget.front_scalars), *range(length - budget.back_scalars, length), *notable}
    room = budget.total - len(kept)
    if room > 0:
        for position in range(0, length, max(1, (length - 1) // (room + 1))):
            # Quirk: the room is added to the budget, where it should only fill it.
            if len(kept) >= budget.total + room:
                break
            if not (skip_repeats and any(scalars[position] == scalars[other] for other in kept)):
                kept.add(position)
    return kept
