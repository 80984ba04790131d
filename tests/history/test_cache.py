import os
import subprocess
import time
from pathlib import Path

import pytest

from siftkit.history import file_versions, reading, workers
from siftkit.history.cache import Cache
from siftkit.history.cached_work import FileTask
from tests.build import START, Builder, source_code
from tests.cli import COMMAND, rows, run
from tests.generate import session_tree


@pytest.fixture
def folder():
    return Path(os.environ["SIFTKIT_CACHE_DIR"])


@pytest.fixture
def parsed(monkeypatch):
    """The files that get parsed."""
    files, read = [], reading.read_sessions
    monkeypatch.setattr(
        reading,
        "read_sessions",
        lambda stream, file, **more: files.append(file) or read(stream, file, **more),
    )
    return files


def test_a_second_run_parses_only_what_is_new(parsed):
    paths = [session_tree(seed).write(f"{seed}.jsonl") for seed in (1, 2)]
    first = rows("savings", *paths)
    assert rows("savings", *paths) == first
    rows("compare", *paths, "--dp-check-threshold", 0.1, "--sift-exclude", "read")
    assert sorted(parsed) == paths
    session_tree(3).write(paths[1])
    assert rows("savings", *paths) == rows("savings", *paths, "--no-cache") != first
    assert (parsed[2], sorted(parsed[3:])) == (paths[1], paths)


@pytest.fixture
def hashed(monkeypatch):
    """The files that get hashed."""
    files, digest = [], file_versions.digest_of
    monkeypatch.setattr(file_versions, "digest_of", lambda path: files.append(path) or digest(path))
    return files


def test_a_file_is_hashed_until_it_has_settled(hashed, monkeypatch):
    path = session_tree(1).write()
    monkeypatch.setattr(file_versions, "SETTLING_SECONDS", 3600)
    first = rows("stats", path)
    assert (rows("stats", path), len(hashed)) == (first, 2)
    monkeypatch.setattr(file_versions, "SETTLING_SECONDS", -1)
    assert (rows("stats", path), rows("stats", path), len(hashed)) == (first, first, 3)


def test_no_worker_starts_when_all_is_cached(monkeypatch):
    monkeypatch.setattr(file_versions, "SETTLING_SECONDS", -1)
    monkeypatch.setattr("siftkit.history.scheduling._BYTES_WORTH_WORKERS_TO_MEASURE", 0)
    paths = [session_tree(seed).write(f"{seed}.jsonl") for seed in range(4)]
    first = rows("savings", *paths, "--jobs", 2)
    monkeypatch.delattr(workers.Workers, "_start_one")
    assert rows("savings", *paths, "--jobs", 2) == first


def test_the_later_passes_of_tune_follow_the_files_and_the_settings(monkeypatch):
    def write(name, turns, start):
        session = Builder(name, start=START + start)
        for _ in range(turns):
            session.turn(4, 2000)
        return session.write(f"{name}.jsonl")

    paths = [write("a", 20, 0), write("b", 18, 10**5)]
    first = rows("tune", *paths)
    with monkeypatch.context() as patch:
        patch.delattr(FileTask, "_compute")
        assert rows("tune", *paths) == first
    dearer = ("tune", *paths, "--summary-tokens", 9000)
    assert rows(*dearer) == rows(*dearer, "--no-cache") != first
    write("b", 22, 10**5)
    assert rows("tune", *paths) == rows("tune", *paths, "--no-cache") != first


def test_a_command_adds_to_the_notes_that_another_took(parsed):
    path = session_tree(1).write()
    rows("savings", path, "--no-slim")
    slim = rows("savings", path, "--no-sift")
    both = rows("savings", path)
    assert len(parsed) == 2
    assert slim == rows("savings", path, "--no-sift", "--no-cache")
    assert both == rows("savings", path, "--no-cache")


@pytest.mark.parametrize("settling", [-1, 3600])
def test_a_change_that_keeps_the_size_and_time_is_seen(settling, monkeypatch):
    monkeypatch.setattr(file_versions, "SETTLING_SECONDS", settling)
    path = Path(session_tree(1).write())
    first, status = rows("stats", path), path.stat()
    time.sleep(0.02)  # a tick of the file system's clock
    path.write_bytes(path.read_bytes().replace(b'"input":0', b'"input":7'))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rows("stats", path) != first


