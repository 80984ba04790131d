from siftkit.sift.extension import offer
from siftkit.sift.memo import remembered
from siftkit.sift.settings import SiftSettings
from tests.sift.samples import lines, numbered


def test_only_recent_texts_of_middling_length_are_kept():
    asked = []
    measure = remembered(lambda text: asked.append(len(text)))
    for length in (10, 10, 5000, 5000, 100_000, 100_000):
        measure("a" * length)
    assert asked == [10, 10, 5000, 100_000, 100_000]
    for length in (*range(6000, 6200), 5000):
        measure("a" * length)
    assert asked.count(5000) == 2


def test_a_repeat_in_another_session_names_its_own_stash():
    text = lines("function f() {", numbered("    record_the_step({});", 120), "}")
    message = {"toolName": "read", "content": [{"type": "text", "text": text}]}
    for folder in ("/stash/one", "/stash/two", "/stash/one"):
        assert f'"{folder}/' in offer(message, {"path": "a.js"}, SiftSettings(), folder).text
