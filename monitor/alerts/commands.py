"""What operators and changed settings do to a model's alerts, between ticks.

Each returns the incidents that it has resolved, and takes the model as it is declared now.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from monitor.alerts import moves
from monitor.alerts.closed import VersionChange
from monitor.alerts.context import ModelContext, class_counts
from monitor.alerts.correcting import closing_what_is_mended
from monitor.alerts.detector import (
    Detector,
    FileBaseline,
    NothingToAccept,
    RateDetector,
)
from monitor.alerts.detectors.audits import Audits
from monitor.alerts.detectors.calibration import LatestScores
from monitor.alerts.detectors.f1_decay import F1Decay
from monitor.alerts.detectors.f1_drop import F1Drop
from monitor.alerts.detectors.outages import Outages
from monitor.alerts.detectors.pocket_fall import PocketFall
from monitor.alerts.incidents import Alert, BaselineChange, Incident, Kind, Resolution
from monitor.alerts.model import ModelAlerts
from monitor.alerts.moves import Why
from monitor.alerts.steps import Source
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.counts.stamps import all_stamped
from monitor.counts.tally import WHOLE, Slice
from monitor.names import slice_name

_LEVELS_KEPT = 3


class Acceptance(NamedTuple):
    """What came of an operator's `accept`."""

    resolved: list[Incident]
    changes: list[BaselineChange]
    refusals: list[str]


