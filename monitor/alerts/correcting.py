"""What corrected labels do to a model's rows: they end the trouble that was only in the labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.alerts import moves, tuning
from monitor.alerts.detector import RateDetector, RowNews
from monitor.alerts.f1_rows import with_sums
from monitor.alerts.rates import corrections, cusum, hours, limits
from monitor.alerts.rates.tables import NEVER
from monitor.alerts.rates.watch import RowName, Watch
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE


class _Excess(NamedTuple):
    """The errors that a row has had since its onset, beyond the usual ones."""

    errors: float
    is_clear: bool

    def mends(self, before: "_Excess") -> bool:
        has_halved = max(self.errors, 0) < before.errors / 2
        return not self.is_clear and (before.is_clear or has_halved)


@contextmanager
def closing_what_is_mended(detector: RateDetector, model: WatchedModel) -> Iterator[None]:
    """A row whose trouble the block takes away is closed, or loses its evidence."""
    watches = [watch for watch in detector.watches if watch.source == Source.LABELS]
    excesses = [_excesses(watch, model) for watch in watches]
    yield
    for watch, before in zip(watches, excesses, strict=True):
        after = _excesses(watch, model) if before else {}
        mended = [name for name in after if name in before and after[name].mends(before[name])]
        for row in (watch.row(name, model) for name in mended):
            if row.is_open:
                hours.mark_trouble(model.rates, np.array([row.id]), row.began, row.now)
        if mended:
            detector.react(watch, RowNews([], sorted(mended)), model)


def _excesses(watch: Watch, model: WatchedModel) -> dict[RowName, _Excess]:
    """Of the rows that are open or suspicious, in the stream that has the clearest."""
    rates, names, ids, found = model.rates, list(watch.rows), watch.row_ids, {}
    began = rates.rows.began[ids]
    onsets = np.where(began != NEVER, began, cusum.suspicious_since(rates, ids))
    if not len(ids) or onsets.min() == NEVER:
        return {}
    step_minutes, seen = watch.observe(model.since(Source.LABELS, int(onsets.min())), model)
    minutes, held_to = step_minutes[seen.steps], rates.streams.held_to[seen.streams]
    # Where some labels are always corrected, corrected ones usually have fewer errors.
    left = corrections.errors_left(rates, watch.row_ids)[held_to]
    usual = limits.usual(rates, held_to, minutes) * left * seen.sums.trials
    noise = limits.noise(rates, held_to, seen.sums.typical_weights())
    for name, onset in zip(names, onsets.tolist(), strict=True):
        if onset == NEVER:
            continue
        row = watch.row(name, model)
        streams = {row.pool, row.trigger, *row.streams[row.peaks > tuning.SUSPICIOUS].tolist()}
        sums = []
        for is_its in ((seen.streams == stream) & (minutes >= onset) for stream in streams):
            excess = float((seen.sums.errors - usual)[is_its].sum())
            variance = float((np.maximum(seen.sums.errors, usual) * noise)[is_its].sum())
            sums.append((excess / max(variance, 1) ** 0.5, excess))
        clarity, excess = max(sums)
        found[name] = _Excess(excess, clarity > tuning.WORSE_Z)
    return found


@dataclass
class HeldCorrections:
    """Those to a model's F1 baseline that its latest labels have yet to bear out."""

    first: int = NEVER
    last: int = -NEVER
    """The minutes that they are of."""

    def __bool__(self) -> bool:
        return self.first <= self.last

    def add(self, counts: MinuteCounts, model: WatchedModel) -> None:
        counts = with_sums(counts.summed(), model)
        ids = model.f1.rows.cells_of(counts, model)
        if corrections.hold(model.rates, ids, counts.minutes, counts.values):
            self.first = min(self.first, int(counts.minutes.min()))
            self.last = max(self.last, int(counts.minutes.max()))

    def apply(self, model: WatchedModel) -> bool:
        """Returns whether the whole model's baseline has become another."""
        rates, rows, now = model.rates, model.f1.rows, model.next_minute(Source.LABELS)
        holding = corrections.rows_holding(rates, rows.cells.ids)
        if not len(holding):
            self.first, self.last = NEVER, -NEVER
            return False
        if not len(ids := corrections.borne_out(rates, holding)):
            return False
        before = rates.streams.level[rates.rows.pool[ids]]
        with moves.noted(model, moves.Why.CORRECTED):
            corrections.apply(rates, ids, now)
        change = np.abs(rates.streams.level[rates.rows.pool[ids]] - before)
        moved = ids[change > model.settings.tolerance / 2]
        if len(young := moved[hours.is_young(rates, moved, now)]):
            hours.mark_trouble(rates, young, self.first, self.last)
            hours.fit(rates, young, np.full(len(young), now))
        return rows.rows[WHOLE] in moved
