"""Pi's own estimate of a message: its characters divided by 4. Good for decisions, not money."""


def estimate(chars: int) -> int:
    """Return the tokens that Pi takes this many characters to be."""
    return (chars + 3) // 4
