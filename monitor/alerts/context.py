"""What a model is at one minute: its task, its names, and which of its slices are watched.

A task that is not declared follows from the classes that have come, and `limits.streams` from how
many they are. `Census` works both out from the minutes that have been judged and from no later one,
so that they change at the same minute however the events were batched.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from monitor.arrays import Ints, no_ints, padded
from monitor.counts import cells
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.remap import FREED, Remap
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.tally import Slice
from monitor.names import MISSING, OTHER, VERSION
from monitor.scores.classes import ClassTable
from monitor.settings import AlertSettings
from monitor.tasks.base import Task, class_table

# One event is counted in these up to twice.
_OF_CLASSES, _MORE_THAN_ONE_EVENT = cells.any_of(Measure.PREDICTED, Measure.TP, Measure.FN), 3


@dataclass(frozen=True)
class ModelContext:
    task: Task
    classes: Sequence[str]
    """The name of each code, as are the slices."""
    slices: Sequence[Slice]
    has_baseline_file: bool = False
    feature_names: Mapping[int, str] = field(default_factory=dict)
    unwatched: frozenset[int] = frozenset()
    """The slices that are past `limits.streams`."""
    embedding_length: int = 0
    """Of the baseline file's embeddings, or 0 if the model's are not measured."""

    @property
    def settings(self) -> AlertSettings:
        return self.task.settings.alerts

    @property
    def has_judge(self) -> bool:
        """Whether some of its labels may be from a source that is not trusted."""
        return bool(self.task.settings.label_sources)

    @property
    def positive(self) -> int | None:
        """The code of a binary model's positive class, once that has come."""
        return self.task.positive_code(self.classes) if self.task.average == "binary" else None

    def table(self, counts: Counts) -> ClassTable:
        return class_table(counts, len(self.classes))

    def headline(self, table: ClassTable) -> float:
        """NaN where it is undefined."""
        return float(self.task.headline(table, self.classes).value)

    @cached_property
    def reference(self) -> tuple[int, int] | None:
        """The first minute of the reference period, and the one after its last."""
        if (period := self.settings.reference) is None:
            return None
        return int(period.start.timestamp() // 60), -int(-period.end.timestamp() // 60)

    @cached_property
    def versions(self) -> list[int]:
        """The slices that are one version each."""
        named = enumerate(self.slices)
        return [
            code
            for code, (name, value) in named
            if name == VERSION and value not in (MISSING, OTHER)
        ]

    def is_shadow(self, code: int) -> bool:
        segment, value = self.slices[code]
        return segment == VERSION and value in self.task.settings.shadow_versions

    def resolved(self, whole_model: Counts, slice_order: Ints) -> "ModelContext":
        """As it is after these counts. Its own task must be the declared one."""
        unwatched: frozenset[int] = frozenset()
        if self.is_near_stream_limit:
            most = self.most_slices(_established(whole_model, len(self.classes)).sum())
            order = padded(slice_order, len(self.slices))
            order = np.where(order > 0, order, order.max() + 1)
            order[WHOLE_MODEL] = 0
            unwatched = frozenset(order.argsort(kind="stable")[most:].tolist())
        task = self.task.resolved(whole_model, self.classes)
        return replace(self, task=task, unwatched=unwatched)

    @property
    def is_near_stream_limit(self) -> bool:
        return len(self.classes) * len(self.slices) > self.task.limits.streams

    def most_slices(self, classes: int) -> int:
        return max(1, self.task.limits.streams // (int(classes) + 1))


def _of_classes(keys: Ints) -> Ints:
    return np.flatnonzero((keys <= cells.WITHIN_SLICE) & _OF_CLASSES[cells.measure_of(keys)])


def _mentions(whole_model: Counts, size: int) -> Ints:
    places = _of_classes(whole_model.keys)
    classes = cells.class_of(whole_model.keys[places])
    return np.bincount(classes, whole_model.values[places], size).astype(np.int64)


def _established(whole_model: Counts, size: int) -> Ints:
    """1 for each class that counts toward the limit. A stray, such as an id, does not."""
    return (_mentions(whole_model, size)[1:] >= _MORE_THAN_ONE_EVENT).astype(np.int64)


@dataclass
class Census:
    """What has been judged of a model so far. Its fields are replaced and never changed."""

    classes: Counts = field(default_factory=Counts)
    """How often the whole model has predicted, got right and missed each."""
    in_file: Counts = field(default_factory=Counts)
    """The same of its baseline file, which stands in until production has spoken."""
    slice_order: Ints = field(default_factory=no_ints)
    """By slice: a number that rises with the minute of its first label, or 0 until that."""
    versions_since: dict[int, int] = field(default_factory=dict)
    """By slice, the minute of each version's first label since it began to serve."""
    has_scores: bool = False

    def context(self, declared: ModelContext) -> ModelContext:
        return declared.resolved(self.classes or self.in_file, self.slice_order)

    def changes(self, counts: MinuteCounts, declared: ModelContext) -> list[int]:
        """The minutes of these counts with which the context changes."""
        scored = no_ints() if self.has_scores else counts.of_whole_model(Measure.CONFIDENCE).minutes
        counts = counts[_of_classes(counts.keys)]
        minutes = declared.task.changes(self.classes, counts, declared.classes)
        minutes += [int(scored.min())] if len(scored) else []
        if not declared.is_near_stream_limit:
            return minutes
        mentions = _mentions(self.classes, len(declared.classes))
        number, firsts = _established(self.classes, len(mentions)).sum(), []
        classes = cells.class_of(counts.keys)
        young = counts.where((mentions[classes] < _MORE_THAN_ONE_EVENT) & (classes > 0)).summed()
        for code, of_class in young.split_by(cells.class_of(young.keys)):
            is_enough = mentions[code] + of_class.values.cumsum() >= _MORE_THAN_ONE_EVENT
            firsts += of_class.minutes[is_enough][:1].tolist()
        for classes_before, minute in enumerate(sorted(firsts), number):
            before, after = map(declared.most_slices, (classes_before, classes_before + 1))
            if after < min(before, len(declared.slices)):
                minutes.append(minute)
        return minutes

    def add(self, counts: MinuteCounts, slices: Sequence[Slice]) -> None:
        self.classes += counts[_of_classes(counts.keys)].counts()
        self.has_scores = self.has_scores or len(counts.of_whole_model(Measure.CONFIDENCE)) > 0
        order = padded(self.slice_order, len(slices))
        new = counts.where(order[cells.slice_of(counts.keys)] == 0)
        if len(new := new.where(cells.measure_of(new.keys) == Measure.LABELED).summed()):
            codes, firsts = np.unique(cells.slice_of(new.keys), return_index=True)
            columns = new.minutes[firsts].tolist(), (-new.values[firsts]).tolist(), codes.tolist()
            # Of those that come in one minute, the busiest is first.
            ranked = sorted(zip(*columns, strict=True), key=lambda row: (*row[:2], slices[row[2]]))
            in_order = [code for _, _, code in ranked]
            self.slice_order = order.copy()
            self.slice_order[in_order] = order.max() + 1 + np.arange(len(in_order))

    def add_versions(self, labels: MinuteCounts, versions: list[int]) -> None:
        if new := [code for code in versions if code not in self.versions_since]:
            labels = labels.where(np.isin(cells.slice_of(labels.keys), new))
            firsts = labels.split_by(cells.slice_of(labels.keys))
            self.versions_since = self.versions_since | {
                code: int(counts.minutes.min()) for code, counts in firsts
            }

    def stop_version(self, code: int) -> None:
        self.versions_since = {key: it for key, it in self.versions_since.items() if key != code}

    def forget(self, remap: Remap) -> None:
        self.classes, self.in_file = remap.counts(self.classes), remap.counts(self.in_file)
        self.slice_order = remap.slices.entries(self.slice_order)
        moved = {remap.slices.code(code): since for code, since in self.versions_since.items()}
        self.versions_since = {code: since for code, since in moved.items() if code != FREED}


def class_counts(counts: Counts) -> Counts:
    """Those that a census keeps."""
    places = _of_classes(counts.keys)
    return Counts(counts.keys[places], counts.values[places])
