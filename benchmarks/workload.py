"""The events that the benchmarks read: seeded JSON of about 166 bytes."""

import json
from collections.abc import Callable
from random import Random

import numpy as np

from monitor.demo import models

TEN_MINUTES, TWO_DAYS = 600.0, 48 * 3600.0
END = 1_767_225_600.0
ERROR_RATE = 0.1
DISORDER_SECONDS = 5


def _times(count: int, end_time: float, span: float, seed: int) -> list[str]:
    jitter = np.random.default_rng(seed).random(count) * DISORDER_SECONDS
    seconds = np.linspace(end_time - span + DISORDER_SECONDS, end_time, count) - jitter
    times: list[str] = np.datetime_as_string((seconds * 1000).astype("datetime64[ms]")).tolist()
    return times


def _fields(count: int, classes: int, seed: int) -> list[tuple[str, str]]:
    """Each event's JSON apart from its id and time: what the model logs, and the label."""
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=count)
    wrong = random.random(count) < ERROR_RATE
    prediction = (label + wrong * random.integers(1, classes, size=count)) % classes
    score = np.where(wrong, random.beta(3, 3, count), random.beta(6, 1.5, count))
    model, region, device = (random.integers(n, size=count) for n in (4, 8, 5))
    columns = (column.tolist() for column in (model, prediction, score, region, device, label))
    return [
        (
            f'"model":"model{m}","version":"v1","prediction":"c{p}","score":{s:.4f},'
            f'"segments":{{"region":"r{r}","device":"d{d}"}}',
            f'"label":"c{truth}"',
        )
        for m, p, s, r, d, truth in zip(*columns, strict=True)
    ]


def standard(
    count: int, end_time: float = END, span: float = TEN_MINUTES, classes: int = 10, seed: int = 1
) -> list[bytes]:
    """Four models, two segments of 8 and 5 values, and up to five seconds out of order."""
    rows = zip(_times(count, end_time, span, seed), _fields(count, classes, seed), strict=True)
    return [
        f'{{"id":"e{index:06d}","ts":"{time}Z",{logged},{label}}}'.encode()
        for index, (time, (logged, label)) in enumerate(rows)
    ]


def logged(count: int) -> list[tuple[str, str]]:
    """The same fields for one model alone: what it logs, and the label."""
    return [(fields.partition(",")[2], label) for fields, label in _fields(count, 10, 1)]


def untimed(count: int, classes: int = 10, seed: int = 1) -> list[bytes]:
    """The same events, to be counted at whatever time they arrive."""
    return [f"{{{logged},{label}}}".encode() for logged, label in _fields(count, classes, seed)]


def split(count: int, end_time: float = END, seed: int = 1) -> tuple[list[bytes], list[bytes]]:
    """Predictions with random ids, and their labels in another order."""
    random, times = Random(seed), _times(count, end_time, TEN_MINUTES, seed)
    ids = [f"{random.getrandbits(128):032x}" for _ in range(count)]
    fields = _fields(count, 10, seed)
    predictions = [
        f'{{"id":"{name}","ts":"{time}Z",{logged}}}'.encode()
        for name, time, (logged, _) in zip(ids, times, fields, strict=True)
    ]
    order = random.sample(range(count), count)
    return predictions, [
        f'{{"id":"{ids[i]}","ts":"{times[-1]}Z",{fields[i][1]}}}'.encode() for i in order
    ]


def with_random_ids(messages: list[bytes], seed: int = 1) -> list[bytes]:
    random = Random(seed)
    return [
        b'{"id":"%032x",%s' % (random.getrandbits(128), own.partition(b",")[2]) for own in messages
    ]


def simulated(
    make: Callable[[Random, models.Conditions], models.SimulatedEvent], count: int
) -> list[bytes]:
    """Events of one of the demo's models, with the standard workload's segments."""
    random, healthy = Random(1), models.Conditions(degraded=False, novel=False, rollout=False)
    events = []
    for time in _times(count, END, TEN_MINUTES, 1):
        event = {"ts": f"{time}Z", **make(random, healthy)}
        own = {"region": f"r{random.randrange(8)}", "device": f"d{random.randrange(5)}"}
        event["segments"] = event.get("segments", {}) | own
        events.append(json.dumps(event, separators=(",", ":")).encode())
    return events


def with_features(messages: list[bytes]) -> list[bytes]:
    random = np.random.default_rng(0)
    numbers = random.lognormal(2, 1, (len(messages), 15)).round(3).tolist()
    categories = random.integers(12, size=(len(messages), 5)).tolist()
    found = []
    for message, own, codes in zip(messages, numbers, categories, strict=True):
        parts = [f'"x{at}":{number}' for at, number in enumerate(own)]
        parts += [f'"c{at}":"value{code}"' for at, code in enumerate(codes)]
        found.append(message[:-1] + f',"features":{{{",".join(parts)}}}}}'.encode())
    return found
