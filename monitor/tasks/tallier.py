"""Columns of events to a tally.

Nothing is kept between calls, except the repeated items that the caller passes in. Each model's
tally gets codes of its own, and lists the names that they stand for.

Counting has a fixed cost that is far above that of a few events. So models that have only a few,
and that count alike, are counted together as a group.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Protocol

import numpy as np

from monitor.arrays import Bools, Ints, Singles
from monitor.counts import cells, stamps
from monitor.counts.cells import IGNORED, WHOLE_MODEL, Measure
from monitor.counts.counter import EVERY, NO_SLICE, CellCounter, Selection, among, selected
from monitor.counts.features import count_features
from monitor.counts.merge import merge, summed
from monitor.counts.rows import Rows, Stratum
from monitor.counts.sparse import MinuteCounts, run_starts, stable_order
from monitor.counts.split import split_tally
from monitor.counts.tally import WHOLE, ModelTally, Slice, Tally, TallyCells
from monitor.events.columns import Column, Events, Joined
from monitor.feature_keys import feature_of
from monitor.names import DEFAULT_MODEL, MISSING, OTHER
from monitor.settings.models import CROSS
from monitor.tasks import Tasks, scoring, shadows
from monitor.tasks.base import Task
from monitor.tasks.consistency import Repeats
from monitor.tasks.rows import labeled_rows, out_rows
from monitor.tasks.sources import count_sources
from monitor.tasks.validate import still_valid
from monitor.tasks.versions import count_by_version, duel_tally

_FEW_EVENTS = 100
Group = tuple[str, ...]


class NamesOfFeatures(Protocol):
    def of(self, model: str, features: Iterable[int]) -> dict[int, str]:
        """As `events.feature_names.FeatureNames` gives them."""


def tally_events(events: Events, tasks: Tasks, repeats: Repeats | None) -> dict[str, ModelTally]:
    """For events that carry their own labels."""
    served, unserved = shadows.split(events)
    if not len(unserved):
        return _tally_events(served, tasks, repeats)
    return _with_shadows(*(_tally_events(part, tasks, repeats) for part in (served, unserved)))


def _with_shadows(
    served: dict[str, ModelTally], unserved: dict[str, ModelTally]
) -> dict[str, ModelTally]:
    narrowed = {name: shadows.in_own_slices(tally) for name, tally in unserved.items()}
    return merge([Tally(served), Tally(narrowed)]).models


def _tally_events(events: Events, tasks: Tasks, repeats: Repeats | None) -> dict[str, ModelTally]:
    tallies: dict[str, ModelTally] = {}
    for names, part in _by_group(events, _groups([events], tasks), tasks):
        group = _GroupCounter(names, tasks[names[0]], repeats)
        part = _with_sampling(tasks[names[0]], part)
        counter, bins = group.prepare(part)
        group.count_traffic(counter, part, bins)
        if (labeled := part.label.present).any():
            group.tally.labeled = group.count_pairs(
                counter, selected(labeled), part, bins, are_new=True
            )
        tallies |= group.finish()
    return tallies


def tally_joined(joined: Joined, tasks: Tasks, repeats: Repeats | None) -> dict[str, ModelTally]:
    """For what the join gives: predictions, their first pairs, and changes to either."""
    served, unserved = shadows.split_joined(joined)
    tallies = _tally_joined(served, tasks, repeats)
    if unserved:
        tallies = _with_shadows(tallies, _tally_joined(unserved, tasks, repeats))
    if duels := {name: duel_tally(tasks[name], counts) for name, counts in joined.duels.items()}:
        tallies = merge([Tally(tallies), Tally(duels)]).models
    return tallies


def _tally_joined(joined: Joined, tasks: Tasks, repeats: Repeats | None) -> dict[str, ModelTally]:
    labeled = joined.pairs, joined.corrected, joined.withdrawn, joined.audits
    held = *labeled, joined.moved_from, joined.moved_to
    parts = [joined.predictions, joined.conflicts, *(still_valid(events, tasks) for events in held)]
    parts.append(joined.requests.where(~np.isnan(joined.requests.column("fit"))))
    groups = _groups(parts, tasks)
    predictions, conflicts, pairs, corrected, withdrawn, audits, moved_from, moved_to, requests = (
        dict(_by_group(part, groups, tasks)) for part in parts
    )
    tallies: dict[str, ModelTally] = {}
    for names in groups:
        group = _GroupCounter(names, tasks[names[0]], repeats, is_joined=True)
        if names in predictions:
            counter, bins = group.prepare(predictions[names])
            group.count_traffic(counter, predictions[names], bins)
        if names in requests:
            group.count_requests(requests[names])
        if names in conflicts:
            group.count_conflicts(conflicts[names])
        if names in moved_to:
            group.move_traffic(moved_from[names], moved_to[names])
        tally = group.tally
        if names in pairs:
            tally.labeled, tally.late = group.count_joined(pairs[names], are_new=True)
        if names in audits:
            tally.labeled = TallyCells.concat([tally.labeled, group.count_audits(audits[names])])
        if names in corrected:
            counted = group.count_joined(corrected[names], are_new=False)
            tally.corrections, tally.late_corrections = counted
        if names in withdrawn:
            group.is_withdrawing = True
            plain, late = group.count_joined(withdrawn[names], are_new=False)
            tally.corrections = TallyCells.concat([tally.corrections, plain.negated()])
            tally.late_corrections = TallyCells.concat([tally.late_corrections, late.negated()])
        tallies |= group.finish()
    for name, tally in tallies.items():
        tally.last_label = joined.last_labels.get(name)
    return tallies


def add_features(tallies: dict[str, ModelTally], events: Events, names: NamesOfFeatures) -> None:
    """Adds the input features of new predictions, or of their requests."""
    if events.features is None:
        return
    events = events.where((events.features[:, 0] != 0) & ~shadows.are_shadows(events))
    models = [(name,) for name in events_by_model(events.model)]
    for (name,), part in _split(events, models):
        assert part.features is not None
        counts = count_features(np.floor(part.time / 60).astype(np.int64), part.features)
        tally = tallies.setdefault(name, ModelTally())
        tally.features = MinuteCounts.concat([tally.features, counts])
        tally.feature_names |= names.of(name, np.unique(feature_of(counts.keys)).tolist())


def events_by_model(models: Column[str]) -> Counter[str]:
    found: Counter[str] = Counter()
    sizes = np.bincount(models.codes)
    for code in sizes.nonzero()[0].tolist():
        name = models.names[code]
        found[DEFAULT_MODEL if name is None else name] += int(sizes[code])
    return found


def _with_sampling(task: Task, events: Events) -> Events:
    """An event's own weight wins. The join does the same for its pairs, and remembers it."""
    if not task.settings.label_sampling:
        return events
    by_code = np.ones(len(events.prediction.names))
    for code, prediction in events.prediction.used():
        by_code[code] = task.sampling_weight(prediction)
    given = events.column("weight")
    weights = np.where(np.isnan(given), by_code[events.prediction.codes], given)
    return replace(events, further={**events.further, "weight": weights})


