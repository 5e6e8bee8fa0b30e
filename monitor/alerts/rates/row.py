"""One row, for the rare work that is done in ordinary Python: opening, explaining and closing."""

from dataclasses import dataclass

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.rates import hours, learning, limits
from monitor.alerts.rates.states import IS_ARMED, Phase
from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.tables import NEVER, Rates
from monitor.arrays import Floats, Ints
from monitor.counts.cells import class_of, slice_of


@dataclass(frozen=True)
class Row:
    """It holds no state. One with the id `NONE` is closed, and has no baseline and no stream."""

    rates: Rates
    id: int
    model: ModelContext
    now: int
    """The next minute to be tested."""

    @property
    def phase(self) -> Phase:
        return Phase(self.rates.rows.phase[self.id])

    @property
    def is_armed(self) -> bool:
        """Whether it has limits, its own or its model's."""
        rows = self.rates.rows
        source = rows.model_row[self.id] if self.phase == Phase.FOLLOWING else self.id
        return bool(IS_ARMED[rows.phase[source]])

    @property
    def is_open(self) -> bool:
        return self.trigger != NONE

    @property
    def is_recovering(self) -> bool:
        """Whether it is over half way to closing."""
        return bool(self.rates.rows.recovery[self.id] > tuning.RECOVERED / 2)

    @property
    def trigger(self) -> int:
        return int(self.rates.rows.trigger[self.id])

    @property
    def pool(self) -> int:
        return int(self.rates.rows.pool[self.id])

    @property
    def began(self) -> int:
        """An open row's onset, as of when it opened."""
        return int(self.rates.rows.began[self.id])

    @property
    def streams(self) -> Ints:
        """The pool is the first."""
        streams, _ = self.rates.streams_of(np.array([self.id] if self.id else [], np.int64))
        return streams.compress(self.rates.streams.first_minute[streams] != NEVER)

    def class_of(self, stream: int) -> int:
        """Its code, which is 0 for the pool, as is that of its slice."""
        return int(class_of(self.rates.streams.key[stream]))

    def streams_of_class(self, code: int | None) -> list[int]:
        """A row of F1 has one at most."""
        return [stream for stream in self.streams.tolist() if self.class_of(stream) == code]

    def slice_of(self, stream: int) -> int:
        return int(slice_of(self.rates.streams.key[stream]))

    def level(self, stream: int) -> float:
        return float(self.rates.streams.level[stream])

    def by_class(self, of_streams: Floats, absent: float = 0) -> Floats:
        """From a value for each of its streams, with the pool's at 0."""
        values = np.full(len(self.model.classes), absent, np.float64)
        values[class_of(self.rates.streams.key[self.streams])] = of_streams
        return values

    @property
    def limits(self) -> Floats:
        """Of each of its streams, in the last minute tested."""
        held_to = self.rates.streams.held_to[self.streams]
        return limits.at(self.rates, held_to, np.full(len(held_to), self.now - 1))

    def limits_in(self, stream: int, minutes: Ints) -> Floats:
        held_to = np.full(len(minutes), self.rates.streams.held_to[stream])
        return limits.at(self.rates, held_to, minutes)

    @property
    def peaks(self) -> Floats:
        """The strongest evidence of each of its streams."""
        return np.asarray(self.rates.streams.evidence[self.streams].max(axis=1))

    def streams_past_threshold(self) -> list[int]:
        return list(self.streams[self.peaks > self.rates.rows.threshold[self.id]].tolist())

    @property
    def strongest(self) -> int:
        """The stream that has the most evidence."""
        return self._highest(self.streams, self.peaks)

    @property
    def onset(self) -> int:
        return int(self.rates.streams.suspicious_since[self.strongest])

    def _highest(self, streams: Ints, values: Floats) -> int:
        """Among equals it goes by name, since codes and ids depend on how events were batched."""

        def name(stream: int) -> tuple[bool, tuple[str, str], str]:
            slices, classes = self.model.slices, self.model.classes
            return (
                stream != self.pool,
                slices[self.slice_of(stream)],
                classes[self.class_of(stream)],
            )

        return int(min(streams[values == values.max()].tolist(), key=name))

    def cross(self, streams: Ints) -> bool:
        """Notes that these streams have crossed, and says whether the row is to be reported."""
        rows, was_open = self.rates.rows, self.is_open
        ranks = self.rates.streams.rank[self.rates.streams.held_to[streams]]
        if ranks.max() > rows.trigger_rank[self.id]:
            rows.trigger[self.id] = self._highest(streams, ranks)
            rows.trigger_rank[self.id], rows.recovery[self.id] = ranks.max(), 0
        if not was_open:
            rows.began[self.id] = self.onset
        elif self.rates.streams.evidence[streams].max() <= rows.rejudge_at[self.id]:
            return False
        rows.rejudge_at[self.id] = np.inf
        return True

    def open(self) -> None:
        """With no evidence of its own, to carry on another's alert until it has recovered."""
        rows = self.rates.rows
        rows.trigger[self.id], rows.trigger_rank[self.id] = self.pool, np.inf
        rows.began[self.id] = self.now

    def stay_open(self) -> None:
        """It has recovered, and must do so anew before that is reported again."""
        self.rates.rows.recovery[self.id] = 0

    def report_again_at(self, evidence: float) -> None:
        self.rates.rows.rejudge_at[self.id] = evidence

    def look_afresh(self) -> None:
        """An open row stays open, and is reported again once it has crossed on new evidence."""
        self._forget_evidence()
        self.report_again_at(self.rates.rows.threshold[self.id])

    def close(self, longest_rhythm: int = 0) -> None:
        """Forgets its evidence. Trouble that lasted longer than that is left out of its hours."""
        rates, rows, ids = self.rates, self.rates.rows, np.array([self.id])
        was_open, began = self.is_open, self.began
        self._forget_evidence()
        rows.trigger[ids], rows.trigger_rank[ids], rows.began[ids] = NONE, -np.inf, NEVER
        rows.recovery[ids], rows.rejudge_at[ids] = 0, np.inf
        has_hours = rows.hours_since[self.id] != NEVER
        if not (was_open and has_hours and hours.is_young(rates, ids, self.now - 1)):
            return
        if self.now - began > longest_rhythm:
            hours.mark_trouble(rates, ids, began, self.now)
        if began // tuning.DAY < (self.now - 1) // tuning.DAY:
            hours.fit(rates, ids, np.array([self.now - 1]))

    def _forget_evidence(self) -> None:
        streams = self.streams
        self.rates.streams.evidence[streams] = 0
        self.rates.streams.suspicious_since[streams] = NEVER

    def discard_pending(self) -> None:
        learning.discard(self.rates, np.array([self.id]))

    def clear(self) -> None:
        """It starts to learn again from nothing."""
        if self.id:
            self.rates.clear(np.array([self.id]))
