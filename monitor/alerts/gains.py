"""Whether a slice has become better for good, and the baseline that it has if so.

Each slice has its latest blocks, and a block is as many whole days as give that slice enough
labels. A gain is lasting once it shows from the first of those blocks to the last. Their counts
then become the baseline, except for a class that has clearly got worse, which keeps its level.

It must still be there at the baseline's mix of classes and, for the whole model, must not be mostly
an easier mix of segments. The slice must have no incident open, and a pool that is no worse. Only
the whole model's blocks leave out a recurring dip, which can keep a segment value's level low.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts import moves, tuning
from monitor.alerts.explain import loss_by_segment_mix, pools_by_slice
from monitor.alerts.f1_rows import is_watched, with_sums
from monitor.alerts.learned import LabelBaseline, is_by_slice
from monitor.alerts.rates.states import IS_ARMED, Event
from monitor.alerts.rates.table import NONE
from monitor.alerts.streams import POOL, class_f1, table_design_effects, table_streams
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools, Floats, Ints
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.weights import with_weights
from monitor.scores.classes import ClassTable, ratio
from monitor.scores.intervals import wilson
from monitor.scores.mix import at_mix_of

_OF_A_CLASS = with_weights(Measure.TP, Measure.FP, Measure.FN, Measure.CONFUSION)


class Gain(NamedTuple):
    code: int
    level: Counts
    """The slice's new baseline, as its row's cells."""
    blocks: MinuteCounts

    def apply(self, model: WatchedModel) -> None:
        rows, name = model.f1.rows, model.slices[self.code]
        with moves.noted(model, moves.Why.GAIN):
            if self.code == WHOLE_MODEL:
                self._spare_versions(model)
            since = int(self.blocks.minutes.min())
            rows.replace_level([name], self.level, Event.ACCEPTED, model, since)
        ids = np.array([rows.rows[name]])
        is_enough = model.rates.rows.events[ids] >= tuning.FREEZE_AT
        model.rates.rows.change_phase(ids[is_enough], Event.SETTLED)

    def _spare_versions(self, model: WatchedModel) -> None:
        """One that serves beside a better one keeps the level that it has been held to."""
        rows, latest = model.f1.rows, self.blocks.minutes.max()
        baseline = rows.label_baseline(model).counts.of_slice(WHOLE_MODEL)
        baseline = baseline.where(cells.FOR_F1[cells.measure_of(baseline.keys)])
        (errors, trials), (_, of_last_block) = (
            pools_by_slice(LabelBaseline(counts.keys, counts.values).by_slice, len(model.slices))
            for counts in (self.level, self.blocks.between(latest, math.inf).counts())
        )
        lowest, _ = wilson(errors, trials, tuning.GAIN_KEPT_Z)
        is_behind = (
            lowest > errors[WHOLE_MODEL] / trials[WHOLE_MODEL] + model.settings.tolerance / 2
        )
        is_behind &= rows.are_following(model) & is_watched(model) & (of_last_block > 0)
        for code in np.flatnonzero(is_behind).tolist():
            rows.inherit(code, model)
            level = Counts(baseline.keys | code << cells.SLICE_SHIFT, baseline.values)
            rows.replace_level([model.slices[code]], level, Event.ACCEPTED, model)


@dataclass
class Gains:
    blocks: MinuteCounts = field(default_factory=MinuteCounts)
    """As the rows' cells, each under the first minute of its row's block."""

    def add(self, days: Counts, first_minute: int, model: WatchedModel) -> list[Gain]:
        """Takes some whole days of all slices, and returns the gains that have lasted with them."""
        new = with_sums(MinuteCounts.at(first_minute, days), model)
        # A version that follows its model has no baseline to raise.
        new = new.where(~model.f1.rows.are_following(model)[_owners(new.keys)])
        starts, labels = self._blocks_by_slice(len(model.slices))
        is_filling = (labels[:, -1] > 0) & (labels[:, -1] < tuning.DECAY_BLOCK_LABELS)
        joined = np.where(is_filling, starts[:, -1], first_minute)[_owners(new.keys)]
        self.blocks = MinuteCounts.concat([self.blocks, new.moved_to(joined)]).summed()

        starts, labels = self._blocks_by_slice(len(model.slices))
        owners = _owners(self.blocks.keys)
        self.blocks = self.blocks.where(self.blocks.minutes >= starts[owners, 0])
        is_due = labels.min(axis=1) >= tuning.DECAY_BLOCK_LABELS
        is_due &= is_watched(model) & (days.by_slice(Measure.LABELED, len(model.slices)) > 0)
        found = (self._gain(code, held, model) for code, held in self._held_streams(is_due, model))
        return [gain for gain in found if gain]

    def _blocks_by_slice(self, size: int) -> tuple[Ints, Ints]:
        """The first minutes and the labels of the latest blocks. Those that a slice lacks are 0."""
        keys = self.blocks.keys
        labeled = self.blocks.where(
            (cells.measure_of(keys) == Measure.LABELED) & ~is_by_slice(keys)
        )
        labeled = labeled[np.lexsort([labeled.minutes, cells.slice_of(labeled.keys)])]
        codes = cells.slice_of(labeled.keys)
        places = tuning.GAIN_BLOCKS + np.arange(len(codes)) - codes.searchsorted(codes, "right")
        starts, labels = np.zeros((2, size, tuning.GAIN_BLOCKS), np.int64)
        kept = places >= 0
        starts[codes[kept], places[kept]] = labeled.minutes[kept]
        labels[codes[kept], places[kept]] = labeled.values[kept]
        return starts, labels

    def _held_streams(self, is_due: Bools, model: WatchedModel) -> Iterator[tuple[int, Ints]]:
        """The slices with streams whose gain shows in nearly every block, and their classes."""
        rates, keys = model.rates, self.blocks.keys
        is_read = cells.FOR_F1[cells.measure_of(keys)] & ~is_by_slice(keys)
        if not len(blocks := self.blocks.where(is_read & is_due[cells.slice_of(keys)])):
            return
        _, seen = model.f1.rows.observe(blocks, model)
        streams, errors, trials = seen.streams, seen.sums.errors, seen.sums.trials
        rate = ratio(np.bincount(streams, errors), np.bincount(streams, trials))[streams]
        level = rates.streams.level[streams]
        holds = errors < (level + rate) / 2 * trials
        classes = cells.class_of(rates.streams.key[streams])
        is_large = _is_large(level, rate, classes, model)
        is_held = np.bincount(streams, holds)[streams] >= tuning.GAIN_BLOCKS - tuning.GAIN_LAPSES
        places = _places(seen.rows, seen.steps)
        for end in (0, tuning.GAIN_BLOCKS - 1):
            is_held &= np.isin(streams, streams[holds & (places == end)])
        # A rare class can seem by chance to have held a gain that the whole slice has not.
        is_held &= ~np.isin(seen.rows, seen.rows[seen.is_pool & is_large & ~is_held])
        for half in (2 * places < tuning.GAIN_BLOCKS, 2 * places >= tuning.GAIN_BLOCKS):
            of_half = ratio(*(np.bincount(streams, of * half) for of in (errors, trials)))[streams]
            is_held &= _is_large(level, of_half, classes, model)
        is_held &= IS_ARMED[rates.rows.phase[seen.rows]] & (rates.rows.trigger[seen.rows] == NONE)
        names = {row: name for name, row in model.f1.rows.rows.items()}
        for row in sorted(set(seen.rows[is_held].tolist()), key=names.__getitem__):
            yield model.slices.index(names[row]), np.unique(classes[is_held & (seen.rows == row)])

    def _gain(self, code: int, held: Ints, model: WatchedModel) -> Gain | None:
        """Unless it may be chance, or the traffic has only become easier."""
        blocks = self.blocks.where(_owners(self.blocks.keys) == code)
        counts, baseline = blocks.counts(), model.f1.rows.label_baseline(model)
        latest = LabelBaseline(counts.keys, counts.values)
        before, now = (
            model.context.table(side.counts.of_slice(code)) for side in (baseline, latest)
        )
        row = model.f1.rows.row(model.slices[code], model)
        dispersion = row.by_class(model.rates.streams.dispersion[row.streams], absent=1)
        clarity, is_pool = _clarity(before, now, dispersion), np.arange(len(dispersion)) == POOL
        usual, at_usual_mix = (ratio(*table_streams(t)) for t in (before, at_mix_of(now, before)))
        is_gain = clarity > np.where(is_pool, tuning.GAIN_Z, tuning.GAIN_CLASS_Z)
        is_gain &= _is_large(usual, at_usual_mix, np.arange(len(usual)), model)
        if not is_gain[held].any() or clarity[POOL] < 0:
            return None
        if code == WHOLE_MODEL:
            errors, trials = (side[POOL] for side in table_streams(now))
            mixes = loss_by_segment_mix(model.slices, baseline.by_slice, latest.by_slice)
            by_mix = -min((float(mix.losses.sum()) for mix in mixes), default=0) / trials
            if by_mix > max(usual[POOL] - errors / trials, model.settings.tolerance) / 2:
                return None
        is_kept = ~is_pool & ((clarity < -tuning.GAIN_KEPT_Z) | ~now.present)
        scale = np.where(now.present, ratio(now.support, before.support), np.nan)
        scale[~(np.isfinite(scale) & (scale > 0))] = now.support.sum() / before.support.sum()
        old = baseline.counts.where(_is_of(baseline.counts.keys, code, is_kept))
        values = np.rint(old.values * scale[cells.class_of(old.keys)]).astype(np.int64)
        level = counts.where(~_is_of(counts.keys, code, is_kept)) + Counts.of(old.keys, values)
        return Gain(code, level, blocks)

    def start_again(self, codes: Sequence[int]) -> None:
        """For slices whose level was set by hand, on which earlier days might look like a gain."""
        self.blocks = self.blocks.where(~np.isin(_owners(self.blocks.keys), codes))

    def forget(self, remap: Remap) -> None:
        """What is moved to another slice would come in blocks that are not that slice's."""
        self.start_again(list(remap.slices.freed))
        self.blocks = remap.minute_counts(self.blocks).summed()