def test_settings_are_part_of_the_key(monkeypatch):
    path = session_tree(1).write()
    first = rows("savings", path)
    monkeypatch.setenv("SIFT_EXCLUDED_TOOLS", "read")
    assert first != rows("savings", path) == rows("savings", path, "--no-cache")


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"\xff"]
)
def test_damage_changes_no_result(folder, damage):
    path = session_tree(1).write()
    first = run("savings", path)
    for record in folder.iterdir():
        record.write_bytes(damage(record.read_bytes()))
    assert run("savings", path) == first


def test_records_that_were_swapped_are_ignored(folder):
    paths = [session_tree(seed).write(f"{seed}.jsonl") for seed in (1, 2)]
    first = rows("stats", *paths)
    other, *rest = sorted(folder.iterdir(), key=lambda record: -record.stat().st_size)
    for record in rest:
        record.write_bytes(other.read_bytes())
    assert rows("stats", *paths) == first


def test_an_unwritable_cache_changes_no_result(folder):
    path = session_tree(1).write()
    expected = run("savings", path, "--no-cache")
    assert not folder.exists()
    folder.write_text("a file in the way")
    assert run("savings", path) == expected


def test_it_holds_no_transcript_text(folder):
    session = Builder("hush-id", cwd="/hush-project")
    session.system({"docs": "hush in the prompt"})
    session.user("hush from the user")
    session.tool("read", {"path": "hush.py"}, source_code().replace("order", "hush"))
    session.tool(
        "edit", {"oldText": "hush.total += rate(0, 7, 11) * hush.amount", "newText": "hush"}, "hush"
    )
    session.reply("hush from the model")
    for command in (
        ["savings", "--by-tool"],
        ["replay"],
        ["compare"],
        ["stats"],
        ["sections"],
        ["tune"],
    ):
        assert run(*command, session.write()).status == 0
    records = [record.read_bytes() for record in folder.iterdir()]
    assert len(records) > 6
    assert not any(b"hush" in data for data in records)


def test_it_is_bounded_and_keeps_what_was_used_last(folder):
    cache = Cache(str(folder))
    keys = [cache.key(number) for number in range(10)]
    for number, key in enumerate(keys):
        cache.put(key, bytes(10_000))
        os.utime(folder / f"{key}.record", (number, number))
    cache.get(keys[0])
    cache.trim(35_000)
    assert {record.stem for record in folder.iterdir()} == {keys[0], keys[8], keys[9]}


def test_trimming_deletes_only_what_siftkit_wrote(folder):
    cache = Cache(str(folder))
    key = cache.key("own")
    cache.put(key, b"numbers")
    others = ["talk.recording.mp4", "a.record", "a" * 40 + ".record", ".a.record.0123456789ab.part"]
    abandoned, in_progress = (f".{key}.record.{digit * 12}.part" for digit in "01")
    for name in [*others, abandoned]:
        (folder / name).write_bytes(bytes(50_000))
        os.utime(folder / name, (1, 1))
    (folder / in_progress).touch()
    cache.trim(10_000)
    assert set(os.listdir(folder)) == {*others, in_progress, f"{key}.record"}
    cache.trim(0)
    assert set(os.listdir(folder)) == {*others, in_progress}


def test_runs_at_the_same_time_agree():
    path = session_tree(1).write()
    command = [*COMMAND, "savings", path, "--format", "jsonl"]
    runs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert {each.communicate()[0] for each in runs} == {
        run("savings", path, "--format", "jsonl", "--no-cache").data
    }


@pytest.mark.parametrize("settling", [-1, 3600])
def test_a_record_depends_on_every_file_that_is_read_for_it(parsed, settling, monkeypatch):
    path, side_file = session_tree(1).write(), Path("side.json")
    side_file.write_text("1")
    monkeypatch.setattr(file_versions, "SETTLING_SECONDS", settling)
    monkeypatch.setattr(file_versions, "files_read_for", lambda path: [path, str(side_file)])
    first = rows("savings", path)
    assert (rows("savings", path), len(parsed)) == (first, 1)
    side_file.write_text("22")
    assert (rows("savings", path), len(parsed)) == (first, 2)


def test_a_first_stats_imports_no_numpy():
    command = [*COMMAND, "stats", session_tree(1).write()]
    environ = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run(command, env=environ, capture_output=True, check=True).stderr
    assert b"siftkit.history.history" in imports
    assert b"numpy" not in imports
