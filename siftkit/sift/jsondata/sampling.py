"""What the ways of thinning an array share: its budget, and the tests for what stands out."""

import math
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

MIN_THINNED_LENGTH = 9

_ALARMING = re.compile(
    "error|exception|failed|failure|critical|fatal|crash|panic|abort|timeout|denied|rejected"
)


class Budget(NamedTuple):
    """How many elements to keep, and how many of those from either end."""

    total: int
    front_rows: int
    back_rows: int
    front_scalars: int
    back_scalars: int


_BUDGETS = (
    Budget(3, 1, 1, 1, 1),
    Budget(4, 1, 1, 1, 1),
    Budget(5, 2, 1, 2, 1),
    Budget(6, 2, 1, 2, 1),
    Budget(7, 3, 1, 2, 1),
    Budget(8, 3, 2, 2, 1),
    Budget(9, 4, 2, 3, 1),
    Budget(10, 4, 2, 3, 2),
    Budget(11, 4, 2, 3, 2),
    Budget(12, 5, 3, 4, 2),
    Budget(13, 5, 3, 4, 2),
    Budget(14, 6, 3, 4, 2),
    Budget(15, 6, 3, 5, 2),
)


def budget_for(length: int) -> Budget:
    return next((budget for budget in _BUDGETS if budget.total >= length // 4), _BUDGETS[-1])


def is_alarming(lowered: str) -> bool:
    return _ALARMING.search(lowered) is not None


def mean(numbers: Collection[float]) -> float:
    # A plain loop, because sum() rounds differently from Python 3.12 on.
    total = 0.0
    for number in numbers:
        total += number
    return total / len(numbers)


def deviation(numbers: Collection[float]) -> float:
    """The sample standard deviation, or 0 where there is none."""
    if len(numbers) < 2:
        return 0.0
    centre = mean(numbers)
    squares = 0.0
    for number in numbers:
        squares += (number - centre) * (number - centre)
    return math.sqrt(squares / (len(numbers) - 1))


def far_out(numbers: Mapping[int, float]) -> set[int]:
    """The positions whose number is more than two standard deviations from the mean."""
    sigma = deviation(numbers.values())
    if not sigma > 0:
        return set()
    centre = mean(numbers.values())
    return {position for position, number in numbers.items() if abs(number - centre) > 2 * sigma}
