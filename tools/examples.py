"""The examples in the docs: finding them, and running each in a scratch folder of its own.

sh       must succeed under `bash -e -o pipefail`
console  `$ command` lines, each followed by all that it prints; `...` stands for any lines
python   must run
toml     must load as siftkit's configuration
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RUN = ("sh", "console", "python", "toml")
ONLY_SHOWN = ("text", "yaml", "json", "shell")
_ANY_LINES = "..."
_COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)\n", re.MULTILINE)
_SHOWN_STATUSES = (0, 1)  # an example may show a check that fails


class ExampleFailed(Exception):
    pass


class Block(NamedTuple):
    page: Path
    line: int  # of the opening fence, from 1
    language: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def needs_shared(self) -> bool:
        """A tokenizer's vocabulary comes from there too, so that nothing is downloaded."""
        return self.language != "toml" and ("../shared" in self.text or "tokenizer" in self.text)


class Exchange(NamedTuple):
    command: str
    output: str

    @property
    def is_abridged(self) -> bool:
        return _ANY_LINES in map(str.strip, self.output.splitlines())

    def matches(self, actual: str) -> bool:
        pattern = "".join(
            "(?:.*\n)*?" if line.strip() == _ANY_LINES else re.escape(line) + "\n"
            for line in tidy(self.output).splitlines()
        )
        return bool(re.fullmatch(pattern, tidy(actual)))


def tidy(output: str) -> str:
    """Without the trailing space that an editor would strip."""
    return "".join(line.rstrip() + "\n" for line in output.rstrip().splitlines())


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page: Path) -> list[Block]:
    return [
        Block(page, token.map[0] + 1, token.info.strip(), token.content)
        for token in MarkdownIt().parse(page.read_text("utf-8"))
        if token.type == "fence" and token.map
    ]


def exchanges(block: Block) -> list[Exchange]:
    before, *parts = _COMMAND.split(block.text)
    if before or not parts:
        raise ExampleFailed(f"{block.place}: a console block must start with `$ command`")
    return list(map(Exchange, parts[::2], parts[1::2]))


def check(block: Block, scratch: Path) -> None:
    if block.language == "console":
        for shown, actual in zip(exchanges(block), console_outputs(block, scratch), strict=True):
            if not shown.matches(actual):
                raise ExampleFailed(
                    f"{block.place}: `{shown.command}` now prints:\n{actual}\n"
                    "Unless it holds `...`, refresh it with: python -m tools.update_examples"
                )
    elif block.language == "toml":
        from siftkit.scenario.config import load_config

        (scratch / "siftkit.toml").write_text(block.text, "utf-8")
        load_config(scratch / "siftkit.toml")
    else:
        runner = [sys.executable] if block.language == "python" else ["bash", "-eo", "pipefail"]
        _run(block, [*runner, "-c", block.text], scratch)


def console_outputs(block: Block, scratch: Path) -> list[str]:
    """The commands share one shell, so that one may set a variable for the next."""
    allowed = "|".join(map(str, _SHOWN_STATUSES))
    script = "exec 2>&1\n" + "".join(
        f"{exchange.command}\ncase $? in {allowed}) printf '\\0' ;; *) exit 2 ;; esac\n"
        for exchange in exchanges(block)
    )
    return _run(block, ["bash", "-c", script], scratch).split("\0")[:-1]


def _run(block: Block, command: list[str], scratch: Path) -> str:
    folder = scratch / "work"
    shutil.copytree(ROOT / "sample_sessions", folder / "sample_sessions")
    if block.needs_shared:
        (scratch / "shared").symlink_to(SHARED)
    done = subprocess.run(
        command,
        cwd=folder,
        env=_environment(scratch),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    if done.returncode:
        raise ExampleFailed(
            f"{block.place}: status {done.returncode}\n{done.stderr or done.stdout}"
        )
    return done.stdout


def _environment(scratch: Path) -> dict[str, str]:
    """A new user's, whose own Pi sessions are the samples."""
    return {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "HOME": str(scratch),
        "PYTHONUTF8": "1",
        # The tests name one, so that the samples are measured once for all the examples.
        "SIFTKIT_CACHE_DIR": os.environ.get("SIFTKIT_CACHE_DIR", ""),
        "PI_CODING_AGENT_SESSION_DIR": "sample_sessions",
        "TIKTOKEN_CACHE_DIR": str(SHARED / "tiktoken-cache"),
    }
