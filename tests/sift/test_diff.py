from siftkit.sift.stash import stash_key
from tests.sift.samples import STASH_FILE, lines, notice, numbered, output_of

CONTEXT = numbered(" context line {}", 50)
HUNK = "@@ -1,9 +1,9 @@"


def heading(name):
    return [f"diff --git a/{name} b/{name}", f"--- a/{name}", f"+++ b/{name}"]


def test_a_short_diff_is_returned():
    text = lines(heading("a"), HUNK, "+new", CONTEXT[:44])
    assert output_of("diff", text) == text


def test_the_digest_trims_context_and_forgets_modes():
    header, *names = heading("a")
    text = lines("commit 1", header, "new file mode 100755", "index 1..2", names, HUNK)
    text = lines(text, "+new", CONTEXT, "\\ No newline")
    assert output_of("diff", text) == lines(
        ["commit 1", header, "new file mode 100644", *names, HUNK, "+new", *CONTEXT[:2]],
        ["\\ No newline", "[1 files changed, +1 -0 lines]"],
        f"[59 lines compressed to 11. Retrieve full diff: hash={stash_key(text)}]",
    )


def test_notices_are_used_when_they_are_smaller():
    text = lines(heading("a"), HUNK, "-old", CONTEXT)
    assert output_of("diff", text, stash_file=STASH_FILE) == lines(
        heading("a"), HUNK, "-old", CONTEXT[:2], notice(48, 8), ""
    )


def test_a_file_keeps_its_outer_hunks_and_the_best_eight():
    hunks = [[f"@@ -{n} +{n} @@", f"+item{n:02}", " a", " b"] for n in range(13)]
    hunks[10][2] = " TODO"
    kept = [hunks[n] for n in (0, 1, 2, 3, 4, 5, 6, 10, 11, 12)]
    assert output_of("diff", lines(heading("a"), *hunks), query="item11") == lines(
        heading("a"), *kept, "[1 files changed, +13 -0 lines, 3 hunks omitted]"
    )


def test_only_the_twenty_biggest_files_stay_and_in_that_order():
    files = [[*heading(n), HUNK, "+a"] for n in range(21)]
    files[20].append("+b")
    assert output_of("diff", lines(*files)) == lines(
        files[20], *files[:19], "[20 files changed, +21 -0 lines]"
    )


def test_binary_and_renamed_files():
    header = "diff --git a/a b/b"
    text = lines(header, "rename from a", "Binary files a and b differ", CONTEXT)
    assert output_of("diff", text) == lines(
        [header, "rename from a", "Binary files differ", "[1 files changed, +0 -0 lines]"],
        f"[53 lines compressed to 4. Retrieve full diff: hash={stash_key(text)}]",
    )


def test_lock_files_and_whitespace_changes_are_noise():
    text = lines(heading("x/go.sum"), HUNK, CONTEXT, heading("a"), HUNK, "-a = 1", "+\ta=1", "")
    assert output_of("diff", text) == lines(
        [*heading("x/go.sum"), "[diff_noise: lockfile hunks dropped (51 lines)]"],
        [*heading("a"), "[diff_noise: whitespace-only hunks dropped (3 lines)]", ""],
    )


def test_the_digest_loses_the_note_about_noise():
    text = lines(heading("go.sum"), HUNK, CONTEXT * 2, heading("a"), HUNK, "+a", CONTEXT)
    assert output_of("diff", text) == lines(
        heading("go.sum"), heading("a"), HUNK, "+a", CONTEXT[:2], "[2 files changed, +1 -0 lines]"
    )
