"""JSON: tabulate an array of objects, or else thin the value and drop its whitespace."""

from siftkit.sift.content import Abridgement, Hints
from siftkit.sift.jsondata.scanner import find_payload
from siftkit.sift.jsondata.tables import general_table
from siftkit.sift.jsondata.thinning import thin
from siftkit.sift.jsondata.values import compact, read_payload


def compress(text: str, hints: Hints) -> Abridgement | None:
    payload = find_payload(text)
    if payload is None:
        return None
    value = read_payload(payload)
    replacement = general_table(value, move_long_cells=True)
    if replacement is None:
        replacement = Abridgement(compact(thin(value, hints.query)))
        if payload.is_whole_text and replacement.text == payload.sources[0]:
            return None
    return replacement._replace(text=payload.before + replacement.text + payload.after)
