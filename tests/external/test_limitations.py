"""What a replay cannot know is said, and is never shown as a saving of $0."""

import socket
from pathlib import Path

import pytest

from tests.cli import run
from tests.external.hosted import needs_pi, tried, tried_extension, working_session

pytestmark = [needs_pi, pytest.mark.one_python]

IMPORTS = """
import { execSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
"""
CUTS = 'pi.on("tool_result", () => ({ content: [{ type: "text", text: "cut" }] }));'
TOOL = """pi.registerTool({ name: "%s", label: "", description: "Gets things. ".repeat(30),
  parameters: { type: "object", properties: {} }, execute: async () => ({ content: [] }) });"""


def swallowing(code):
    return f'pi.on("agent_start", async (_, ctx) => {{ try {{ {code}; }} catch {{}} }});'


CANNOT = {
    "does not load (broken)": 'throw new Error("broken");',
    "blocks 9 calls (bash)": 'pi.on("tool_call", () => ({ block: true }));',
    "rewrites 9 calls": 'pi.on("tool_call", ({ input }) => { input.command += " -s"; });',
    "replaces a recorded tool (bash)": TOOL % "bash",
    "turns off the tool": 'pi.on("session_start", () => pi.setActiveTools(["read"]));',
    "keeps 3 prompts from": 'pi.on("input", () => ({ action: "handled" }));',
    "switches the model": swallowing('await pi.setModel({ ...ctx.model, id: "small" })'),
    "calls a model": swallowing("await ctx.modelRegistry.complete(ctx.model, { messages: [] })"),
    "looks for a key": swallowing("if (!process.env.OPENAI_API_KEY) return"),
    "ended the replay of 1 session (status 9": swallowing("process.exit(9)"),
    "keeps asking": 'pi.on("agent_settled", () => pi.sendUserMessage("More."));',
}
PARTLY = {
    "threw 12 errors (context: oops)": 'pi.on("context", () => { throw new Error("oops"); });',
    "threw 9 errors (tool_call: no)": 'pi.on("tool_call", () => { throw new Error("no"); });',
    "gave 3 warnings (No index)": swallowing('ctx.ui.notify("No index", "warning")'),
    "adds a tool that no recording calls (recall)": TOOL % "recall",
    "starts a program (git)": 'try { execSync("git status"); } catch {}',
    "starts a program (rtk)": swallowing('await pi.exec("rtk", [])'),
    "reads project files (notes.md)": 'existsSync("notes.md");',
    "reads project files (a.py)": swallowing('readFileSync("/project/a.py")'),
    "two runs differed": """pi.on("tool_result", () => (
        { content: [{ type: "text", text: String(Math.random()) }] }));""",
    "never fired and may change requests (before_provider_request)": (
        'pi.on("before_provider_request", ({ payload }) => payload);'
    ),
    "breaks a pair of call and result in 11 requests": """pi.on("context", ({ messages }) => (
        { messages: messages.filter((_, at) => at !== 1) }));""",
    "asks for 3 requests": """pi.on("turn_end", ({ toolResults }) => ({
        entries: toolResults.length ? []
          : [{ type: "custom_message", customType: "x", content: "On." }],
        continue: !toolResults.length }));""",
    "asked the user 3 questions": swallowing('await ctx.ui.confirm("Prune?", "")'),
}


@pytest.mark.parametrize("reason", CANNOT)
def test_cannot(reason):
    row = tried_extension(CUTS + CANNOT[reason], imports=IMPORTS)
    assert (row["verdict"], row["saved_cost"], row["saved_cost_after_retrievals"]) == (
        "cannot",
        None,
        None,
    )
    assert reason in row["reasons"][0]


@pytest.mark.parametrize("reason", PARTLY)
def test_partly(reason):
    row = tried_extension(CUTS + PARTLY[reason], imports=IMPORTS)
    assert (row["verdict"], row["changed"]) == ("partly", 9)
    assert reason in row["reasons"][0]
    assert row["saved_cost"] > 0


