import json

import pytest

from tests.sift.samples import lines, numbered, output_of

MARKDOWN = ["| name     | id |", "| :------- | -- |", *numbered("| cart, {0}  | {0}  |", 5)]
PADDED = numbered("{0}          ,          x", 4)


def test_a_markdown_table_loses_its_padding_and_what_precedes_it():
    assert output_of("table", lines("# Carts", "", MARKDOWN)) == lines(
        "[5]{id:string,name:string}", numbered('{0},"cart, {0}"', 5), ""
    )


@pytest.mark.parametrize("last", ["Prose after the table", "| a \\| b |", "| a | b | c |"])
def test_a_line_that_does_not_fit_declines_it(last):
    assert output_of("table", lines(MARKDOWN, last)) is None


def test_an_unpadded_csv_would_grow():
    assert output_of("table", lines("id,name", numbered("{},x", 9))) is None


@pytest.mark.parametrize(
    ("record", "cells"),
    [
        ('  "a,""b""" , c\r', '"a,""b""",c'),
        ('" " "a"b"c,d', '"ab""c",d'),
        ('"a\nb",', '"a\nb",'),
    ],
)
def test_quoted_cells(record, cells):
    text = lines("id,name", PADDED * 4, " , ", record)
    assert output_of("table", text) == lines(
        "[17]{id:string,name:string}", numbered("{},x", 4) * 4, cells, ""
    )


@pytest.mark.parametrize(("header", "last"), [("a,a", "1,2"), ("a,", "1,2"), ("a,b", '1,"2')])
def test_a_bad_header_or_an_open_quote_declines_it(header, last):
    assert output_of("table", lines(header, PADDED * 2, last)) is None


def test_long_cells_lead_to_thinning_instead():
    row = {"a": "x" * 100, "b": "y"}
    assert json.loads(output_of("table", lines("a,b", ["x" * 100 + ",y"] * 20))) == [
        row,
        {
            "_crushed": "smart_sample",
            "_original_count": 20,
            "_dropped_count": 19,
            "_dropped_sample": [row] * 3,
            "_dropped_field_summary": {"a": {"x" * 100: "19/19"}, "b": {"y": "19/19"}},
        },
    ]
