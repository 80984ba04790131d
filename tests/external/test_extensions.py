"""What an extension does to requests, and what that costs."""

import json
from pathlib import Path

import pytest

from tests.build import Builder, prose
from tests.cli import document, rows, run
from tests.external.hosted import (
    TOOLS,
    extension,
    needs_pi,
    tried,
    tried_extension,
    working_session,
)
from tests.generate import session_tree

pytestmark = [needs_pi, pytest.mark.one_python]

WRITE, READ = 3.75e-6, 0.3e-6
IN_FIRST_RESULT = """let requests = 0;
pi.on("context", ({ messages }) => {
  requests++;
  const first = messages.find(({ role }) => role === "toolResult");
  if (first) %s;
});"""


def compacted_session():
    built = working_session()
    kept = built.turn()
    built.compaction(kept, 2000)
    built.turn(3)
    return built


def test_a_sliding_window_breaks_the_cache_and_loses_money():
    path = working_session(turns=4, results=8, tokens=1000).write()
    report = document("try", path, "--extension", TOOLS / "sliding.js", "--by-tool")
    whole = report["total"]
    assert (whole["verdict"], whole["changed"], whole["cache_breaks"]) == ("priced", 22, 22)
    assert whole["saved_cost"] < 0 < whole["saved_tokens"]
    assert [(row["name"], row["saved_cost"]) for row in report["rows"]] == [
        ("bash", pytest.approx(whole["saved_cost"]))
    ]


def test_a_steady_cut_in_context_costs_what_a_stored_one_does():
    path = working_session().write()
    steady = """pi.on("context", ({ messages }) => {
      for (const each of messages) {
        if (each.role === "toolResult") each.content[0].text = each.content[0].text.slice(0, 500);
      }
    });"""
    found = rows("try", path, "--extension", extension(steady), "--command", "head -c 500")
    found = [row for row in found if row["name"] != "sift"]
    for field in ("saved_cost", "saved_cost_cautious"):
        assert found[0][field] == pytest.approx(found[1][field])
    assert [(row["changed"], row["cache_breaks"]) for row in found] == [(9, 0), (9, 0)]


def test_a_message_that_comes_back_breaks_the_cache_twice():
    row = tried_extension(IN_FIRST_RESULT % "if (requests === 5) first.content = []")
    assert (row["changed"], row["cache_breaks"]) == (1, 2)
    assert row["saved_tokens"] == pytest.approx(3000, rel=0.02)


def test_other_text_of_the_same_size_breaks_the_cache():
    row = tried_extension(IN_FIRST_RESULT % "first.content[0].text += requests % 2")
    assert row["cache_breaks"] == 10
    assert row["saved_cost"] < 0


def test_a_stored_insertion_stays_cached_and_a_passing_one_does_not():
    note = json.dumps(prose(500))
    stored = tried_extension(f"""let done = false;
    pi.on("before_agent_start", () => {{
      if (done) return;
      done = true;
      return {{ message: {{ customType: "note", content: {note}, display: false }} }};
    }});""")
    assert (stored["verdict"], stored["changed"], stored["cache_breaks"]) == ("priced", 0, 0)
    assert stored["saved_cost"] == pytest.approx(-500 * (WRITE + 11 * READ), rel=0.05)
    passing = tried_extension(f"""pi.on("context", ({{ messages }}) => (
      {{ messages: [...messages, {{ role: "user", content: {note}, timestamp: Date.now() }}] }}
    ));""")
    assert passing["cache_breaks"] == 11
    assert passing["saved_tokens"] == stored["saved_tokens"]
    assert passing["saved_cost"] < -12 * 500 * WRITE


def test_a_prompt_that_changes_with_each_run_loses_the_cache():
    row = tried_extension("""let runs = 0;
    pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + ++runs }));""")
    assert row["cache_breaks"] == 2
    assert row["saved_cost"] < -20_000 * (WRITE - READ)


def test_dropping_unused_tools_saves_their_declarations():
    row = tried_extension('pi.on("session_start", () => pi.setActiveTools(["bash"]));')
    assert (row["verdict"], row["cache_breaks"]) == ("priced", 0)
    assert row["saved_tokens"] > 12 * 300


