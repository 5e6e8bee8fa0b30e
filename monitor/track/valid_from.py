"""Sends a correction to the cells in which its pair was counted.

A name that gets a slot late may have earlier pairs under `(other)`, and state that was dropped has
pairs that are nowhere. Such a slot is therefore valid only for the minutes after that loss, for new
pairs and corrections alike. No withdrawal then takes away what was never there.
"""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import MinuteCounts
from monitor.counts.stamps import last_stamp
from monitor.names import MISSING, OTHER
from monitor.track.vocabulary import DROPPED, OTHER_CLASS, Vocabulary

_NEVER = -(1 << 62)


class Loss(StrEnum):
    """What can be folded or dropped. The first three are also values of a series' label."""

    CLASS = "class"
    SEGMENT_VALUE = "segment_value"
    SEGMENT = "segment"
    SCORES = "scores"
    MODEL = "model"


@dataclass
class ValidFrom:
    """`classes`, `values` and `segments` give the last minute for which a slot is not valid."""

    latest_pair: int = _NEVER
    """The last minute that has a pair."""
    losses: dict[Loss, int] = field(default_factory=dict)
    """The last minute whose pairs may have suffered each kind of loss."""
    classes: dict[int, int] = field(default_factory=dict)
    values: dict[int, int] = field(default_factory=dict)
    segments: dict[str, int] = field(default_factory=dict)

    def note_pairs(self, minutes: Ints) -> None:
        self.latest_pair = int(minutes.max(initial=self.latest_pair))

    def inherit_drop(self, latest_pair: int) -> None:
        """For a model that begins anew."""
        self.latest_pair = self.losses[Loss.MODEL] = latest_pair

    def note_losses(self, losses: Iterable[Loss]) -> None:
        self.losses |= dict.fromkeys(losses, self.latest_pair)

    def note_newcomers(self, old: Vocabulary, new: Vocabulary) -> None:
        losses = self.losses
        if Loss.CLASS in losses and new.classes is not old.classes:
            self.classes |= dict.fromkeys(_changed(old.classes, new.classes), losses[Loss.CLASS])
        if new.slices is old.slices:
            return
        had, has = old.segments(), new.segments()
        self.segments = {name: until for name, until in self.segments.items() if name in has}
        if Loss.SEGMENT in losses:
            self.segments |= dict.fromkeys(has.keys() - had.keys(), losses[Loss.SEGMENT])
        folding = old.slices.others
        for code in _changed(old.slices, new.slices):
            self.values.pop(code, None)
            segment, value = new.slices[code]
            was_folded = segment in folding and value not in (OTHER, MISSING)
            if was_folded and Loss.SEGMENT_VALUE in losses:
                self.values[code] = losses[Loss.SEGMENT_VALUE]

    def renumber(self, remap: Remap) -> None:
        self.classes, self.values = (
            {new: until for old, until in untils.items() if (new := codes.code(old)) != FREED}
            for untils, codes in ((self.classes, remap.classes), (self.values, remap.slices))
        )

    def in_stamps(self) -> "ValidFrom":
        """To fold counts that are under stamps as they are folded where they count."""
        return ValidFrom(
            self.latest_pair,
            {loss: last_stamp(until) for loss, until in self.losses.items()},
            {code: last_stamp(until) for code, until in self.classes.items()},
            {code: last_stamp(until) for code, until in self.values.items()},
            {name: last_stamp(until) for name, until in self.segments.items()},
        )

    def folded(self, counts: MinuteCounts, names: Vocabulary) -> MinuteCounts:
        """Moves what is too early for its slot to `(other)`."""
        if not self.losses or not len(counts):
            return counts
        minutes, keys = counts.minutes, counts.keys
        slices, measures = cells.slice_of(keys), cells.measure_of(keys)
        classes, details = cells.class_of(keys), cells.detail_of(keys)

        class_until = np.full(len(names.classes), _NEVER)
        class_until[list(self.classes)] = list(self.classes.values())
        classes[minutes <= class_until[classes]] = OTHER_CLASS
        confusions = np.flatnonzero(cells.DETAIL_IS_CLASS[measures])
        details[confusions[minutes[confusions] <= class_until[details[confusions]]]] = OTHER_CLASS

        others = names.slices.others
        other = np.array([others.get(name, DROPPED) for name, _ in names.slices])
        value_until = np.array([self.values.get(code, _NEVER) for code in range(len(other))])
        slices = np.where(minutes <= value_until[slices], other[slices], slices)
        keys = cells.pack(slices, measures, classes, details)
        return MinuteCounts(minutes, keys, counts.values).where(keys >= 0)

    def without_early_segments(
        self, counts: MinuteCounts, names: Vocabulary, spared: Container[str] = ()
    ) -> MinuteCounts:
        if not self.segments or not len(counts):
            return counts
        until = [
            _NEVER if name in spared else self.segments.get(name, _NEVER)
            for name, _ in names.slices
        ]
        return counts.where(counts.minutes > np.array(until)[cells.slice_of(counts.keys)])

    def without_dropped_pairs(self, corrections: MinuteCounts) -> MinuteCounts:
        if not self.losses:
            return corrections
        is_held = corrections.minutes > self.losses.get(Loss.MODEL, _NEVER)
        return self.without_old_scores(corrections.where(is_held))

    def without_old_scores(self, counts: MinuteCounts) -> MinuteCounts:
        has_scores = counts.minutes > self.losses.get(Loss.SCORES, _NEVER)
        return counts.where(has_scores | ~cells.FROM_SCORES[cells.measure_of(counts.keys)])


def _changed(old: Sequence[object], new: Sequence[object]) -> list[int]:
    return [code for code, name in enumerate(new) if code >= len(old) or old[code] != name]
