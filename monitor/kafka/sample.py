"""A look at the latest messages of some topics. It commits nothing and creates nothing."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from monitor.events.batch import Batch
from monitor.kafka.batches import before
from monitor.kafka.causes import topic_problem
from monitor.kafka.feed import Feed
from monitor.kafka.framing import Unframer
from monitor.kafka.seam import Fault, Partition, Topic, Trouble
from monitor.kafka.survey import Span, Survey, Surveyor
from monitor.settings import KafkaSettings

RATE_SECONDS = 600.0
STEP = 0.05


@dataclass(frozen=True)
class Sample:
    batches: dict[str, list[Batch]]
    """The latest messages of each topic that was found."""
    partitions: dict[str, int]
    """How many each of those topics has."""
    rates: dict[str, float]
    """Each one's messages per second of late: an estimate, from offsets and record times."""
    problem: str | None


def sample(
    settings: KafkaSettings,
    topics: Sequence[str],
    formats: Mapping[str, str],
    count: int,
    timeout: float,
) -> Sample:
    """Up to `count` messages a topic, spread over its partitions."""
    deadline, now = time.monotonic() + timeout, time.time()
    surveyor = Surveyor(settings, topics, now - RATE_SECONDS)
    while not surveyor.latest.began and time.monotonic() < deadline:
        time.sleep(STEP)
    survey = surveyor.latest
    surveyor.close(1.0)
    found = {name: topic for name, topic in survey.topics.items() if isinstance(topic, Topic)}
    batches: list[Batch] = []
    problems = list(survey.problems)
    if not survey.began:
        problems.append(f"Kafka at {','.join(settings.bootstrap_servers)} did not answer in time.")
    offsets: dict[Partition, int] = {}
    for name in found:
        offsets |= _tails({p: span for p, span in survey.spans.items() if p[0] == name}, count)
    try:
        _read(survey, offsets, Unframer(settings.schema_registry, formats), deadline, batches)
    except Trouble as trouble:
        problems.append(str(trouble))
    rates = dict.fromkeys(found, 0.0)
    for (name, number), span in survey.spans.items():
        own = [batch for batch in batches if (batch.source, batch.partition) == (name, number)]
        rates[name] += _rate(span, own, now)
    return Sample(
        {name: [batch for batch in batches if batch.source == name] for name in found},
        {name: len(topic.partitions) for name, topic in found.items()},
        rates,
        " ".join(problems) or None,
    )


def _tails(spans: Mapping[Partition, Span], count: int) -> dict[Partition, int]:
    """Where to start. What short partitions cannot give comes from the longer ones."""
    offsets = {}
    shortest_first = sorted(spans.items(), key=lambda item: item[1].end - item[1].start)
    for done, (partition, span) in enumerate(shortest_first):
        if share := min(span.end - span.start, count // (len(spans) - done)):
            offsets[partition] = span.end - share
            count -= share
    return offsets


def _read(
    survey: Survey,
    offsets: dict[Partition, int],
    unframer: Unframer,
    deadline: float,
    batches: list[Batch],
) -> None:
    """Adds to `batches`, which keep what was read before any `Trouble`."""
    if not (offsets and survey.open_consumer):
        return
    feed = Feed(survey.open_consumer(offsets), offsets)
    done: set[Partition] = set()
    denied: set[str] = set()
    try:
        while unread := {p for p in offsets.keys() - done if p[0] not in denied}:
            if time.monotonic() > deadline:
                late = f"Topic {min(unread)[0]} could not be read in time."
                raise Trouble(unframer.problem or late)
            taken, reached = feed.take(done, unframer.batch)
            if not reached:
                denied.update(feed.fetch(STEP, done, denied).denied)
            for batch in taken:
                part = before(batch, survey.spans[batch.source, batch.partition or 0].end)
                batches += [part] if part.messages else []
            done |= {p for p, offset in reached.items() if offset >= survey.spans[p].end}
    finally:
        feed.close().join(1.0)
    if denied:
        raise Trouble(topic_problem(min(denied), Fault.DENIED))


def _rate(span: Span, batches: Sequence[Batch], now: float) -> float:
    if span.start < span.first < span.end:
        return (span.end - span.first) / RATE_SECONDS
    # The partition is younger than that period, or has been quiet throughout it.
    oldest = float(batches[0].times()[0]) if batches and batches[0].times else math.nan
    count = sum(len(batch.messages) for batch in batches)
    return 0.0 if math.isnan(oldest) else count / max(now - oldest, 1.0)
