import random
from itertools import combinations, product

import pytest
from msgspec.structs import replace

from benchmarks.shapes import write_shape
from siftkit.engine.compaction.replay import replay, run_policy
from siftkit.engine.compaction.summaries import summary_size
from siftkit.engine.ledger.loss import FULL
from siftkit.engine.policies.optimal import hindsight, search
from siftkit.engine.policies.optimal.plan import ScheduledPolicy
from tests.build import Builder
from tests.cli import rows
from tests.generate import session_tree
from tests.shared import SHARED, needs_shared
from tests.simulate import scenario, simulation


def rank(outcome):
    return int(outcome.overflows.sum()), float(outcome.costs.sum())


def every_schedule(branch, limit, keep):
    """Every moment at which a policy may compact, once per request, with every cut allowed."""
    choices = {}
    for point in branch.checkpoints:
        sums = branch.estimates.sums(point.depth)
        choices[point.depth] = [
            cut
            for cut in branch.cuts
            if 0 < cut <= point.depth and sums[point.depth + 1] - sums[cut] >= keep
        ]
    for count in range(limit + 1):
        for depths in combinations(sorted(choices), count):
            for cuts in product(*(choices[depth] for depth in depths)):
                if (
                    list(cuts) == sorted(set(cuts))
                    and len({branch.replies[each] for each in depths}) == count
                ):
                    yield dict(zip(depths, cuts, strict=True))


@pytest.mark.parametrize("seed", [*range(40), 73, 88, 117, 118, 150])
def test_the_optimum_equals_brute_force(seed):
    chance = random.Random(seed)
    limit = 1 + seed % 2
    chosen = scenario(
        policy="optimal",
        max_compactions=limit,
        keep_recent_tokens=chance.choice([0, 300, 1500]),
        summary_tokens=chance.choice([20, 150]),
        window=chance.choice([9000, 14_000, 200_000]),
        sift=seed % 4 == 0,
    )
    model = simulation(session_tree(seed, turns=7 if limit == 1 else 2).data())
    branch, settings = model.branch(chosen), chosen.settings
    summary = summary_size(branch.ledger, settings.summary_tokens)
    schedules = every_schedule(branch, limit, settings.keep_recent_tokens)
    best = min(rank(replay(ScheduledPolicy(branch, each), summary)) for each in schedules)
    assert rank(run_policy(branch, settings)) == pytest.approx(
        min(best, _recorded_rank(branch, settings)), abs=1e-9
    )


def _recorded_rank(branch, settings):
    recorded = run_policy(branch, replace(settings, policy="recorded"))
    tails = [each.kept_estimate for each in recorded.on_active_branch]
    fits = len(tails) <= settings.max_compactions and all(
        tail >= settings.keep_recent_tokens for tail in tails
    )
    return rank(recorded) if fits else (float("inf"), 0)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("policy", ["dp", "pi", "recorded"])
def test_no_policy_beats_it_within_its_limits(seed, policy):
    settings = scenario(
        policy=policy, window=30_000, reserve_tokens=10_000, keep_recent_tokens=2500
    ).settings
    branch = simulation(session_tree(seed, turns=30).data()).branch(scenario())
    outcome = run_policy(branch, settings)
    tails = [each.kept_estimate for each in outcome.on_active_branch]
    limits = replace(
        settings,
        policy="optimal",
        max_compactions=len(tails),
        keep_recent_tokens=min(tails, default=0),
    )
    best = run_policy(branch, limits)
    overflows, cost = rank(outcome)
    assert rank(best) <= (overflows, cost + 1e-9)
    assert len(best.on_active_branch) <= len(tails)
    assert all(each.kept_estimate >= min(tails) for each in best.on_active_branch)


def test_the_command_keeps_to_the_limits():
    path = session_tree(1, turns=30).write()
    found = rows(
        "replay",
        path,
        "--policy",
        "optimal",
        "--max-compactions",
        2,
        "--keep-recent-tokens",
        4000,
        "--summary-tokens",
        200,
    )
    made = [row for row in found if row["decision"] == "compact"]
    assert len(made) == 2
    assert min(row["kept_tokens"] for row in made) >= 4000


def _best(branch, settings, limit, with_loss=False):
    summary = summary_size(branch.ledger, settings.summary_tokens)
    schedule = search.best_schedule(branch, settings, summary, limit, with_loss)
    return replay(ScheduledPolicy(branch, schedule), summary, charge=FULL if with_loss else None)


@pytest.mark.parametrize("seed", range(8))
def test_the_size_of_a_block_changes_nothing(seed, monkeypatch):
    chosen = scenario(keep_recent_tokens=1000, summary_tokens=150, window=30_000)
    branch = simulation(session_tree(seed, turns=40).data()).branch(chosen)
    usual = rank(_best(branch, chosen.settings, 5))
    monkeypatch.setattr(hindsight, "_BLOCK_MOMENTS", 3)
    monkeypatch.setattr(hindsight, "_BLOCK_ROWS", 2)
    assert rank(_best(branch, chosen.settings, 5)) == pytest.approx(usual, abs=1e-6)


@pytest.mark.parametrize("limit", [30, 45, 10_000])
def test_a_long_session_is_near_the_optimum_and_within_the_limits(limit, monkeypatch, tmp_path):
    write_shape("compactions", tmp_path / "long.jsonl", 200)
    chosen = scenario(keep_recent_tokens=1000, window=100_000)
    branch = simulation((tmp_path / "long.jsonl").read_bytes()).branch(chosen)
    near = _best(branch, chosen.settings, limit)
    monkeypatch.setattr(search, "_MOMENTS", 10**9)
    monkeypatch.setattr(search, "_MOST_COUNTS", 300)
    exact = _best(branch, chosen.settings, min(limit, 300))
    assert not near.overflows.any()
    assert len(near.compactions) <= limit
    assert min(each.kept_estimate for each in near.compactions) >= 1000
    assert near.costs.sum() == pytest.approx(exact.costs.sum(), rel=0.01)


@needs_shared
def test_counting_loss_finds_a_schedule_that_is_cheaper_after_loss():
    chosen = scenario(keep_recent_tokens=3000)
    branch = simulation((SHARED / "sessions/real/opus-two-compactions.jsonl").read_bytes()).branch(
        chosen
    )
    summary = summary_size(branch.ledger, None)
    blind = search.best_schedule(branch, chosen.settings, summary, 6, with_loss=False)
    blind_cost = replay(ScheduledPolicy(branch, blind), summary, charge=FULL).costs.sum()
    assert _best(branch, chosen.settings, 6, with_loss=True).costs.sum() < 0.95 * blind_cost


def test_the_search_plans_with_the_size_of_summary_that_is_charged():
    session = Builder()
    for _ in range(30):
        session.turn(2, 2000)

    def cost(**size):
        chosen = scenario(policy="optimal", max_compactions=3, **size)
        return simulation(session.data()).replay(chosen).costs.sum()

    assert cost(usual_summary_tokens=40_000) == cost(summary_tokens=40_000)
