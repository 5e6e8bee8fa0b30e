"""What one model's spans cannot show, going by more than a row's own counts."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain, pairwise

import numpy as np

from monitor.alerts.context import ModelContext
from monitor.alerts.tuning import FEWEST_LABELS
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.counts.weights import has_weights, weighed
from monitor.events.times import iso, to_the_minute
from monitor.metrics.coverage import Doubt
from monitor.metrics.withheld import Why, Withheld
from monitor.view.completeness import Completeness
from monitor.view.sampling import Sampling
from monitor.view.snapshot import OVERALL, ModelState, Snapshot


class Withholding:
    """It reads one snapshot, so each span's reasons are worked out once."""

    def __init__(self, snapshot: Snapshot, state: ModelState, context: ModelContext) -> None:
        self._snapshot, self._state, self._task = snapshot, state, context.task
        lengths = snapshot.settings.window_minutes
        names = [*sorted(lengths, key=lengths.__getitem__), OVERALL]
        self._longer, self._longest_window = dict(pairwise(names)), names[-2]
        self._context, self._join = context, snapshot.settings.join_of(state.name)
        self._samples: dict[str, Sampling] = {}
        self._by_span: dict[str, list[Withheld]] = {}

    def of(self, span: str) -> list[Withheld]:
        if span not in self._by_span:
            found = (
                self.unsettled,
                self._unfinished() if span == OVERALL else [],
                self._immature(span),
                self._uneven_labels(span),
                self._uneven_scores(span),
            )
            self._by_span[span] = list(chain(self.ambiguous, *found))
        return self._by_span[span]

    def uneven_labels(self, span: str) -> list[Withheld]:
        return [reason for reason in self.of(span) if reason.why == Why.UNEVEN_LABELS]

    def distortions(self, span: str) -> list[Withheld]:
        """What would also make wrong any other sum of the model's labels, such as a period's."""
        return self.ambiguous + self.uneven_labels(span)

    @cached_property
    def ambiguous(self) -> list[Withheld]:
        whole = self._state.overall.labels.of_slice(WHOLE_MODEL)
        if not (doubt := self._task.ambiguity(whole, self._state.classes)):
            return []
        return [Withheld(Why.AMBIGUOUS_LISTS, f"Figures from labels are withheld, because {doubt}")]

    @property
    def of_baseline(self) -> list[Withheld]:
        """One that is learned from production has the bias of production's labels."""
        is_given = self._state.given.counts.total(Measure.LABELED) >= FEWEST_LABELS
        return [] if is_given else self.distortions(self._longest_window)

    @cached_property
    def first_figures_at(self) -> float | None:
        """When the whole model's labels begin to be mature, if that is still to come."""
        state = self._state
        if not state.immature or self._snapshot.is_timeless:
            return None
        first = max([state.first_minute, *state.partial_windows.values()]) * 60
        return self._snapshot.now + first - state.label_end if first > state.label_end else None

    def _immature(self, span: str) -> Iterator[Withheld]:
        state = self._state
        if not state.immature:
            return
        when = ""
        if (time := self.first_figures_at) is not None:
            when = f" The first figures come at {to_the_minute(iso(time))} UTC."
        mature = state.mature.labels.by_slice(Measure.LABELED, len(state.slices))
        if not mature[WHOLE_MODEL]:
            text = (
                "Figures from labels are withheld, because none of its labels is mature yet. "
                f"Labels that wait: {state.immature_labels:,}."
            )
            if state.overall.traffic.total(Measure.CONFIDENCE) and not state.given.origins:
                when += " A baseline file with scores would give an estimate of F1 meanwhile."
            yield Withheld(Why.IMMATURE_LABELS, text + when)
        elif when and span == OVERALL:
            # The windows were emptied when the wait was lengthened, but `overall` could not be.
            text = (
                "Figures from labels are withheld, because the wait for labels was lengthened, "
                "and those that were counted before are not all mature."
            )
            yield Withheld(Why.IMMATURE_LABELS, text + when)
        else:
            waiting = state.overall.labels.by_slice(Measure.LABELED, len(state.slices))
            if len(codes := np.flatnonzero((mature == 0) & (waiting > 0))):
                text = "Figures from labels are withheld, because none of its labels is mature yet."
                young = frozenset(state.slices[code] for code in codes.tolist())
                yield Withheld(Why.IMMATURE_LABELS, text, slices=young)

    @cached_property
    def unsettled(self) -> list[Withheld]:
        """Where errors are reported sooner or later than right answers, a young slice is biased."""
        state, now = self._state, self._snapshot.now // 60
        if not (lateness := state.learned.lateness) or not lateness.is_uneven:
            return []
        text = (
            "Figures from labels are withheld, because errors and right answers are reported "
            "after different delays, and its first predictions still lack some of their labels."
        )
        if lateness.is_growing:
            return [Withheld(Why.IMMATURE_LABELS, text)]
        young = frozenset(
            state.slices[code]
            for code, serving in state.serving.items()
            if serving.first
            > max(now - lateness.longest, state.first_minute + lateness.longest / 8)
        )
        return [Withheld(Why.IMMATURE_LABELS, text, slices=young)] if young else []

    def _unfinished(self) -> list[Withheld]:
        """`overall` is one long period, and like any other is biased by those that lack labels."""
        state = self._state
        if not state.learned.lateness or any(it.slices is None for it in self.unsettled):
            return []
        now = int(self._snapshot.now // 60)
        end = now if state.last_prediction is None else int(state.last_prediction // 60)
        labels = Completeness(self._snapshot, state.name, now)
        return labels.withheld(labels.share(state.first_minute, end)) if labels.applies else []

    def sample(self, span: str) -> Sampling:
        if span not in self._samples:
            self._samples[span] = Sampling(self._context, self._state.span(span))
        return self._samples[span]

    def _uneven_labels(self, span: str) -> list[Withheld]:
        """A window has the bias of the next longer span, unless it shows that it is free of it."""
        sample = self.sample(span)
        labels, predictions = map(sample.whole.total, (Measure.LABELED, Measure.PREDICTIONS))
        if (self._join and self._join.assume_label is not None) or 0 < labels == predictions:
            return []
        is_weighted = has_weights(sample.whole.keys)
        is_by_class = is_weighted and self._has_only_weights_by_class(sample.whole)
        if (is_weighted or self._task.settings.label_sampling) and not is_by_class:
            return []
        check = partial(sample.uneven_labels, is_weighted_by_class=is_by_class)
        found = check(self.doubt(span)) if labels and predictions else []
        if span == OVERALL or any(WHOLE in (reason.slices or ()) for reason in found):
            return found
        inherited = self.uneven_labels(self._longer[span])
        if inherited and span == self._longest_window:
            traffic, slices = self._state.span(span).traffic, self._state.slices
            inherited = [reason for reason in inherited if reason.reaches(traffic, slices)]
        if inherited and sample.is_large and not check(Doubt(z=1)):
            return found
        return inherited or found

    def _has_only_weights_by_class(self, whole: Counts) -> bool:
        """Whether it is binary, and no event's own weight has overridden `label_sampling`."""
        task, classes = self._task, self._state.classes
        if task.average != "binary" or not task.settings.label_sampling:
            return False
        labeled = sum(whole.by_class(measure, len(classes)) for measure in (Measure.TP, Measure.FP))
        by_class = np.dot(labeled, list(map(task.sampling_weight, classes)))
        return bool(np.isclose(by_class, weighed(whole).by_class(Measure.LABELED, 1)[0]))

    def doubt(self, span: str) -> Doubt:
        """The latest predictions may only be waiting for their labels."""
        state, snapshot, join = self._state, self._snapshot, self._join
        if snapshot.is_timeless:
            return Doubt()
        wait = max(snapshot.now - (state.last_label or snapshot.now), 0)
        if not join:
            return Doubt(unlabeled_yet=self._predictions_since(snapshot.now - wait))
        stats = snapshot.join.models.get(state.name) if snapshot.join else None
        wait += stats.delay_sum / max(sum(stats.delays), 1) if stats else join.horizon
        wait, lag = min(wait, join.horizon), join.matures_after or 0
        # Traffic is not steady, and a delay is only a mean.
        waiting = max(
            2 * self._predictions_since(snapshot.now - wait),
            1.2 * self._predictions_since(snapshot.now - lag),
        )
        if span == OVERALL:
            return Doubt(unlabeled_yet=waiting)
        predictions = self.sample(span).whole.total(Measure.PREDICTIONS)
        late = 2 * predictions * max(wait, lag) / (60 * snapshot.settings.window_minutes[span])
        return Doubt(unlabeled_yet=waiting, labeled_late=max(late, waiting))

    def _predictions_since(self, time: float) -> float:
        """The most that any span gives, were its predictions spread evenly."""
        state, most = self._state, 0.0
        last = state.last_prediction or self._snapshot.now
        for name in (*state.windows, OVERALL):
            traffic = state.span(name).traffic_total
            first = 60 * max(traffic.first_minute, state.first_minute)
            part = min(max(last - time, 0) / max(last - first, 1), 1)
            most = max(most, part * self.sample(name).whole.total(Measure.PREDICTIONS))
        return most

    def _uneven_scores(self, span: str) -> Iterator[Withheld]:
        sample = self.sample(span)
        yield from sample.scores_without_timeouts()
        if sample.lacks_some_scores:
            yield from sample.uneven_scores(self._what_scores_depend_on(span))

    def _what_scores_depend_on(self, span: str) -> str | None:
        sample = self.sample(span)
        if sample.what_scores_depend_on or span == OVERALL or sample.is_large:
            return sample.what_scores_depend_on
        return self._what_scores_depend_on(self._longer[span])
