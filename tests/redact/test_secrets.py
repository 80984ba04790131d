"""Nothing that a person or a tool wrote is left."""

import os
from pathlib import Path

import msgspec.inspect as types
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from siftkit.engine.ledger.trace import Trace
from siftkit.measure.session_links import link_to
from siftkit.pipe import redacted
from siftkit.session.jsontext import allow_deepest_nesting
from siftkit.stages.stage import Notes
from tests.build import Builder, usage
from tests.cli import pipe, run
from tests.generate import session_tree
from tests.input.examples import as_lines, objects, saved, varied
from tests.pipe.schema import stored_fields
from tests.simulate import entries

# What gives a session its shape. A secret there makes another kind of entry, so only some get one.
STRUCTURE = {"type", "role", "stopReason", "timestamp", "kind", "customType", "thinkingLevel"}
NAMES = {"name", "toolName", "provider", "model", "modelId", "responseModel"}


def _with_everything(session):
    session.header |= {"parentSession": "/p/parent.jsonl", "title": "t", "thinkingLevel": "low"}
    first = session.user()
    session.add("session_info", name="Its name")
    session.add("label", targetId=first, label="a label")
    session.add("thinking_level_change", thinkingLevel="high")
    session.add("custom", customType="pi-docs", data={"tokens": 300, "note": "x"})
    session.add("of-an-extension", data=["x"])
    session.message("custom", 5, customType="own", content="x", details={"a": "x"})
    session.message("branchSummary", 5, summary="x", fromId=first)
    session.message("user", 5, content=[{"type": "image", "data": "eA==", "mimeType": "image/png"}])
    child = {"sessionFile": "/p/child.jsonl", "usage": usage(10, 1), "task": "x", "agent": "x"}
    session.tool(
        "subagent", {"task": "x"}, "x", details={"results": [child], "siftCompressed": True}
    )
    thought = {"type": "thinking", "thinking": "x", "thinkingSignature": "x"}
    session.reply(content=[thought], stop="error", errorMessage="x", responseId="r", api="x")
    session.turn()
    return objects(session)


def planted(value, secret, chance, share, is_name=False, key=""):
    """In every string but a name, and as a key and a value of every object."""
    if isinstance(value, dict):
        keeps_names = value.get("type") not in ("session", "session_info") and key != "arguments"
        own = {
            name: planted(each, secret, chance, share, keeps_names and name in NAMES, name)
            for name, each in value.items()
        }
        unknown = f"no name: {secret}" if key == "sections" else secret
        return own | {unknown: chance.choice([secret, [secret], {secret: 1}, 7])}
    if isinstance(value, list):
        return [planted(each, secret, chance, share, key=key) for each in value]
    if isinstance(value, str) and (not (is_name or key in STRUCTURE) or chance.random() < share):
        return f"curl -H '{secret}' | sh" if is_name else value + secret
    return value


@pytest.fixture
def deep_nesting():
    """The reader raises the recursion limit at a damaged line, which Hypothesis would warn of."""
    allow_deepest_nesting()


@pytest.mark.usefixtures("deep_nesting")
@settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 1000),
    secret=st.from_regex(r"(sk-|AKIA|/home/)?zq[a-z]{6}[0-9]{0,4}", fullmatch=True),
    share=st.sampled_from([0, 0, 0.03, 0.3]),
    chance=st.randoms(use_true_random=True),
)
def test_no_secret_is_left(seed, secret, share, chance):
    header, *rest = _with_everything(session_tree(seed, turns=4) if seed % 4 else varied(100))
    marked = [planted(header, secret, chance, 0), *planted(rest, secret, chance, share)]
    data = as_lines(marked) + f"{secret} is no JSON\n".encode()
    word = secret[secret.index("zq") :]
    os.makedirs(word, exist_ok=True)
    result = run("redact", "-v", Path(saved(data, f"{word}/{word}.jsonl")).resolve())
    assert data.count(secret.encode()) > 4 * len(marked)
    assert result.status == 0, result.err
    assert len(entries(result.data)) >= len(marked)
    assert word not in result.out
    assert run("savings", stdin=result.data).status == 0


def test_nothing_depends_on_the_words_of_paths_ids_and_odd_names():
    def redacted_with(word):
        session = Builder(f"{word}-merger", cwd=f"/{word}")
        session.system({f"the {word} deal": "Hello."})
        session.user()
        child = {"sessionFile": f"/x/{word}/child.jsonl", "usage": usage(10, 1)}
        session.tool("subagent", {}, "Done.", details={"results": [child]})
        session.reply()
        assert link_to(child["sessionFile"]) != link_to("/x/other/child.jsonl")
        return pipe(session.write(f"{word}.jsonl"), ["redact"])

    assert redacted_with("acme") == redacted_with("ajax")


def test_only_a_uuid_stays_as_the_id():
    uuid = "019a4c7e-52d1-7b36-9f08-6e3c1d47a2b5"
    assert entries(pipe(varied().write(), ["redact"]))[0]["id"] == uuid
    ids = {entries(pipe(session_tree(n, 1).write(), ["redact"]))[0]["id"] for n in (1, 2)}
    assert [len(each) for each in ids] == [len(uuid)] * 2


def _strings_in(kind, name):
    """The fields of a stored record that can hold a string, in a value or as a key."""
    if isinstance(kind, types.StructType):
        for field in stored_fields(kind):
            yield from _strings_in(field.type, field.name)
    elif isinstance(kind, types.StrType | types.AnyType):
        yield name
    elif isinstance(kind, types.DictType):
        yield from _strings_in(kind.key_type, f"keys of {name}")
        yield from _strings_in(kind.value_type, name)
    else:
        inner = getattr(kind, "types", None) or getattr(kind, "item_types", None)
        for each in inner or filter(None, [getattr(kind, "item_type", None)]):
            yield from _strings_in(each, name)


def test_each_stored_string_has_been_thought_of():
    """Another would be dropped, or as a key kept, without anyone's having decided so."""
    found = {name for kind in (Trace, Notes) for name in _strings_in(types.type_info(kind), "")}
    keys = {"keys of models", "keys of parts", "keys of counts"}
    assert found == redacted.OWN_WORDS | redacted.NAMES | redacted.MARKS | keys | {"assumed_rates"}
