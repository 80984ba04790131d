"""Numbers as people read them, the same in every table and sentence."""

from collections.abc import Sequence


def dollars(amount: float) -> str:
    digits = dollar_digits(amount)
    return f"{'-' if round(amount, digits) < 0 else ''}${abs(amount):,.{digits}f}"


def dollar_digits(amount: float) -> int:
    """Say how many decimals an amount is printed with."""
    size = abs(amount)
    if size >= 999.995:
        return 0
    if size >= 0.095 or size < 0.00005:
        return 2
    return 3 if size >= 0.0095 else 4


def as_printed(amount: float) -> float:
    """Round dollars as they are printed, for figures that must add up on the page."""
    return round(amount, dollar_digits(amount))


def tokens(count: float) -> str:
    size = abs(round(count))
    for floor, unit, suffix in ((999_500_000, 1e9, "B"), (999_500, 1e6, "M"), (1000, 1e3, "k")):
        if size >= floor:
            return f"{count / unit:.{1 if size / unit < 99.95 else 0}f}{suffix}"
    return str(round(count))


def percent(share: float) -> str:
    return f"{round(100 * share, 1) + 0.0:.1f}%"


def span(low: str, high: str, joint: str = "to") -> str:
    return low if low == high else f"{low} {joint} {high}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def change(amount: float) -> str:
    return f"{'saved' if amount > -0.00005 else 'added'} {dollars(abs(amount))}"


def saves_tokens(count: float) -> str:
    return f"{'saved' if count >= 0 else 'added'} {tokens(abs(count))} tokens"


def saves(amount: float, bill: float) -> str:
    """End a sentence that starts "X would have" with the amount saved or lost."""
    if abs(amount) < 0.00005:
        return f"changed nothing on a bill of {dollars(bill)}"
    share = f" ({percent(abs(amount) / bill)})" if bill else ""
    if amount > 0:
        return f"saved {dollars(amount)} of {dollars(bill)}{share}"
    return f"added {dollars(-amount)} to {dollars(bill)}{share}"
