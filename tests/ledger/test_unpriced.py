"""Usage without a price, and the ways to give it one."""

import json
import shlex
from pathlib import Path

import pytest

from siftkit.agents.pi.models import user_catalogue
from tests.build import RATES, Builder, usage
from tests.cli import document, pipe, run

FREE = dict.fromkeys(RATES, 0.0)


def history(*unpriced, priced="paid-model"):
    session = Builder(model=priced, provider="local")
    session.turn(0)
    session.rates = FREE
    for session.model in unpriced:
        session.turn(2)
    return session


def pasted(said):
    (line,) = [each for each in said.splitlines() if "--price" in each]
    return shlex.split(line[line.index("--price") :])


@pytest.mark.parametrize("command", [["stats"], ["stats", "-v"], ["savings"], ["replay"]])
@pytest.mark.parametrize(
    "models",
    [["qwen"], ["paid"], ["qwen3:8b", "qwen3"], ["My Model (large)", *"abcd"], ["Qwen", "qwen"]],
)
def test_the_line_prices_the_unpriced_models_and_no_other(command, models):
    path = history(*models).write()
    before, said = document("stats", path)["total"], run(*command, path).err
    assert all(f"local/{model}".lower() in said.lower() for model in models)
    after = document("stats", path, *pasted(said))["total"]
    assert (after["unpriced_tokens"], after["repriced_tokens"]) == (0, before["unpriced_tokens"])
    assert after["cost"] > before["cost"] > 0


def test_a_tools_own_usage_can_be_priced_alone():
    session = Builder()
    session.user()
    session.tool("search", {}, "Found.", usage=usage(1000, 100, rates=FREE))
    options = pasted(run("stats", path := session.write()).err)
    assert options == ["--price", "Tools/summaries:input=3,output=15"]
    assert document("stats", path, *options)["total"]["repriced_tokens"] == 1100


def test_a_rate_that_is_never_used_need_not_be_given():
    session = Builder()
    session.user()
    session.reply(usage=usage(1_000_000, 100_000, rates=FREE))
    path, price = session.write(), ["--price", "input=2,output=10"]
    assert document("stats", path, *price)["total"]["cost"] == pytest.approx(3)
    assert document("savings", stdin=pipe(path, ["sift", *price]))["total"]["bill"] == 3


@pytest.mark.parametrize("command", ["stats", "savings", "replay", "sift"])
def test_a_rate_that_is_used_must_be_given(command):
    result = run(command, history("qwen").write(), "--price", "qwen:input=1,output=2,cacheWrite=0")
    assert result.status == 2
    assert "--price lacks cache_read, which local/qwen uses" in result.err


@pytest.mark.parametrize("view", [[], ["--by-turn"], ["--misses"], ["--context"], ["--dearest"]])
def test_the_verdict_says_when_most_tokens_are_unpriced(view):
    session = history("qwen")
    session.model, session.rates = "paid-model", RATES
    session.reply(read=0)
    session.model, session.rates = "qwen", FREE
    session.turn(4)
    assert "Most of the usage" in document("stats", *view, session.write())["verdict"]


def test_the_verdict_counts_a_small_unpriced_part():
    session = history()
    session.reply(model="qwen", usage=usage(10, 1, rates=FREE))
    assert document("stats", session.write())["verdict"].endswith(" plus 11 unpriced tokens.")


@pytest.mark.parametrize(
    "view", ["--by-model", "--by-turn", "--misses", "--context", "--dearest", "--accuracy", "-v"]
)
def test_missing_usage_is_neither_free_nor_a_matter_of_price(view):
    session = Builder()
    session.user()
    session.reply(calls=[("bash", {})], usage=usage())
    session.result("word " * 2000)
    session.reply(usage=usage())
    result = run("stats", view, session.write())
    assert result.status == 0
    assert "$0.00" not in result.out + result.err
    assert "--price" not in result.out + result.err


def test_an_override_prices_a_model_of_no_catalogue_and_gives_it_no_window():
    Path("agent").mkdir()
    provider = {"modelOverrides": {"qwen": {"cost": RATES}}}
    Path("agent/models.json").write_text(json.dumps({"providers": {"local": provider}}))
    session, paid = Builder(provider="local", model="qwen"), Builder()
    session.rates = FREE
    for each in (session, paid):
        each.turn()
    right = document("stats", paid.write("paid.jsonl"))["total"]["cost"]
    for data in (session.data(), pipe(session.write(), ["redact"])):
        found = document("replay", "--agent-dir", "agent", stdin=data)
        assert found["total"]["bill"] == pytest.approx(right)
        assert "(not in the catalogue)" in " ".join(found["notes"])


def test_only_models_that_pi_lists_are_stated():
    arn = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
    overrides = {name: {"contextWindow": 5000} for name in ("claude-sonnet-4-6", "gpt-5.5", "x")}
    providers = {"anthropic": {"modelOverrides": overrides}, "aws": {"models": [{"id": arn}]}}
    Path("models.json").write_text(json.dumps({"providers": providers}))
    stated = user_catalogue(Path())[0].stated
    assert [each.context_window for each in stated("anthropic/claude-sonnet-4-6")] == [5000]
    assert [each.id for each in stated("aws/abc", True)] == [arn]
    assert stated("anthropic/gpt-5.5") == stated("anthropic/x") == []
    assert stated("anthropic/claude-sonnet-4-6", True) == []
