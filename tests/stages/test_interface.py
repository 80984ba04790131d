"""Anyone's stage is priced, charged, piped and shown as the built-in ones are."""

import random
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import siftkit
from siftkit.engine.ledger.changes import FROM_THE_START, Changes, Rewrite
from siftkit.engine.ledger.trace import Edit, Size
from siftkit.stages import stage as interface
from siftkit.stages.mask import Mask
from siftkit.stages.sift import Sift
from siftkit.stages.slim import Slim
from tests.build import Builder, source_code
from tests.cli import pipe, rows
from tests.generate import session_tree
from tests.simulate import entries, simulation
from tests.stages.own_stage import Head

NONE = {"sift": False, "slim": False, "policy": "recorded"}
SMALL = {"window": 30_000, "keep_recent_tokens": 2000, "summary_tokens": 600}
STAGES = [Sift(), Slim(), Mask(mask_keep=2, mask_trigger=4000, mask_min_free=1000), Head()]


@pytest.fixture
def path():
    session = Builder()
    session.user()
    session.tool("read", {"path": "orders.py"}, source_code(20))
    session.turn(8, 50)
    old = "order.total += rate(0, 7, 11) * order.amount"
    session.tool("edit", {"path": "orders.py", "oldText": old, "newText": ""}, "Edited.")
    session.reply()
    return session.write()


def staged(path, *stages):
    for number, each in enumerate(stages):
        options = {}
        if isinstance(each, interface.ReplayableStage):
            each, options = each.name, interface.values_of(each)
        Path(f"{number}.staged").write_bytes(b"".join(siftkit.stage(each, path, **options)))
        path = f"{number}.staged"
    return path


def test_a_new_stage_needs_no_other_edit(path):
    assert len(Path(__file__).with_name("own_stage.py").read_text().splitlines()) < 40
    (row,) = direct = siftkit.savings(path, stages=[Head()], **NONE).rows
    assert (row["name"], row["retrievals"], row["risky_edits"]) == ("head", 1, 1)
    assert row["saved_cost"] > max(row["saved_cost_after_retrievals"], 0)
    written = staged(path, Head())
    assert entries(Path(written).read_bytes())[3]["message"]["content"][0]["text"].count("\n") == 4
    assert rows("savings", written) == direct
    later = rows("savings", stdin=pipe(written, ["slim"], ["compact"]))
    assert [each["name"] for each in later] == ["head", "docs", "compaction"]


def test_registering_it_gives_its_switch_its_options_and_its_scenario(path, monkeypatch):
    monkeypatch.setattr(interface, "_registered", interface.registered())
    interface.register(Head)
    expected = siftkit.savings(path, stages=[Head(head_lines=9)], **NONE).rows
    assert siftkit.savings(path, head=True, head_lines=9, **NONE).rows == expected
    Path("siftkit.toml").write_text("head = true\nhead-lines = 9\n")
    assert rows("savings", path, "--no-sift", "--no-slim", "--policy", "recorded") == expected
    (row,) = rows("compare", path, "--scenario", "head")
    assert (row["what_if"], row["saved_cost"]) == (True, expected[0]["saved_cost"])
    Path("out.jsonl").write_bytes(b"".join(siftkit.stage("head", path, head_lines=9)))
    assert rows("savings", "out.jsonl") == expected


@pytest.mark.parametrize("seed", range(6))
def test_any_two_stages_compose_and_the_pipe_equals_the_options(seed):
    path = session_tree(seed, turns=20).write()
    for first, second in permutations(STAGES, 2):
        if isinstance(first, Mask):
            continue
        direct = siftkit.savings(path, stages=[first, second], **NONE | SMALL | {"policy": "dp"})
        piped = siftkit.savings(staged(path, first, second), policy="dp", **SMALL)
        assert [row["name"] for row in piped.rows] == [row["name"] for row in direct.rows]
        for key in ("saved_tokens", "saved_cost", "saved_cost_after_retrievals"):
            assert piped.total[key] == pytest.approx(direct.total[key]), (first, second)
        assert direct.total["saved_cost_after_retrievals"] <= direct.total["saved_cost"] + 1e-9


def some_changes(model, chance, parity):
    results = [at for at, step in enumerate(model.trace.steps) if step.tool and at % 2 == parity]
    requests = model.ledger.requests
    rewritten = chance.sample(results, len(results) // 2)
    edited = {}
    for target in set(results) - set(rewritten):
        later = [at for at in requests if at > target and model.ledger.tree.is_ancestor(target, at)]
        if later:
            reply = chance.choice(later)
            edited[reply] = (*edited.get(reply, ()), Edit(target, Size(chance.randint(1, 20))))
    head = {at: chance.randint(-50, 50) for at in (FROM_THE_START, *chance.sample(requests, 2))}
    return Changes({at: Rewrite(Size(chance.randint(1, 20))) for at in rewritten}, edited, head)


@pytest.mark.parametrize("seed", range(20))
def test_the_changes_of_two_stages_add_up(seed):
    model, chance = simulation(session_tree(seed, turns=20).data()), random.Random(seed)
    first, second = (some_changes(model, chance, parity) for parity in (0, 1))
    alone = [
        model.price(each).priced.prompt - model.recorded.priced.prompt for each in (first, second)
    ]
    for both in (first + second, second + first):
        together = model.price(both).priced.prompt - model.recorded.priced.prompt
        assert np.abs(together - sum(alone)).max() <= 2


def test_what_one_stage_hid_stays_hidden_after_the_next():
    first, second = (
        Changes({1: Rewrite(Size(size), keeps)})
        for size, keeps in ((9, frozenset({1, 2})), (5, None))
    )
    assert (first + second).rewrites == {1: Rewrite(Size(5), frozenset({1, 2}))}
