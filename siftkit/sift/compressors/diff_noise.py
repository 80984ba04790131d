"""Drop the parts of a diff that only touch lock files or whitespace."""

from itertools import pairwise

from siftkit.sift.strings import join_lines, size, split_lines

_MIN_LINES = 30
_LOCK_FILES = {
    *("Cargo.lock", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "poetry.lock"),
    *("Pipfile.lock", "Gemfile.lock", "go.sum", "composer.lock"),
}


def changed_lines(lines: list[str], sign: str) -> list[str]:
    """The additions (`+`) or deletions (`-`) among some lines."""
    name_line = sign * 3
    return [line for line in lines if line[:1] == sign and line[:3] != name_line]


def without_noise(text: str) -> str | None:
    """The diff with a note for each noisy file, if those are at least half of it."""
    lines = split_lines(text)
    starts = [number for number, line in enumerate(lines) if line.startswith("diff --git ")]
    if len(lines) < _MIN_LINES or not starts:
        return None
    output = lines[: starts[0]]
    total_weight = noise_weight = 0
    for start, stop in pairwise([*starts, len(lines)]):
        body_start = next((n for n in range(start, stop) if lines[n].startswith("@@")), stop)
        body = lines[body_start:stop]
        weight = size("".join(body)) + len(body)
        total_weight += weight
        output += lines[start:body_start]
        if reason := _noise_reason(lines[start], body):
            noise_weight += weight
            output.append(f"[diff_noise: {reason} hunks dropped ({len(body)} lines)]")
        else:
            output += body
    if not total_weight or 2 * noise_weight < total_weight:
        return None
    result = join_lines(output, ending_like=text)
    return result if size(result) < size(text) else None


def _noise_reason(header: str, body: list[str]) -> str | None:
    _, has_path, path = header.rpartition(" b/")
    if has_path and path.replace("\\", "/").rpartition("/")[2] in _LOCK_FILES:
        return "lockfile"
    additions, deletions = changed_lines(body, "+"), changed_lines(body, "-")
    # Quirk: compared over the whole file, so lines that merely moved count as whitespace too.
    if additions and _squeezed(additions) == _squeezed(deletions):
        return "whitespace-only"
    return None


def _squeezed(changes: list[str]) -> bytes:
    return "".join([line[1:] + "\n" for line in changes]).encode().translate(None, b" \t\f\r")
