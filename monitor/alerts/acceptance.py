"""Which counts become the F1 baseline when an operator accepts a fall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.attribution import Attribution
from monitor.alerts.comparison import Comparison
from monitor.alerts.f1_rows import F1Rows
from monitor.alerts.grouping import Fall
from monitor.alerts.policy import Policy
from monitor.alerts.present import last_change
from monitor.alerts.rates import cusum
from monitor.alerts.rates.observations import Observed
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import IS_ARMED, PAGED, Phase, Verdict
from monitor.alerts.rates.tables import NEVER
from monitor.alerts.streams import POOL, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.names import VERSION


@dataclass(frozen=True)
class AcceptedFall:
    """It reads the detector's state, so `level` must be asked for before any of that changes."""

    fall: Fall
    recent: MinuteCounts
    """The labels since it began."""
    rows: F1Rows
    policy: Policy
    model: WatchedModel

    @cached_property
    def level(self) -> Counts:
        """Every slice's counts as they are now, less what other falls have done to them."""
        key, start = self.fall.key, self._start
        others = self._others()
        if not others or not all(map(self._is_sibling, others)):
            start = max(start, self._last_change(WHOLE_MODEL, self._latest_start))
        now = self._since(start)
        if not others:
            return now.recent
        if not now.of(key).now_counts.total(Measure.LABELED):
            return Counts()
        siblings = set(filter(self._is_sibling, self.fall.members)) - set(others)
        return Attribution(now, key, sorted(siblings), others).level()

    def is_over(self) -> bool:
        """Whether the fall has been mended, though its incident has not had time to resolve."""
        key = self._row(self.fall.key)
        if all(row.is_recovering for row in map(self._row, self.fall.members) if row.is_open):
            return True
        if not self._start and key.is_open and not key.is_recovering:
            return False
        level = self._against_baseline(self.level)
        return not any(
            self._is_worse(level.of(code)) for code in {self.fall.key, *self.fall.members}
        )

    def is_apart(self) -> bool:
        """Whether the level has enough labels, and is clearly not the baseline's."""
        forward = self._against_baseline(self.level).of(self.fall.key)
        backward = Comparison(
            self.model.context, self.level, Counts(), self._baseline, self.fall.key
        )
        is_enough = forward.now_counts.total(Measure.LABELED) >= tuning.FEWEST_LABELS
        return is_enough and bool(forward.is_worse().any() or backward.is_worse().any())

    def moved_slices(self, level: Counts) -> list[int]:
        """A slice that the fall drags down must move with it, or would page next.

        So must one that another fall has paged, or it would not recover when that one is mended.
        """
        fall, slices, comparison = self.fall, self.model.slices, self._against_baseline(level)
        labels = level.by_slice(Measure.LABELED, len(slices))
        free = [
            code
            for code in np.flatnonzero(labels >= tuning.FEWEST_LABELS).tolist()
            if code != fall.key
            and (code in fall.members or self.policy.verdict(slices[code]) != Verdict.TICKET)
        ]
        chosen = [fall.key] if labels[fall.key] else []
        for code in (code for code in free if IS_ARMED[self._row(code).phase]):
            part = comparison.of(code)
            noise = np.sqrt((table_streams(part.now)[0] * part.design_effects)[POOL])
            has_moved = not self._is_sibling(code) and part.excess[POOL] > noise
            if fall.key == WHOLE_MODEL or code in fall.members or has_moved:
                chosen.append(code)
        if WHOLE_MODEL in chosen and slices[fall.key][0] == VERSION:
            # The other versions would follow the model down, so they keep levels of their own.
            chosen += [code for code in free if self._row(code).phase == Phase.FOLLOWING]
        return chosen

    def _others(self) -> list[int]:
        """The slices that name other falls, whether or not those have a page of their own yet."""
        slices = self.model.slices
        paged = [other.key for other in self.policy.falls(slices) if other.key != self.fall.key]
        onsets = cusum.suspicious_since(self.model.rates, self.rows.row_ids).tolist()
        doubtful = [
            slices.index(name)
            for name, onset in zip(self.rows.rows, onsets, strict=True)
            if onset != NEVER and self.policy.verdict(name) not in PAGED
        ]
        later = {
            code: start
            for code in filter(self._is_sibling, doubtful)
            if (start := self._last_change(code)) > self._start
            and self._is_worse(self._since(start).of(code))
        }
        if later and self._has_healthy_sibling(max(later.values()), [*paged, *later]):
            return sorted({*paged, *later})
        return paged

    def _has_healthy_sibling(self, start: int, down: list[int]) -> bool:
        """If none is left, the fall has spread to the whole model."""
        now = self._since(start)
        rest = [
            now.of(code)
            for code in filter(self._is_sibling, range(len(self.model.slices)))
            if code not in down
        ]
        labels = sum(part.now_counts.total(Measure.LABELED) for part in rest)
        excess = sum(float(part.excess[POOL]) for part in rest)
        share = labels / now.now_counts.total(Measure.LABELED)
        return labels >= tuning.FEWEST_LABELS and excess < share * float(now.excess[POOL]) / 2

    def _is_sibling(self, code: int) -> bool:
        """Whether it is another value of the key's segment, and so has none of its events."""
        key, slices = self.fall.key, self.model.slices
        return code != key and slices[code][0] == slices[key][0]

    @cached_property
    def _start(self) -> int:
        return self._last_change(self.fall.key)

    @property
    def _latest_start(self) -> int:
        """A change elsewhere in the model must leave the key enough labels for a baseline."""
        minutes, seen = self._observed
        entries = np.flatnonzero(seen.streams == self._row(self.fall.key).pool)
        is_enough = seen.events[entries][::-1].cumsum()[::-1] >= tuning.THIN_BASELINE
        return int(minutes[seen.steps[entries]][is_enough].max(initial=0))

    def _row(self, code: int) -> Row:
        return self.rows.row(self.model.slices[code], self.model)

    def _streams(self, code: int) -> set[int]:
        """The pool, and the classes that have crossed."""
        row = self._row(code)
        return {row.pool, row.trigger or row.pool, *row.streams_past_threshold()}

    def _is_worse(self, part: Comparison) -> bool:
        classes = map(self._row(part.code).class_of, self._streams(part.code))
        return bool(part.is_worse()[list(classes)].any())

    def _last_change(self, code: int, by_minute: float = np.inf) -> int:
        minutes, seen = self._observed
        streams, tolerance = self._streams(code), self.model.settings.tolerance
        return last_change(self._row(code), minutes, seen, streams, tolerance, by_minute)

    @cached_property
    def _observed(self) -> tuple[Ints, Observed]:
        return self.rows.observe(self.recent, self.model)

    @cached_property
    def _baseline(self) -> Counts:
        return self.rows.label_baseline(self.model).counts

    def _against_baseline(self, level: Counts) -> Comparison:
        return Comparison(self.model.context, self._baseline, Counts(), level)

    def _since(self, minute: int) -> Comparison:
        recent = self.recent.where(self.recent.minutes >= minute)
        context, counts = self.model.context, recent.counts()
        return Comparison(context, self._baseline, Counts(), counts, WHOLE_MODEL, recent)