def _groups(parts: Sequence[Events], tasks: Tasks) -> list[Group]:
    """A model with repeated items is alone, because those are kept under its name."""
    sizes = sum((events_by_model(part.model) for part in parts), Counter[str]())
    repeated = (part.model[part.item.present.nonzero()[0]] for part in parts)
    with_items = set[str]().union(*map(events_by_model, repeated))
    alone, alike = [], defaultdict(list)
    for name, size in sizes.items():
        if size > _FEW_EVENTS or name in with_items:
            alone.append(name)
        else:
            alike[tasks[name].way_of_counting].append(name)
    return [*((name,) for name in alone), *map(tuple, alike.values())]


def _by_group(
    events: Events, groups: Sequence[Group], tasks: Tasks
) -> Iterator[tuple[Group, Events]]:
    """Ready to be counted."""
    for names, part in _split(replace(events, features=None), groups):
        yield names, scoring.with_scores_of_positive(tasks[names[0]], part)


def _split(events: Events, groups: Sequence[Group]) -> Iterator[tuple[Group, Events]]:
    if not len(events):
        return
    which = _numbers(events, {name: index for index, group in enumerate(groups) for name in group})
    rows = stable_order(which)
    for part in np.split(rows, run_starts(which[rows])[1:]):
        yield groups[which[part[0]]], events if len(part) == len(events) else events[part]


def _without_segments(events: Events) -> Events:
    no_segments = Column(np.zeros_like(events.segments.codes), events.segments.names)
    return replace(events, segments=no_segments)


def _count_embeddings(counter: CellCounter, events: Events) -> None:
    if "fit" in events.further:
        has_one = np.flatnonzero(~np.isnan(fits := events.column("fit")))
        counter.count(Measure.EMBEDDINGS, has_one, details=fits[has_one].astype(np.int64))


def _numbers(events: Events, by_model: dict[str, int]) -> Ints:
    return events.model.mapped(by_model.__getitem__, absent=by_model.get(DEFAULT_MODEL, 0))


