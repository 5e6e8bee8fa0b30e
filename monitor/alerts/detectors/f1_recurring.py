"""F1 that falls at the same hours, again and again.

Dips are looked for in the streams that have lately paged. One that recurs becomes a pattern, which
raises the limits of all the model's streams in its hours, and fires until it is accepted or has
gone. A pattern's limits never follow its dips down, so a clearly worse night pages.

The first two weeks can raise limits without any page, so dips are looked for under those too. Such
a pattern raises nothing more. It fires if it is deep, and takes those limits with it when it goes.

`dips` says what recurs. A pattern whose slice has had no labels for weeks gives its limits back,
and its ticket stays open. Corrected labels do not take a pattern back.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import moves, tuning, wording
from monitor.alerts.detector import Detector, FileBaseline, Reading
from monitor.alerts.dips import DAILY, SLOT, WEEKLY, Hours, Recurrence, Series
from monitor.alerts.explanation import Explanation, Recurring
from monitor.alerts.incidents import Alert, BaselineChange, Kind
from monitor.alerts.rates import dip_bounds, hours, limits
from monitor.alerts.rates.hourly import HOURS_A_WEEK
from monitor.alerts.rates.states import IS_ARMED
from monitor.alerts.rates.table import NONE
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import POOL, class_f1
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells
from monitor.counts.remap import Remap
from monitor.counts.tally import WHOLE, Slice

_LOOKS = Reading(Source.LABELS, Pace(math.inf, patience=tuning.DIP_LOOK_EVERY), cells.any_of())


@dataclass
class Pattern:
    slice: Slice
    class_name: str | None
    """Its stream's, which is None for the pool."""
    hours: Hours
    odds_ratio: float
    """Of an error in its dips, against the stream's level."""
    onset: int
    found: Recurring
    is_first_week: bool
    is_accepted: bool
    closed_at: int | None = None
    """By an operator. It fires again after the next dip."""

    @property
    def alert(self) -> Alert:
        name = f"{self.class_name or ''} {wording.hours(self.found)} since {self.onset}"
        return Alert(Kind.F1_RECURRING, self.slice, name)


