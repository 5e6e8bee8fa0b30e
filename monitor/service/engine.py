"""The one thread that changes state. Others hand it requests, and read its snapshots.

A posted event is in the journal and counted before its request is answered. A checkpoint starts
only right after a flush, so its counts and offsets agree. `snapshot` is replaced after each flush
and never changed. Requests that still wait when the loop ends are answered with `Unavailable`.
"""

import logging
import math
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from queue import Empty, Queue
from threading import Event
from typing import Any, NamedTuple, TypeVar

from monitor.counts.forgotten import Forgotten
from monitor.events.batch import Message
from monitor.files.body import split_body
from monitor.service.baselines import read_upload
from monitor.service.fatal_input import span_of_request
from monitor.service.forgetting import finish_scrub, forget
from monitor.service.inputs import Input
from monitor.service.live import Live, announce
from monitor.service.memory import HeapTrimmer
from monitor.service.posts import Posts, Reply
from monitor.service.reloader import Reloader, Trial
from monitor.service.restore import Resumed, resume, take_up
from monitor.service.saver import Saver
from monitor.service.setup import Setup
from monitor.service.workload import Workload
from monitor.settings.mistakes import SettingsError
from monitor.settings.sources import HTTP
from monitor.storage.checkpoint import StateError
from monitor.storage.deliveries import Deliveries
from monitor.storage.directory import StateDirectory
from monitor.storage.journal import Posted
from monitor.track.given import BaselineFile
from monitor.track.operations import CommandResult, NotAccepted, NotFound
from monitor.track.reconcile import note
from monitor.track.tracker import Tracker
from monitor.web.access import Refusal
from monitor.web.backend import BaselineUpload, Forgot, Unavailable

log = logging.getLogger(__name__)
T = TypeVar("T")
FLUSH_SECONDS = 0.5
_POLL_SECONDS = 0.05
_STALLED_SECONDS = 120.0
_REQUESTS_AT_ONCE = 256


class _Post(NamedTuple):
    """Events from an HTTP request, waiting for the engine's thread."""

    posted: Posted
    messages: list[Message] | None
    reply: Future[dict[str, Any]]


class _Command(NamedTuple):
    """An operator's action, waiting for the engine's thread."""

    action: Callable[[], Any]
    reply: Future[Any]


