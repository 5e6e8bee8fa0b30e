"""The level that holds now, which is what an operator's `accept` takes.

An incident's counts can span a fall, a partial fix and a second fall. They are cut where the level
most clearly changed, and the later part is cut again until it is steady.
"""

from collections.abc import Iterable

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import limits
from monitor.alerts.rates.observations import Observed
from monitor.alerts.rates.row import Row
from monitor.arrays import Floats, Ints


def steady_start(sums: Floats, sizes: Floats, variance: float, least: float, cuts: int) -> int:
    """The first of the latest entries that have one mean, `sums / sizes`. It is at most `cuts`.

    `variance` is that of an entry of size 1, and a change of `least` or less is none.
    """
    start = 0
    while start < cuts:
        head_sums, head_sizes = sums[start:cuts].cumsum(), sizes[start:cuts].cumsum()
        tail_sums, tail_sizes = sums[start:].sum() - head_sums, sizes[start:].sum() - head_sizes
        gaps = np.abs(head_sums / head_sizes - tail_sums / tail_sizes)
        clarity = (gaps > least) * gaps**2 / (1 / head_sizes + 1 / tail_sizes)
        if clarity.max() <= tuning.CHANGED_Z**2 * variance:
            break
        start += int(clarity.argmax()) + 1
    return start


def last_change(
    row: Row,
    step_minutes: Ints,
    seen: Observed,
    streams: Iterable[int],
    tolerance: float,
    by_minute: float = np.inf,
) -> int:
    """The minute since which all of these streams have been steady, or 0 if they always were."""
    found, weights = 0, seen.sums.typical_weights()
    for stream in streams:
        if not len(entries := np.flatnonzero((seen.streams == stream) & (seen.sums.trials > 0))):
            continue
        minutes = step_minutes[seen.steps[entries]]
        errors, trials = seen.sums.errors[entries], seen.sums.trials[entries]
        held_to = np.full(len(entries), row.rates.streams.held_to[stream])
        noise = np.average(limits.noise(row.rates, held_to, weights[entries]), weights=trials)
        rate = errors.sum() / trials.sum()
        # A model's good and bad hours are no change of its level.
        rhythm = float(np.ptp(limits.usual(row.rates, held_to, minutes)))
        is_enough = seen.events[entries][::-1].cumsum()[::-1] >= tuning.FEWEST_LABELS
        cuts = int((is_enough & (minutes <= by_minute)).sum()) - 1
        if start := steady_start(
            errors, trials, noise * rate * (1 - rate), tolerance + rhythm, cuts
        ):
            found = max(found, int(minutes[start]))
    return found
