"""Finding the user's sessions and catalogue, and keeping the keys in it secret."""

import json
import os
from pathlib import Path

import pytest

from siftkit.agents.pi.models import user_catalogue
from tests.build import RATES, Builder
from tests.cli import rows, run
from tests.input.examples import REPORTS, STAGES, short

KEY = "made-up-key-1234567890"
COST = {"input": 0, "output": 1e6, "cacheRead": 0, "cacheWrite": 0}  # a dollar a token
MODEL = {"id": "test-model", "contextWindow": 50_000, "cost": COST, "headers": {"x-key": KEY}}


@pytest.fixture
def agent():
    folder = Path(os.environ["PI_CODING_AGENT_DIR"])
    folder.mkdir()
    return folder


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def custom(*models, **more):
    return {"providers": {"test": {"apiKey": KEY, "models": models, **more}}}


def recorded_as_free():
    session = Builder()
    session.rates = dict.fromkeys(RATES, 0.0)
    session.turn()
    return session.write()


def test_the_order_in_which_the_session_folder_is_chosen(monkeypatch, tmp_path):
    def reads(folder, *options):
        put(f"{folder}/--project--/s.jsonl", short().data().decode())
        (row,) = rows("stats", *options)
        return Path(row["file"]).resolve() == tmp_path / folder / "--project--/s.jsonl"

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    assert reads(".pi/agent/sessions")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "~/moved")
    assert reads("moved/sessions")
    assert reads("named/sessions", "--agent-dir", "named")
    put("moved/settings.json", {"sessionDir": "~/users"})
    assert reads("users")
    put(".pi/settings.json", {"sessionDir": "projects"})
    assert reads("projects")
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "variables")
    assert reads("variables")


def test_without_a_pi_folder(agent, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    result = run("savings")
    assert result.status == 2
    assert result.err.startswith(f"error: no session found: {agent / 'sessions'} does not exist")


def test_the_users_catalogue_prices_what_was_recorded_as_free(agent):
    (before,) = rows("stats", recorded_as_free())
    put(agent / "models.json", custom(MODEL))
    (after,) = rows("stats", "session.jsonl")
    assert (before["cost"], after["cost"]) == (0, after["output_tokens"])
    assert before["unpriced_tokens"] == after["list_priced_tokens"] > 0
    assert "window 50,000" in run("replay", "session.jsonl", "-v").err


@pytest.mark.parametrize(("modified", "counts"), [(4e12, True), (1e12, False), (None, False)])
def test_the_fetched_catalogue_counts_only_if_newer(agent, modified, counts):
    put(agent / "models-store.json", {"test": {"lastModified": modified, "models": [MODEL]}})
    assert bool(user_catalogue(agent)[0].find("test", ("test-model",))) == counts


def test_overrides_merge_by_field(agent):
    put(agent / "models-store.json", {"test": {"lastModified": 4e12, "models": [MODEL]}})
    overrides = {"test-model": {"cost": {"input": 7}}, "unlisted": {"contextWindow": 1}}
    put(agent / "models.json", custom(modelOverrides=overrides))
    listing = user_catalogue(agent)[0].find("test", ("test-model",))
    assert (listing.context_window, listing.cost.input, listing.cost.output) == (50_000, 7, 1e6)


BROKEN = {
    "syntax": f'{{"providers": {{"test": {{"apiKey": "{KEY}" "a"}}}}}}',
    "price": custom(MODEL | {"cost": {"input": KEY}}),
    "negative": custom(MODEL | {"cost": {"input": -1e6}}),
    "window": custom(MODEL, modelOverrides={"test-model": {"contextWindow": KEY}}),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_catalogue_is_left_out_and_never_quoted(agent, name):
    put(agent / "models.json", BROKEN[name])
    result, strict = run("stats", "-v", short().write()), run("stats", "--strict", "session.jsonl")
    assert (result.status, strict.status) == (0, 2)
    assert result.err.startswith(f"warning: {agent / 'models.json'}: ")
    assert KEY not in result.err + strict.err


def test_no_key_is_printed_or_stored(agent):
    put(agent / "models.json", custom(MODEL, modelOverrides={"test-model": {"apiKey": KEY}}))
    path = recorded_as_free()
    commands = [*STAGES, *([*each, "--format", "json"] for each in [*REPORTS, ["tune"]])]
    results = [run(*command, "--agent-dir", agent, path) for command in commands]
    records = [file.read_bytes() for file in Path(os.environ["SIFTKIT_CACHE_DIR"]).iterdir()]
    assert records
    assert {result.status for result in results} == {0, 1}
    assert not [each for each in results if KEY in each.out + each.err]
    assert not [record for record in records if KEY.encode() in record]


def test_the_catalogue_is_read_as_pi_reads_it(agent):
    put(
        agent / "models.json",
        """{ // the gateway
        "providers": {"test": {"baseUrl": "http://a//b,]", "models": [
            {"id": "/home/ann/a.gguf", "contextWindow": 120000.0,}, // local
        ],}}} // end""",
    )
    catalogue, faults = user_catalogue(agent)
    assert not faults
    for name in ("/home/ann/a.gguf", "a.gguf"):
        assert catalogue.find("test", (name,)).context_window == 120_000


def test_a_fault_after_a_comment_is_found_at_its_line(agent):
    put(agent / "models.json", "{ // é\n\n? }")
    assert user_catalogue(agent)[1] == [f"{agent / 'models.json'}: not valid JSON at line 3"]
    put(agent / "models.json", "//\n" + "[" * 10**5)
    assert "not valid JSON" in user_catalogue(agent)[1][0]


def test_settings_may_have_no_comments(agent):
    put(agent / "settings.json", "{\n// mine\n}")
    assert "settings.json: not valid JSON at line 2" in run("stats").err
