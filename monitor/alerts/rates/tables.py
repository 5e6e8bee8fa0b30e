"""What is known of every error rate in the fleet, in one set of arrays.

A *row* is one thing that can alert, such as a slice's F1 or a model's mix of predictions. It has a
*stream* for each rate that is tested, such as each class's, and always one for all of its trials
together, its *pool*. For a share, the hits are a stream's errors and all predictions its trials.

A *cell* is one of a model's counts that a row learns. The cells are the baseline: the report shows
them, and every limit is fitted from them. What a row has just learned is pending, until a fit finds
nothing suspicious in it and commits it.

Every stream and cell belongs to one row, and is freed with it. Times are minutes since the epoch.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.rates.hourly import HOURS_A_WEEK
from monitor.alerts.rates.states import Event, Phase, phases_after
from monitor.alerts.rates.table import NONE, Table, column
from monitor.arrays import Bools, Floats, Ints

NEVER = 1 << 60


class RateKind(IntEnum):
    F1 = 0
    SHARE = 1
    """Each of its streams has a trial in every prediction."""
    FLOOR = 2
    """Its limit is set, and only its noise is learned."""


@dataclass
class Rows(Table):
    kind: Ints = column(0, is_identity=True)
    pool: Ints = column(NONE, is_identity=True)
    spare: Ints = column(NONE, is_identity=True)
    """Of a share: a stream that never has a hit, which is the past of every stream to come."""
    model_row: Ints = column(NONE, is_identity=True)
    """Of a slice's F1: the row of its whole model. Any other row is its own."""
    is_model_wide: Bools = column(False, is_identity=True)
    """The whole model or a version. While one is suspicious, no row of the model commits."""
    # From the settings.
    threshold: Floats = column(np.inf, is_identity=True)
    tolerance: Floats = column(0.0, is_identity=True)
    reference_start: Ints = column(-NEVER, is_identity=True)
    reference_end: Ints = column(-NEVER, is_identity=True)
    # Learning.
    phase: Ints = column(int(Phase.LEARNING))
    is_paused: Bools = column(False)
    """Of a whole model's row: none of its slices learns."""
    first_minute: Ints = column(NEVER)
    """When it began to learn its present level."""
    events: Floats = column(0.0)
    """Those that time its fits: committed, and not from a file that fixes its level."""
    pending_events: Floats = column(0.0)
    events_for_fit: Floats = column(float(tuning.ARM_AT))
    """It is due a fit once both together have come to this."""
    allowance: Floats = column(0.0)
    """What its bounds allow for the rhythms that it has not had time to see."""
    span: Ints = column(NONE)
    """The one that it is in, if it learned its last step."""
    committed_until: Ints = column(-NEVER)
    hours_since: Ints = column(NEVER)
    counted_until: Ints = column(-NEVER)
    """Past its first two weeks, its half hours are counted only up to this minute."""
    dispersion_events: Floats = column(0.0)
    has_last_block: Bools = column(False)
    volume_steps: Floats = column(0.0)
    volume_log_sum: Floats = column(0.0)
    usual_volume: Floats = column(np.inf)
    """Its events in a minute, as of the last fit: a geometric mean, which a burst hardly moves."""
    # Alerting.
    trigger: Ints = column(NONE)
    """The stream that must recover for the row to close. A row is open while it has one."""
    trigger_rank: Floats = column(-np.inf)
    """Any stream outranks that of a row that is not open."""
    began: Ints = column(NEVER)
    recovery: Floats = column(0.0)
    rejudge_at: Floats = column(np.inf)
    """The evidence at which an open row counts as crossing once more."""

    def change_phase(self, rows: Ints, event: Event) -> None:
        self.phase[rows] = phases_after(self.phase[rows], event)


@dataclass
class Streams(Table):
    row: Ints = column(NONE, is_identity=True)
    key: Ints = column(0, is_identity=True)
    """Its slice and class, packed as in the key of a count. A pool's is 0."""
    first_minute: Ints = column(-NEVER, is_identity=True)
    held_to: Ints = column(NONE, is_identity=True)
    """The stream whose limits it is tested against: itself, unless its row follows its model."""
    keeps_thin_hours: Bools = column(False, is_identity=True)
    """Dips are looked for in it, so its half hours must be all there."""
    # The test.
    evidence: Floats = column(0.0, len(tuning.ODDS_RATIOS))
    suspicious_since: Ints = column(NEVER)
    last_trial: Ints = column(-NEVER)
    lately: Floats = column(0.0)
    """Its error rate over the last few hundred trials, as their labels first came."""
    # What the last fit gave.
    level: Floats = column(0.0)
    """Its usual error rate over all hours."""
    bound: Floats = column(0.0)
    """How high that may really be, or 0 if it has had no trial."""
    limit: Floats = column(0.0)
    """The bound and the tolerance, or 0 if it is not tested."""
    dispersion: Floats = column(1.0)
    design_effect: Floats = column(0.0)
    """How many of its weighted trials are worth one, or 0 until enough labels have told."""
    rank: Floats = column(0.0)
    """Its baseline's trials, with the pool above all. The highest that crosses is the trigger."""
    share: Floats = column(0.0)
    """Of a class's F1: its baseline's trials for each of the pool's."""
    week: Ints = column(NONE)
    # Sums that the next fit goes by. `dispersion` describes the blocks and their pairs.
    weights: Floats = column(0.0, 4)
    """As `Sums`, of all from production that was ever pending: they tell how it is sampled."""
    block_errors: Floats = column(0.0)
    block_trials: Floats = column(0.0)
    last_errors: Floats = column(0.0)
    last_trials: Floats = column(0.0)
    errors_squared: Floats = column(0.0)
    errors_by_trials: Floats = column(0.0)
    trials_squared: Floats = column(0.0)
    pair_trials: Floats = column(0.0)
    observed: Floats = column(0.0)
    expected: Floats = column(0.0)
    half_hour: Ints = column(-NEVER)
    """The one that is being counted, since the epoch."""
    half_hour_errors: Floats = column(0.0)
    half_hour_trials: Floats = column(0.0)
    half_hour_peak: Floats = column(0.0)


