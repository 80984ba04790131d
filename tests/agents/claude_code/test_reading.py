"""What Claude Code's files cost, in the forms that the recordings lack."""

import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftkit.agents.claude_code.reader import read_sessions as read_claude_code
from siftkit.history.reading import read_sessions
from siftkit.session import kinds, limits
from siftkit.session.containers import Transcript
from tests.agents.claude_code.claude_lines import Lines
from tests.cli import document, run
from tests.shared import SAMPLES

SAMPLE = SAMPLES / "claude-code" / "late-labels.jsonl"


def total(*arguments, stdin=None):
    return document("stats", *arguments, stdin=stdin)["total"]


def session_of(lines):
    (session,) = read_sessions(io.BytesIO(lines.data), "made up")
    return session


def parent_and_child():
    parent = Lines().user().reply(1000, call=("Agent", {}))
    parent.result("Found.", toolUseResult={"agentId": "a1"}).reply(2000).total(7100, 35)
    return parent, Lines(second=1, agentId="a1", isSidechain=True).user().reply(4000)


@given(st.lists(st.lists(st.integers(1, 999), min_size=1, max_size=3), min_size=1, max_size=5))
@settings(max_examples=40, deadline=None)
def test_each_reply_is_billed_once_at_its_greatest_usage(replies):
    lines = Lines().user()
    for number, outputs in enumerate(replies):
        for output in outputs:
            lines.reply(output=output, key=f"msg{number}")
        lines.add("something-new").user()
    lines.lines += lines.lines
    billed = [each.usage.output for each in session_of(lines).entries if each.usage]
    assert billed == list(map(max, replies))


@given(st.data())
@settings(max_examples=150, deadline=None)
def test_a_field_of_any_type_leaves_a_sound_session(data):
    lines = parent_and_child()[0].compact(2000).reply(500)
    record = data.draw(st.sampled_from(lines.lines))
    while isinstance(record[key := data.draw(st.sampled_from(sorted(record)))], dict):
        if not record[key] or data.draw(st.booleans()):
            break
        record = record[key]
    record[key] = data.draw(st.sampled_from([None, True, -1, 1e300, "", "x", [], [[]], {}]))
    for session in read_sessions(io.BytesIO(lines.data), "made up"):
        for position, entry in enumerate(session.entries):
            assert entry.parent < position
            assert isinstance(entry.content.text, str)


def test_prices_of_long_writes_and_fast_service():
    writes = {
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000},
    }
    usual = (2000 * 6.25 + 1000 * 10 + 10 * 25) / 1e6
    assert total(stdin=Lines().user().reply(0, **writes).data)["cost"] == pytest.approx(usual)
    fast = Lines().user().reply(0, speed="fast", **writes)
    assert total(stdin=fast.data)["cost"] == pytest.approx(6 * usual)


def test_a_cloud_name_has_the_list_price_and_an_unknown_model_is_named():
    cloud = Lines().user().reply(model="us.anthropic.claude-opus-4-7-v1:0")
    assert total(stdin=cloud.data)["cost"] == pytest.approx(0.00525)
    unknown = run("stats", stdin=Lines().user().reply(model="home-brew").data)
    assert "home-brew" in unknown.err
    assert "unpriced" in unknown.out


def test_an_advisor_is_extra_and_the_last_iteration_is_the_context():
    counts = [("message", 400), ("advisor_message", 900), ("message", 600)]
    iterations = [{"type": kind, "input_tokens": n, "output_tokens": 5} for kind, n in counts]
    lines = Lines().user().reply(1000, iterations=iterations)
    assert total(stdin=lines.data)["input_tokens"] == 1900
    assert (
        next(each for each in session_of(lines).entries if each.usage).usage.request.prompt == 600
    )


@pytest.mark.parametrize("place", ["s1/subagents", "s1/subagents/workflows/w", ".", None])
def test_a_subagent_is_counted_once_wherever_its_file_is(tmp_path, place):
    parent, child = parent_and_child()
    file = parent.save(tmp_path / "in/s1.jsonl")
    if place:
        child.save(tmp_path / "in" / place / "agent-a1.jsonl")
    assert total(file)["input_tokens"] == 7100
    # A child in another place leaves the parent's side requests unknown.
    assert total(tmp_path / "in")["input_tokens"] == (7000 if place == "." else 7100)


def test_a_subagent_lies_under_its_parent(tmp_path):
    parent, child = parent_and_child()
    parent.save(tmp_path / "in/s1.jsonl")
    child.save(tmp_path / "in/s1/subagents/agent-a1.jsonl")
    assert "1 session and 1 subagent session" in run("stats", tmp_path / "in").out


def test_a_running_session_chosen_alone_includes_its_subagents(tmp_path):
    parent, child = parent_and_child()
    parent.lines.pop()  # the total is written only at the exit
    file = parent.save(tmp_path / "in/s1.jsonl")
    child.save(tmp_path / "in/s1/subagents/agent-a1.jsonl")
    for choice in (
        [file],
        [file.parent],
        [file.parent, "--last"],
        [file.parent, "--session", "s1"],
    ):
        assert total(*choice)["input_tokens"] == 7000, choice


def test_a_total_under_another_name_of_the_model_is_not_added_again():
    lines = Lines().user().reply(1000).total(1000, 10, model="my-gateway-alias")
    assert total(stdin=lines.data)["input_tokens"] == 1000