@dataclass
class F1Recurring(Detector):
    name = "f1_recurring"

    patterns: list[Pattern] = field(default_factory=list)
    day: int = 0
    """Of the last look."""

    def reading(self, model: WatchedModel) -> Reading:
        return _LOOKS

    def update(self, step: Step, model: WatchedModel) -> None:
        is_new_day, self.day = step.minute // tuning.DAY != self.day, step.minute // tuning.DAY
        for name, class_name in model.f1.paged.streams(step.minute, model):
            self._look_for_dips(name, class_name, model)
        if is_new_day:
            for name, class_name in _raised_in_first_week(model):
                self._look_under_first_week(name, class_name, model)
        due = [pattern for pattern in self.patterns if is_new_day or pattern.closed_at]
        self._end([pattern for pattern in due if _has_gone(pattern, model)], model)
        for pattern in self.patterns:
            if is_new_day and _is_silent(pattern, model):
                self._free_hours(pattern, model)

    def _look_for_dips(self, name: Slice, class_name: str | None, model: WatchedModel) -> None:
        if not (stream := _stream(name, class_name, model)):
            return
        series = _series(stream, model)
        by_slot = limits.at(model.rates, np.full(len(series.slots), stream), SLOT * series.slots)
        for found in _recurrences(stream, series, by_slot, tuning.DIP_TIMES, model):
            self._add(name, class_name, found, model, is_first_week=False)
            dip_bounds.raise_for(
                model.rates, model.f1.rows.row_ids, found.slots, found.hours.period
            )
            return

    def _look_under_first_week(
        self, name: Slice, class_name: str | None, model: WatchedModel
    ) -> None:
        rates, stream = model.rates, _stream(name, class_name, model)
        # What is left of a thin stream's half hours is its bad ones.
        if not hours.are_all_kept(rates, stream, model.next_minute(Source.LABELS)):
            return
        series = _series(stream, model)
        of_level = np.full(len(series.slots), rates.streams.limit[stream])
        for found in _recurrences(stream, series, of_level, tuning.HIDDEN_DIP_TIMES, model):
            raised = limits.at(rates, np.full(len(found.slots), stream), SLOT * found.slots)
            is_hidden = series.rate(found.slots) <= np.where(raised > 0, raised, 1).mean()
            if is_hidden and self.are_in_dips(SLOT * found.slots, every=True).mean() < 0.5:
                self._add(name, class_name, found, model, is_first_week=True)

    def _add(
        self,
        name: Slice,
        class_name: str | None,
        found: Recurrence,
        model: WatchedModel,
        *,
        is_first_week: bool,
    ) -> None:
        usual, in_dips = _error_rates(_stream(name, class_name, model), found, model)
        told = _in_words(name, class_name, found, model)
        fall = told.f1_before - told.f1_now
        pattern = Pattern(
            name,
            class_name,
            found.hours,
            float(in_dips / (1 - in_dips) * (1 - usual) / usual),
            SLOT * int(found.slots[0]),
            told,
            is_first_week,
            is_accepted=is_first_week and not _is_like_a_fault(name, found, fall, model),
        )
        self.patterns.append(pattern)
        _go_on_counting(pattern, model)

    def _end(self, gone: list[Pattern], model: WatchedModel) -> None:
        self.patterns = [pattern for pattern in self.patterns if pattern not in gone]
        for pattern in gone:
            self._free_hours(pattern, model)

    def _free_hours(self, pattern: Pattern, model: WatchedModel) -> None:
        """They are held to the level again, but for those that another pattern needs."""
        others = [it for it in self.patterns if it is not pattern and not _is_silent(it, model)]
        needed = np.concatenate([[-1], *(other.hours.of_week(2) for other in others)])
        streams = model.f1.rows.stream_ids(model.rates)
        if pattern.is_first_week and pattern.slice != WHOLE:
            streams = model.f1.rows.row(pattern.slice, model).streams
        hours.forget_dips(model.rates, streams, np.setdiff1d(pattern.hours.of_week(2), needed))

    def are_in_dips(self, minutes: Ints, *, every: bool = False) -> Bools:
        """Those of the first week are part of the baseline, and count only with `every`."""
        is_in = np.zeros(len(minutes), np.bool_)
        for pattern in self.patterns:
            if every or not pattern.is_first_week:
                is_in |= np.isin(minutes // 60 % HOURS_A_WEEK, pattern.hours.of_week())
        return is_in

    def firing(self, model: WatchedModel) -> list[Alert]:
        return [it.alert for it in self.patterns if not it.is_accepted and it.closed_at is None]

    def _pattern_of(self, alert: Alert) -> Pattern:
        return next(pattern for pattern in self.patterns if pattern.alert == alert)

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        pattern = self._pattern_of(alert)
        return Explanation(pattern.onset, recurring=pattern.found)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        self._pattern_of(alert).closed_at = model.next_minute(Source.LABELS)

    def accept(self, alert: Alert, model: WatchedModel) -> list[BaselineChange]:
        pattern = self._pattern_of(alert)
        pattern.is_accepted, found = True, pattern.found
        figures, when = (found.f1_before, found.f1_now), wording.hours(found)
        move = moves.BaselineMove(
            model.time, moves.Why.ACCEPTED, pattern.slice, *figures, found.class_name, when
        )
        moves.note(model, move)
        return [BaselineChange(f"{wording.stream_f1(found.class_name)} {when}", *figures)]

    def set_baseline(self, file: FileBaseline | None, model: WatchedModel) -> None:
        """A file tells nothing of the hours."""
        if file is None:
            self.patterns = []

    def adapt(self, model: WatchedModel) -> None:
        unwatched = {model.slices[code] for code in model.context.unwatched}
        self._end([pattern for pattern in self.patterns if pattern.slice in unwatched], model)

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        self._end(
            [it for it in self.patterns if not _stream(it.slice, it.class_name, model)], model
        )


def _error_rates(stream: int, found: Recurrence, model: WatchedModel) -> Floats:
    """Its level, and its rate in the dips."""
    rates = model.rates.streams.level[stream], _series(stream, model).rate(found.slots)
    return np.asarray(np.clip(rates, 1e-3, 1 - 1e-3))


def _in_words(
    name: Slice, class_name: str | None, found: Recurrence, model: WatchedModel
) -> Recurring:
    """By a binary model's own F1, if the half hours of its positive class are all there."""
    if model.task.average == "binary" and (positive := _stream(name, model.task.positive, model)):
        is_counted = hours.are_all_kept(model.rates, positive, model.next_minute(Source.LABELS))
        usual, in_dips = _error_rates(positive, found, model)
        class_name = model.task.positive if is_counted and in_dips > usual else class_name
    rates = _error_rates(_stream(name, class_name, model), found, model)
    before, now = (1 - rates if class_name is None else class_f1(rates)).tolist()
    period, first, length = found.hours
    start, end = (wording.time_of(SLOT * at, period == WEEKLY) for at in (first, first + length))
    every = "day" if period == DAILY else "week"
    return Recurring(every, start, end, found.times, class_name, before, now)


def _has_gone(pattern: Pattern, model: WatchedModel) -> bool:
    """If it has not, its half hours go on being counted, and a closed ticket may open again."""
    if not (stream := _stream(pattern.slice, pattern.class_name, model)):
        return True
    streams, series = model.rates.streams, _series(stream, model)
    level = max(float(streams.level[stream]), 1e-3)
    odds = level / (1 - level) * pattern.odds_ratio ** np.array([0.5, 1])
    halfway, failing = np.maximum(odds / (1 + odds), streams.limit[stream]).tolist()
    if series.is_rid_of(pattern.hours, level, halfway, failing):
        return True
    _go_on_counting(pattern, model)
    _reopen_after_a_dip(pattern, series, level, halfway)
    return False


def _is_silent(pattern: Pattern, model: WatchedModel) -> bool:
    """Whether its model has gone on for weeks without it, which frees its hours."""
    last_trial, whole = model.rates.streams.last_trial, model.f1.rows.row(WHOLE, model).pool
    stream = _stream(pattern.slice, pattern.class_name, model)
    return bool(last_trial[stream] < last_trial[whole] - tuning.DIPS_KEPT)


def _stream(name: Slice, class_name: str | None, model: WatchedModel) -> int:
    """`NONE` if the slice has no such stream, or no limits of its own."""
    row = model.f1.rows.row(name, model)
    if not IS_ARMED[row.phase] or class_name not in (None, *model.classes):
        return NONE
    code = POOL if class_name is None else model.classes.index(class_name)
    return next(iter(row.streams_of_class(code)), NONE)


def _series(stream: int, model: WatchedModel) -> Series:
    end = model.next_minute(Source.LABELS) // SLOT
    slots = np.arange(end - tuning.DIPS_KEPT // SLOT, end)
    errors, trials, _ = dip_bounds.counts_in(model.rates, np.array([stream]), slots)
    dispersion = model.rates.streams.dispersion[stream]
    return Series(slots, errors[0] / dispersion, trials[0] / dispersion)


def _recurrences(
    stream: int, series: Series, by_slot: Floats, times: int, model: WatchedModel
) -> Iterator[Recurrence]:
    """Of dips past these limits. The hours of known dips have no usual rate."""
    streams, minutes = np.full(len(series.slots), stream), SLOT * series.slots
    usual = limits.usual(model.rates, streams, minutes)
    usual[limits.is_in_dip(model.rates, streams, minutes)] = np.nan
    return series.recurrences(by_slot, usual, tuning.DIP_SHARE * model.settings.threshold, times)


def _raised_in_first_week(model: WatchedModel) -> Iterator[tuple[Slice, str | None]]:
    """The pools of young rows that have bad hours, and the whole model's positive class."""
    rates, rows = model.rates, model.f1.rows
    positive = model.task.positive if model.task.average == "binary" else None
    is_young = hours.is_young(rates, rows.row_ids, model.next_minute(Source.LABELS))
    names = sorted(name for name, young in zip(rows.rows, is_young, strict=True) if young)
    for name in names:
        for class_name in dict.fromkeys([positive if name == WHOLE else None, None]):
            if stream := _stream(name, class_name, model):
                of_hours = rates.weeks.level[rates.streams.week[stream]]
                if (of_hours > rates.streams.limit[stream]).any():
                    yield name, class_name


def _is_like_a_fault(name: Slice, found: Recurrence, fall: float, model: WatchedModel) -> bool:
    """A class's F1 also falls in the hours when it is rare, but that brings no more errors."""
    pool = _stream(name, None, model)
    has_more_errors = _series(pool, model).rate(found.slots) > model.rates.streams.limit[pool]
    return bool(fall >= tuning.REPORTED_DIP and has_more_errors)


def _go_on_counting(pattern: Pattern, model: WatchedModel) -> None:
    row = model.f1.rows.row(pattern.slice, model)
    model.rates.rows.counted_until[row.id] = row.now + tuning.DIPS_KEPT
    model.rates.streams.keeps_thin_hours[_stream(pattern.slice, pattern.class_name, model)] = True


def _reopen_after_a_dip(pattern: Pattern, series: Series, healthy: float, failing: float) -> None:
    if pattern.closed_at is not None:
        is_later = SLOT * series.slots >= pattern.closed_at
        later = Series(series.slots, series.errors * is_later, series.trials * is_later)
        if later.health(pattern.hours, healthy, failing).min(initial=0) < -tuning.SUSPICIOUS:
            pattern.closed_at = None
