"""Input features of real logs, as they are and with one of them broken."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from benchmarks.alerts.generator import WEEK, seeded
from benchmarks.alerts.playback import Event, Playback, baseline_of, read_log
from benchmarks.alerts.results import Result, at_most, delay, share_of
from monitor.alerts.closed import ClosedMinutes
from monitor.alerts.context import ModelContext
from monitor.alerts.detector import FileBaseline
from monitor.alerts.detectors.data_quality import DataQuality
from monitor.alerts.driver import judge
from monitor.alerts.incidents import Incident, Kind
from monitor.alerts.model import AlertState, ModelAlerts
from monitor.alerts.rates.tables import Rates
from monitor.counts.features import count_features
from monitor.counts.sparse import Counts
from monitor.counts.tally import WHOLE
from monitor.feature_keys import feature_id
from monitor.names import DEFAULT_MODEL, OTHER
from monitor.stored import codec
from monitor.track.features import FeatureVocabulary

_LOGS = "stops", "carrier", "beijing", "occupancy", "rainfall"
_FIELDS = {"features": "features"}
_WATCHED_FOR, _PEER_WINDOW = 1000, 500
Fault = Callable[[Any, Any], Any]
"""From a value, and the one that the feature had when it broke, to the broken value."""
_BREAKS: dict[str, Fault] = {
    "null": lambda value, first: None,
    "stuck": lambda value, first: first,
    "zero": lambda value, first: 0,
    "recoded": lambda value, first: value and f"v2_{value}",
}
_SCALES: dict[str, Fault] = {
    "times 100": lambda value, first: value and value * 100,
    "divided by 100": lambda value, first: value and value / 100,
}


def _tickets(playback: Playback, log: Sequence[Event]) -> list[Incident]:
    # Without labels and segments, which no feature's ticket depends on.
    events = [{"ts": own["ts"], "prediction": 0, "features": own["features"]} for own in log]
    return playback.play(playback.decode(events)).incidents(Kind.DATA_QUALITY)


class _Run:
    """The detector alone, which can be copied at any event to try a fault from there."""

    def __init__(self, baseline: Any, state: AlertState | None = None) -> None:
        self._playback, self._vocabulary = Playback({}, fields=_FIELDS), FeatureVocabulary()
        self._alerts = ModelAlerts(Rates(), self._context(), state or AlertState(), [DataQuality])
        self.detector = self._alerts.model.detector(DataQuality)
        if baseline:
            self._vocabulary.include(baseline.features)
            self.detector.set_baseline(FileBaseline(Counts(), baseline.records), self._alerts.model)

    def _context(self) -> ModelContext:
        task = self._playback.pipeline.tracker.tasks.default
        return ModelContext(task, [OTHER], [WHOLE], feature_names=self._vocabulary.names)

    def copy(self) -> "_Run":
        other = _Run(None, codec.decode(codec.encode(self._alerts.state), AlertState))
        other._vocabulary = replace(self._vocabulary)
        return other

    def play(self, log: Sequence[Event], feature: str | None = None) -> float:
        """Returns how many events it took for the feature to be found broken."""
        pipeline, events = self._playback.pipeline, self._playback.decode(log)
        assert events.features is not None
        minutes = (events.time // 60).astype(np.int64)
        counts = count_features(minutes, events.features)
        names = pipeline.aggregator.feature_names.of(log[0].get("model", DEFAULT_MODEL))
        counts = self._vocabulary.encode(counts, names, pipeline.settings.limits)
        episodes = self._alerts.state.episodes
        closed = ClosedMinutes(self._context(), int(minutes[-1]) + 1, features=counts)
        judge(self._alerts.model.rates, [(self._alerts, closed)])
        for spell in episodes.spells if feature else ():
            is_new = spell.is_break and spell.noticed >= minutes[0]
            if is_new and spell.feature == feature_id(feature or ""):
                return int(minutes.searchsorted(spell.noticed, "right"))
        return np.inf

    def is_broken(self, feature: str) -> bool:
        return self.detector.records.features[feature_id(feature)].is_broken


def _faults(log: Sequence[Event]) -> Iterator[tuple[str, str, list[Event]]]:
    """Each feature with each fault that suits its type, even where that changes no value."""
    for feature in log[0]["features"]:
        values = [own["features"][feature] for own in log]
        first = next((own for own in values if own is not None), None)
        for name, fault in (_BREAKS | _SCALES).items():
            if name in ("null", "stuck") or isinstance(first, str) == (name == "recoded"):
                yield (
                    feature,
                    name,
                    [
                        own | {"features": own["features"] | {feature: fault(value, first)}}
                        for own, value in zip(log, values, strict=True)
                    ],
                )


def _starts(log: Sequence[Event], name: str, count: int) -> list[int]:
    """At random after the first week, each at the start of a minute."""
    times = Playback({}).decode(log).time
    first = int(times.searchsorted(times[0] + 60 * WEEK))
    rows = seeded("features", name).integers(first, len(log) - _WATCHED_FOR, count)
    return sorted(set(times.searchsorted(times[rows] // 60 * 60).tolist()))


def _peers_alarm(
    reference: Sequence[Event], window: Sequence[Event], feature: str
) -> tuple[bool, bool]:
    """PSI over the reference's deciles or categories, and nulls; KS over numbers."""
    before, now = ([own["features"][feature] for own in side] for side in (reference, window))
    ks = False
    if not any(isinstance(own, str) for own in before):
        old, new = (np.sort([own for own in side if own is not None]) for side in (before, now))
        if len(new):
            points = np.r_[old, new]
            gap = np.abs(
                old.searchsorted(points, "right") / len(old)
                - new.searchsorted(points, "right") / len(new)
            ).max()
            ks = bool(gap > 1.358 * np.sqrt(1 / len(old) + 1 / len(new)))
        edges = np.unique(np.quantile(old, np.arange(1, 10) / 10))
        before, now = (
            [own if own is None else int(edges.searchsorted(own)) for own in side]
            for side in (before, now)
        )
    bins = {own: at for at, own in enumerate({*before, *now})}
    was, shares = (
        np.maximum(np.bincount([bins[own] for own in side], minlength=len(bins)) / len(side), 1e-4)
        for side in (before, now)
    )
    return bool(((shares - was) * np.log(shares / was)).sum() > 0.2), ks


