import pytest

from siftkit.agents.pi.prompt import split_docs
from siftkit.session.prompt import OMIT_MARKER
from tests.build import Builder, prose
from tests.cli import document, pipe, rows, run
from tests.simulate import entries

DOCS = (
    "Pi documentation (read only when the user asks about pi itself):\n"
    "- Main documentation: /opt/pi/README.md\n- Additional docs: /opt/pi/docs\n"
    f"- Examples: /opt/pi/examples\n- {prose(200)}\n- Always read pi .md files in full"
)
SECTIONS = {"preamble": prose(50), "docs": f"<docs>\n{DOCS}\n</docs>", "skills": prose(100)}


def with_prompt(sections=SECTIONS, turns=3):
    session = Builder(head=0)
    session.system(sections, ["read", "write"])
    for _ in range(turns):
        session.turn()
    return session


def docs_row(session, *options):
    return rows("savings", session.write(), "--no-sift", "--policy", "recorded", *options)[0]


def test_sections():
    found = {row["name"]: row for row in rows("sections", with_prompt().write())}
    assert {name: row["kind"] for name, row in found.items()} == dict.fromkeys(
        SECTIONS, "section"
    ) | {"read": "tool", "write": "tool"}
    docs = found["docs"]
    assert docs["tokens"] == pytest.approx(len(SECTIONS["docs"]) / 4, rel=0.1)
    assert docs["cost"] == pytest.approx(docs["tokens"] * (3.75e-6 + 5 * 0.3e-6), rel=0.005)
    assert docs["saved_cost"] == pytest.approx(docs_row(with_prompt())["saved_cost"])


def test_the_stage_leaves_the_marker_and_then_there_is_nothing_to_save():
    assert entries(pipe(with_prompt().write(), ["slim"]))[1]["message"]["sections"] == SECTIONS | {
        "docs": OMIT_MARKER
    }
    row = docs_row(with_prompt(SECTIONS | {"docs": OMIT_MARKER}))
    assert (row["saved_cost"], row["achieved_cost"]) == (
        0,
        pytest.approx(305 * (3.75e-6 + 5 * 0.3e-6)),
    )


def test_other_sections_and_tools():
    path = with_prompt().write()
    message = entries(pipe(path, ["slim", "--section", "skills", "--section", "write"]))[1][
        "message"
    ]
    assert (list(message["sections"]), [tool["name"] for tool in message["toolsAdded"]]) == (
        ["preamble", "docs"],
        ["read"],
    )
    assert "no section skils" in run("slim", path, "--section", "skils").err


def test_a_custom_prompt_has_no_docs():
    assert docs_row(with_prompt({"preamble": prose(300)}))["saved_tokens"] == 0


def test_the_size_is_assumed_and_labelled_where_no_prompt_is_stored():
    session = Builder()
    session.turn()
    report = document("sections", session.write())
    assert [(row["name"], row["tokens"], row["assumed"]) for row in report["rows"]] == [
        ("docs", 244, True)
    ]
    assert "assumed" in report["verdict"]


def test_the_block_is_found_in_a_prompt_without_sections():
    assert split_docs(f"Intro\n\n{DOCS}\n- my own rule") == ("Intro\n- my own rule", DOCS)
    assert split_docs(f"Intro\n\n<docs>\n{DOCS}\n</docs>\n\nEnd")[0] == "Intro\n\nEnd"
    for quoted in (f"```\n{DOCS}\n```", f"<notes>\n{DOCS}\n</notes>"):
        assert split_docs(quoted) == (quoted, "")
    session = Builder()
    session.message("system", 300, content=f"Intro\n\n{DOCS}")
    session.turn()
    assert entries(pipe(session.write(), ["slim"]))[1]["message"]["content"] == "Intro"


@pytest.mark.parametrize(
    ("question", "path"),
    [("/pi how do themes work?", "a.md"), ("Themes?", "/opt/pi/docs/themes.md")],
)
def test_a_run_that_needs_the_docs_is_charged_as_a_pi_run(question, path):
    session = with_prompt()
    session.user(question)
    session.tool("read", {"path": path}, prose(2000))
    session.reply()
    session.turn()
    row = docs_row(session)
    block_twice, run_written_again = 290 * (3.75e-6 + 0.3e-6), 2015 * (3.75e-6 - 0.3e-6)
    assert row["saved_cost"] - row["saved_cost_after_retrievals"] == pytest.approx(
        block_twice + run_written_again, rel=0.05
    )


def test_a_miss_that_new_docs_caused_goes_with_them():
    session = with_prompt()
    session.message(
        "system", 0, content="", sections={"docs": SECTIONS["docs"].replace("/opt", "/usr")}
    )
    session.cached = 0
    session.turn()
    assert docs_row(session)["saved_cost"] > 3000 * (3.75e-6 - 0.3e-6)
