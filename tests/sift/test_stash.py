import os
import pickle

import pytest

from siftkit.sift.stash import (
    ExpiredKey,
    MalformedKey,
    StashError,
    UnknownKey,
    assumed_folder,
    fetch,
    parse_key,
    session_folder,
    stash_key,
    store,
)

KEY = "ea8f163db38682925e4491c5"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


def stored_at(folder, text, time):
    store(folder, {KEY: text})
    os.utime(folder / KEY, (time, time))


def test_the_key_is_the_start_of_the_blake3_hash():
    assert stash_key("hello") == KEY
    assert stash_key("a\ud800") == stash_key("a\ufffd")


@pytest.mark.parametrize("text", [KEY, f" <<stash:{KEY}>>\n", KEY.upper()])
def test_a_key_is_bare_or_a_whole_marker(text):
    assert parse_key(text) == KEY


@pytest.mark.parametrize("text", ["", KEY[1:], KEY + "0", f"<<stash:{KEY}", f"../{KEY}", "g" * 24])
def test_anything_else_is_malformed(text, tmp_path):
    with pytest.raises(MalformedKey, match="expected 24 hex digits"):
        fetch(tmp_path, text, now=0)


@pytest.mark.parametrize(
    ("session_id", "name"),
    [
        (" a-1.b_ ", "a-1.b_"),
        ("a/é", "a_2f__c3a9_"),
        ("", "_"),
        (".", "_2e_"),
        ("..", "_2e__2e_"),
        ("../x", ".._2f_x"),
        ("C:\\x", "C_3a__5c_x"),
        ("\ud800", "_efbfbd_"),
    ],
    ids=ascii,
)
def test_a_session_id_becomes_one_folder_name(session_id, name, tmp_path):
    assert assumed_folder(session_id) == f"/home/user/.pi/agent/sift/{name}"
    assert session_folder(tmp_path, session_id) == tmp_path.resolve() / name


def test_very_long_ids_get_usable_folders_of_their_own(tmp_path):
    first, second = (session_folder(tmp_path, "x" * 5000 + end) for end in "ab")
    stored_at(first, "hello", 0)
    assert first != second
    assert fetch(tmp_path, KEY, now=0) == "hello"


def test_an_original_is_stored_byte_for_byte(tmp_path):
    stored_at(tmp_path / "new" / "session", "é\r\nb\n", 0)
    files = {path.name: path.read_bytes() for path in (tmp_path / "new" / "session").iterdir()}
    assert files == {KEY: b"\xc3\xa9\r\nb\n"}
    assert fetch(tmp_path / "new", KEY, now=0) == "é\r\nb\n"
    assert fetch(tmp_path / "new" / "session", KEY, now=0) == "é\r\nb\n"


@posix_only
def test_only_the_owner_can_read_the_stash(tmp_path):
    folder = tmp_path / "session"
    folder.mkdir(mode=0o755)
    store(folder, {KEY: "hello"})
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / KEY)] == [0o700, 0o600]


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / KEY).mkdir()
    with pytest.raises(OSError):
        store(tmp_path, {KEY: "hello"})
    assert list(tmp_path.rglob("*")) == [tmp_path / KEY]


def test_an_entry_expires_after_half_an_hour_and_is_not_deleted(tmp_path):
    stored_at(tmp_path, "hello", 1000)
    assert fetch(tmp_path, KEY, now=2800) == "hello"
    with pytest.raises(ExpiredKey, match="30 minutes ago") as caught:
        fetch(tmp_path, KEY, now=2801)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path.read_text(), error.age_seconds) == ("hello", 1801)


def test_storing_again_renews(tmp_path):
    stored_at(tmp_path, "hello", 1000)
    store(tmp_path, {KEY: "hello"})
    assert fetch(tmp_path, KEY, now=5000) == "hello"


def test_the_freshest_copy_wins(tmp_path):
    for name, time in ("a", 1000), ("b", 9000), ("c", 2000):
        stored_at(tmp_path / name, name, time)
    assert fetch(tmp_path, KEY, now=9000) == "b"


@pytest.mark.parametrize("root", [".", "missing"])
def test_an_unknown_key(root, tmp_path):
    with pytest.raises(UnknownKey, match=KEY):
        fetch(tmp_path / root, KEY, now=0)


@posix_only
def test_no_link_is_followed_out_of_the_root(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    stored_at(outside, "private", 0)
    root.mkdir()
    (root / "session").symlink_to(outside)
    (root / KEY).symlink_to(outside / KEY)
    (root / "loop").symlink_to(root / "loop")
    with pytest.raises(UnknownKey):
        fetch(root, KEY, now=0)
    with pytest.raises(StashError, match="leads out"):
        session_folder(root, "session")


@posix_only
def test_the_root_itself_may_be_a_link(tmp_path):
    stored_at(tmp_path / "real" / "s", "hello", 0)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    assert session_folder(tmp_path / "link", "s") == tmp_path.resolve() / "real" / "s"
    assert fetch(tmp_path / "link", KEY, now=0) == "hello"