@pytest.mark.parametrize(
    "code", ['await fetch("http://127.0.0.1:%d/")', 'connect(%d, "127.0.0.1")']
)
def test_the_network_is_refused_and_noticed(code):
    with socket.create_server(("127.0.0.1", 0)) as server:
        row = tried_extension(swallowing(code % server.getsockname()[1]), imports=IMPORTS)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert row["verdict"] == "cannot"
    assert "uses the network" in row["reasons"][0]


def test_a_folder_without_an_extension_does_not_load():
    Path("empty").mkdir()
    row = tried(working_session().write(), "--extension", "empty")
    assert row["verdict"] == "cannot"
    assert "does not load" in row["reasons"][0]


def test_a_hang_ends_at_the_time_limit():
    row = tried_extension('pi.on("context", () => { for (;;); });', "--time-limit", 1)
    assert (row["verdict"], row["saved_cost"]) == ("cannot", None)
    assert "time limit" in row["reasons"][0]


def test_a_new_tool_costs_its_declaration():
    row = tried_extension(TOOL % "recall")
    assert row["verdict"] == "partly"
    assert row["saved_cost"] < 0


def test_instructions_alone_show_only_their_cost():
    row = tried_extension("""pi.on("before_agent_start", ({ systemPrompt }) => (
        { systemPrompt: `${systemPrompt}\\nBe terse, and leave out all filler words.` }));""")
    assert (row["verdict"], row["cache_breaks"]) == ("cannot", 0)
    assert "only adds instructions" in row["reasons"][0]
    assert row["saved_cost"] < 0


def test_settings_its_own_files_and_the_recorded_clock_are_no_limitation():
    body = """
    existsSync(`${process.env.HOME}/.pi/agent/mine.json`); existsSync(".pi/mine.json");
    pi.on("tool_result", ({ toolCallId }, { cwd }) => {
      if (!existsSync("spill")) mkdirSync("spill");
      writeFileSync(`spill/${toolCallId}`, "");
      console.log("noise", new Date());
      const text = `${cwd}/spill ${new Date().getUTCFullYear()} ${crypto.randomUUID()}`;
      return new Date().toISOString().startsWith("2026-09-21")
        && { content: [{ type: "text", text }] };
    });"""
    row = tried_extension(body, imports=IMPORTS)
    assert (row["verdict"], row["reasons"], row["changed"]) == ("priced", [], 9)


def test_a_whole_output_that_is_gone_is_said():
    built = working_session()
    built.user()
    built.tool("bash", {}, "the end", details={"fullOutputPath": "/gone/pi-bash-1.log"})
    built.reply()
    body = """pi.on("tool_result", ({ details }) => details && ({ content: [
        { type: "text", text: readFileSync(details.fullOutputPath, "utf8").slice(4) }] }));"""
    row = tried_extension(body, session=built, imports=IMPORTS)
    assert (row["verdict"], row["removed_chars"]) == ("partly", 4)
    assert "reads the whole output of 1 command" in row["reasons"][0]


def test_one_that_is_off_names_its_hooks_and_commands_and_can_be_set_up():
    body = """let on = false;
    pi.registerCommand("prune", { handler: async (given) => { on = given === "on"; } });
    pi.on("tool_result", () => on && { content: [] });"""
    row = tried_extension(body)
    assert (row["verdict"], row["saved_cost"]) == ("unchanged", None)
    assert all(word in row["reasons"][0] for word in ("tool_result", "/prune", "--setup"))
    shown = run("try", "session.jsonl", "--extension", "tool.js").out
    assert "$0.00 " not in shown
    assert "Not ranked, which does not mean $0: tool.js" in " ".join(shown.split())
    row = tried_extension(body, "--setup", "/prune on", "--setup", "/typo")
    assert (row["verdict"], row["changed"]) == ("priced", 9)
    assert "/typo" in row["reasons"][-1]
