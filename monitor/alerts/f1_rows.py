"""The rows of F1: one for the model and for each watched slice, with a stream for each class.

A version follows its model, unless it has been given a level of its own. The model's row also
learns every slice's counts without their classes. Each slice's own baseline covers a time of its
own, so only these can give its usual share of the labels.
"""

from dataclasses import dataclass

import numpy as np

from monitor.alerts.learned import BY_SLICE, SUMMED, LabelBaseline, is_by_slice
from monitor.alerts.rates import hours
from monitor.alerts.rates.observations import Observed, Role
from monitor.alerts.rates.states import IS_ARMED, Event, Phase
from monitor.alerts.rates.table import NONE
from monitor.alerts.rates.tables import NEVER, RateKind
from monitor.alerts.rates.watch import Meaning, RowName, Rule, Watch
from monitor.alerts.steps import Source
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts, MinuteCounts, run_starts, run_sums
from monitor.counts.tally import WHOLE
from monitor.counts.weights import with_weights
from monitor.names import OTHER, VERSION

_ROLES = np.select(
    [cells.any_of(Measure.LABELED), with_weights(Measure.TP), with_weights(Measure.FP, Measure.FN)],
    [Role.LABEL, Role.RIGHT, Role.HALF_WRONG],
    Role.SHOWN,
)


@dataclass
class F1Rows(Watch):
    source = Source.LABELS
    kind = RateKind.F1

    def select(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        if model.rates.rows.phase[self.rows.get(WHOLE, NONE)] in (Phase.LEARNING, Phase.ARMED):
            return with_sums(counts, model)
        # The model's baseline is final, so only what is tested is of use.
        is_tested = cells.FOR_F1[cells.measure_of(counts.keys)]
        return counts.where(is_tested & is_watched(model)[cells.slice_of(counts.keys)])

    def observe(self, counts: MinuteCounts, model: WatchedModel) -> tuple[Ints, Observed]:
        """A version that has stopped is not given its row back."""
        serving = model.census.versions_since
        gone = [
            code
            for code in model.context.versions
            if code not in serving and model.slices[code] not in self.rows
        ]
        return super().observe(counts.where(~np.isin(cells.slice_of(counts.keys), gone)), model)

    def meaning(self, keys: Ints, model: WatchedModel) -> Meaning:
        is_sum = is_by_slice(keys)
        codes, places = np.unique(
            np.where(is_sum, WHOLE_MODEL, cells.slice_of(keys)), return_inverse=True
        )
        rows = np.array([self.add_row(model.slices[code], model) for code in codes.tolist()])
        roles = np.where(is_sum, Role.SHOWN, _ROLES[cells.measure_of(keys)])
        # `(other)` has no stream.
        has_stream = (roles > Role.LABEL) & (cells.class_of(keys) > 0)
        return Meaning(rows[places], roles, has_stream)

    def rule(self, name: RowName, model: WatchedModel) -> Rule:
        return Rule(model.settings.threshold, model.settings.tolerance, model.context.reference)

    def has_row_for(self, name: RowName, model: WatchedModel) -> bool:
        return name in model.slices

    def add_row(self, name: RowName, model: WatchedModel) -> int:
        if name in self.rows:
            return self.rows[name]
        whole, row = super().add_row(WHOLE, model), super().add_row(name, model)
        rows, is_version = model.rates.rows, name[0] == VERSION
        rows.model_row[row], rows.is_model_wide[whole] = whole, True
        model.rates.streams.keeps_thin_hours[rows.pool[whole]] = True
        if is_version:
            rows.is_model_wide[row] = True
            self._follow_model(row, model)
        return row

    def streams_of(self, keys: Ints, rows: Ints, minutes: Ints, model: WatchedModel) -> Ints:
        ids = super().streams_of(keys, rows, minutes, model)
        follows = model.rates.rows.phase[rows] == Phase.FOLLOWING
        if follows.any():
            model.rates.streams.held_to[ids[follows]] = self._same_class(
                keys[follows], WHOLE_MODEL, model
            )
        return ids

    def _same_class(self, keys: Ints, code: int, model: WatchedModel) -> Ints:
        """The streams that a slice has for the classes in these keys."""
        rows = np.full(len(keys), self.rows[model.slices[code]])
        keys = keys & cells.WITHIN_SLICE | code << cells.SLICE_SHIFT
        return super().streams_of(keys, rows, np.full(len(keys), -NEVER), model)

    def _follow_model(self, row: int, model: WatchedModel) -> None:
        rates = model.rates
        rates.rows.change_phase(np.array([row]), Event.FOLLOWS)
        rates.streams.held_to[rates.rows.pool[row]] = rates.rows.pool[self.rows[WHOLE]]

    def inherit(self, code: int, model: WatchedModel) -> None:
        """Gives a version that is about to get a level of its own the model's noise and hours."""
        rates, row, whole = model.rates, self.add_row(model.slices[code], model), self.rows[WHOLE]
        if rates.rows.phase[row] != Phase.FOLLOWING:
            return
        sources = self.row(WHOLE, model).streams
        of_classes = self._same_class(rates.streams.key[sources[1:]], code, model)
        ids, streams = np.append(rates.rows.pool[row], of_classes), rates.streams
        for column in (streams.observed, streams.expected, streams.weights):
            column[ids] = column[sources]
        # The hours are relative to the fitted level, and will be moved by as much as it is.
        streams.level[ids], streams.bound[ids] = streams.level[sources], streams.bound[sources]
        rates.rows.dispersion_events[row] = rates.rows.dispersion_events[whole]
        rates.rows.hours_since[row] = rates.rows.hours_since[whole]
        hours.copy(rates, sources, ids, model.next_minute(self.source))

    def set_level(
        self, codes: list[int], level: Counts, event: Event, model: WatchedModel, since: int = NEVER
    ) -> None:
        selected = with_sums(MinuteCounts.at(0, level), model).counts()
        self.replace_level([model.slices[code] for code in codes], selected, event, model, since)

    def are_following(self, model: WatchedModel) -> Bools:
        """By slice: whether it is a version with no level of its own."""
        phases = model.rates.rows.phase[[self.rows.get(name, NONE) for name in model.slices]]
        is_version = np.array([segment == VERSION for segment, _ in model.slices])
        return np.asarray(is_version & ~IS_ARMED[phases])

    def label_baseline(self, model: WatchedModel) -> LabelBaseline:
        table, ids = model.rates.cells, self.cells.ids
        return LabelBaseline(self.cells.keys, table.committed[ids], table.pending[ids])


def with_sums(counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
    """The watched slices' counts, and every slice's without classes."""
    of_f1 = counts.where(SUMMED[cells.measure_of(counts.keys)])
    keys = of_f1.keys >> cells.MEASURE_SHIFT
    firsts = run_starts(of_f1.minutes << 28 ^ keys)
    keys = keys[firsts] << cells.MEASURE_SHIFT | BY_SLICE
    sums = MinuteCounts(of_f1.minutes[firsts], keys, run_sums(of_f1.values, firsts))
    both = MinuteCounts.concat([counts.where(is_watched(model)[cells.slice_of(counts.keys)]), sums])
    return both[both.minutes.argsort(kind="stable")]


def is_watched(model: WatchedModel) -> Bools:
    """By slice."""
    watched = np.array([value != OTHER for _, value in model.slices])
    watched[list(model.context.unwatched)] = False
    return watched
