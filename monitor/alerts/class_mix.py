"""Whether a class mix that has lowered F1 is here to stay, and whether it has gone again.

Both are judged on whole days, in which every hour's usual mix has its place. So a night or a stormy
afternoon is no change, and a weekend is no end to one.
"""

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.policy import Case
from monitor.alerts.rates.table import NONE
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.counts.cells import Measure
from monitor.counts.tally import Slice


def does_last(name: Slice, case: Case, model: WatchedModel) -> bool | None:
    """None until another whole day since the case's onset has brought enough labels to tell."""
    now, code = model.next_minute(Source.LABELS), model.slices.index(name)
    days, pool = (now - case.onset) // tuning.DAY, model.f1.rows.row(name, model).pool
    # Where the hours are known to differ, a weekend may have a mix of its own.
    has_rhythm = model.rates.streams.week[model.rates.streams.held_to[pool]] != NONE
    if days <= case.mix_days or (has_rhythm and days * tuning.DAY < tuning.LONGEST_RHYTHM):
        return None
    case.mix_days, latest_days = days, 1
    while not _is_enough(latest := model.f1.compare(model, now - latest_days * tuning.DAY, code)):
        if latest_days >= days:
            return None
        latest_days = min(2 * latest_days, days)
    if not _is_lowered(latest):
        return False
    # A storm on the first of those days can shift them all.
    later_half = model.f1.compare(model, now - latest_days * tuning.DAY // 2, code)
    return True if _is_lowered(later_half) else None


def has_gone(case: Case, now: int) -> bool:
    """For a ticket whose row has just recovered. It must do so again after the longest lull."""
    case.recovered_at = case.recovered_at or now
    return now - case.recovered_at > tuning.LONGEST_RHYTHM


def _is_enough(comparison: Comparison) -> bool:
    return comparison.now_counts.total(Measure.LABELED) >= tuning.MIX_LABELS


def _is_lowered(comparison: Comparison) -> bool:
    is_by_mix = comparison.loss_by_mix() > comparison.context.settings.tolerance
    return comparison.mix_shifted() and bool((comparison.is_worse() & is_by_mix).any())
