"""Only what looks like a name is taken from a transcript as one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftkit.agents.pi.prompt import prompt_patch, replayed
from siftkit.engine.ledger.catalogue import BUNDLED
from siftkit.session.names import NOT_A_NAME, model_name, name_of, part_name

NAMES = [
    *("bash", "project_context", "mcp__github__create_pull_request", "server.tool", "jira:search"),
    *("github/list-issues", "@acme/lint", "listS3BucketObjectVersions", "検索", "खोजें", "größe"),
    "mcp__0b7e6c1a-93d2-4f6e-8a55-1c2d3e4f5a6b__search",
]
NO_NAMES = [
    *('bash command="ls"', "echo hunter2", "TOKEN=abc", "/home/ann/notes", "src/plan.md", "./go"),
    *(
        "ann:pw@host",
        "https://example.com",
        "bash\n",
        "a" * 129,
        "read<arg>x",
        "x\ud800",
        "a\u202eb",
    ),
    *("ghp_16C7e42F292c6912E7710c838347Ae178B4a", "AKIAIOSFODNN7EXAMPLE", "C:\\Users\\ann"),
]
MODELS = {
    "/home/ann/models/qwen3-8b.gguf": "qwen3-8b.gguf",
    "C:\\Users\\Ann Lee\\models\\phi-4.gguf": "phi-4.gguf",
    "~/mlx/Qwen3-8B/": "Qwen3-8B",
    "ann/qwen.gguf": "qwen.gguf",
    "Users/ann/models/qwen": "qwen",
    "/srv/hub/models--Qwen--Qwen3-8B/snapshots/9c925d64d7": "models--Qwen--Qwen3-8B",
    "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0": (
        "us.amazon.nova-pro-v1:0"
    ),
    "projects/acme-prod/locations/us/publishers/google/models/gemini-2.5-pro": "gemini-2.5-pro",
    "projects/123456789012/locations/us/endpoints/8812345678901234": "x",
    "https://acme.example/openai/deployments/gpt-5?api-version=1": "gpt-5",
    "accounts/acme/models/tuned": "tuned",
    "accounts/fireworks/models/kimi-k3#accounts/acme/deployments/1": (
        "accounts/fireworks/models/kimi-k3"
    ),
    "ft:gpt-4o-mini-2024-07-18:acme:support:9xYz": "ft:gpt-4o-mini-2024-07-18",
    "gpt-4o.ft-b044a9d3cf9c4228b5d393567f693b83-acme": "gpt-4o.ft",
    "curl -H 'Key: 1' /a/b/c": NOT_A_NAME,
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays(name):
    assert name_of(name) == part_name(name) == name


@pytest.mark.parametrize("text", NO_NAMES, ids=ascii)
def test_anything_else_gets_one_label(text):
    assert name_of(text) == NOT_A_NAME


@pytest.mark.parametrize(("raw", "shown"), MODELS.items())
def test_a_model_loses_its_folders_and_its_owner(raw, shown):
    assert model_name(raw) == shown == model_name(shown)


def test_public_models_and_providers_stay():
    listed = json.loads(BUNDLED.read_bytes())
    others = ["claude-sonnet-4@20250514", "hf.co/unsloth/Qwen3:Q4_K_M", "opus[1m]", "LM Studio"]
    for name in [*others, *(model["id"] for model in listed)]:
        assert model_name(name) == name
    for provider in {model["provider"] for model in listed}:
        assert name_of(provider) == model_name(provider) == provider


@given(st.text(alphabet="ab1/\\.:~@- ft#é"))
def test_cleaning_twice_changes_nothing(text):
    for clean in (name_of, part_name, model_name):
        assert clean(clean(text)) == clean(text)


def test_two_parts_without_a_name_are_both_counted():
    tools = [{"name": "run this"}, {"name": "run that"}]
    message = {"sections": {"a b": "one", "c d": "two"}, "toolsAdded": tools}
    assert len(prompt_patch(message)) == 4
    assert replayed([message])["toolsAdded"] == tools