class Engine:
    """The loop that polls the input, serves requests, flushes, and has checkpoints saved."""

    def __init__(
        self,
        live: Live,
        source: Input,
        directory: StateDirectory | None = None,
        reloader: Reloader | None = None,
    ) -> None:
        self._live, self._input, self._directory = live, source, directory
        self._reloader = reloader
        self._follow_pipeline()
        # In Python 3.11, a SimpleQueue waits for good if its timeout passes during a signal.
        self._requests: Queue[_Post | _Command] = Queue()
        self._started = live.now()
        self._flushed = self._stalled_since = time.monotonic()
        self._behind, self._flush_seconds = 0.0, 0.0
        self._recovering = True
        self._was_ready = self._is_rewriting = False
        models = live.pipeline.tracker.models.values()
        opened = (incident.opened for model in models for incident in model.alerts.incidents.open)
        self._last_opened = max(opened, default=None)
        self.publish()

    def _follow_pipeline(self) -> None:
        live, directory = self._live, self._directory
        self._posts = Posts(live, directory.deliveries if directory else Deliveries())
        self._workload = Workload(live.pipeline.settings)
        self.history = directory.history if directory else None
        self._saver = Saver(directory, live.pipeline) if directory else None

    def is_alive(self) -> bool:
        return self._is_rewriting or time.monotonic() - self._flushed < _STALLED_SECONDS

    split = staticmethod(split_body)

    def check(
        self, body: bytes, messages: list[Message] | None, headers: Sequence[tuple[str, bytes]]
    ) -> None:
        posted = Posted(self._live.now(), body, headers)
        fatal = self._directory.inputs_set_aside.spans() if self._directory else []
        if fatal and span_of_request(posted).source in {span.source for span in fatal}:
            raise Refusal(422, "a request with this body has been set aside; see the warnings")
        models = self.snapshot.models

        def segments_of(name: str) -> int:
            slices = models[name].slices if name in models else ()
            return len({segment for segment, _ in slices if segment})

        if excess := self._workload.excess(posted, messages, segments_of):
            raise Refusal(413, f"{excess}; send them in parts")

    def post(
        self, body: bytes, messages: list[Message] | None, headers: Sequence[tuple[str, bytes]]
    ) -> Future[dict[str, Any]]:
        request = _Post(Posted(self._live.now(), body, headers), messages, Future())
        self._requests.put(request)
        return request.reply

    def reply_to(self, key: bytes) -> dict[str, Any] | None:
        return self._posts.reply_to(key)

    def command(self, action: Callable[[Tracker], CommandResult]) -> Future[CommandResult]:
        def operate() -> CommandResult:
            result = action(self._live.pipeline.tracker)
            announce(result.resolved)
            self._save()
            return result

        return self._after_a_flush(operate)

    def forget(self, gone: Forgotten) -> Future[Forgot]:
        return self._after_a_flush(partial(self._forget, gone))

    def _after_a_flush(self, action: Callable[[], T]) -> Future[T]:
        request = _Command(action, Future())
        self._requests.put(request)
        return request.reply

    def _forget(self, gone: Forgotten) -> Forgot:
        if self._directory is None:
            raise NotAccepted("the demo stores nothing, and forgets it all when it stops")
        self._save_or_refuse()
        with self._rewriting():
            forgot = forget(gone, self._live.pipeline, self._directory, self._save_or_refuse)
        announce(forgot.resolved)
        return forgot

    @contextmanager
    def _rewriting(self) -> Iterator[None]:
        """Large files take long. That is no stall, and a restart would only begin it again."""
        self._is_rewriting = True
        try:
            yield
        finally:
            self._flushed, self._is_rewriting = time.monotonic(), False

    def read_baseline(self, upload: BaselineUpload) -> BaselineFile:
        return read_upload(upload, self._live.pipeline.settings)

    def run(self, stop: Event) -> None:
        heap = HeapTrimmer()
        if self._directory:
            self._live.suspects.start(self._directory.inputs_set_aside)
        try:
            self._recover()
            while not stop.is_set():
                waited = self._input.poll(_POLL_SECONDS if self._requests.empty() else 0)
                self._serve(self._dequeue_requests(0 if waited else _POLL_SECONDS))
                if self._reloader:
                    self._reloader.serve(self)
                if self._flush_is_due():
                    self._flush()
                    self._save_if_due()
                heap.trim_if_due()
            self._flush()
            self._save()
        finally:
            for request in self._dequeue_requests(0):
                request.reply.set_exception(Unavailable("the monitor is stopping"))
            self._live.suspects.close()
            self._live.rejects.summarize()
            if self._saver:
                self._saver.close()
            self._input.close()

    def _recover(self) -> None:
        """Counts what was acknowledged before a crash, reading it as it was read then."""
        if self._directory:
            aggregator = self._live.pipeline.aggregator
            aggregator.read_as(HTTP, self._directory.journal_source)
            self._directory.deliveries.renew_holds(self._live.now())
            answers = [self._count(posted, None) for posted in self._countable(self._directory)]
            aggregator.read_as(HTTP, None)
            self._directory.deliveries.renew_holds(self._live.now())
            # From here on, the journal is of the settings that this checkpoint has.
            self._flush(midway=True)
            for answer in answers:
                answer.finish()
            self._save()
            with self._rewriting():
                finish_scrub(self._live.pipeline, self._directory, self._save_or_refuse)
        self._recovering = False

    def _countable(self, directory: StateDirectory) -> Iterator[Posted]:
        """The journal's requests, but for those that ended the process or are sure to."""
        workload = Workload(self._live.pipeline.settings, directory.journal_source)
        suspects, set_aside = self._live.suspects, directory.inputs_set_aside
        for posted in directory.journal.uncounted():
            span = span_of_request(posted)
            if not suspects.set_aside_within(span):
                with suspects.checking(span):
                    excess = workload.excess(posted)
                if excess is None:
                    yield posted
                    continue
                set_aside.add(span, excess)
            set_aside.keep_body(span, posted.body)

    def _count(self, posted: Posted, messages: list[Message] | None) -> Reply:
        suspects, span = self._live.suspects, span_of_request(posted)
        if not suspects.may_begin(span):
            self._flush(midway=True)
        with suspects.reading(span, len(posted.body)):
            return self._posts.count(posted, messages, self._flush_if_due)

    def _dequeue_requests(self, timeout: float) -> list[_Post | _Command]:
        requests: list[_Post | _Command] = []
        try:
            while len(requests) < _REQUESTS_AT_ONCE:
                requests.append(self._requests.get(not requests and timeout > 0, timeout))
        except Empty:
            pass
        return [request for request in requests if request.reply.set_running_or_notify_cancel()]

    def _serve(self, requests: list[_Post | _Command]) -> None:
        if posts := [request for request in requests if isinstance(request, _Post)]:
            self._serve_posts(posts)
        for request in requests:
            if isinstance(request, _Command):
                self._serve_command(request)

    def _serve_posts(self, posts: list[_Post]) -> None:
        """All that are waiting share one write to disk and one flush."""
        try:
            if self._saver:
                self._saver.journal([post.posted for post in posts])
        except OSError as error:
            for post in posts:
                post.reply.set_exception(Unavailable(f"cannot store events: {error.strerror}"))
            return
        answers = [self._count(post.posted, post.messages) for post in posts]
        self._flush()
        for post, answer in zip(posts, answers, strict=True):
            post.reply.set_result(answer.finish())
        self._save_if_due()

    def _serve_command(self, command: _Command) -> None:
        self._flush()
        try:
            result = command.action()
        except (NotFound, NotAccepted, Unavailable) as error:
            command.reply.set_exception(error)
            return
        self.publish()
        command.reply.set_result(result)

    def try_out(self, setup: Setup) -> Trial:
        """As a stop and a start would: it saves the state, and resumes from what it saved."""
        directory = self._directory
        assert directory is not None
        self._flush()
        self._save_or_refuse()
        try:
            directory.reopen(setup.settings.join is not None)
            resumed = resume(directory, setup.settings, setup.baselines)
        except StateError as error:
            raise SettingsError(str(error)) from error
        except OSError as error:
            raise Unavailable(str(error)) from error
        models = self.snapshot.settings.models.keys() | self.snapshot.models.keys()
        # A name that is misspelled would take its model's settings away unseen.
        unseen = [
            note(f"The settings now name the model {name}, which has had no event.")
            for name in setup.settings.models
            if name not in models
        ]
        return Trial([*resumed.effects, *unseen], partial(self._go_on_with, resumed, directory))

    def _go_on_with(self, resumed: Resumed, directory: StateDirectory) -> None:
        try:
            if any(effect.is_loss for effect in resumed.effects):
                directory.copy_now()
        except OSError as error:
            raise Unavailable(error.strerror or str(error)) from error
        if self._saver:
            self._saver.close()
        take_up(resumed, directory)
        self._live.replace(resumed.pipeline)
        self._follow_pipeline()
        self._input.follow_settings()
        # Before any request is taken, so that the journal is of the checkpoint's settings.
        self._flush()
        self._save()

    def _save_or_refuse(self) -> None:
        self._save()
        if self._saver and self._saver.problem:
            raise Unavailable("the state cannot be saved just now; the log says why")

    def _flush_if_due(self) -> None:
        if self._flush_is_due():
            self._flush(midway=True)

    def _flush_is_due(self) -> bool:
        """Unless flushes are full, they take at most half of the time."""
        wait = max(FLUSH_SECONDS, self._flush_seconds)
        return self._live.is_full or time.monotonic() - self._flushed >= wait

    def _flush(self, *, midway: bool = False) -> None:
        at_end: dict[Hashable, bool] = {(HTTP, None): not midway, **self._input.at_end()}
        at_end |= self._posts.at_end(self._live.now())
        began = time.monotonic()
        if self._live.flush(self._live.now(), at_end) and self._saver:
            self._saver.hurry()
        self._flushed, clock = time.monotonic(), self._live.clock
        self._flush_seconds = self._flushed - began
        if clock and (math.isfinite(clock.watermark) or all(at_end.values())):
            self._behind = clock.now - clock.watermark if math.isfinite(clock.watermark) else 0
            self._stalled_since = self._flushed
        else:
            # A source has given nothing to go by, and the detectors wait for it.
            self._behind = self._flushed - self._stalled_since
        self.publish()

    def _save_if_due(self) -> None:
        if self._live.suspects.has_heavy:
            # Its cells wait in memory for the history, and further ones must not pile up on them.
            self._save()
        elif self._saver and self._saver.is_due():
            self._saver.start(self._input.offsets())

    def _save(self) -> None:
        with self._live.suspects.saving():
            if self._saver:
                self._saver.start(self._input.offsets())
                self._saver.wait()

    def publish(self) -> None:
        health = self._input.health()
        health = replace(
            health,
            catching_up=health.catching_up or self._recovering,
            caught_up_to=self._last_opened,
            started=self._started,
            problems=(*health.problems, *filter(None, [self._live.time_of_day.problem])),
            behind_seconds=self._behind,
        )
        if self._reloader:
            health = self._reloader.shown_in(health)
        if self._saver:
            health = self._saver.shown_in(health)
        self.snapshot = self._live.pipeline.snapshot(health)
        if not health.catching_up and not self._was_ready:
            self._was_ready = True
            log.info("Ready, with %s events counted", f"{self.snapshot.outcomes['accepted']:,}")