def test_dropping_thinking_and_images_saves_what_the_bill_shows():
    built = Builder()
    built.user()
    built.tool("read", {}, prose(1500), content=[{"type": "image", "data": "AA=="}])
    built.reply(prose(900))
    built.entries[-1]["message"]["content"] = [
        {"type": "thinking", "thinking": "", "thinkingSignature": "x" * 999},
        {"type": "text", "text": "Done."},
    ]
    built.turn(1, 10)
    body = """pi.on("context", ({ messages }) => {
      for (const each of messages) each.content = each.content.filter(({ type }) => type !== "%s");
    });"""
    images, thinking = (
        tried_extension(body % kind, session=built) for kind in ("image", "thinking")
    )
    assert images["saved_tokens"] == pytest.approx(3 * 1500, rel=0.05)
    assert thinking["saved_tokens"] == pytest.approx(2 * 900, rel=0.05)


def test_the_loss_of_user_messages_is_said_to_have_no_price():
    row = tried_extension("""pi.on("context", ({ messages }) => (
        { messages: messages.slice(messages.findLastIndex(({ role }) => role === "user")) }));""")
    assert (row["changed"], row["cache_breaks"]) == (6, 2)
    assert row["reasons"][0].startswith("hides 6 results within ten replies")
    assert row["reasons"][1] == "cuts 2 user messages; a replay cannot price what that loses"
    assert (row["verdict"], row["ranked"]) == ("partly", False)


def test_it_sees_usage_after_its_own_cuts():
    compacts = """pi.on("agent_settled", (_, ctx) => {
      if (ctx.getContextUsage().tokens > 50_000) ctx.compact();
    });"""
    cuts = """pi.on("tool_result", ({ content: [{ text }] }) => (
      { content: [{ type: "text", text: text.slice(0, text.length * 0.8) }] }));"""
    built = working_session(turns=6)  # 56,000 tokens at the end, or 45,000 with the cuts
    alone, with_cuts = (tried_extension(compacts + more, session=built) for more in ("", cuts))
    assert (alone["compactions"], with_cuts["compactions"]) == (1, 0)
    assert alone["saved_cost"] < 0  # a model's summary, and no request after it


def test_a_compaction_inside_a_run_is_resumed_and_said():
    body = """let turns = 0;
    pi.on("turn_end", (_, ctx) => { if (++turns === 14) ctx.compact(); });"""
    row = tried_extension(body, session=working_session(turns=8))
    assert (row["verdict"], row["compactions"], row["cache_breaks"]) == ("priced", 1, 1)
    assert row["reasons"] == ["aborted 1 run, which a person would have had to resume"]
    assert row["saved_tokens"] > 0


def test_summarising_each_run_away_by_itself_is_not_ranked():
    body = """pi.on("agent_settled", (_, ctx) => ctx.compact());
    pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => (
      { compaction: { summary: "Gone.", firstKeptEntryId, tokensBefore } }));"""
    row = tried_extension(body, session=working_session(turns=6, tokens=8000))
    assert (row["verdict"], row["ranked"]) == ("partly", False)


def test_a_timer_ends_while_the_user_is_away():
    built = working_session(turns=4)
    built.now += 3600
    built.turn()
    body = """let timer;
    pi.on("input", () => clearTimeout(timer));
    pi.on("agent_settled", (_, ctx) => { timer = setTimeout(() => ctx.compact(), 240_000); });"""
    assert tried_extension(body, session=built)["compactions"] == 1


def test_its_own_summary_stands_for_a_recorded_one_and_calls_no_model():
    built = compacted_session()
    row = tried_extension(
        """pi.on("session_before_compact", ({ preparation: { firstKeptEntryId } }) => (
          { compaction: { summary: "Short.", firstKeptEntryId, tokensBefore: 0 } }));""",
        session=built,
    )
    summaries = document("savings", "session.jsonl")["total"]["estimated_summary_cost"]
    assert row["verdict"] == "priced"
    assert row["saved_cost"] == pytest.approx(summaries + 2000 * (WRITE + 3 * READ), rel=0.05)


def test_a_summary_that_keeps_nothing():
    body = """let turns = 0;
    pi.on("turn_end", () => ++turns === 8 && (
      { entries: [{ type: "compaction", summary: "All.", firstKeptEntryId: null }] }));"""
    assert tried_extension(body)["saved_tokens"] == pytest.approx(4 * 18_000, rel=0.02)