class Commands:
    """Those to one model, at one time."""

    def __init__(self, alerts: ModelAlerts, declared: ModelContext, now: float) -> None:
        self._alerts, self._declared, self._now = alerts, declared, now
        self._model = alerts.refresh(declared)
        self._model.command_time = now

    def _resolved(self, why: Resolution, note: str | None = None) -> list[Incident]:
        self._alerts.follow_alerts(self._now, why, note)
        return self._alerts.take_changes()

    def resolve(self, incidents: Iterable[Incident], note: str | None) -> list[Incident]:
        """Forgets the incidents' evidence. If the trouble goes on, new ones open."""
        self._alerts.reset(incidents)
        return self._resolved(Resolution.OPERATOR, note)

    def accept(self, incidents: Iterable[Incident], note: str | None) -> Acceptance:
        """Makes the present level the baseline, where their causes have one."""
        changes: list[BaselineChange] = []
        levels: dict[tuple[Kind, Slice], tuple[BaselineChange, ...]] = {}
        refusals: list[str] = []
        # Tickets first: accepting a page clears the evidence that a ticket beside it rests on.
        for incident in sorted(incidents, key=lambda incident: incident.kind == Kind.F1_DROP):
            first = len(changes)
            with moves.noted(self._model, Why.ACCEPTED):
                for detector, alert in self._to_accept(incident):
                    if why := detector.refusal(alert):
                        refusals.append(f"the {incident.kind} incident stays open, because {why}")
                        continue
                    try:
                        changes += detector.accept(alert, self._model)
                    except NothingToAccept:
                        refusals.append(_is_over(incident))
            taken = [change for change in _in_all(changes[first:]) if change.after is not None]
            levels[incident.kind, incident.slice] = tuple(taken[:_LEVELS_KEPT])

        def with_levels(incident: Incident) -> Incident:
            own = levels.get((incident.kind, incident.slice), ())
            return incident if incident.resolved is None else replace(incident, accepted=own)

        ended = self._resolved(Resolution.ACCEPTED, note)
        resolved = self._alerts.incidents.amend(with_levels, ended)
        return Acceptance(resolved, _in_all(changes), list(dict.fromkeys(refusals)))

    def _to_accept(self, incident: Incident) -> Iterator[tuple[Detector, Alert]]:
        """An outage has the last word, since late labels by arrival still hold the old level."""
        model, outages = self._model, self._model.detector(Outages)
        for cause in sorted(incident.causes, key=lambda cause: cause.detector == outages.name):
            detector = self._alerts.detectors[cause.detector]
            if cause.alert.key in {alert.key for alert in detector.firing(model)}:
                yield detector, cause.alert
        if any(cause.detector == model.f1.name for cause in incident.causes):
            silent = outages.silent(model)
            yield from ((outages, alert) for alert in silent if alert.slice in incident.slices)

    def accept_level(self, part: Slice, recent: MinuteCounts) -> Acceptance:
        """For a slice with no incident. `recent` has the latest labeled counts."""
        model = self._model
        with moves.noted(model, Why.ACCEPTED):
            changes = model.f1.accept_level(model.slices.index(part), recent, model)
        return Acceptance(self._resolved(Resolution.ACCEPTED), changes, [])

    def is_another_fault(self, incident: Incident, part: Slice) -> bool:
        """A page also lists the slices that only fell at the same time."""
        f1 = self._model.f1
        pages = [cause.alert for cause in incident.causes if cause.detector == f1.name]
        if incident.kind != Kind.F1_DROP or not pages or incident.slice == part:
            return False
        return all(f1.policy.is_bystander(part, page.slice) for page in pages)

    def correct(self, corrections: MinuteCounts) -> list[Incident]:
        """Of labels that have been tested. What is taken back is negative."""
        alerts, model = self._alerts, self._model
        feed = alerts.state.feeds[Source.LABELS]
        with ExitStack() as mending:
            for detector in alerts.detectors.values():
                if isinstance(detector, RateDetector):
                    mending.enter_context(closing_what_is_mended(detector, model))
            feed.correct(corrections)
            # Detectors' own gatherers are left alone, so they judge labels as those first came.
            for detector in alerts.detectors.values():
                detector.correct(corrections, model)
        return self._resolved(Resolution.CORRECTED)

    def correct_late(self, corrections: MinuteCounts, late: MinuteCounts) -> list[Incident]:
        """Those of labels that the detectors have been given go on to wait in the feed."""
        state, now = self._alerts.state, int(self._now // 60)
        self._model.detector(Outages).correct_late(all_stamped(corrections, late), now, self._model)
        state.feeds[Source.LABELS].add_corrections(state.timing.correct(corrections, late, now))
        return self._resolved(Resolution.CORRECTED)

    def retire(self, change: VersionChange) -> list[Incident]:
        self._alerts.change_version(change, self._now)
        return self._alerts.take_changes()

    def set_baseline(
        self, file: FileBaseline | None, why: Resolution = Resolution.BASELINE
    ) -> list[Incident]:
        """With None, the model learns afresh from the minutes to come."""
        state = self._alerts.state
        state.census.in_file = class_counts(file.counts) if file else Counts()
        self._alerts.refresh(self._declared)
        self._alerts.adapt()
        with moves.noted(self._model, Why.FILE if file else Why.RESET):
            for detector in self._alerts.detectors.values():
                detector.set_baseline(file, self._model)
        self._alerts.drop_gathered(Source.TRAFFIC, Source.FEATURES)
        # Beside a file, whole days of labels are still learned from production.
        if file is None:
            self._alerts.drop_gathered(Source.LABELS)
            for feed in state.feeds.values():
                feed.first_step = None
        return self._resolved(why)

    def change_sources(self, file: Counts) -> list[Incident]:
        """F1 by other labels has another level. `file` has the baseline file's counts, if any."""
        model = self._model
        with moves.noted(model, Why.RESET):
            for kind in (F1Drop, F1Decay, PocketFall, Outages, Audits, LatestScores):
                model.detector(kind).set_baseline(None, model)
                if len(file):
                    model.detector(kind).set_baseline(FileBaseline(file, None), model)
        self._alerts.drop_gathered(Source.LABELS)
        self._alerts.state.feeds[Source.LABELS].first_step = None
        return self._resolved(Resolution.SETTINGS)

    def set_version_baseline(self, version: Slice, counts: Counts | None) -> list[Incident]:
        """With None, the version is held to its model again."""
        with moves.noted(self._model, Why.RESET if counts is None else Why.FILE):
            self._model.f1.set_version_baseline(version, counts, self._model)
        return self._resolved(Resolution.BASELINE)

    def apply_settings(self, unjudged: Counts | None) -> list[Incident]:
        """If alerts were off until now, `unjudged` has all the model's counts so far."""
        if unjudged is not None:
            self._alerts.state.census.classes = class_counts(unjudged)
            self._alerts.refresh(self._declared)
            # Whatever is still wrong then opens an incident afresh.
            for detector in self._alerts.detectors.values():
                while firing := detector.firing(self._model):
                    detector.reset(firing[0], self._model)
        self._alerts.adapt()
        return self._resolved(Resolution.SETTINGS)


def _is_over(incident: Incident) -> str:
    place = "" if incident.slice == WHOLE else f" of {slice_name(*incident.slice)}"
    return (
        f"the {incident.kind} incident{place} has nothing to accept, because its latest events "
        "are back near the baseline; let it recover, or resolve it"
    )


def _in_all(changes: list[BaselineChange]) -> list[BaselineChange]:
    """One change for each figure, however many incidents moved it."""
    found: dict[str, BaselineChange] = {}
    for change in changes:
        found[change.what] = found.get(change.what, change)._replace(after=change.after)
    return list(found.values())