def _owners(keys: Ints) -> Ints:
    """The slice whose row has each of these cells."""
    return np.where(is_by_slice(keys), WHOLE_MODEL, cells.slice_of(keys))


def _places(rows: Ints, steps: Ints) -> Ints:
    """By entry, which of its row's blocks it is of. Each row has a step for every block."""
    _, places = np.unique(rows * (steps.max() + 1) + steps, return_inverse=True)
    return np.asarray(places % tuning.GAIN_BLOCKS)


def _is_of(keys: Ints, code: int, is_chosen: Bools) -> Bools:
    """Whether each count is of that slice and of a chosen class."""
    is_of_class = _OF_A_CLASS[cells.measure_of(keys)] & is_chosen[cells.class_of(keys)]
    return np.asarray(is_of_class & (cells.slice_of(keys) == code) & ~is_by_slice(keys))


def _is_large(before: Floats, now: Floats, classes: Ints, model: WatchedModel) -> Bools:
    """Whether each stream's gain in F1, from one error rate to the other, is worth keeping."""
    gains = np.where(classes == POOL, before - now, class_f1(now) - class_f1(before))
    is_headline = np.isin(classes, [POOL, model.context.positive or POOL])
    tolerances = np.where(is_headline, 1, tuning.GAIN_CLASS_TOLERANCES)
    return np.asarray(gains > tolerances * model.settings.tolerance)


def _clarity(before: ClassTable, now: ClassTable, dispersion: Floats) -> Floats:
    """By stream, how many standard errors its rate has fallen. It is NaN without both sides."""
    (old_errors, old_trials), (errors, trials) = table_streams(before), table_streams(now)
    rate = ratio(old_errors + errors, old_trials + trials)
    spread = ratio(table_design_effects(before), old_trials)
    spread = spread + ratio(table_design_effects(now), trials)
    fall = ratio(old_errors, old_trials) - ratio(errors, trials)
    return ratio(fall, np.sqrt(dispersion * rate * (1 - rate) * spread))
