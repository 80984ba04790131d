"""Other tools that read Pi sessions, installed from npm. Both only sum the recorded usage."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.bench import Bench
from benchmarks.measure import Failed, Figure, output_of, repeat

# tokscale's command needs Bun and always downloads prices. Its Rust core alone does neither.
_TOKSCALE_CORE = """
const { parseLocalSources } = await import("@tokscale/core");
const { messages } = parseLocalSources({ homeDir: process.env.HOME, sources: ["pi"] });
console.log(messages.reduce((sum, message) => sum + message.output, 0));
"""
# They leave out the usage of compactions, so their sums are a little under siftkit's.
_MOST_DISAGREEMENT = 0.1


class Peer(NamedTuple):
    label: str
    package: str
    arguments: list[str]
    output_tokens: Callable[[Any], int]


PEERS = {
    "tokscale": Peer(
        "tokscale 1.4.3, its Rust core alone",
        "@tokscale/core@1.4.3",
        ["--input-type=module", "--eval", _TOKSCALE_CORE],
        int,
    ),
    "ccusage": Peer(
        "ccusage 19.0.3",
        "ccusage@19.0.3",
        ["node_modules/.bin/ccusage", "pi", "session", "--offline", "--json"],
        lambda report: report["totals"]["outputTokens"],
    ),
}


def time_peer(name: str, input_name: str, bench: Bench) -> Figure:
    """Only if it installs, and finds the tokens that siftkit finds."""
    peer, folder = PEERS[name], bench.scratch / "peers" / name
    sessions = bench.path(input_name)
    _install(peer, folder)
    # A home of its own, so that the benchmark's folder is all that there is to read.
    link = folder / "home" / ".pi" / "agent" / "sessions"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(sessions)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "home")}
    command = ["node", *peer.arguments]
    try:
        counted = peer.output_tokens(orjson.loads(output_of(command, environment, folder)))
    except (ValueError, LookupError, TypeError):
        raise Failed("it printed no total") from None
    expected = bench.output_tokens(sessions)
    if abs(counted - expected) > _MOST_DISAGREEMENT * expected:
        raise Failed(f"it counted {counted:,} output tokens of {expected:,}")
    return repeat(command, environment, folder, bench.repeats)


def _install(peer: Peer, folder: Path) -> None:
    stamp = folder / "installed"
    if stamp.is_file() and stamp.read_text() == peer.package:
        return
    folder.mkdir(parents=True, exist_ok=True)
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund"]
    output_of(["npm", "install", "--prefix", ".", *quietly, peer.package], os.environ, folder)
    stamp.write_text(peer.package)
