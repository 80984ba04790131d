"""The cautious rule for results that are cut before the model sees them."""

import json

import pytest

from siftkit.engine.ledger.changes import Changes, Rewrite
from siftkit.engine.ledger.loss import CAUTIOUS, FULL
from siftkit.engine.ledger.trace import Edit, Size
from siftkit.measure.phrases import hidden_share
from siftkit.stages.stage import Notes, Phase, Stage
from tests.build import Builder
from tests.simulate import simulation

ROWS = [{"id": number, "name": f"parcel {number} of the day"} for number in range(20)]


def lines(count, seed=0):
    return "".join(f"row {seed:03} {number:03} of the report\n" for number in range(count))


@pytest.mark.parametrize(
    ("original", "shortened"),
    [
        (json.dumps(ROWS, indent=2), json.dumps(ROWS, separators=(",", ":"))),
        (json.dumps(ROWS), "id,name\n" + "\n".join("{id},{name}".format(**row) for row in ROWS)),
        ("\x1b[31mfailed\x1b[0m to open the file", "failed to open the file"),
        ("the same line\n" * 50, "the same line (50 times)"),
        ('{"text": "caf\\u00e9 \\ud83d\\ude00 one\\ntwo"}', "text: café 😀 one\ntwo"),
        ("", "anything"),
    ],
    ids=["minified", "table", "colours", "folded", "escapes", "empty"],
)
def test_a_change_of_form_hides_nothing(original, shortened):
    assert hidden_share(original, shortened) == 0


def test_the_share_is_of_distinct_phrases_by_length():
    assert hidden_share(lines(40), lines(10)) == 0.75
    assert hidden_share(lines(40) + lines(1) * 500, lines(10)) == 0.75
    assert hidden_share(lines(40), "[removed]") == 1


def test_padding_and_loose_words_earn_nothing():
    assert hidden_share(lines(40), lines(10) + "junk " * 5000) == 0.75
    assert hidden_share(lines(40), " ".join(sorted(set(lines(40).split())))) == 1
    assert hidden_share("read the log", "reread the logs") == 1


def test_a_removed_image_is_hidden():
    assert hidden_share("", "", images=2, images_left=1) == 0.5


class Keep(Stage, frozen=True, kw_only=True):
    name = "keep"
    count: int

    def inspect(self, session):
        whole = {each.position: each.text.splitlines(True) for each in session.results()}
        return Notes(session.shorten({at: "".join(whole[at][: self.count]) for at in whole}))


class KeepAgain(Keep, frozen=True, kw_only=True):
    name = "again"


class SizesOnly(Stage, frozen=True, kw_only=True):
    name = "sizes"

    def inspect(self, session):
        return Notes(Changes({each.position: Rewrite(Size()) for each in session.results()}))


class EraseLater(Stage, frozen=True, kw_only=True):
    name = "later"
    phase = Phase.REQUEST
    after: int  # steps

    def inspect(self, session):
        results = [each.position for each in session.results()]
        return Notes(Changes(edits={at + self.after: (Edit(at, Size()),) for at in results[:-1]}))


@pytest.fixture(scope="module")
def reports():
    session = Builder()
    session.user()
    for number in range(200):
        session.tool("bash", {"command": "make"}, lines(40, number))
    session.reply()
    return session.data()


def fetched(data, *stages, **values):
    model = simulation(data, stages=stages, **values)
    return [(each.message, each.reply) for each in model.replay(model.scenario, CAUTIOUS).rereads]


def test_an_erased_result_is_always_read_again_before_the_next_reply(reports):
    assert fetched(reports, Keep(count=0)) == [(at, at + 1) for at in range(2, 402, 2)]


@pytest.mark.parametrize(("kept", "chance"), [(40, 0), (20, 0.5**3), (10, 0.75**3)])
def test_the_chance_is_the_cube_of_the_hidden_share(reports, kept, chance):
    assert len(fetched(reports, Keep(count=kept))) == pytest.approx(200 * chance, abs=2)


def test_a_result_has_one_draw_in_every_scenario(reports):
    assert set(fetched(reports, Keep(count=20))) < set(fetched(reports, Keep(count=10)))


def test_two_cuts_hide_what_both_together_would(reports):
    assert fetched(reports, Keep(count=20), KeepAgain(count=10)) == fetched(reports, Keep(count=10))


def test_a_stage_that_gives_only_sizes_does_not_escape(reports):
    assert len(fetched(reports, SizesOnly())) == 200


def test_an_edit_is_a_cut_only_in_the_first_request_that_carries_the_result(reports):
    assert len(fetched(reports, EraseLater(after=1))) == 199
    assert fetched(reports, EraseLater(after=3)) == []


def test_erasing_saves_by_quotes_and_loses_by_the_cautious_rule(reports):
    model = simulation(reports, stages=(Keep(count=0),))
    by_quotes, cautious = (model.costs(model.scenario, each).sum() for each in (FULL, CAUTIOUS))
    assert by_quotes < model.recorded.costs.sum() < cautious


def test_summaries_and_masks_are_charged_nothing_more(reports):
    values = {"policy": "pi", "compact_at": 30_000, "mask": True, "mask_trigger": 0}
    model = simulation(reports, **values, mask_min_free=2000)
    assert model.replay(model.scenario, FULL).edits
    assert model.costs(model.scenario, CAUTIOUS).sum() == model.costs(model.scenario).sum()
