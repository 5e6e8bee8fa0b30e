"""The join with random ids: its speed, its store against others, and its size at the cap."""

import os
import signal
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Protocol

import lmdb
import numpy as np

from benchmarks import peers, workload
from benchmarks.driver import batched, ingest, running
from benchmarks.ingest import plain
from benchmarks.kafka import PARTITIONS, settings
from benchmarks.measure import Result, against, at_most, rate, rates
from monitor.join.store import Changes, Store
from monitor.storage.rocks import RocksStore
from tests.broker import any_broker

PAIRS = 1_000_000
ENTRIES = 10_000_000
STORED = 2_000_000


def speed() -> Iterator[Result]:
    predictions, labels = workload.split(PAIRS)

    def shipped() -> None:
        own_topic = ((replace(b, source="labels"), at) for b, at in batched(labels, workload.END))
        snapshot = ingest(chain(batched(predictions, workload.END), own_topic), {"join": {}})
        if not snapshot.join or any(model.pending for model in snapshot.join.models.values()):
            raise RuntimeError("not every prediction met its label")

    def sqlite() -> None:
        with TemporaryDirectory() as scratch:
            peers.sqlite_join(predictions, labels, Path(scratch) / "join.db")

    # Three hours of predictions, of which those of the last ten minutes are still waiting.
    unlabeled = [
        line.replace(b'"label"', b'"other"')
        for line in workload.with_random_ids(workload.standard(PAIRS, span=3 * 3600))
    ]

    def assuming() -> None:
        join = {"horizon": "10m", "assume_label": "c0"}
        snapshot = ingest(batched(unlabeled, workload.END), {"join": join})
        if (
            not snapshot.join
            or sum(own.assumed for own in snapshot.join.models.values()) < PAIRS / 2
        ):
            raise RuntimeError("the labels were not assumed")

    runs = {
        "assuming": (PAIRS, assuming),
        "f1mon": (2 * PAIRS, shipped),
        "sqlite": (2 * PAIRS, sqlite),
    }
    measured = rates({"plain": plain(workload.standard(PAIRS)), **runs})
    yield rate("the plain loop", measured["plain"])
    yield against("f1mon with `join`, 1M pending", measured["f1mon"], measured["plain"], 0.9)
    yield against("  while every label is assumed", measured["assuming"], measured["plain"], 0.9)
    yield against("a batched SQLite join", measured["sqlite"], measured["plain"])


def _eight_days(per_second: float) -> Iterator[list[bytes]]:
    """One model's predictions by the hour, with labels that take up to two days."""
    random, size = np.random.default_rng(0), int(3600 * per_second)
    logged = workload.logged(size)
    due: dict[int, list[tuple[float, bytes]]] = defaultdict(list)
    for hour in range(8 * 24):
        times = workload.END + 3600 * hour + np.arange(size) / per_second
        delays, order = random.uniform(0, 2 * 86_400, size).tolist(), random.permutation(size)
        for at, delay, row in zip(times.tolist(), delays, order.tolist(), strict=True):
            name, (fields, label) = f"{hour}-{row}", logged[row]
            due[hour].append((at, f'{{"id":"{name}","ts":{at:.1f},{fields}}}'.encode()))
            late = f'{{"id":"{name}","ts":{at + delay:.1f},{label}}}'.encode()
            due[int(at + delay - workload.END) // 3600].append((at + delay, late))
        yield [message for _, message in sorted(due.pop(hour))]


def maturity() -> Iterator[Result]:
    settings = {"clock": "event", "join": {"maturity": "7d", "max_entries": 20_000_000}}
    for per_second in (2.3, 23):
        with TemporaryDirectory() as scratch, running(settings, Path(scratch)) as process:
            process.wait_until_ready()
            largest = 0
            for messages in _eight_days(per_second):
                for start in range(0, len(messages), 10_000):
                    process.post(messages[start : start + 10_000])
                largest = max(largest, (Path(scratch) / "checkpoint").stat().st_size)
            name = f"{per_second} predictions a second, 7d of maturity: peak memory"
            yield at_most(name, process.megabytes(), 300, "MB")
            yield at_most("  the largest checkpoint", largest / 1e6, 30, "MB")


class _Durable(Store, Protocol):
    def sync(self) -> None: ...

    def close(self) -> None: ...


class _Lmdb:
    def __init__(self, path: Path) -> None:
        self._env = lmdb.open(str(path), map_size=16 << 30, sync=False, readahead=False)
        self.close = self._env.close

    def get_many(self, keys: list[bytes]) -> Sequence[bytes | None]:
        with self._env.begin() as transaction:
            return [transaction.get(key) for key in keys]

    def apply(self, changes: Changes) -> None:
        with self._env.begin(write=True) as transaction:
            transaction.cursor().putmulti([(key, changes[key] or b"") for key in sorted(changes)])

    def sync(self) -> None:
        self._env.sync(True)


class _Sqlite:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path / "join.db")
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA cache_size=-65536;"
            "CREATE TABLE kv (k BLOB PRIMARY KEY, v BLOB) WITHOUT ROWID"
        )
        self.sync, self.close = self._db.commit, self._db.close

    def get_many(self, keys: list[bytes]) -> Sequence[bytes | None]:
        query = f"SELECT k, v FROM kv WHERE k IN ({','.join('?' * len(keys))})"
        return list(map(dict(self._db.execute(query, keys)).get, keys))

    def apply(self, changes: Changes) -> None:
        self._db.executemany("REPLACE INTO kv VALUES (?, ?)", sorted(changes.items()))


