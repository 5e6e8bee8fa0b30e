"""Finds out which input ends the process, so that the next start can set it aside.

An input is a suspect from when it is read until the flush that counts it has ended. A heavy one,
which makes far more cells than it has bytes, stays so until a checkpoint has it.

Being killed is no evidence against an input. Only three things are: an exception, memory that is
running out, and a step that does not end. The last two may bring a kill with no warning, so a
thread writes the suspects down beforehand, and they are wiped as soon as the step has ended.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from threading import Condition, Thread

from monitor.events.batch import Batch
from monitor.events.times import iso
from monitor.service.memory import MemoryLimits
from monitor.storage.journal import Posted
from monitor.storage.set_aside import SetAside, Span

_HEAVY_WORK = 250_000
_LOOK_SECONDS = 0.02
_STUCK_CPU_SECONDS = 100.0
_SHARE_LEFT, _LEAST_GROWTH = 0.25, 64 << 20
"""Memory is running out once a step has taken all but this share of what it found."""
_OUT_OF_MEMORY = "ran out of memory"


def span_of_request(posted: Posted) -> Span:
    digest, at = blake2b(posted.body, digest_size=8).hexdigest(), int(posted.arrival * 1e6)
    description = f"the request of {len(posted.body):,} bytes from {iso(posted.arrival)}"
    return Span(f"request-{digest}", at, at, description)


def span_of_batch(batch: Batch, topic_id: str | None) -> Span:
    """A topic that is made again has a new id, and its offsets are other messages."""
    first, last = (batch.record(index).position for index in (0, len(batch.messages) - 1))
    digest = blake2b(repr((batch.source, topic_id)).encode(), digest_size=8).hexdigest()
    description = f"offsets {first} to {last} of topic {batch.source} partition {batch.partition}"
    return Span(f"kafka-{digest}-{batch.partition}", first, last, description)


@dataclass
class _Suspect:
    span: Span
    size: int
    work_before: int


class Suspects:
    """The ingesting thread says what it is doing. Nothing is written until `start`."""

    def __init__(self, total_work: Callable[[], int]) -> None:
        self._total_work = total_work
        self._set_aside: SetAside | None = None
        self.needs_flush = False
        """Whether a doubtful input is to be counted next, or has just been read."""
        self._reading: _Suspect | None = None
        self._unflushed: list[_Suspect] = []
        self._heavy: _Suspect | None = None
        self._blamed: list[_Suspect] | None = None
        """For whatever goes wrong in the present step. None between steps."""
        self._steps = 0
        self._is_written = self._is_closed = False
        self._changed = Condition()

    def start(self, set_aside: SetAside) -> None:
        self._set_aside = set_aside
        Thread(target=self._watch, name="suspects", daemon=True).start()

    def set_aside_within(self, span: Span) -> list[Span]:
        return self._set_aside.within(span) if self._set_aside else []

    def may_begin(self, span: Span) -> bool:
        """Whether the input may be read before the next flush. A doubtful one shares none."""
        self.needs_flush |= bool(self._unflushed) and self._is_doubtful(span)
        return not self.needs_flush

    def _is_doubtful(self, span: Span) -> bool:
        return self._set_aside is not None and self._set_aside.is_doubtful(span)

    @property
    def has_heavy(self) -> bool:
        return self._heavy is not None

    def checking(self, span: Span) -> AbstractContextManager[None]:
        """Around a look at an input that counts nothing."""
        return self._blaming([_Suspect(span, 0, 0)])

    @contextmanager
    def reading(self, span: Span, size: int) -> Iterator[None]:
        """Around the decoding of an input of `size` bytes, with any flushes in its midst."""
        suspect = self._reading = _Suspect(span, size, self._total_work())
        with self._blaming([suspect]):
            yield
        self._weigh(suspect)
        self._reading = None
        self._unflushed.append(suspect)
        self.needs_flush |= self._is_doubtful(span)

    @contextmanager
    def flushing(self) -> Iterator[None]:
        if self._reading:
            self._weigh(self._reading)
        with self._blaming([*self._unflushed, *filter(None, [self._reading])]):
            yield
        self._unflushed, self.needs_flush = [], False

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Around a checkpoint, from its capture until it is on disk."""
        with self._blaming([]):
            yield
        self._heavy = None

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _weigh(self, suspect: _Suspect) -> None:
        if self._total_work() - suspect.work_before > max(_HEAVY_WORK, 2 * suspect.size):
            self._heavy = suspect

    @contextmanager
    def _blaming(self, suspects: list[_Suspect]) -> Iterator[None]:
        outer = self._blamed
        self._begin_step(suspects)
        try:
            yield
        except OSError:  # The disk's fault.
            raise
        except Exception as error:
            is_memory = isinstance(error, MemoryError)
            with self._changed:
                self._is_written = False
                self._write(_OUT_OF_MEMORY if is_memory else f"failed with {type(error).__name__}")
                self._is_closed = True
            raise
        self._begin_step(outer)

    def _begin_step(self, suspects: list[_Suspect] | None) -> None:
        with self._changed:
            if self._is_written and self._set_aside:
                self._set_aside.clear_suspects()
            self._blamed, self._is_written = suspects, False
            self._steps += 1
            self._changed.notify()

    def _write(self, cause: str) -> None:
        blamed = [self._heavy] if self._heavy and cause == _OUT_OF_MEMORY else self._blamed
        if blamed and self._set_aside and not (self._is_written or self._is_closed):
            self._set_aside.write_suspects([suspect.span for suspect in blamed], cause)
            self._is_written = True

    def _watch(self) -> None:
        limits, step, found, began = MemoryLimits.read(), -1, 0.0, 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._blamed is not None)
                if self._is_closed:
                    return
                left = limits.left()
                if step != self._steps:
                    step, began = self._steps, time.process_time()
                    found = max(found, left) if self._heavy else left
                if left < min(_SHARE_LEFT * found, found - _LEAST_GROWTH):
                    self._write(_OUT_OF_MEMORY)
                elif time.process_time() - began > _STUCK_CPU_SECONDS:
                    self._write("was stuck")
            time.sleep(_LOOK_SECONDS)
