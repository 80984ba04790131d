"""Choose which objects of a long array to keep."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from siftkit.sift.jsondata.sampling import Budget, budget_for, far_out, is_alarming
from siftkit.sift.jsondata.values import Number, Row, Value, compact, identity, label, magnitude
from siftkit.sift.strings import size, split_words, trim

# Ties for a key's main type go to the earlier.
_TYPE_ORDER: tuple[type, ...] = (list, bool, type(None), Number, dict, str)
_SCORE_NAMES = ("score", "rating", "priority", "confidence", "relevance", "rank")


def query_terms(query: str) -> set[str]:
    """What a query may be asking for by name: quoted text, ids, addresses and UUIDs."""
    quoted = (stretch[1:-1] for stretch in re.findall(r""""[^"]*"|'[^']*'""", query))
    terms = {text.lower() for text in quoted if len(trim(text)) >= 2}
    for run in re.findall(r"[A-Za-z0-9@._-]+", query):
        if "@" in run or (len(run) >= 4 and (run.isdigit() or "." in run)):
            terms.add(run.lower())
    for word in split_words(query.lower()):
        core = re.search(r"[0-9a-f-].*[0-9a-f-]", word)
        if core and size(core[0]) == 36 and core[0].count("-") == 4:
            terms.add(core[0])
    return terms


class _Field:
    """What the rows hold under one key."""

    __slots__ = ("count", "distinct", "key", "magnitudes", "main_type", "values", "variety")

    def __init__(self, key: str, values: dict[int, Value]) -> None:
        self.key = key
        self.values = values
        self.count = len(values)
        self.distinct = len({label(value) for value in values.values() if value is not None})
        self.variety = self.distinct / self.count
        types = Counter(map(type, values.values()))
        self.main_type = max(_TYPE_ORDER, key=types.__getitem__)
        # Empty unless every value is a number.
        self.magnitudes: dict[int, float] = {}
        if types[Number] == self.count:
            numbers = zip(values, map(magnitude, values.values()), strict=True)
            self.magnitudes = {row: number for row, number in numbers if number is not None}

    def is_score(self) -> bool:
        if self.main_type is not Number:
            return False
        if any(name in self.key.lower() for name in _SCORE_NAMES):
            return True
        numbers = self.magnitudes.values()
        return bool(numbers) and self.distinct >= 2 and min(numbers) >= 0 and max(numbers) <= 1

    def width(self) -> float:
        numbers = self.magnitudes.values()
        return max(numbers) - min(numbers) if numbers else 0.0

    def jumps(self) -> set[int]:
        numbers = self.magnitudes
        return far_out(
            {row: numbers[row] - numbers[row - 1] for row in numbers if row - 1 in numbers}
        )

    def odd_rows(self, row_count: int) -> Iterable[int]:
        """The rows that have a rare key, or a rare value where a few values are the norm."""
        if self.count < 0.2 * row_count:
            return self.values
        if self.count < 0.8 * row_count or not 2 <= self.distinct <= 50:
            return ()
        labels = {
            row: "__none__" if value is None else label(value) for row, value in self.values.items()
        }
        tally = Counter(labels.values())
        usual = set()
        covered = 0
        for name in sorted(tally, key=lambda name: (-tally[name], name))[:5]:
            usual.add(name)
            covered += tally[name]
            if covered >= math.ceil(0.8 * self.count):
                return [row for row, other in labels.items() if other not in usual]
        return ()