class _GroupCounter:
    """Builds a group's tallies, and gives each class and slice a code as it first occurs."""

    def __init__(
        self, names: Group, task: Task, repeats: Repeats | None, *, is_joined: bool = False
    ) -> None:
        self._members = {name: index for index, name in enumerate(names)}
        self._task, self._repeats, self._is_joined = task, repeats, is_joined
        self._classes = defaultdict(count(1).__next__, {OTHER: 0})
        self._slices = {WHOLE: 0}
        self._last_predictions: list[float | None] = [None] * len(names)
        self._last_labels: list[float | None] = [None] * len(names)
        self.is_withdrawing = False
        """Whether the pairs that it is given are ones to take back."""
        self._samples: list[list[Rows]] = [[] for _ in names]
        self.tally = ModelTally()
        """Of all the members, in the form that `split_tally` takes apart."""

    def prepare(self, events: Events, delays: Ints | None = None) -> tuple[CellCounter, Ints]:
        """Returns an empty counter over the events, and the bin of each one's score.

        With delays, it counts under stamps.
        """
        slices = events.segments.mapped(self._slice, absent=NO_SLICE)
        crosses = [self._cross(slices, *cross) for cross in self._task.settings.crossed.items()]
        if crosses:
            slices = np.column_stack([slices, *crosses])
        minutes = np.floor(events.time / 60).astype(np.int64)
        if delays is not None:
            minutes = stamps.stamped(minutes, delays)
        if len(self._members) > 1:
            minutes = minutes * len(self._members) + _numbers(events, self._members)
        counter = CellCounter(minutes, slices, self._classes.__getitem__, events.weights)
        return counter, scoring.score_bins(self._task, events.score)

    def count_traffic(self, counter: CellCounter, events: Events, bins: Ints) -> None:
        _count_embeddings(counter, events)
        self.tally.traffic = self._traffic(counter, events, bins)
        self._last_predictions = self._latest_times(events)
        if "sketch" in events.further and len(out := events.where(events.column("sketch").present)):
            self._add_rows(out_rows(self._task, out, is_joined=self._is_joined), out)

    def _add_rows(self, rows: Rows, events: Events) -> None:
        if len(self._members) == 1:
            self._samples[0].append(rows)
            return
        members = _numbers(events, self._members)
        rows, ends = rows[stable_order(members)], np.bincount(members).cumsum().tolist()
        for sample, (start, end) in zip(self._samples, pairwise([0, *ends]), strict=False):
            if end > start:
                sample.append(rows[start:end])

    def count_requests(self, requests: Events) -> None:
        counter, _ = self.prepare(_without_segments(requests))
        _count_embeddings(counter, requests)
        self.tally.traffic = TallyCells.concat([self.tally.traffic, counter.drain()])

    def count_conflicts(self, events: Events) -> None:
        counter, _ = self.prepare(_without_segments(events))
        counter.count(Measure.CONFLICTS)
        self.tally.traffic = TallyCells.concat([self.tally.traffic, counter.drain()])

    def move_traffic(self, before: Events, after: Events) -> None:
        """Adds only the difference, which leaves the whole model and so the detectors alone."""
        sides = []
        for events in (before, after):
            counter, bins = self.prepare(events)
            sides.append(self._traffic(counter, events, bins))
        old, new = sides
        moves = summed(TallyCells.concat([old.negated(), new]))
        self.tally.traffic = TallyCells.concat([self.tally.traffic, moves])
        self.tally.has_moves = True

    def _traffic(self, counter: CellCounter, events: Events, bins: Ints) -> TallyCells:
        counter.count(Measure.EVENTS)
        counter.count(Measure.PREDICTIONS)
        answered = selected(~events.is_unanswered)
        self._task.count_predictions(counter, answered, events.prediction[answered])
        scoring.count_confidence(self._task, counter, events, bins)
        return counter.drain()

    def count_pairs(
        self, counter: CellCounter, rows: Selection, events: Events, bins: Ints, *, are_new: bool
    ) -> TallyCells:
        """Pairs that are not new are corrections, which are no further run of their item."""
        if self._task.settings.unanswered == "ignore":
            is_ignored = events[rows].is_unanswered
            ignored = among(rows, is_ignored.nonzero()[0])
            counter.count(Measure.UNANSWERED, ignored, details=np.full(is_ignored.sum(), IGNORED))
            if is_ignored.all():
                return counter.drain()
            rows = among(rows, (~is_ignored).nonzero()[0])
        events = events[rows]
        counter.count(Measure.LABELED, rows)
        if not self._task.single_label:
            counter.note_outcomes()
        right = self._count_outcomes(counter, rows, events)
        self._sample(events, right, None if counter.outcomes is None else counter.outcomes[rows])
        count_by_version(counter, rows, events, right)
        count_sources(self._task, counter, rows, events)
        scoring.count_scores(self._task, counter, rows, events, bins[rows], right)
        if are_new:
            self._last_labels = self._latest_times(events)
            if self._repeats:
                name = next(iter(self._members))
                self._repeats.count(name, self._task, counter, rows, events, right)
        return counter.drain()

    def _sample(self, pairs: Events, right: Bools, outcomes: Singles | None) -> None:
        rows = labeled_rows(self._task, pairs, right, outcomes, is_joined=self._is_joined)
        if self.is_withdrawing:
            rows = replace(rows, strata=np.full(len(rows), Stratum.WITHDRAWN, np.uint8))
        self._add_rows(rows, pairs)

    def _count_outcomes(self, counter: CellCounter, rows: Selection, events: Events) -> Bools:
        """Returns which events were wholly right."""
        is_unanswered, right = events.is_unanswered, np.zeros(len(events), np.bool_)
        if len(missed := is_unanswered.nonzero()[0]):
            self._task.count_misses(counter, among(rows, missed), events.label[missed])
        if len(missed) < len(events):
            answered = selected(~is_unanswered)
            pairs = events.label[answered], events.prediction[answered]
            right[answered] = self._task.count_pairs(counter, among(rows, answered), *pairs)
        return right

    def count_joined(self, pairs: Events, *, are_new: bool) -> tuple[TallyCells, TallyCells]:
        """All of their cells, and under stamps the late ones that the history or alerts need."""
        has_delays = "delay" in pairs.further
        delays = np.nan_to_num(pairs.column("delay")).astype(np.int64) if has_delays else None
        counter, bins = self.prepare(pairs, delays)
        found = self.count_pairs(counter, EVERY, pairs, bins, are_new=are_new)
        if delays is None:
            return found, TallyCells()
        stamp, member = np.divmod(found.minutes, len(self._members))
        minutes = stamps.counted_at(stamp) * len(self._members) + member
        is_needed = cells.IN_HISTORY[found.measures]
        is_needed |= cells.FOR_ALERTS[found.measures] & (found.slices == WHOLE_MODEL)
        late = found.where(is_needed & (stamps.delay_of(stamp) != 0))
        return summed(replace(found, minutes=minutes)), late

    def count_audits(self, audits: Events) -> TallyCells:
        counter, _ = self.prepare(audits)
        count_sources(self._task, counter, EVERY, audits, have_arrived=True)
        return counter.drain()

    def finish(self) -> dict[str, ModelTally]:
        self.tally.classes, self.tally.slices = list(self._classes), list(self._slices)
        tallies = split_tally(self.tally, len(self._members))
        for index, tally in enumerate(tallies):
            tally.last_prediction = self._last_predictions[index]
            tally.last_label = self._last_labels[index]
            tally.has_moves = self.tally.has_moves
            tally.sample = self._samples[index]
        return dict(zip(self._members, tallies, strict=True))

    def _latest_times(self, events: Events) -> list[float | None]:
        if len(self._members) == 1:
            return [float(events.time.max())]
        latest = np.full(len(self._members), -np.inf)
        np.maximum.at(latest, _numbers(events, self._members), events.time)
        return [None if time == -np.inf else time for time in latest.tolist()]

    def _slice(self, name: Slice) -> int:
        return self._slices.setdefault(name, len(self._slices))

    def _cross(self, slices: Ints, segment: str, parts: list[str]) -> Ints:
        """Each event's slice in `segment`, whose values combine those of the segments `parts`."""
        value_names = [value or MISSING for _, value in self._slices]
        columns = []
        for part in parts:
            # NO_SLICE indexes the last entry, which is in no segment.
            is_in_part = np.array([name == part for name, _ in self._slices] + [False])
            # An event with no value gets the whole model's code, whose value is empty.
            columns.append(np.where(is_in_part[slices], slices, WHOLE_MODEL).max(axis=1))
        combinations, which = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        values = ([value_names[code] for code in row] for row in combinations.tolist())
        # A forgotten value is `(other)` in the join, and its crosses have gone there too.
        codes = [self._slice((segment, OTHER if OTHER in it else CROSS.join(it))) for it in values]
        return np.array(codes, np.int64)[which.ravel()]
