"""One model's detectors, and the incidents that are derived from what they say is firing.

Between ticks and after every command, the causes of the open incidents are exactly the firing
alerts. Incidents open and resolve in one place, `follow_alerts`, and only by the difference between
those two.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from monitor.alerts import moves, tuning, wording
from monitor.alerts.closed import ClosedMinutes, VersionChange
from monitor.alerts.context import Census, ModelContext
from monitor.alerts.detector import Detector, RateDetector, RowNews
from monitor.alerts.detectors import DETECTORS
from monitor.alerts.detectors.outages import Outages
from monitor.alerts.features.episodes import Episodes
from monitor.alerts.feed import Feed
from monitor.alerts.findings import Look
from monitor.alerts.incidents import Alert, Cause, Description, Incident, Incidents, Resolution
from monitor.alerts.late.timing import LabelTiming
from monitor.alerts.learned import Learned
from monitor.alerts.plan import Plan
from monitor.alerts.rates.tables import NEVER, Rates
from monitor.alerts.rates.watch import Watch
from monitor.alerts.steps import Gatherer, Source, Step
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts
from monitor.stored import codec


@dataclass
class AlertState:
    """All that is stored of a model's alerts, but for its rows in `Rates`."""

    detectors: dict[str, Any] = field(default_factory=dict)
    """By name. Each is read as plain data, and then as its own class."""
    gatherers: dict[str, Gatherer] = field(default_factory=dict)
    """By the name of their detector."""
    feeds: dict[Source, Feed] = field(default_factory=lambda: {source: Feed() for source in Source})
    census: Census = field(default_factory=Census)
    episodes: Episodes = field(default_factory=Episodes)
    incidents: Incidents = field(default_factory=Incidents)
    timing: LabelTiming = field(default_factory=LabelTiming)