def select_rows(rows: list[Row], terms: set[str]) -> tuple[str, set[int]]:
    """The name of the method that applies, and the positions that it keeps."""
    fields = _fields(rows)
    lowered = [compact(row).lower() for row in rows]
    alarming = {position for position, text in enumerate(lowered) if is_alarming(text)}
    extreme = {position for field in fields for position in far_out(field.magnitudes)}
    score = max(filter(_Field.is_score, fields), key=_Field.width, default=None)
    is_repetitive = any(field.variety < 0.1 and field.count >= 2 for field in fields)
    if not (score or alarming or extreme or is_repetitive):
        return "whole", set(range(len(rows)))

    notable = alarming.union(*(field.odd_rows(len(rows)) for field in fields))
    for term in terms:
        notable.update(position for position, text in enumerate(lowered) if term in text)
    budget = budget_for(len(rows))
    identities = list(map(identity, rows))
    if score:
        scores = [magnitude(row.get(score.key)) or 0.0 for row in rows]
        ranking = sorted(range(len(rows)), key=scores.__getitem__, reverse=True)
        shortlist = notable.union(ranking[: budget.total - 3])
        return f"top_n({score.key})", _without_twins(shortlist, identities)

    method, favoured = _favour(rows, fields, extreme)
    listed = _without_twins(notable | favoured | _spread(identities, budget), identities)
    if len(listed) <= budget.total:
        return method, _filled_up(listed, identities, budget.total)
    kept = notable | extreme
    for position in (0, 1, 2, len(rows) - 2, len(rows) - 1, *sorted(listed)):
        if len(kept) >= budget.total:
            break
        kept.add(position)
    return method, kept


def _fields(rows: list[Row]) -> list[_Field]:
    values: defaultdict[str, dict[int, Value]] = defaultdict(dict)
    for position, row in enumerate(rows):
        for key, value in row.items():
            values[key][position] = value
    return [_Field(key, values[key]) for key in sorted(values)]


def _favour(rows: list[Row], fields: list[_Field], extreme: set[int]) -> tuple[str, set[int]]:
    """The method for rows without a score, and the positions that it favours."""
    if len(rows) >= 11 and (jumps := {row for field in fields for row in field.jumps()}):
        near = (range(max(0, row - 2), min(len(rows), row + 3)) for row in jumps)
        return "time_series", set(chain.from_iterable(near))
    strings = [field for field in fields if field.main_type is str]
    messages = [field for field in strings if field.variety > 0.3]
    if messages and any(field.variety <= 0.3 and field.count >= 5 for field in strings):
        key = max(reversed(messages), key=lambda field: field.distinct).key
        return f"cluster({key})", set(_first_of_each_cluster(rows, key))
    return "smart_sample", extreme


def _first_of_each_cluster(rows: list[Row], key: str) -> Iterator[int]:
    seen: Counter[str] = Counter()
    for position, row in enumerate(rows):
        message = row.get(key)
        cluster = message[:50] if isinstance(message, str) else ""
        seen[cluster] += 1
        if seen[cluster] <= 2:
            yield position


def _spread(identities: list[str], budget: Budget) -> set[int]:
    """Different rows from the front, the back and all over."""
    length, front, back = len(identities), budget.front_rows, budget.back_rows
    sweeps = (
        (0, min(2 * front, length // 3), front),
        (max(length - 2 * back, 2 * length // 3), length, back),
        (0, length, budget.total - front - back),
    )
    picked: dict[str, int] = {}
    for start, stop, quota in sweeps:
        positions = range(start, stop, max(1, (stop - start - 1) // quota))
        _pick(picked, positions, identities, up_to=len(picked) + quota)
    return set(picked.values())


def _filled_up(listed: set[int], identities: list[str], total: int) -> set[int]:
    unlisted = [position for position in range(len(identities)) if position not in listed]
    stride = max(1, len(unlisted) // (total - len(listed) + 1))
    positions = chain.from_iterable(unlisted[offset::stride] for offset in range(stride))
    picked = {identities[position]: position for position in listed}
    _pick(picked, positions, identities, up_to=total)
    return set(picked.values())


def _without_twins(positions: set[int], identities: list[str]) -> set[int]:
    picked: dict[str, int] = {}
    _pick(picked, sorted(positions), identities, up_to=len(positions))
    return set(picked.values())


def _pick(
    picked: dict[str, int], positions: Iterable[int], identities: list[str], up_to: int
) -> None:
    """Add the rows that are no twin of one in `picked`, until it holds `up_to`."""
    for position in positions:
        if len(picked) >= up_to:
            break
        picked.setdefault(identities[position], position)