def _written() -> int:
    return int(Path("/proc/self/io").read_text().split("wchar: ")[1].split()[0])


def stores() -> Iterator[Result]:
    """Each id is looked up and written twice, with a commit for every 100,000 as checkpoints do."""
    random = Random(1)
    keys = [random.randbytes(16).hex().encode() for _ in range(STORED)]
    order = keys + random.sample(keys, STORED)
    value = b'\x94\x91\x99model0 v1 c3 ["version","v1"] ["region","r1"] ["device","d2"] %s'

    def exercise(open_store: Callable[[Path], _Durable]) -> None:
        with TemporaryDirectory() as scratch, closing(open_store(Path(scratch))) as store:
            for start in range(0, len(order), 100_000):
                some = order[start : start + 100_000]
                for part in range(0, len(some), 2500):
                    store.get_many(some[part : part + 2500])
                store.apply({key: value % os.urandom(16) for key in some})
                store.sync()

    kinds: dict[str, Callable[[Path], _Durable]] = {
        "RocksDB": RocksStore,
        "LMDB": _Lmdb,
        "SQLite": _Sqlite,
    }
    for name, kind in kinds.items():
        before = _written()
        speed = rates({name: (len(order), partial(exercise, kind))}, 1)[name]
        yield Result(
            f"{name}, 2M ids",
            f"{speed:,.0f}/s, {(_written() - before) / len(order):,.0f} B written",
        )


def capacity() -> Iterator[Result]:
    with any_broker() as broker, TemporaryDirectory() as scratch:
        topic, state = broker.create_topic(PARTITIONS), Path(scratch)
        for seed in range(ENTRIES // PAIRS):
            broker.produce(topic, workload.split(PAIRS, time.time(), seed)[0], compression="lz4")
        given = settings(broker, topic, join={})
        with running(given, state) as process:
            process.wait(lambda: process.get("/readyz"), pause=0.5)
            # Events after the last checkpoint would be read again, which is catching up.
            ready = time.time()
            process.wait(lambda: process.series("f1mon_checkpoint_timestamp_seconds") > ready + 5)
            peak = process.megabytes()
            process.process.send_signal(signal.SIGKILL)
        size = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
        began = time.monotonic()
        with running(given, state) as process:
            process.wait_until_ready()
            seconds, held = time.monotonic() - began, process.series("f1mon_join_entries")
    yield Result(
        f"peak memory with {held:,.0f} ids",
        f"{peak:.0f} MB",
        "under 1 GB",
        peak < 1000 and held == ENTRIES,
    )
    yield Result("disk for each", f"{size / ENTRIES:.0f} B")
    yield Result("from kill -9 to ready", f"{seconds:.1f} s", "under 5 s", seconds < 5)