def test_a_total_pays_for_a_summary_whose_record_is_absent():
    lines = Lines().user().reply(9000).compact(9000).user().reply(2000).total(20_500, 520)
    found = document("replay", "--policy", "recorded", stdin=lines.data)["total"]
    assert found["estimated_summary_cost"] == 0
    assert found["cost"] == pytest.approx((20_500 * 5 + 520 * 25) / 1e6)


def test_a_bill_without_final_counts_is_called_a_lower_bound():
    result = run("stats", stdin=Lines().user().reply(stop=None).data)
    assert "at least" in result.out
    assert "lower bound" in result.err
    assert "lower bound" not in run("stats", stdin=Lines().user().reply().data).err


def test_a_file_that_starts_midway_is_billed_but_not_replayed():
    lines = Lines(version="2.1.7")
    for number in range(5):
        lines.user().reply(120_000 + 20 * number)
    result = run("replay", "--compact-at", 100_000, "--format", "json", stdin=lines.data)
    found = json.loads(result.data)["total"]
    assert (found["compactions"], found["cost"]) == (0, pytest.approx(found["bill"]))
    assert "middle of a conversation" in result.err


def test_going_back_leaves_a_side_branch():
    lines = Lines().user().reply()
    fork_point = lines.parent
    lines.user("A wrong turn.").reply()
    lines.parent = fork_point
    entries = session_of(lines.user("A better one.").reply()).entries
    assert entries[-2].parent == entries[-4].parent


def test_the_loss_rule_sees_edits_and_reads_without_line_numbers():
    edit = {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 2"}
    lines = Lines().user().reply(call=("Read", {})).result("     1→x = 1\n2\ty = 3")
    *_, read, reply = session_of(lines.reply(call=("Edit", edit))).entries
    assert read.content.unnumbered == "x = 1\ny = 3"
    (call,) = reply.content.calls
    assert (call.edits, call.commands) == ([("x = 1", "x = 2")], ["a.py"])


def test_a_report_keeps_no_screenshot():
    image = {"type": "image", "source": {"media_type": "image/png", "data": "A" * 20_000}}
    lines = Lines().user([image]).reply(call=("Read", {})).result([image])
    (session,) = read_claude_code(Transcript(io.BytesIO(lines.data), "made up", keeps_images=False))
    held = [each for each in session.entries if each.content.images]
    assert [(each.content.images[0].data, each.lines) for each in held] == [("", [])] * 2


def test_only_what_the_user_typed_is_a_prompt():
    lines = Lines().user().user("Note.", isMeta=True).user("<command-name>/cost</command-name>")
    lines.user("Done.", origin={"kind": "task-notification"}).reply()
    lines.add("attachment", attachment={"type": "queued_command", "prompt": "Also this."})
    prompts = [each.content.text for each in session_of(lines).entries if each.kind == kinds.USER]
    assert prompts == ["Go on.", "Also this."]


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: json.dumps(list(map(json.loads, data.splitlines())), indent=2).encode(),
        lambda data: data + b'{"parentUuid":"torn',
    ],
)
def test_files_as_people_save_them(save):
    data = SAMPLE.read_bytes()
    assert total(stdin=save(data)) == total(stdin=data)


def test_a_file_without_messages_is_no_damage(tmp_path):
    Lines().user().reply().save(tmp_path / "in/s1.jsonl")
    (tmp_path / "in/s2.jsonl").write_text('{"type":"summary","summary":"Old","leafUuid":"u"}\n')
    assert total(tmp_path / "in", "--strict")["requests"] == 1


def test_a_reply_without_a_uuid_is_still_billed():
    lines = Lines().user().reply(1000)
    del lines.lines[-1]["uuid"]
    assert total(stdin=lines.data)["input_tokens"] == 1000


def test_too_many_lines_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINES", 3)
    result = run("stats", stdin=Lines().user().reply().user().reply().data)
    assert result.status
    assert "limit of 3 lines" in result.err


def test_last_finds_the_newest_session(tmp_path):
    Lines("old").user().reply(1000).save(tmp_path / "in/old.jsonl")
    Lines("new", second=99).user().reply(2000).save(tmp_path / "in/new.jsonl")
    assert [each["id"] for each in document("stats", tmp_path / "in", "--last")["rows"]] == ["new"]


def test_a_new_record_of_summaries_is_not_hidden_by_the_cache(tmp_path):
    file = tmp_path / SAMPLE.name
    file.write_bytes(SAMPLE.read_bytes())
    without = total(file)["cost"]
    (record,) = SAMPLE.parent.rglob("*.record")
    copy = tmp_path / record.relative_to(SAMPLE.parent)
    copy.parent.mkdir(parents=True)
    copy.write_bytes(record.read_bytes())
    assert total(file)["cost"] == total(SAMPLE)["cost"] > without


def test_redacting_leaves_no_text():
    secret = "hunter2secret"
    lines = Lines(cwd=f"/{secret}").user(secret).reply(call=("Bash", {"command": secret}))
    lines.result(secret).reply(call=(secret, {})).lines.pop()
    lines.lines.append({"type": "ai-title", "aiTitle": secret})
    result = run("redact", stdin=lines.compact(900).reply().data)
    assert result.status == 0
    assert secret not in result.out


@pytest.mark.parametrize(
    "command",
    [
        *(["stats", view] for view in ("--by-turn", "--misses", "--accuracy", "--context")),
        *(["savings", "--by-tool"], ["compare"], ["replay"], ["tune"], ["mask"], ["compact"]),
        ["report", "-o", "page.html"],
        ["try", "--command", "head -c 300"],
    ],
    ids=" ".join,
)
def test_every_command_works(command):
    result = run(*command, SAMPLE)
    assert result.status == 0, result.err
