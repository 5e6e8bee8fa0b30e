"""The monitor as a Python object, for notebooks and for embedding in a service.

One lock guards the pipeline. Events that were fed may wait for a flush, but a report or a scrape
flushes first, so it always includes them.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import Lock
from typing import Any, NamedTuple

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from monitor.encoding import capture
from monitor.events.batch import Message, Reason, Rejected
from monitor.files.body import split_body
from monitor.files.names import ESSENTIAL
from monitor.pipeline import Pipeline
from monitor.service.live import Live, in_batches
from monitor.service.settings_baselines import SettingsBaselines, with_ood_thresholds
from monitor.settings import Settings
from monitor.settings.mistakes import validated
from monitor.view.report import report
from monitor.view.series import scrape
from monitor.view.series.exposition import families
from monitor.view.snapshot import Snapshot

Event = Mapping[str, Any] | str | bytes
_SOURCE = "python"
_BATCHES_HELD = 1000


class Rejection(NamedTuple):
    """An event that `Monitor.feed` could not use, and why."""

    position: int
    """The event's index among those given."""
    reason: str
    detail: str


class Monitor(Collector):
    """Safe to share between threads. It keeps its state in memory only."""

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        now: Callable[[], float] = time.time,
    ) -> None:
        """`settings` has the keys of the settings file, and `now` gives the time of day."""
        self.settings = with_ood_thresholds(validated(settings or {}))
        pipeline = Pipeline(self.settings, baselines=SettingsBaselines.read(self.settings))
        self._live, self._lock = Live(pipeline), Lock()
        # The system's clock is checked, and a caller's own is taken at its word.
        self._now = self._live.now if now is time.time else now
        self._batches = 0

    def feed(self, events: Event | Iterable[Event]) -> list[Rejection]:
        """Takes mappings, JSON or a data frame. Returns the events that could not be used."""
        messages = _messages(events)
        rejections = []
        with self._lock:
            for batch in in_batches(_SOURCE, messages):
                rejections += [
                    Rejection(batch.record(index).position - 1, reason.value, detail)
                    for index, reason, detail in self._live.feed(batch, self._now()).rejects
                ]
                self._batches += 1
                if self._live.is_full or self._batches >= _BATCHES_HELD:
                    self._flush(at_end=False)
        return rejections

    def report(self) -> dict[str, Any]:
        """The same report as `f1mon replay --format json`."""
        return report(self._snapshot())

    def collect(self) -> Iterator[Metric]:
        """The same series as `/metrics`, for a prometheus-client registry."""
        return families(scrape(self._snapshot()))

    def _snapshot(self) -> Snapshot:
        with self._lock:
            self._flush(at_end=True)
            return self._live.pipeline.snapshot()

    def _flush(self, *, at_end: bool) -> None:
        self._batches, joiner = 0, self._live.pipeline.joiner
        while True:
            self._live.flush(self._now(), {(_SOURCE, None): at_end})
            if not (joiner and joiner.is_behind):
                break
        if joiner:
            joiner.overlay.commit()


def _messages(events: Any) -> list[Message]:
    if isinstance(events, str | bytes):
        return split_body(
            events if isinstance(events, bytes) else events.encode(errors="backslashreplace")
        )
    if hasattr(events, "columns"):
        _refuse_unequal_twins(events)
        events = events.to_dicts() if hasattr(events, "to_dicts") else events.to_dict("records")
    return list(map(_message, [events] if isinstance(events, Mapping) else events))


def _refuse_unequal_twins(frame: Any) -> None:
    """Of two columns with one name, pandas would give the last."""
    names = list(frame.columns)
    for name in (field for field in ESSENTIAL if names.count(field) > 1):
        if len(frame[name].T.drop_duplicates()) > 1:
            raise ValueError(f"two columns are called {name!r}, and differ; drop one")


def _message(event: Event) -> Message:
    if isinstance(event, str):
        return event.encode(errors="backslashreplace")
    if isinstance(event, bytes):
        return event
    try:
        return bytes(capture(event))
    except (TypeError, ValueError, RecursionError):
        return Rejected(Reason.INVALID_JSON, "the event cannot be written as JSON")