@dataclass
class Cells(Table):
    stream: Ints = column(NONE, is_identity=True)
    """Its row's pool, if it has no stream of its own."""
    key: Ints = column(0, is_identity=True)
    role: Ints = column(0, is_identity=True)
    pending: Ints = column(0)
    committed: Ints = column(0)
    pending_corrections: Ints = column(0)
    corrections: Ints = column(0)
    """To the two above. They are held here until `corrections.apply`."""


@dataclass
class Spans(Table):
    """Minutes that a row has learned, from `start` through `end`."""

    row: Ints = column(NONE)
    start: Ints = column(0)
    end: Ints = column(0)


@dataclass
class HalfHours(Table):
    """A stream's counts in one half hour. There are very many."""

    stream: Ints = column(NONE)
    half_hour: Ints = column(0)
    errors: Floats = column(np.float32(0))
    trials: Floats = column(np.float32(0))
    peak: Floats = column(np.float32(0))
    """The error rate that its worst step surely had, which shows a dip of a few minutes."""
    is_trouble: Bools = column(False)
    """It says nothing of what is normal."""

    def _kept_on_shrinking(self, used: Ints) -> Ints:
        """Nothing refers to a half hour, so its id may change."""
        return used


@dataclass
class Weeks(Table):
    """By hour of the week, for a stream that has hours which differ from its level."""

    bound: Floats = column(np.float32(0), HOURS_A_WEEK)
    """It is 0, and the next NaN, for an hour that is like the level."""
    level: Floats = column(np.float32(np.nan), HOURS_A_WEEK)
    dip: Floats = column(np.float32(0), HOURS_A_WEEK)
    """The bound that a recurring dip has given the hour, or 0."""
    limit: Floats = column(np.float32(0), HOURS_A_WEEK)


class ByRow(NamedTuple):
    """The streams in order of row, with each row's pool first."""

    streams: Ints
    places: Ints
    """By stream, where it is among them."""
    starts: Ints
    """By row, and one more for the end."""


@dataclass
class Rates:
    rows: Rows = field(default_factory=Rows)
    streams: Streams = field(default_factory=Streams)
    cells: Cells = field(default_factory=Cells)
    spans: Spans = field(default_factory=Spans)
    half_hours: HalfHours = field(default_factory=HalfHours)
    weeks: Weeks = field(default_factory=Weeks)

    @cached_property
    def by_row(self) -> ByRow:
        rows = self.streams.row
        is_pool = self.streams.mask(self.rows.pool)
        streams = np.argsort(2 * rows - is_pool)
        places = np.empty_like(streams)
        places[streams] = np.arange(len(streams))
        starts = np.append(0, np.bincount(rows, minlength=len(self.rows)).cumsum())
        return ByRow(streams, places, starts)

    def streams_of(self, rows: Ints) -> tuple[Ints, Ints]:
        """The streams of these rows, in their order, and how many each row has."""
        streams, _, starts = self.by_row
        ends = starts[rows + 1]
        sizes = ends - starts[rows]
        shifts = (ends - sizes.cumsum()).repeat(sizes)
        return streams[shifts + np.arange(len(shifts))], sizes

    def cells_of(self, streams: Ints) -> Ints:
        return self.streams.mask(streams)[self.cells.stream].nonzero()[0]

    def spans_of(self, rows: Ints) -> Ints:
        return self.rows.mask(rows)[self.spans.row].nonzero()[0]

    def add_row(self, kind: RateKind) -> int:
        [row] = self.rows.allocate(1).tolist()
        self.rows.kind[row], self.rows.model_row[row] = kind, row
        [self.rows.pool[row]] = self.add_streams(np.array([row]), 0, -NEVER)
        if kind == RateKind.SHARE:
            [self.rows.spare[row]] = self.add_streams(np.array([row]), 0, NEVER)
        return int(row)

    def add_streams(self, rows: Ints, keys: Ints | int, first_minutes: Ints | int) -> Ints:
        streams, spares = self.streams, self.rows.spare[rows]
        ids = streams.allocate(len(rows))
        streams.row[ids], streams.key[ids], streams.held_to[ids] = rows, keys, ids
        streams.first_minute[ids] = first_minutes
        for fitted in (streams.bound, streams.limit, streams.dispersion, streams.rank):
            fitted[ids] = fitted[spares]
        vars(self).pop("by_row", None)
        return ids

    def clear(self, rows: Ints) -> None:
        """They start to learn again from nothing."""
        streams, _ = self.streams_of(rows)
        self.drop_hours(streams)
        self.cells.clear(self.cells_of(streams))
        self.streams.clear(streams)
        self.spans.free(self.spans_of(rows))
        self.rows.clear(rows)

    def drop_hours(self, streams: Ints) -> None:
        self.half_hours.free(self.half_hours_of(streams))
        weeks = self.streams.week[streams]
        self.weeks.free(weeks[weeks != NONE])
        self.streams.week[streams] = NONE

    def half_hours_of(self, streams: Ints) -> Ints:
        return self.streams.mask(streams)[self.half_hours.stream].nonzero()[0]

    def free_streams(self, streams: Ints) -> None:
        self.drop_hours(streams)
        self.streams.free(streams)
        vars(self).pop("by_row", None)