def broken_features(starts: int = 5) -> Iterator[Result]:
    tickets: dict[bool, list[Incident]] = defaultdict(list)
    delays: dict[tuple[bool, str], list[float]] = defaultdict(list)
    peer_tickets = np.zeros(2, np.int64)
    peer_catches: list[list[bool]] = []
    windows: list[Any] = []
    for name in _LOGS:
        log, reference = read_log(f"streams/{name}"), read_log(f"streams/{name}.reference")
        baselines = baseline_of(reference, fields=_FIELDS)
        tickets[True] += _tickets(Playback({}, baselines, fields=_FIELDS), log)
        tickets[False] += _tickets(Playback({}, fields=_FIELDS), log)
        sample = reference[:: max(1, len(reference) // 2000)]
        parts = [
            log[at : at + _PEER_WINDOW] for at in range(0, len(log) - _PEER_WINDOW, _PEER_WINDOW)
        ]
        alarms = np.array(
            [[_peers_alarm(sample, part, own) for own in log[0]["features"]] for part in parts]
        )
        peer_tickets += (np.diff(alarms.astype(int), axis=0, prepend=0) > 0).sum(axis=(0, 1))
        windows += list(np.asarray(alarms.any(axis=1)))

        runs, done = {True: _Run(baselines(name)), False: _Run(None)}, 0
        for start in _starts(log, name, starts):
            for run in runs.values():
                run.play(log[done:start])
            done, part = start, log[start : start + _WATCHED_FOR]
            for feature, fault, broken in _faults(part):
                kind = "scale" if fault in _SCALES else "break"
                is_plain = np.mean([a != b for a, b in zip(part, broken, strict=True)]) > 0.5
                for has_file, run in runs.items():
                    if not run.is_broken(feature):
                        delays[has_file, kind].append(run.copy().play(broken, feature))
                        delays[has_file, "plain"] += delays[has_file, kind][-1:] if is_plain else []
                healthy, faulty = (
                    np.array(_peers_alarm(sample, own[:_PEER_WINDOW], feature))
                    for own in (part, broken)
                )
                peer_catches.append((faulty & ~healthy).tolist())

    yield at_most("Untouched logs, with their files: tickets", len(tickets[True]), 3)
    pressure = (own for own in tickets[True] if own.features[0].feature == "sea_level_pressure")
    date = datetime.fromtimestamp(next(pressure).opened, UTC).date().isoformat()
    yield Result(
        "rainfall's pressure: ticket", date, "by 1983-03-31", "1982-11" < date <= "1983-03-31"
    )
    yield Result("Untouched logs, with no file: tickets", str(len(tickets[False])))
    for has_file, way in ((True, "With a file"), (False, "With no file")):
        found = delays[has_file, "break"]
        yield share_of(
            f"{way}: null, stuck, zero or recoded, caught", np.isfinite(found).tolist(), 0.9
        )
        yield delay(f"{way}: the same, events to ticket", found, 100)
        yield share_of(
            f"{way}: times or divided by 100, caught",
            np.isfinite(delays[has_file, "scale"]).tolist(),
            0.8,
        )
        plain = np.isfinite(delays[has_file, "plain"]).tolist()
        yield share_of(f"{way}: any of them that changes most values, caught", plain)
    for column, peer in enumerate(("PSI > 0.2", "KS at p < 0.05")):
        alarming = np.mean([own[column] for own in windows])
        yield Result(
            f"{peer}: alarms on untouched logs; windows with one",
            f"{peer_tickets[column]}; {alarming:.0%}",
        )
        yield share_of(
            f"{peer}: faults that raise a new alarm", [own[column] for own in peer_catches]
        )
