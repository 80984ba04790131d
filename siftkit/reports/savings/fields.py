"""These fields and sentences state a saving in the same way in every report."""

from collections.abc import Sequence

from siftkit.reports import caveats, ranges, words
from siftkit.reports.report import Row, summed
from siftkit.reports.savings.saving import Saving


def cautious_end(saving: Saving) -> float | None:
    return None if saving.cautious_unknown else saving.cautious


def saved_fields(saving: Saving) -> Row:
    return {
        "saved_cost": saving.before_loss,
        "saved_cost_after_retrievals": saving.after_loss,
        "saved_cost_cautious": cautious_end(saving),
        "saved_cost_after_edit_retrievals": saving.after_edits,
    }


def cost_fields(saving: Saving, bill: caveats.Bill) -> Row:
    return {
        "cost": bill.replayed - saving.after_loss,
        "cost_cautious": None if saving.cautious_unknown else bill.replayed - saving.cautious,
        "cost_before_retrievals": bill.replayed - saving.before_loss,
    }


def rereading(saving: Saving) -> str:
    """Give the clause that says what the saving would be if nothing had to be read again."""
    if words.dollars(saving.before_loss) == words.dollars(saving.after_loss):
        return ""
    return (
        f", after paying to read lost text again ({words.change(saving.before_loss)} before that)"
    )


def qualifications(sessions: Sequence[tuple[caveats.Caveats, Saving]]) -> str:
    """Give the sentences that must follow the sessions' saving, each after a space."""
    every, savings = [each for each, _ in sessions], [saving for _, saving in sessions]
    total = summed(Saving(), savings)
    unknown = sum(bool(each.cautious_unknown) for each in savings)
    doubt = caveats.doubt(
        [(each, saving.after_loss) for each, saving in sessions],
        [] if unknown else [each.cautious for each in savings],
    )
    ends = ranges.explained(cautious_end(total), total.after_loss, unknown)
    return ends + doubt + caveats.destroyed(every).sentence()
