"""What the sample shows of an open incident: its pocket, its new traffic and its examples.

An incident is looked at when it opens, and again each time that it has grown a quarter older. A
look is in one of its model's own steps, and sees no later row, so a replay finds what a live run
did. What it finds stays with the incident, since the sample's own rows thin out.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

import numpy as np

from monitor.alerts import new_traffic, pockets, tuning
from monitor.alerts.change import Change
from monitor.alerts.detectors.pocket_fall import PocketFall
from monitor.alerts.explanation import Pocket
from monitor.alerts.incidents import FALLS, Incident, Incidents, Kind, Resolution
from monitor.alerts.sampled import latest_part, weighted_labels, worth
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Bools
from monitor.counts.examples import Example, examples_in
from monitor.counts.rows import NO_CUTS, Rows, Stratum
from monitor.counts.sample import Chunk
from monitor.counts.tally import WHOLE, Slice

EXAMPLES_KEPT = 20


def mistakes_of(incident: Incident, rows: Rows) -> Iterator[Example]:
    """Those of the highest levels first, which are spread evenly over its time."""
    rows = rows.where(rows.is_wrong & (rows.time >= incident.onset * 60))
    rows = rows.where(_are_within(rows, incident))
    in_order = rows[np.argsort(-rows.levels.astype(np.int64), kind="stable")]
    return filter(incident.is_shown_by, examples_in(in_order))


def withdraw_examples(incidents: Incidents, news: Rows) -> None:
    """Of a tally's rows. A correction that leaves a mistake as it was brings it back at once."""

    def identity(example: Example) -> tuple[object, ...]:
        return example.id, example.time, example.label, example.segments

    withdrawn, back = (
        Counter(map(identity, examples_in(news.where(news.strata == stratum))))
        for stratum in (Stratum.WITHDRAWN, Stratum.WRONG)
    )
    gone = withdrawn - back

    def without(incident: Incident) -> Incident:
        kept = tuple(example for example in incident.examples if identity(example) not in gone)
        return incident if kept == incident.examples else replace(incident, examples=kept)

    incidents.amend(without, incidents.resolved)


class Look:
    """At one model's sample, as of the minute that is being judged."""

    def __init__(self, model: WatchedModel, incidents: Incidents, time: float) -> None:
        self._model, self._incidents, self._time = model, incidents, time

    @cached_property
    def _rows(self) -> Rows:
        return self._model.sample.rows(self._time)

    @cached_property
    def _mature(self) -> Rows:
        if not (lag := self._model.label_lag):
            return self._rows
        return self._model.sample.rows(self._time - 60 * lag)

    @cached_property
    def _labeled(self) -> Rows:
        return weighted_labels(self._mature)

    def at(self, incident: Incident) -> Incident:
        """With what is found now, if a look at it is due."""
        model, now = self._model, int(self._time // 60)
        if incident.resolved is not None or incident.next_look > now:
            return incident
        age = now - model.label_lag - incident.onset
        incident = replace(
            incident, next_look=now + max(tuning.LOOK_EVERY, int(age * tuning.LOOK_GROWTH))
        )
        if growth := incident.ood_growth:
            groups = new_traffic.groups_since(
                self._rows, incident.began * 60, growth, model.file_sample, model.task
            )
            incident = replace(incident, new_traffic=groups or incident.new_traffic)
        # Rows have the times of their labels, which say nothing of an outage's predictions.
        if incident.kind in FALLS and not incident.opening.explanation.is_outage:
            incident = replace(incident, before=incident.before or self._before(incident.onset))
            if change := self._change(incident, incident.onset):
                incident = replace(incident, pocket=self._pocket(incident, change))
                incident = replace(incident, confusions=self._confusions(incident, change))
            else:
                incident = replace(incident, confusions=())
        if most := min(model.task.settings.examples, EXAMPLES_KEPT):
            found = tuple(islice(mistakes_of(incident, self._mature), most))
            if not incident.pocket:
                found += tuple(filter(incident.is_shown_by, incident.examples))
            incident = replace(incident, examples=tuple(dict.fromkeys(found))[:most])
        return incident

    def _before(self, onset: int) -> Chunk:
        """Healthy rows to compare with: production's, unless the baseline file has far more."""
        rows = self._labeled.where(self._labeled.time < onset * 60)
        for other in chain(self._incidents.resolved, self._incidents.open):
            if other.kind in FALLS and other.resolution == Resolution.ACCEPTED:
                rows = rows.where(rows.time >= other.onset * 60)
            elif other.kind in FALLS:
                rows = rows.where((rows.time < other.onset * 60) | (rows.time > _end(other)))
        rows = latest_part(rows)
        if worth(rows) < tuning.ENOUGH_BEFORE:
            of_file = latest_part(weighted_labels(self._model.file_sample.rows()))
            rows = max(rows, of_file, key=worth)
        return Chunk.of(replace(rows, cuts=NO_CUTS).without_ids())

    def _change(self, incident: Incident, onset: int) -> Change | None:
        now = self._labeled.where(self._labeled.time >= onset * 60)
        return Change.if_enough(incident.before.rows(), now) if incident.before else None

    def _pocket(self, incident: Incident, change: Change) -> Pocket | None:
        """One that was named stays while it holds the loss, however faint a recovery makes it."""
        # The only page of a model that is down as a whole speaks for all of its loss.
        is_alone = sum(other.kind == incident.kind for other in self._incidents.open) == 1
        part = WHOLE if is_alone and WHOLE in incident.slices else incident.slice
        context = self._model.context
        conditions = pockets.search(change, part, context)
        if (
            not conditions
            and incident.where
            and pockets.holds(change, incident.where, part, context)
        ):
            conditions = incident.where
        ticketed = self._model.detector(PocketFall).ticketed
        if not conditions and ticketed and incident.kind == Kind.F1_DECAY:
            # Other healthy rows than its detector's may show it less clearly.
            where = ticketed.found.where
            conditions = where if pockets.meets(change.rows, where).any() else ()
        return pockets.described(change, conditions, context) if conditions else None

    def _confusions(self, incident: Incident, change: Change) -> tuple[tuple[str, str], ...]:
        task = self._model.task
        if not (task.single_label and task.settings.examples):
            return ()
        return change.where(_are_within(change.rows, incident)).grown_confusions()

    def holds(self, incident: Incident, part: Slice, onset: int) -> bool:
        """Whether the incident's pocket holds what that slice has lost since then."""
        if not incident.where or (change := self._change(incident, onset)) is None:
            return False
        return pockets.holds(change, incident.where, part, self._model.context)


def _are_within(rows: Rows, incident: Incident) -> Bools:
    """Its slice and its pocket."""
    return rows.are_in(incident.slice) & pockets.meets(rows, incident.where)


def _end(incident: Incident) -> float:
    return math.inf if incident.resolved is None else incident.resolved
