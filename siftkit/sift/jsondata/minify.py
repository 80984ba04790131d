"""The lossless rewrite of JSON: a table if its rows are uniform, else no whitespace."""

from siftkit.sift.jsondata.scanner import find_payload
from siftkit.sift.jsondata.tables import strict_table
from siftkit.sift.jsondata.values import compact, read_payload
from siftkit.sift.strings import size


def minify(text: str) -> str | None:
    payload = find_payload(text)
    if payload is None:
        return None
    value = read_payload(payload)
    if table := strict_table(value):
        return payload.before + table + payload.after
    if not payload.is_whole_text:
        return None
    output = compact(value)
    return output if 5 * size(output) <= 4 * size(text) else None
