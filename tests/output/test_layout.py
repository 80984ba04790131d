"""Tables fit their width, and names stay whole."""

import fcntl
import os
import pty
import struct
import subprocess
import termios

from siftkit.render.layout import laid_out, width_of
from tests.build import Builder
from tests.cli import COMMAND, run

TOOL = "mcp__github_enterprise__create_pull_request_review_comment"


def test_a_long_name_stays_whole_and_its_figures_follow():
    body = [[TOOL, "1,000,000", "$12.00"], ["bash", "5", "$1.00"]]
    assert laid_out(
        ["text", "figure", "figure"], ["tool", "n", "cost"], body, 60, summed=False
    ) == [
        "tool                                               n    cost",
        "-----------------------------------------  ---------  ------",
        TOOL,
        "                                           1,000,000  $12.00",
        "bash                                               5   $1.00",
    ]


def test_words_give_way_before_a_name_does():
    body = [["a-name-of-twenty-six-chars", "words that can be put on the next line", "1"]]
    lines = laid_out(["text", "text", "figure"], ["a", "b", "c"], body, 50, summed=False)
    assert lines[2:] == [
        "a-name-of-twenty-six-chars  words that can be    1",
        "                            put on the next",
        "                            line",
    ]


def test_paths_lose_folders_and_labels_words():
    body = [["some/deep/folder/file.jsonl", "Fix the login form again", "1"]]
    lines = laid_out(["path", "label", "figure"], ["a", "b", "c"], body, 39, summed=False)
    assert lines[2].split("  ")[0] == ".../file.jsonl"
    assert "Fix the login..." in lines[2]


def test_wide_characters_line_up():
    lines = laid_out(["text", "figure"], ["a", "b"], [["検索", "1"], ["ab", "2"]], 80, summed=True)
    assert set(map(width_of, lines)) == {7}


def test_a_wider_terminal_is_used():
    session = Builder(model="a-model-whose-name-goes-on-and-on-for-a-very-long-time")
    session.turn()
    arguments = ["stats", "--by-model", session.write()]
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    subprocess.run([*COMMAND, *arguments], stdout=theirs, check=True, timeout=120)
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    assert max(map(len, shown.splitlines())) > 100
    assert max(map(len, run(*arguments).out.splitlines())) <= 80
