"""Counts the bodies of HTTP requests: plain events, and the parts of files that `send` delivers.

A request with an idempotency key is counted once, and a repeat of it gets the first reply's counts.
A sender that has more parts to come holds event time back, as a partition with a backlog does.
`Deliveries` has both the replies and the holds, and is saved with the counts.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import asdict, dataclass, field
from hashlib import blake2b
from typing import Any

import numpy as np

from monitor.events.batch import Batch, Message, Record
from monitor.events.columns import Events
from monitor.events.decoder import Decoded
from monitor.files.body import split_body
from monitor.service.live import Live, in_batches
from monitor.settings.sources import HTTP
from monitor.storage.deliveries import Deliveries
from monitor.storage.journal import Posted
from monitor.track.receipts import Receipt
from monitor.web.file_parts import IDEMPOTENCY_KEY, IS_FILE_PART, FilePart, read_part

_ERRORS_LISTED = 100
_SEND = "send"


@dataclass
class Reply:
    """A request's reply. It is complete after the next flush."""

    counts: dict[str, int] = field(
        default_factory=lambda: {"accepted": 0, "rejected": 0, "skipped": 0}
    )
    errors: list[dict[str, Any]] = field(default_factory=list)
    receipt: Receipt | None = field(default_factory=Receipt)
    """None for a request that was counted before."""

    def note(self, batch: Batch, decoded: Decoded) -> None:
        self.counts["accepted"] += len(decoded.events)
        self.counts["rejected"] += len(decoded.rejects)
        self.counts["skipped"] += decoded.skipped
        self.errors += [
            {"index": batch.record(index).position - 1, "reason": reason, "detail": detail}
            for index, reason, detail in decoded.rejects[: _ERRORS_LISTED - len(self.errors)]
        ]

    def finish(self) -> dict[str, Any]:
        if self.receipt is None:
            return {**self.counts, "errors": [], "replayed": True}
        # In place, because `Deliveries` has this very dict.
        self.counts.update(asdict(self.receipt))
        return {**self.counts, "errors": self.errors}


class Posts:
    """Only the engine's thread may use it."""

    def __init__(self, live: Live, deliveries: Deliveries) -> None:
        self._live, self.deliveries = live, deliveries
        self._sources: dict[str, str] = {}
        for sender, (reached, heard) in deliveries.holds.items():
            live.watermarks.reach((_SEND, sender), reached, heard)

    def at_end(self, now: float) -> dict[Hashable, bool]:
        return {(_SEND, sender): False for sender in self.deliveries.holding(now)}

    def count(
        self, posted: Posted, messages: list[Message] | None, after_batch: Callable[[], None]
    ) -> Reply:
        """`messages` are the body's, if it has been split already."""
        headers, reply = dict(posted.headers), Reply()
        part = read_part(posted.body) if IS_FILE_PART in headers else None
        key = (
            headers.get(IDEMPOTENCY_KEY)
            and blake2b(headers[IDEMPOTENCY_KEY], digest_size=16).digest()
        )
        if key and key in self.deliveries.replies:
            reply = Reply(self.deliveries.replies[key], receipt=None)
        elif part:
            self._count_part(part, posted.arrival, reply)
            after_batch()
        else:
            messages = split_body(posted.body) if messages is None else messages
            for batch in in_batches(HTTP, messages, posted.headers):
                reply.note(batch, self._live.feed(batch, posted.arrival, reply.receipt))
                after_batch()
        if key and reply.receipt:
            self.deliveries.remember(key, reply.counts)
        if part and part.has_more:
            reached = self._live.watermarks.reached((_SEND, part.sender))
            self.deliveries.holds[part.sender] = reached, posted.arrival
        elif part:
            self.deliveries.holds.pop(part.sender, None)
        return reply

    def _count_part(self, part: FilePart, arrival: float, reply: Reply) -> None:
        """Each file's rows are decoded together, and then put back in the order they came in."""
        found, places = [], []
        for batch, rows in self._batches(part):
            decoded = self._live.decode(batch, arrival)
            reply.note(batch, decoded)
            found.append(decoded.events)
            places.append(np.array(rows)[decoded.origins])
        if found:
            events = Events.concat(found)[np.concatenate(places).argsort(kind="stable")]
            self._live.add((_SEND, part.sender), events, arrival, reply.receipt)

    def _batches(self, part: FilePart) -> Iterator[tuple[Batch, list[int]]]:
        def batch(name: str, rows: list[int]) -> Batch:
            times = np.array([part.rows[row].time for row in rows], np.float64)
            messages = [part.rows[row].message for row in rows]
            return Batch(name, messages, lambda at: Record(rows[at] + 1), times=lambda: times)

        for number, source in enumerate(part.sources):
            if rows := [at for at, row in enumerate(part.rows) if row.source == number]:
                name = f"sent file {number + 1}"
                if self._sources.get(name) != source:
                    self._live.pipeline.aggregator.read_as(name, part.source(number))
                    self._sources[name] = source
                yield batch(name, rows), rows