def test_a_cancelled_compaction_keeps_the_context():
    body = 'pi.on("session_before_compact", () => ({ cancel: true }));'
    assert tried_extension(body, session=compacted_session())["saved_tokens"] < -50_000


def test_watching_a_compaction_changes_nothing():
    body = 'pi.on("session_before_compact", () => ({})); pi.on("session_compact", () => {});'
    assert tried_extension(body, session=compacted_session())["verdict"] == "unchanged"


def test_a_package_folder_gets_settings_files_variables_and_flags():
    Path("pack/src").mkdir(parents=True)
    Path("pack/package.json").write_text('{"pi": {"extensions": ["src/main.ts"]}}')
    Path("pack/src/keep.txt").write_text("1")
    body = """pi.registerFlag("keep", { type: "string" });
    const read = (file: string) => Number(readFileSync(file, "utf8"));
    pi.on("tool_result", ({ content: [{ text }] }) => {
      const keep = read(`${import.meta.dirname}/keep.txt`) + read(`${homedir()}/.config/keep`)
        + read("keep.conf") + Number(process.env.KEEP) + Number(pi.getFlag("keep"))
        + pi.getSettings().keep;
      return { content: [{ type: "text", text: text.slice(0, keep) }] };
    });"""
    imports = 'import { readFileSync } from "node:fs"; import { homedir } from "node:os";'
    extension(body, "pack/src/main.ts", imports)
    Path("ten").write_text("10")
    Path("settings.json").write_text('{"keep": 5000, "packages": ["./nowhere"]}')
    row = tried(
        *(working_session().write(), "--extension", "pack", "--extension-flag", "keep=200"),
        *("--extension-file", "~/.config/keep=ten", "--extension-file", "keep.conf=ten"),
        *("--extension-env", "KEEP=300", "--extension-settings", "settings.json"),
    )
    assert (row["name"], row["verdict"], row["reasons"]) == ("pack", "priced", [])
    assert row["removed_chars"] == 9 * (12_000 - 5521)


def test_awkward_sessions_pass_the_proof():
    built = Builder()
    built.reply("Before any prompt.")
    built.user("/not-a-command")
    built.message("user", 2, content="A second prompt, with no reply to the first.")
    built.reply(calls=[("bash", {}), ("odd tool", {"a": 1}), ("bash", {})])
    built.result("one")
    built.add("custom_message", 1, customType="note", content="Between results.", display=True)
    built.result("two")  # and none for the third
    picture = [{"type": "image", "data": "AA=="}, {"type": "text", "text": "See."}]
    built.message("user", 2, content=picture)
    failed = built.reply(stop="error")
    built.edit(failed)
    built.reply(calls=[("bash", {})], stop="length")
    built.result("Cut off.", isError=True)
    built.model = "another"
    first = built.tool("bash", {}, "three")
    built.user("Steering.")
    built.tool("bash", {}, "four")
    built.edit(first, "Edited.")
    built.compaction(first)
    built.reply()
    built.message("bashExecution", 2, command="ls", output="a", exitCode=0)
    built.user()
    for entry in built.entries:
        entry.get("message", {}).pop("timestamp", None)
    trees = [session_tree(seed, turns=25) for seed in range(3)]
    paths = [each.write(f"{number}.jsonl") for number, each in enumerate([built, *trees])]
    body = 'pi.on("context", ({ messages }) => ({ messages: [...messages] }));'
    done = run("try", *paths, "--extension", extension(body), "--format", "jsonl")
    assert "left out" not in done.err
    assert done.rows[-1]["verdict"] == "unchanged"


def test_a_session_that_pi_does_not_reproduce_is_left_out_and_named():
    odd = Builder("odd")
    odd.user()
    odd.reply(calls=[("bash", {})])
    odd.result("ok", toolName="read")  # Pi names a result after its call
    odd.reply()
    paths = working_session().write(), odd.write("odd.jsonl")
    for command in ("try", "apply"):
        done = run(command, *paths, "--extension", TOOLS / "truncate.ts")
        assert done.status == 0
        assert "odd.jsonl: with no extension, Pi departs from the recording at line 5" in done.err
        assert ("Over 1 session," in done.out) or done.out.count('"type":"session"') == 1
    assert run("try", "odd.jsonl", "--extension", TOOLS / "truncate.ts").status == 2
