"""Pi's own estimate of a message: its characters divided by 4. Good for decisions, not money."""


def estimate(chars: int) -> int:
    return (chars + 3) // 4
