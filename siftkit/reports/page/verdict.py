"""The sentence that opens the page: what was spent, what each extension saves, and the risk."""

from msgspec import Struct

from siftkit.reports import words
from siftkit.reports.report import Row


class Verdict(Struct):
    """The three clauses of one sentence."""

    spent: str
    saved: str
    risk: str


class Risks(Struct):
    cut_results: int
    retrievals: int
    masks: bool
    compactions: int  # simulated ones only
    recorded_compactions: int
    overflows: int
    sessions_dearer: int


def verdict(sessions: int, sources: list[Row], total: Row, risks: Risks) -> Verdict:
    """`sources` and `total` are the rows of `savings`; each source has a `label`."""
    subject, unpriced = words.counted(sessions, "session"), total["unpriced_tokens"]
    in_tokens = bool(unpriced) and not total["bill"]
    if in_tokens:
        spent = f"{subject} used {words.tokens(unpriced)} tokens, all unpriced;"
    else:
        more = f" plus {words.tokens(unpriced)} unpriced tokens" if unpriced else ""
        spent = f"{subject} cost {words.dollars(total['bill'])}{more};"
    if not sources:
        return Verdict(spent, "no extension is switched on,", "so nothing changes.")
    basis = "in the best case" if in_tokens else "after retrievals"
    return Verdict(spent, f"{basis}, {_listed(_effects(sources, in_tokens))},", _risk(risks))


def _effects(sources: list[Row], in_tokens: bool) -> list[str]:
    effects, previous = [], ""
    for row in sources:
        amount = row["saved_tokens" if in_tokens else "saved_cost_after_retrievals"]
        size = f"{words.tokens(abs(amount))} tokens" if in_tokens else words.dollars(abs(amount))
        verb = "added" if amount < 0 else "saved"
        said = f"would have {verb} " if not previous else "" if verb == previous else f"{verb} "
        effects.append(f"{row['label']} {said}{size}")
        previous = verb
    return effects


def _risk(risks: Risks) -> str:
    found = []
    if risks.overflows:
        found.append(f"overflowing the window in {words.counted(risks.overflows, 'request')}")
    if risks.cut_results:
        cut = words.counted(risks.cut_results, "cut result")
        found.append(f"needing {risks.retrievals:,} of {cut} again")
    if risks.masks:
        found.append("losing the masked results")
    if risks.compactions:
        found.append(
            f"losing detail in {words.counted(risks.compactions, 'compaction')}"
            f" ({risks.recorded_compactions:,} recorded)"
        )
    if not found:
        return "with no result cut, no compaction added and no overflow."
    return f"at the risk of {_listed(found)}."


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
