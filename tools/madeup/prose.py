"""What the people and the model in a made-up session say."""

from collections.abc import Sequence

from tools.madeup.dice import Dice

THOUGHTS = (
    "The $field of a $noun is set in more than one place, so the $area side matters too.",
    "If a $state $noun reaches this point, the $field is still the old one.",
    "I should check who else relies on $verb before changing its result.",
    "That would explain the $fault: the $noun2 is written before the $noun is confirmed.",
    "The smallest change is to keep the signature and move the $field check earlier.",
    "Tests cover the $state case but not $state2, which is where this goes wrong.",
    "Rounding happens twice here, once for the $field and again for the $field2.",
    "Better to look at the real data than to guess what the $region depot sends.",
)
FINDINGS = (
    "A $noun gets its $field in the $area layer, and nothing recomputes it afterwards.",
    "$State $noun~s skip the $field check, so a $fault only shows when the $noun2 is saved.",
    "The $region zone allows a $field of $many, while the other zones stop at $some.",
    "Callers in $area pass the $noun by id and load the $noun2 again themselves.",
    "The nightly job will $verb at most $many $noun~s and leaves the rest $state.",
    "A retry after a $fault reuses the first $field, which is right for $state $noun2~s only.",
    "Each $noun2 belongs to one $noun, and its $field never exceeds that of its owner.",
    "After $some minutes without a scan, the $noun moves from $state to $state2.",
    "The $field and the $field2 are whole numbers; rounding happens once, at the end.",
    "Events for $state $noun~s are sent after the commit, so a consumer may see them twice.",
)
REQUESTS = (
    "The $field of $state $noun~s looks wrong in the $region zone. Can you find out why?",
    "Move the $field rules for $noun~s out of $area and keep the tests green.",
    "We get a $fault when we $verb more than $many $noun~s. Please fix it.",
    "How does a $noun go from $state to $state2? Check the code, not only the docs.",
)


def paragraph(dice: Dice, sentences: Sequence[str], count: int, noun: str) -> str:
    return " ".join(dice.fill_any(sentences, noun=noun) for _ in range(count))


def bullets(dice: Dice, count: int, noun: str) -> str:
    return "\n".join("- " + dice.fill_any(FINDINGS, noun=noun) for _ in range(count))


def answer(dice: Dice, noun: str) -> str:
    opening = paragraph(dice, FINDINGS, 2, noun)
    return f"{opening}\n\nWorth knowing:\n\n{bullets(dice, dice.between(2, 7), noun)}"


def summary(dice: Dice, noun: str) -> str:
    """A compaction summary of about the median real size, 2,800 tokens."""
    headings = ("Goal", "Constraints", "Progress", "Decisions", "Next steps")
    return "\n\n".join(
        f"## {heading}\n{bullets(dice, dice.between(20, 30), noun)}" for heading in headings
    )
