"""Values are taken as people type them and as siftkit prints them."""

import pytest

from siftkit.settings import values as parse

whole = parse.whole()


@pytest.mark.parametrize(
    ("parser", "typed", "meant"),
    [
        *(
            (whole, text, 200_000)
            for text in ("200k", "200 K", "0.2M", "200,000", "200_000", "2e5")
        ),
        (whole, "1.1k", 1100),
        (whole, "1,048,576", 2**20),
        (whole, "1.2B", 1_200_000_000),
        (parse.dollars, "$5", 5),
        (parse.dollars, "$1,234.50", 1234.5),
        (parse.dollars, 5, 5),
        (parse.share, "60%", 0.6),
        (parse.share, "0.6", 0.6),
        (parse.share, 1, 1),
        (parse.percent, "90%", 90),
        (parse.percent, "0.5", 0.5),
        (parse.high_percent, "90", 90),
        (parse.high_percent, "0.9%", 0.9),
        (parse.high_percent, 0, 0),
        (parse.one_of("pi", "dp"), "DP", "dp"),
        (parse.names, "read, bash,100", ("100", "bash", "read")),
        (parse.pairs, "docs=1,200,skills=2k", {"docs": "1,200", "skills": "2k"}),
    ],
)
def test_accepted(parser, typed, meant):
    assert parser(typed) == meant


@pytest.mark.parametrize(
    ("parser", "typed", "said"),
    [
        *((whole, text, "whole number") for text in ("$5", "90%", "1,5", "k", "1.2345k", "inf")),
        *((parse.dollars, text, "number") for text in ("0,500", "5%", "-$1", "$", True)),
        (parse.share, "60", "write 0.6 or 60%"),
        (parse.share, "160%", "from 0 to 1, not '160%'$"),
        (parse.high_percent, 0.9, "write 90, or 0.9%"),
        (parse.high_percent, "101", "from 0 to 100"),
        (parse.price, "input=1,output=1,cacheRead=1,cache_read=2,cache_write=1", "two values"),
    ],
)
def test_refused_with_the_fix(parser, typed, said):
    with pytest.raises(ValueError, match=said):
        parser(typed)


def test_rates_may_be_named_as_pi_names_them():
    typed = "Input=$3, output=$15, cacheRead=0.30, cache-write=3.75"
    assert parse.price(typed) == parse.price(parse.PRICE_EXAMPLE)
