"""A stage's figures follow its options, and sizes are checked wherever the reserve comes from."""

import json
import os
from pathlib import Path

import pytest

from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.reading import read_sessions
from siftkit.scenario.prepare import prepare, with_notes, with_uses
from siftkit.scenario.simulation import Simulation
from siftkit.stages.sift import Sift
from tests.build import Builder, source_code
from tests.cli import run
from tests.simulate import scenario
from tests.stages.own_stage import Head


@pytest.fixture
def path():
    session = Builder()
    session.user()
    for number in range(4):
        session.tool("read", {"path": f"{number}.py"}, source_code(seed=number))
    session.reply()
    return session.write()


def costs(path, *stacks):
    with open(path, "rb") as stream:
        session, prepared = prepare(next(read_sessions(stream, path)), Catalogue(), None)
    prepared = with_uses(session, prepared)
    for stack in stacks:
        prepared = with_notes(session, prepared, stack)
    model = Simulation(prepared, scenario())
    return [model.costs(scenario(stages=stack)).sum() for stack in stacks]


def test_two_forms_of_a_stage_keep_their_own_figures(path):
    short, long = (Head(head_lines=5),), (Head(head_lines=100),)
    together = costs(path, short, long)
    assert together == [*costs(path, short), *costs(path, long)]
    assert together[0] < together[1]


def test_a_stage_sees_what_each_form_of_the_one_before_left(path):
    short, long = (Head(head_lines=5), Sift()), (Head(head_lines=100), Sift())
    assert costs(path, short, long) == [*costs(path, short), *costs(path, long)]


def set_up_pi(**compaction):
    folder = Path(os.environ["PI_CODING_AGENT_DIR"])
    folder.mkdir()
    (folder / "settings.json").write_text(json.dumps({"compaction": compaction}))


@pytest.mark.parametrize("option", ["--summary-tokens", "--keep-recent-tokens"])
def test_a_size_over_the_window_is_refused_beside_pis_reserve(path, option):
    set_up_pi(reserveTokens=50_000)
    result = run("replay", path, "--policy", "pi", option, 5_000_000)
    assert result.status == 2
    assert f"{option} (5,000,000) must be below the window" in result.err


@pytest.mark.parametrize("key", ["reserveTokens", "keepRecentTokens"])
def test_pis_own_sizes_may_be_meant_for_a_larger_model(path, key):
    set_up_pi(**{key: 400_000})
    assert run("replay", path, "--policy", "pi").status == 0
