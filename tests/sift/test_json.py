import json

import pytest

from siftkit.sift.content import Kind
from siftkit.sift.jsondata.rows import query_terms
from siftkit.sift.reformat import reformat
from siftkit.sift.stash import marker, stash_key
from tests.sift.samples import PROSE, SENTENCES, lines, numbered, output_of


def compressed(value):
    return output_of("json", json.dumps(value))


def thinned(value, query=""):
    """Inside an object, where an array is never made a table."""
    return json.loads(output_of("json", json.dumps({"v": value}), query=query))["v"]


def kept_rows(rows, query=""):
    *kept, summary = thinned(rows, query)
    return summary["_crushed"], [rows.index(row) for row in kept]


def test_numbers_keep_their_spelling_but_for_two_rewrites():
    text = '{"a": [1.50, -0, -0.0, 1E5], "b": 2.5E-07, "c": 1, "c": 123456789012345678901234567890}'
    expected = '{"a":[1.50,0,-0.0,1e+5],"b":2.5e-07,"c":123456789012345678901234567890}'
    assert output_of("json", text) == expected


def test_strings_are_escaped_as_little_as_possible():
    assert output_of("json", r'["\u00e9\/\u001F\u007f\b"]') == '["é/\\u001f\x7f\\b"]'


def test_compact_json_is_declined_unless_wrapped_or_a_run():
    assert output_of("json", ' {"a":1}\n') is None
    assert output_of("json", 'ok {"a":1}\n') == 'ok {"a":1}\n'
    assert output_of("json", '{"a":1}\n{"a":2}\n') == '[{"a":1},{"a":2}]\n'


def test_uniform_rows_are_reformatted_as_a_table():
    text = json.dumps([{"name": f"a,{n}", "id": n} for n in range(5)]) + "\n"
    assert reformat(text, Kind.JSON) == lines(
        "[5]{id:int,name:string}", numbered('{0},"a,{0}"', 5), "", ""
    )


@pytest.mark.parametrize("last", [{"id": None}, {"id": 1.5}, {"id": 2**64}, {"id": 1, "x": 1}])
def test_other_rows_only_lose_their_whitespace(last):
    rows = [{"id": 1}] * 4 + [last]
    assert reformat(json.dumps(rows, indent=2), Kind.JSON) == json.dumps(rows).replace(" ", "")


def test_a_general_table_has_dotted_and_optional_columns():
    rows = [{"position": {"y": n, "x": 0.5}, "tags": ["a"], "valid": True} for n in range(5)]
    rows[4] = {"tags": 7, "valid": None}
    assert compressed(rows) == lines(
        "[5]{tags:json,valid:bool?,position.x:float?,position.y:int?}",
        numbered('"[""a""]",true,0.5,{}', 4),
        "7,,,",
        "",
    )


def test_rows_of_different_shapes_are_grouped():
    rows = [{"type": "sale", "amount": n} for n in range(5)] + [{"type": "a,b", "note": 1}]
    rows += [{"type": "refund", "reason": "late"}] * 4
    assert compressed(rows) == lines(
        ["__buckets:type", '__key:"a,b"', "[1]{value:json}", '"{""type"":""a,b"",""note"":1}"'],
        ["__key:refund", "[4]{reason:string,type:string}", *["late,refund"] * 4],
        ["__key:sale", "[5]{amount:int,type:string}", *numbered("{},sale", 5), ""],
    )


def test_long_cells_are_moved_out():
    moved = {
        "abcdefghijklmnop" * 96: "[base64,1.5KB]",
        "<p>a</p>" * 40: "[html,320B]",
        "a" * 257: "[string,257B]",
    }
    staying = ["a" * 256, "[" + " " * 300 + "]"]
    stubs = [marker(stash_key(cell)) + note for cell, note in moved.items()]
    rows = [{"c": cell} for cell in [*moved, *staying]]
    assert compressed(rows) == lines("[5]{c:string}", stubs, staying, "")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (list(range(8)), list(range(8))),
        (list(range(12)), [0, 5, 10, 11]),
        ([1] * 6 + [500] + [1] * 5, [1, 500, 1]),
        ([0] * 55 + [9] * 5 + [0], [0] * 9 + [9] * 5 + [0]),
        (list("abcdefghijkl"), list("afkl")),
        (list("abcdeaghijkl"), list("akl")),
        ([*numbered("{:07}", 11), "TIMEOUT", "0000012"], ["0000000", "TIMEOUT", "0000012"]),
        ([None, *range(12), 5, 6, "a"], [None, 0, 5, 6, 5, 6, "a"]),
        ([[list(range(12))]] * 9, [[[0, 5, 10, 11]]] * 9),
        ([True] * 20, [True] * 20),
    ],
)
def test_arrays_of_scalars_are_thinned_without_a_word(value, expected):
    assert thinned(value) == expected


def test_long_plain_strings_are_summarised_unless_deep_or_in_a_middling_array():
    assert thinned(PROSE) == lines(SENTENCES[12:])
    assert thinned([PROSE] * 5) == [PROSE] * 5
    assert thinned("diff --git\n" + PROSE) == "diff --git\n" + PROSE
    deep = json.loads("[" * 49 + json.dumps(PROSE) + "]" * 49)
    assert thinned(deep) == deep


def test_rows_without_any_signal_are_left_whole():
    rows = [{"id": n} for n in range(20)]
    assert thinned(rows) == rows


def test_dropped_rows_are_summarised():
    rows = [{"id": n, "state": "ok"} for n in range(12)]
    assert thinned(rows) == [
        *(rows[n] for n in (0, 10, 11)),
        {
            "_crushed": "smart_sample",
            "_original_count": 12,
            "_dropped_count": 9,
            "_dropped_sample": rows[1:4],
            "_dropped_field_summary": {
                "id": {str(n): "1/9" for n in range(1, 10)},
                "state": {"ok": "9/9"},
            },
        },
    ]


def test_a_score_keeps_the_top_rows_and_those_that_stand_out():
    rows = [{"name": f"n{n}", "Rank": n} for n in range(20)]
    rows[2]["name"], rows[5]["rare"] = "Crash", 1
    assert kept_rows(rows, query="find 'N7'") == ("top_n(Rank)", [2, 5, 7, 18, 19])


def test_a_jump_makes_a_time_series():
    rows = [{"at": n + 100 * (n >= 10), "unit": "s"} for n in range(20)]
    assert kept_rows(rows) == ("time_series", [0, 1, 2, 18, 19])


def test_messages_are_clustered():
    rows = [{"text": f"m{n}", "unit": "s"} for n in range(12)]
    assert kept_rows(rows) == ("cluster(text)", [0, 1, 2])


def test_query_terms():
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    query = f"""it's "Big Cart" " x" 123 4567 a@b done. ({uuid.upper()})"""
    assert query_terms(query) == {"big cart", "4567", "a@b", "done.", uuid}