class ModelAlerts:
    def __init__(
        self,
        rates: Rates,
        declared: ModelContext,
        state: AlertState,
        kinds: Sequence[type[Detector]] = DETECTORS,
    ) -> None:
        """A detector that the state lacks starts empty. An unknown one is refused."""
        if unknown := state.detectors.keys() - {kind.name for kind in kinds}:
            raise msgspec.ValidationError(f"there is no detector `{min(unknown)}`")
        stored, self.state, self.incidents = state.detectors, state, state.incidents
        self.detectors: dict[str, Detector] = {
            kind.name: codec.restored(stored[kind.name], kind) if kind.name in stored else kind()
            for kind in kinds
        }
        state.detectors = self.detectors
        context = state.census.context(declared)
        self.model = WatchedModel(
            context, rates, state.feeds, state.census, state.episodes, state.timing, self.detectors
        )
        self.model.is_paging = self.incidents.is_paging
        self.changes: list[Incident] = []
        """The incidents that have opened or resolved, in order, since the caller last took them."""
        self.revision = 0
        """It rises with every change, so that a snapshot can be reused."""
        self._firing = {name: self.incidents.alerts_of(name) for name in self.detectors}
        self._endings: dict[str, Resolution] = {}
        for watch in self.watches():
            watch.apply_rules(self.model)
        for name in self.detectors.keys() - stored.keys():
            self.detectors[name].adapt(self.model)

    def watches(self) -> Iterator[Watch]:
        for detector in self.detectors.values():
            yield from detector.watches

    def rows(self, source: Source) -> list[int]:
        return [
            row for watch in self.watches() if watch.source == source for row in watch.rows.values()
        ]

    def refresh(self, declared: ModelContext) -> WatchedModel:
        """Takes the model's present names, and returns what its detectors are told."""
        self.revision += 1
        self.model.context = self.state.census.context(declared)
        return self.model

    def has_work_due(self, until: int, label_lag: int) -> bool:
        """Whether it has to be given the ticks before `until`, even if they have no counts."""
        feeds = self.state.feeds
        fits = (feeds[Source.LABELS].next_fit, label_lag), (feeds[Source.TRAFFIC].next_fit, 0)
        is_due = any(minute is not None and minute + lag <= until for minute, lag in fits)
        return is_due or self.state.timing.next_look <= until

    def is_due_a_look(self, tick: int) -> bool:
        return any(incident.next_look <= tick + 1 for incident in self.incidents.open)

    # What the driver calls, in this order.

    def plans(self, closed: ClosedMinutes) -> Iterator[Plan]:
        """One for each stretch in which the model stays as it is. Each is taken before the next."""
        lag = self.model.label_lag = closed.label_lag
        timing = self.state.timing
        cuts = {
            *self.state.census.changes(closed.ticks(), closed.declared),
            *(change.tick for change in closed.versions),
        }
        is_late = timing.delays is not None or len(closed.late) > 0
        rest, start = closed.in_order() if cuts or is_late else closed, -NEVER
        while start < NEVER:
            stop = timing.next_stop(rest.labels, rest.late, start) if is_late else NEVER
            ends = [*cuts, stop if stop <= closed.until else NEVER]
            end = min(tick for tick in [*ends, NEVER] if tick > start)
            part, rest = rest.split_at(end)
            self.refresh(closed.declared)
            for change in closed.versions:
                if change.tick == start:
                    self.change_version(change, start * 60)
            self._take_census(part.ticks(), closed.declared)
            until = min(end, closed.until)
            counts = {
                Source.LABELS: self._timed(part, until - lag),
                Source.TRAFFIC: part.traffic,
                Source.FEATURES: part.features,
            }
            self.state.census.add_versions(counts[Source.LABELS], self.model.context.versions)
            plan = Plan()
            for source, of_source in counts.items():
                detectors = self.detectors.values()
                plan.add(source, of_source, until, detectors, self.state.gatherers, self.model)
            yield plan
            if timing.next_look <= until:
                self._look_at_delays(timing.next_look, closed.horizon)
            start = end

    def _timed(self, closed: ClosedMinutes, until: int) -> MinuteCounts:
        """The labels that the detectors are to have now."""
        if not closed.horizon:
            return closed.labels
        timing = self.state.timing
        stamped = timing.take(closed.labels, closed.late, closed.traffic)
        if timing.delays is None:
            return closed.labels
        outages = self.model.detector(Outages)
        outages.add(stamped, self.model)
        return timing.release(stamped, closed.traffic, until, outages.told)

    def _look_at_delays(self, now: int, horizon: int) -> None:
        model, timing, incidents = self.model, self.state.timing, self.incidents
        outages, was_holding = model.detector(Outages), timing.is_holding
        model.tick = now - 1
        timing.look(now, horizon, outages.allows_uneven_delays)
        is_young = now - timing.first_prediction < tuning.WEEK
        is_learning = is_young and not (model.is_paging or model.context.has_baseline_file)
        if timing.is_holding and not was_holding and is_learning:
            # What it has learned so far has too many of the labels that come first.
            with moves.noted(model, moves.Why.RESET):
                model.f1.learn_afresh(model)
        outages.look(now, [*incidents.resolved, *incidents.open], model)
        timing.plan_next_look(now, goes_on=bool(outages.open))
        self.follow_alerts()
        model.tick = None

    def _take_census(self, ticks: MinuteCounts, declared: ModelContext) -> None:
        before = self.model.context
        self.state.census.add(ticks, declared.slices)
        context = self.refresh(declared).context
        has_new_task = context.task.average != before.task.average
        if len(ticks) and (has_new_task or context.unwatched != before.unwatched):
            self.adapt()
            self.follow_alerts(
                (int(ticks.minutes.min()) + 1) * 60,
                Resolution.NOT_BINARY if has_new_task else Resolution.UNWATCHED,
            )

    def react(self, crossed: Mapping[int, Ints], recovered: set[int], tick: int) -> bool:
        """Hands the fleet's crossed and recovered rows to their detectors, if any are its own."""
        has_news, self.model.tick = False, tick
        for detector in self.detectors.values():
            for watch in list(detector.watches):
                if any(news := self._news(watch, crossed, recovered)):
                    assert isinstance(detector, RateDetector)
                    self._note_ending(detector, detector.react(watch, news, self.model))
                    has_news = True
        return has_news

    def _news(self, watch: Watch, crossed: Mapping[int, Ints], recovered: set[int]) -> RowNews:
        news = RowNews([], [])
        for name in sorted(
            name for name, row in watch.rows.items() if row in crossed or row in recovered
        ):
            if (row := watch.row(name, self.model)).id in recovered:
                news.recovered.append(name)
            elif row.cross(crossed[row.id]):
                row.discard_pending()
                news.crossed.append(name)
        return news

    def update(self, detector: Detector, step: Step, tick: int) -> bool:
        """Returns whether the incidents may have to change."""
        model = self.model
        model.tick = tick
        self._note_ending(detector, ending := detector.update(step, model))
        has_changed = detector.firing(model) != self._firing[detector.name]
        return has_changed or (ending or model.ending) is not None or model.episodes.has_changed

    def _note_ending(self, detector: Detector, why: Resolution | None) -> None:
        if why:
            self._endings[detector.name] = why

    def follow_alerts(
        self,
        time: float | None = None,
        why: Resolution = Resolution.RECOVERED,
        note: str | None = None,
    ) -> None:
        """Brings the incidents up to date, by default as of the end of the tick."""
        model, incidents, changed = self.model, self.incidents, []
        time = model.time if time is None else time
        why, model.ending = model.ending or why, None
        look = Look(model, incidents, time)
        if model.tick is not None and incidents.is_paging:
            self._merge_pages(look)
        before, self.revision = self._firing, self.revision + 1
        self._firing = {
            name: detector.firing(model) if model.settings.enabled else []
            for name, detector in self.detectors.items()
        }
        # Alerts begin before others end, so that no incident blinks.
        for name, firing in self._firing.items():
            known = {alert.key: alert for alert in before[name]}
            for alert in firing:
                if alert.key not in known:
                    changed.append(incidents.add_cause(self._cause(name, alert), time))
                elif alert != known[alert.key]:
                    incidents.update_cause(name, alert)
        for name, firing in self._firing.items():
            keys, ending = {alert.key for alert in firing}, self._endings.pop(name, why)
            for alert in before[name]:
                if alert.key not in keys:
                    changed.append(incidents.remove_cause(name, alert, ending, time, note))
        self.changes += incidents.amend(model.episodes.added_to, list(filter(None, changed)))
        model.episodes.end_changes()
        self._look(look)
        if model.is_paging != incidents.is_paging:
            model.is_paging = incidents.is_paging
            self.adapt()
            self.follow_alerts(time, Resolution.SUPERSEDED)

    def _look(self, look: Look) -> None:
        """An incident that has just opened is told with what its first look has found."""
        due, incidents = self.incidents.open, self.incidents
        incidents.open = list(map(look.at, due))
        for old, new in zip(due, incidents.open, strict=True):
            self.changes = [new if change == old else change for change in self.changes]

    def _merge_pages(self, look: Look) -> None:
        """A fall that lies in the pocket of an older page becomes a part of that one."""
        f1, model = self.model.f1, self.model
        if len(f1.policy.falls(model.slices)) < 2:
            return
        self._look(look)
        for page in self.incidents.open:
            if f1.absorb(page, self.incidents.open, look.holds, model):
                self._endings[f1.name] = Resolution.MERGED

    def _cause(self, name: str, alert: Alert) -> Cause:
        detector, model = self.detectors[name], self.model
        why = detector.explain(alert, model)
        reading = detector.reading(model)
        sources = {watch.source for watch in detector.watches} | {reading and reading.source}
        if not why.late_labels:
            why = model.with_lateness(why, is_of_labels=Source.LABELS in sources)
        lead = wording.lead(alert.name, why)
        is_broken = why.f1 is not None and model.circumstances(why.onset).has_broken_input
        summary = wording.summary(lead, why, model.task, has_broken_input=is_broken)
        return Cause(name, alert, Description(why, lead, summary))

    def end_plan(self) -> None:
        """Lets go of the steps that no explanation can need any more."""
        self.model.tick = None
        for source, feed in self.state.feeds.items():
            if feed.recent.is_due_a_trim:
                feed.recent = feed.recent.trimmed(min(self._onsets(source), default=NEVER))

    def _onsets(self, source: Source) -> Iterator[int]:
        """Every alert is explained by the labels, and only its own detector needs the traffic."""
        for watch in self.watches():
            if source in (watch.source, Source.LABELS):
                yield watch.earliest_onset(self.model.rates)
        for detector in self.detectors.values():
            reading = detector.reading(self.model)
            if reading and source in (reading.source, Source.LABELS) and detector.suspicious_since:
                yield detector.suspicious_since
        if source == Source.LABELS:
            lag = self.model.label_lag
            yield from filter(None, (it.compared_since(lag) for it in self.incidents.open))

    # What changes between ticks.

    def take_changes(self) -> list[Incident]:
        changes, self.changes = self.changes, []
        return changes

    def adapt(self) -> None:
        for detector in self.detectors.values():
            detector.adapt(self.model)

    def change_version(self, change: VersionChange, time: float) -> None:
        """A version that has stopped has its incidents resolved, and its evidence forgotten."""
        version = self.model.slices[change.code]
        if change.has_stopped:
            for source in (Source.LABELS, Source.TRAFFIC):
                self.state.feeds[source].hide(change.code)
            self.state.timing.hide(change.code)
            self.reset(incident for incident in self.incidents.open if incident.slice == version)
            self.model.f1.stop_version(version, self.model)
            self.state.census.stop_version(change.code)
        self.follow_alerts(time, Resolution.RETIRED)

    def reset(self, incidents: Iterable[Incident]) -> None:
        for incident in list(incidents):
            for cause in incident.causes:
                self.detectors[cause.detector].reset(cause.alert, self.model)

    def drop_gathered(self, *sources: Source) -> None:
        """What came before a baseline was replaced must not be tested or learned after that."""
        for source in sources:
            self.state.feeds[source].gatherer.drop()
        for name, gatherer in self.state.gatherers.items():
            if (reading := self.detectors[name].reading(self.model)) and reading.source in sources:
                gatherer.drop()

    def forget(self, remap: Remap, declared: ModelContext, now: float, why: Resolution) -> None:
        """`declared` has the names under the new codes."""
        self.state.census.forget(remap)
        self.state.timing.forget(remap)
        model = self.refresh(declared)
        for source in (Source.LABELS, Source.TRAFFIC):
            self.state.feeds[source].forget(remap, declared.slices)
        for name, gatherer in self.state.gatherers.items():
            reading = self.detectors[name].reading(model)
            if not reading or reading.source != Source.FEATURES:
                gatherer.change(remap.minute_counts)
        for watch in self.watches():
            watch.forget(remap, model)
        for detector in self.detectors.values():
            detector.forget(remap, model)
        self.adapt()
        self.follow_alerts(now, why)

    def free(self) -> None:
        """Gives back its rows, since the model is dropped."""
        for watch in self.watches():
            watch.drop(watch.rows, self.model.rates)

    def needed_names(self) -> tuple[set[str], set[tuple[str, str]]]:
        """The classes and slices that its alerts rest on, which must keep their codes."""
        classes, slices, model = set(), set(), self.model
        for watch in self.watches():
            for name in watch.rows:
                if (row := watch.row(name, model)).is_open:
                    classes.add(model.classes[row.class_of(row.trigger)])
                    slices.add(model.slices[row.slice_of(row.trigger)])
        for cause in (cause for incident in self.incidents.open for cause in incident.causes):
            why, (segment, _) = cause.description.explanation, cause.alert.slice
            classes.update(share.class_name for share in why.shares or ())
            slices.update([cause.alert.slice, *cause.alert.also])
            slices.update((segment, group) for gap in why.gaps or () for group in gap.groups)
        return classes, slices

    def learned(self, declared: ModelContext) -> Learned:
        self.model.context = self.state.census.context(declared)
        return self.model.learned()
