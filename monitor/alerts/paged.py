"""The streams of a model that have lately paged, which are those that dips are looked for in.

For as long as there is one, all the model's rows of F1 count their half hours.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates import hours, limits
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import PAGED, Phase
from monitor.alerts.steps import Source
from monitor.alerts.streams import POOL
from monitor.alerts.watched import WatchedModel
from monitor.counts.sparse import run_starts
from monitor.counts.tally import WHOLE, Slice


@dataclass
class PagedStream:
    slice: Slice
    class_name: str | None
    """None for the pool."""
    names_its_page: bool
    last_paged: int


@dataclass
class PagedStreams:
    latest: list[PagedStream] = field(default_factory=list)

    def note(self, name: Slice, key: Slice, model: WatchedModel) -> None:
        """For a slice that has just been paged, in the fall that `key` names."""
        row = model.f1.rows.row(name, model)
        _keep_headline_hours([row, model.f1.rows.row(key, model)], model)
        self._count(row, model)
        code = row.class_of(row.trigger)
        # A version has its model's limits, and no half hours.
        own, key = (
            WHOLE if model.f1.rows.row(part, model).phase == Phase.FOLLOWING else part
            for part in (name, key)
        )
        classes = [None] if code == POOL else [None, model.classes[code]]
        for part, class_name in dict.fromkeys([(key, None), *((own, c) for c in classes)]):
            others = [it for it in self.latest if (it.slice, it.class_name) != (part, class_name)]
            self.latest = [*others, PagedStream(part, class_name, part == key, row.now)]
        model.rates.streams.keeps_thin_hours[model.rates.streams.held_to[row.trigger]] = True

    def streams(self, now: int, model: WatchedModel) -> list[tuple[Slice, str | None]]:
        """Those that name their pages are first, and a pool is before its classes."""
        if not self.latest:
            return []
        cases = model.f1.policy.cases.items()
        still = {part for name, it in cases if it.verdict in PAGED for part in (name, it.key)}
        for paged in self.latest:
            if paged.slice in still:
                paged.last_paged = now
        self.latest = [it for it in self.latest if now - it.last_paged < tuning.DIPS_KEPT]
        if self.latest:
            _count_until(max(it.last_paged for it in self.latest) + tuning.DIPS_KEPT, model)
        order = sorted(
            self.latest, key=lambda it: (not it.names_its_page, it.slice, it.class_name or "")
        )
        return [(it.slice, it.class_name) for it in order]

    def _count(self, paged: Row, model: WatchedModel) -> None:
        """The rows that were not counted are given the half hours since the page's onset."""
        rates, rows, last = model.rates, model.f1.rows, paged.now - 1
        onset = max(paged.began, paged.now - tuning.LONGEST_RHYTHM)
        minutes, seen = rows.observe(model.since(Source.LABELS, onset), model)
        is_new = ~hours.is_young(rates, np.arange(len(rates.rows)), last)
        is_new &= (rates.rows.counted_until <= last) & (rates.rows.phase != Phase.FOLLOWING)
        _count_until(paged.now + tuning.DIPS_KEPT, model)
        entries = np.flatnonzero(is_new[seen.rows])
        effects = limits.design_effects(rates, seen.streams, seen.sums.typical_weights())
        for of_step in np.split(entries, run_starts(seen.steps[entries])[1:]):
            errors, trials = (of[of_step] / effects[of_step] for of in seen.sums[:2])
            hours.learn(rates, seen.streams[of_step], minutes[seen.steps[of_step]], errors, trials)


def _keep_headline_hours(rows: list[Row], model: WatchedModel) -> None:
    """A binary model's dip is told by its positive class, whichever stream it is found in."""
    streams = model.rates.streams
    for row in rows:
        positive = row.streams_of_class(model.context.positive)
        streams.keeps_thin_hours[streams.held_to[positive]] = True


def _count_until(minute: int, model: WatchedModel) -> None:
    rows, ids = model.rates.rows, model.f1.rows.row_ids
    rows.counted_until[ids] = np.maximum(rows.counted_until[ids], minute)
    model.rates.streams.keeps_thin_hours[rows.pool[ids]] = True
