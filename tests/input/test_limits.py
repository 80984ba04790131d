"""Input past a limit is refused by name, without being read to its end."""

import gzip
import io

import pytest

from siftkit.errors import InputError
from siftkit.history.reading import read_sessions, sessions_in
from siftkit.session import limits
from siftkit.session.find import Source
from siftkit.session.jsontext import dumps
from tests.cli import rows, run
from tests.input.examples import as_lines, objects, outputs, saved, short, zstd

SESSION = short().data()


class Endless(io.RawIOBase):
    def __init__(self, start, filler):
        self.waiting, self.filler = start, filler * 4096

    def readable(self):
        return True

    def readinto(self, buffer):
        data = self.waiting or self.filler
        size = min(len(data), len(buffer))
        buffer[:size], self.waiting = data[:size], data[size:]
        return size


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", limits.MIB)
    monkeypatch.setattr(limits, "MAX_LINES", 100_000)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (SESSION, b"x", "line 10 is over the limit of 1 MiB"),
        (b"", b"\0", "line 1 is over the limit of 1 MiB"),
        (SESSION, b"\n", "more than the limit of 100,000 lines"),
        (SESSION, b"junk\n", "more than the limit of 10,000 damaged lines"),
        (b"<html>", b"x", "not JSON lines is over the limit of 1 MiB"),
        (b"", gzip.compress(b" " * 99_999 + b"\n"), "the limit of 200 times its size"),
        (b"", zstd.compress(b" " * 99_999 + b"\n"), "the limit of 200 times its size"),
        (b"", b'{"type":"other"}\n', "does not begin as any agent's"),
    ],
    ids=["line", "zeros", "lines", "damage", "page", "bomb", "zstd-bomb", "foreign"],
)
def test_endless_input_is_refused(start, filler, message):
    with pytest.raises(InputError, match=message):
        list(read_sessions(io.BufferedReader(Endless(start, filler)), "endless"))


def test_decompressed_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 1000)
    result = run("stats", saved(gzip.compress(SESSION)))
    assert result.status == 2
    assert "session.jsonl: it decompresses to more than the limit of" in result.err


def nested(depth):
    return SESSION.replace(b'"make"', b"[" * depth + b"1.0" + b"]" * depth, 1)


@pytest.mark.parametrize(
    ("command", "depth"), [("savings", 1100), ("sift", 1100), ("stats", 1_000_000)]
)
def test_nesting_past_the_limit(command, depth):
    """Plain `stats` passes over a message's content, and may not notice a little too much."""
    result = run(command, saved(nested(depth)))
    assert (result.status, result.err) == (
        2,
        "error: session.jsonl: line 3: JSON is nested deeper than the limit of 1024 levels\n",
    )


def test_nesting_within_the_limit_goes_through_every_command():
    assert {status for status, _, _ in outputs(saved(nested(1000))).values()} == {0, 1}


def test_a_large_image_is_read_and_passed_on():
    entries = objects(short())
    image = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 2**21}
    entries[1]["message"]["content"].append(image)
    path = saved(as_lines(entries))
    assert image["data"] in run("slim", path).out
    assert rows("stats", path) == rows("stats", saved(SESSION))


def test_a_line_of_false_starts_is_one_warning():
    result = run("stats", saved(SESSION + b'{"a" ' * 200_000))
    assert (result.status, result.err.count("\n")) == (0, 1)


def test_a_report_holds_no_images_in_memory():
    entries = objects(short())
    image = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 2**10}
    entries[1]["message"]["content"].append(image)
    (session,) = sessions_in(Source(str(saved(as_lines(entries))), True, None))
    assert [each.data for each in session.entries[0].content.images] == [""]
    assert b"QUJD" not in dumps(session.entries[0].record)
