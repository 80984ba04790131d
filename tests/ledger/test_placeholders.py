"""A summary whose text only stands for it is sized by the prompt that followed."""

import pytest

from siftkit.engine.compaction.summaries import summary_size
from tests.build import Builder
from tests.simulate import simulation


def summary_after(text_tokens, unseen_tokens):
    session = Builder()
    session.turn(10, 5000)
    session.compaction(session.turn(), text_tokens, fromHook=True)
    session.context[0] = ("summary", session.context[0][1] + unseen_tokens)
    session.turn()
    return summary_size(simulation(session.data()).ledger, None).tokens


def test_a_placeholder_has_the_size_that_the_next_prompt_shows():
    assert summary_after(25, 30_000) == pytest.approx(30_052, rel=0.01)


@pytest.mark.parametrize(("text_tokens", "unseen_tokens"), [(25, 200), (2000, 30_000)])
def test_any_other_summary_has_the_size_of_its_text(text_tokens, unseen_tokens):
    assert summary_after(text_tokens, unseen_tokens) == pytest.approx(text_tokens + 27, rel=0.15)
