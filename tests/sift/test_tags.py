import pytest

from siftkit.sift.tags import shield_tags

EVERY_PREFIX = "".join(f"{{{{CMPR_TAG_{n}_ " for n in range(16))


def last_resort(number):
    return f"{{{{CMPR_TAG_FALLBACK_a4f1c7e2_{number}}}}}"


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("a <x>b</X > <y/>", ["<x>b</X >", "<y/>"]),
        ("<x><y/><z></z></x>", ["<x><y/><z></z></x>"]),
        ("<x>1<x>2</x>", ["<x>2</x>"]),
        ("<x><y></x></y>", ["<x><y></x>"]),
        ("<div><br/></div> Vec<String> </z>", []),
        ("<https://a.b/c> <x / > <y a='/'>", ["<https://a.b/c>"]),
        ("<x a='>'/>", ["<x a='>'/>"]),
        ("<p <x/>", []),
        ("<a it's <x/>", ["<x/>"]),
        ("<x <y ' <z/>", ["<z/>"]),
    ],
)
def test_spans(text, spans):
    shielded = shield_tags(text)
    assert list(shielded.spans) == spans
    assert shielded.restore(shielded.text) == text


def test_the_prefix_is_one_that_the_text_lacks():
    assert shield_tags("<x/><y/>").text == "{{CMPR_TAG_0}}{{CMPR_TAG_1}}"
    assert shield_tags("{{CMPR_TAG_0_ <x/>").text == "{{CMPR_TAG_0_ {{CMPR_TAG_1_0}}"
    assert shield_tags(EVERY_PREFIX + "<x/>").text == EVERY_PREFIX + last_resort(0)


def test_a_dropped_or_altered_placeholder_is_not_restored():
    assert shield_tags("<x/><y/>").restore("{{CMPR_TAG_1}}{{CMPR_TAG_0}") == "<y/>{{CMPR_TAG_0}"


def test_a_span_gets_later_placeholders_filled_in_but_not_its_own():
    shielded = shield_tags(f"{EVERY_PREFIX}<x>{last_resort(0)}{last_resort(1)}</x><y/>")
    assert shielded.restore(last_resort(0)) == f"<x>{last_resort(0)}<y/></x>"


def test_restoring_stops_before_it_explodes():
    text = EVERY_PREFIX + "".join(f"<x>{last_resort(n + 1) * 2}</x>" for n in range(60))
    assert len(text) < len(shield_tags(text).restore(last_resort(0))) < 2 * len(text)
