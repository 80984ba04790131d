"""The rewrites that upstream calls lossless: they stash nothing and leave no marker."""

from siftkit.sift.content import Kind
from siftkit.sift.strings import size

# At or under this share of the input's tokens, the lossy stage is not tried.
SUFFICIENT_RATIO = {Kind.JSON: 0.85, Kind.LOG: 0.8}


def reformat(text: str, kind: Kind) -> str | None:
    """A smaller way to write the text, if its kind has one."""
    # Imported on demand, like the compressors.
    if kind is Kind.JSON:
        from siftkit.sift.jsondata.minify import minify

        output = minify(text)
    elif kind is Kind.LOG:
        from siftkit.sift.logs.templates import factor_templates

        output = factor_templates(text)
    else:
        return None
    return output if output is not None and size(output) < size(text) else None
