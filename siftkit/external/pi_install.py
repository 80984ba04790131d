"""Finding Pi's package and its Node, from the `pi` on PATH."""

import os
import shutil
import subprocess
from pathlib import Path

import msgspec
from msgspec import Struct

from siftkit.errors import SettingError
from siftkit.external.processes import ProcessGroup

HOST = Path(__file__).parent / "host"
_INSTALL = (
    "install Node 22.19 or later, then run:"
    " npm install -g --ignore-scripts @earendil-works/pi-coding-agent"
)
_OLDEST_NODE, _OLDEST_PI = (22, 19), (1, 0)
_SECONDS_TO_ANSWER = 60


class PiInstall(Struct, frozen=True, rename="camel"):
    """Says where Pi and Node are installed, and in which versions."""

    node: str
    node_version: str
    folder: str
    version: str

    @property
    def entry(self) -> str:
        """Return the file to load Pi from. Its bundle loads in a third of the time."""
        bundle = Path(self.folder, "dist", "bundle", "index.js")
        return str(bundle if bundle.exists() else Path(self.folder, "dist", "index.js"))


def find_pi() -> PiInstall:
    if not (program := shutil.which("pi")):
        raise SettingError(f"--extension needs Pi, and there is no `pi` on PATH; {_INSTALL}")
    probe = msgspec.json.encode(str(HOST / "probe.cjs")).decode()
    variables = os.environ | {"NODE_OPTIONS": f"--require {probe}"}
    try:
        with ProcessGroup() as group:
            process = group.start([program, "--version"], env=variables, stderr=subprocess.DEVNULL)
            output, _ = process.communicate(timeout=_SECONDS_TO_ANSWER)
        pi = msgspec.json.decode(output.rpartition(b"\n")[2], type=PiInstall)
    except (OSError, subprocess.TimeoutExpired, msgspec.MsgspecError):
        raise SettingError(
            f"--extension needs Pi's npm package under Node, which {program} does not start;"
            f" {_INSTALL}"
        ) from None
    if _release(pi.node_version) < _OLDEST_NODE or _release(pi.version) < _OLDEST_PI:
        raise SettingError(
            f"Pi {pi.version} on Node {pi.node_version} is too old for --extension; {_INSTALL}"
        )
    return pi


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))
