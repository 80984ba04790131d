"""Each request is billed once, and every report shows the same bill."""

import copy
import json
from pathlib import Path

import pytest

import siftkit
from tests.build import PRICE, Builder, usage
from tests.cli import document, pipe, rows, run
from tests.generate import session_tree
from tests.simulate import bill, usages

CHILD_FILE = "parent/ab12cd34/run-{}/session.jsonl"


def cost(*arguments, **options):
    return document("stats", *arguments, **options)["total"]["cost"]


def family(children=2, with_usage=True, link=True, child_cwd="/project"):
    """The parent's file, each child's file, and the cost of them all."""
    parent, results, files = Builder("parent"), [], []
    for number in range(children):
        child = Builder(f"child-{number}", start=1_790_000_100 + 50 * number, cwd=child_cwd)
        child.turn(1 + number)
        Path("sessions", CHILD_FILE.format(number)).parent.mkdir(parents=True)
        files.append(child.write(f"sessions/{CHILD_FILE.format(number)}"))
        spent = {
            key: sum(each[key] for each in usages(child.data()))
            for key in ("input", "output", "cacheRead", "cacheWrite")
        }
        results.append({"usage": spent | {"cost": bill(child.data())}, "model": "test/test-model"})
        if link:
            results[-1]["sessionFile"] = "C:\\elsewhere\\" + CHILD_FILE.format(number).replace(
                "/", "\\"
            )
    fields = {"details": {"results": results}}
    total = {key: sum(each["usage"][key] for each in results) for key in results[0]["usage"]}
    parent.user()
    parent.tool("subagent", {}, "Done.", **fields)
    parent.reply()
    whole = bill(parent.data()) + total["cost"]
    if with_usage:
        parent.entries[-2]["message"]["usage"] = total | {"cost": {"total": total["cost"]}}
    return parent.write("sessions/parent.jsonl"), files, whole


@pytest.mark.parametrize("with_usage", [True, False])
@pytest.mark.parametrize("link", [True, False])
def test_a_subagent_is_billed_once_whichever_files_are_there(with_usage, link):
    parent, children, whole = family(2, with_usage, link)
    for paths in (["sessions"], [parent], [parent, children[0]], [children[1], parent]):
        assert cost(*paths) == pytest.approx(whole)
        assert document("savings", *paths)["total"]["bill"] == pytest.approx(whole)
    assert cost(stdin=pipe("sessions", ["slim"])) == pytest.approx(whole)


def test_a_subagent_in_another_folder_is_not_billed_to_both_projects():
    _, _, whole = family(child_cwd="/worktree")
    parts = [cost("sessions", "--project", folder) for folder in ("/project", "/worktree")]
    assert sum(parts) == pytest.approx(whole)


def test_a_child_that_two_results_report_is_billed_once():
    parent, _, whole = family(1, with_usage=False)
    lines = Path(parent).read_text().splitlines()
    again = json.loads(lines[3]) | {"id": "again", "parentId": json.loads(lines[-1])["id"]}
    again["message"]["timestamp"] += 60_000
    Path(parent).write_text("\n".join([*lines, json.dumps(again)]))
    assert cost(parent) == pytest.approx(whole) == cost("sessions")


def test_replies_copied_under_new_ids_are_billed_once():
    session = Builder()
    session.turn(2)
    for entry in session.entries:
        entry["message"]["responseId"] = f"response-{entry['id']}"
    expected, copies = bill(session.data()), copy.deepcopy(session.entries)
    for entry in copies:
        entry.update(id=f"c{entry['id']}", parentId=entry["parentId"] and f"c{entry['parentId']}")
    first = session.write("first.jsonl")
    session.entries += copies
    assert cost(session.write()) == pytest.approx(expected)
    session.entries, session.header["id"] = copies, "another"
    assert cost(first, session.write()) == pytest.approx(expected)


def test_a_fork_owns_the_same_under_any_narrowing():
    Path("sessions").mkdir()
    session = session_tree(2)
    session.write("sessions/parent.jsonl")
    copied = bill(session.data())
    session.header |= {"id": "fork", "timestamp": "2027-01-01T00:00:00.000Z", "cwd": "/elsewhere"}
    session.turn()
    session.write("sessions/fork.jsonl")
    own, narrowed = bill(session.data()) - copied, ["--project", "/elsewhere"]
    assert cost("sessions", *narrowed) == pytest.approx(own)
    assert cost(stdin=pipe("sessions", ["slim", *narrowed])) == pytest.approx(own)


def test_one_hour_writes_cost_double_at_list_price():
    session = Builder(provider="anthropic", model="claude-sonnet-4-6")
    session.user()
    free = usage(0, 0, 0, 1000, dict.fromkeys(session.rates, 0))
    session.reply(usage=free | {"cacheWrite1h": 400})
    assert cost(session.write()) == pytest.approx(400 * 6e-6 + 600 * 3.75e-6)


def test_a_reply_without_usage_has_an_unknown_cost():
    session = Builder()
    session.turn()
    session.user()
    session.reply(usage=usage())
    for command in ("stats", "savings", "replay", "compare"):
        assert "unknown" in document(command, session.write())["verdict"]


@pytest.mark.parametrize("options", [[], ["--price", PRICE]])
def test_every_report_shows_the_bill_of_stats(options):
    paths = [session_tree(seed, turns=25).write(f"{seed}.jsonl") for seed in range(4)]
    expected = cost(*paths, *options)
    assert document("savings", *paths)["total"]["estimated_summary_cost"] > 0
    for command in ("savings", "replay", "compare", "tune", "sections"):
        report = document(command, *paths, *options)
        assert report["total"]["bill"] == pytest.approx(expected)
        assert f"${expected:.2f}" in report["verdict"]
        assert "as re" not in run(command, *paths, *options).out.replace("as recorded' ", "")


def test_a_sessions_share_is_of_its_own_bill():
    paths = [session_tree(seed).write(f"{seed}.jsonl") for seed in (1, 2)]
    for row in rows("savings", *paths, "--by-session"):
        assert row["share_of_bill"] == pytest.approx(row["saved_cost"] / row["bill"])


def test_a_price_can_be_given_for_one_model():
    priced, local = Builder("priced"), Builder("local", start=1_790_050_000, model="llama3:8b")
    local.rates = dict.fromkeys(local.rates, 0)
    for session in (priced, local):
        session.turn()
    paths = [priced.write("a.jsonl"), local.write("b.jsonl")]
    rates = "input=6,output=30,cacheRead=0.6,cacheWrite=7.5"
    assert cost(*paths, "--price", f"LLaMa3:8b:{rates}") == pytest.approx(3 * bill(priced.data()))
    both = ["--price", PRICE.replace("15", "15.0"), "--price", f"llama:{rates}"]
    assert cost(*paths, *both) == pytest.approx(3 * bill(priced.data()))
    assert siftkit.stats(paths, price={"llama": rates}).total["cost"] == pytest.approx(
        cost(*paths, *both)
    )


@pytest.mark.parametrize("sign", ["entry", "provider", "folder"])
def test_no_docs_section_is_assumed_for_a_relative(sign):
    session = Builder()
    session.turn(3)
    assert rows("sections", session.write())
    folder = Path(".openclaw" if sign == "folder" else "elsewhere")
    folder.mkdir()
    if sign == "entry":
        session.add("model_usage", provider="test", model="test-model", usage=usage(10, 10))
    elif sign == "provider":
        session.reply(provider="openclaw", model="delivery-mirror", usage=usage())
    assert rows("sections", session.write(folder / "session.jsonl")) == []
