"""Some stages simulate a real Pi extension. This says how to install it and set it up."""

from msgspec.structs import replace

from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
from siftkit.stages.stage import Stage

# What `pi install` takes, by the stage's name. Any other stage is only a what-if.
PACKAGES = {Sift.name: "npm:@agent-context/pi-sift", Slim.name: "npm:@ssk_dev/pi-docs-slim"}


def candidates(stage: Stage, losing_tools: tuple[str, ...]) -> list[Stage]:
    """List the forms of a stage that `tune` may try, simplest first."""
    if isinstance(stage, Sift):
        excluded = tuple(sorted({*stage.sift_excluded_tools, *losing_tools}))
        return list(dict.fromkeys([stage, replace(stage, sift_excluded_tools=excluded)]))
    return [stage] if stage.name in PACKAGES else []


def excluded_tools(stage: Stage) -> tuple[str, ...]:
    """List the tools whose results the extension is told to leave alone."""
    return stage.sift_excluded_tools if isinstance(stage, Sift) else ()


def variables(stage: Stage) -> dict[str, str]:
    """Give the environment variables that set these options in the real extension."""
    if not isinstance(stage, Sift):
        return {}
    return {
        "SIFT_MIN_LENGTH": f"{stage.sift_min_length:g}",
        "SIFT_EXCLUDED_TOOLS": ",".join(stage.sift_excluded_tools),
    }
