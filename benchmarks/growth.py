"""These long checks show that time grows no faster than the input, and that memory is bounded."""

from typing import NamedTuple

MOST_GROWTH = 12  # times as long, for an input ten times as large


class Growth(NamedTuple):
    """This compares a command's time on two inputs, of which one is ten times the other."""

    command: str
    small: str
    large: str


class MemoryLimit(NamedTuple):
    command: str
    input_name: str
    megabytes: int


def _on_shape(command: str, shape: str) -> Growth:
    return Growth(command, shape, f"10x{shape}")


_SIMULATING = ("savings", "replay", "tune", "compare", "report")

GROWTH = (
    _on_shape("compare", "compactions"),
    _on_shape("compare", "branches"),
    *(
        _on_shape(command, shape)
        for command in ("stats --context", "stats --dearest")
        for shape in ("branches", "changed-branches")
    ),
    _on_shape("stats --context", "tools"),
    _on_shape("sections", "sections"),
    _on_shape("savings --by-model", "models"),
    *(Growth(command, "5k", "50k") for command in _SIMULATING),
    Growth("savings", "pi", "1gb"),
)
MEMORY_LIMITS = tuple(
    MemoryLimit(command, name, megabytes)
    for name, megabytes in (("50k", 1000), ("1gb", 500), ("images", 500))
    for command in _SIMULATING
)
