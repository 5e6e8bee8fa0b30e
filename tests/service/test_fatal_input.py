"""No input ends the process twice, and being killed costs no input."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from monitor import Settings
from monitor.events.batch import Batch, MessageMetadata
from monitor.kafka.protocols import Partition
from monitor.service import inputs
from monitor.service.memory import MemoryLimits
from monitor.service.sending import Sending
from monitor.service.workload import Workload
from monitor.storage.checkpoint import Offsets
from monitor.storage.journal import Journal, Posted
from monitor.web.file_parts import IS_FILE_PART
from tests.programs import free_port
from tests.service.conftest import Service
from tests.support.rig import Rig, write_lines
from tests.support.wide import MULTILABEL, as_lines, wide_events

pytestmark = pytest.mark.slow
GOOD = {"label": ["a"], "prediction": ["a"]}


class Faulty(Service):
    def start(self):
        config, self._port = self.folder / "f1mon.yaml", free_port()
        config.write_text(json.dumps({**self.settings, "state_dir": str(self.state)}))
        flags = ["--config", str(config), "--listen", f"127.0.0.1:{self._port}"]
        with (self.folder / "log").open("ab") as log:
            self.child = subprocess.Popen(
                [sys.executable, "-m", "tests.service.faulty", "run", *flags],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"FOLDER": str(self.folder)},
                stderr=log,
            )
        return self

    @property
    def state(self):
        return self.folder / "state"

    def die_of(self, body):
        with pytest.raises(OSError):
            self.post(body)
        self.await_death()

    def await_death(self):
        assert self.child.wait(100) != 0

    def journal(self, *bodies):
        self.state.mkdir()
        journal = Journal(self.state, 0, [])
        journal.append([Posted(time.time() + at / 1000, body) for at, body in enumerate(bodies)])
        journal.close()

    def set_aside(self):
        return [warning for warning in self.report()["warnings"] if "Set aside" in warning]

    def bodies(self):
        return [path.read_bytes() for path in self.state.glob("set-aside/*.body")]


@pytest.fixture
def service(tmp_path):
    service = Faulty("run", tmp_path, {**MULTILABEL, "checkpoint_interval": "1h"})
    yield service
    service.kill()


def test_a_request_past_the_limit_is_set_aside_from_a_journal_and_refused_from_a_client(service):
    killer = as_lines(wide_events(300))
    service.journal(as_lines([GOOD] * 2), killer, as_lines([GOOD] * 3))
    service.start().ready()
    [warning] = service.set_aside()
    assert "limits.request_cells" in warning
    assert warning in service.log
    assert (service.n(), service.bodies()) == (5, [killer])

    status, reply, _ = service.post(as_lines(wide_events(300, seed=1)))
    assert status == 413
    assert "limits.request_cells" in reply["error"]
    assert not list(service.state.glob("journal.*"))


@pytest.mark.parametrize(
    ("model", "cause"), [("bug", "ZeroDivisionError"), ("glutton", "ran out of memory")]
)
def test_a_request_that_ended_the_process_is_set_aside_and_its_retry_refused(service, model, cause):
    killer = as_lines([GOOD | {"model": model}])
    assert service.start().ready().post([GOOD] * 4)[0] == 200
    service.die_of(killer)
    [warning] = service.start().ready().set_aside()
    assert cause in warning
    assert (service.n(), service.bodies()) == (4, [killer])
    assert service.post(killer)[0] == 422
    assert service.post(GOOD)[0] == 200

    [note] = service.state.glob("set-aside/*.json")
    note.unlink()
    service.until("the warning to end", lambda: not service.set_aside())


def test_requests_that_shared_a_flush_with_the_culprit_still_count(service):
    killer = as_lines([GOOD | {"model": "bug"}])
    service.journal(as_lines([GOOD] * 2), killer, as_lines([GOOD] * 3))
    service.start().await_death()
    service.start().await_death()
    assert (service.start().ready().n(), service.bodies()) == (5, [killer])


def test_of_requests_that_ran_out_of_memory_together_the_heavy_one_is_blamed_at_once(service):
    killer = as_lines(event | {"model": "glutton"} for event in wide_events(4))
    service.journal(as_lines([GOOD] * 2), killer, as_lines([GOOD] * 3))
    service.start().await_death()
    assert (service.start().ready().n(), service.bodies()) == (5, [killer])


def test_kills_in_the_midst_of_one_request_never_set_it_aside(service):
    heavy = as_lines(event | {"model": "pause"} for event in wide_events(4))
    pause, paused = service.folder / "pause", service.folder / "paused"
    with ThreadPoolExecutor() as pool:
        for attempt in range(2):
            pause.touch()
            service.start()
            if not attempt:
                pool.submit(service.ready().post, heavy)
            service.until("the count to begin", paused.exists)
            service.kill()
            paused.unlink()
    assert (service.start().ready().n(), service.set_aside()) == (4, [])


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "2048"}, 2048),
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": "512"}, 512),
        ("3:cpu:/a\n4:memory:/docker/b", {"memory/memory.limit_in_bytes": "1024"}, 1024),
        ("0::/", {"memory.max": "max"}, float("inf")),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, groups, files, limit):
    written = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (written | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert MemoryLimits.read(tmp_path).resident == limit


def test_a_kafka_batch_that_ended_the_process_goes_to_the_dead_letters(service, broker):
    topic, dead = broker.create_topic(2), broker.create_topic()
    good, killer = as_lines([GOOD]), as_lines([GOOD | {"model": "bug"}])
    kafka = {"bootstrap_servers": broker.address, "topics": [topic], "dead_letter_topic": dead}
    service.settings["kafka"] = kafka
    broker.produce(topic, [good] * 3, 0)
    service.start().until_counted(3)
    service.stop()
    broker.produce(topic, [killer], 0)
    service.start().await_death()
    broker.produce(topic, [good] * 2, 0)
    broker.produce(topic, [good] * 4, 1)

    service.start().until_counted(10)
    [warning] = service.set_aside()
    assert f"offsets 3 to 3 of topic {topic} partition 0" in warning
    assert (service.n(), service.report()["rejects"]) == (9, {"set_aside": 1})
    service.stop()
    assert [letter.value for letter in broker.read_all(dead)] == [killer]


def test_a_checkpoint_in_the_midst_of_a_poll_resumes_at_the_first_message_not_fed(monkeypatch):
    messages = [as_lines([event]) for event in wide_events(60, values=1)]
    reader = MagicMock(offsets={Partition("events", 0): 160}, topic_ids={}, gaps={})
    reader.poll.return_value = [
        Batch("events", messages, lambda index: MessageMetadata(100 + index), 0)
    ]
    reader.at_end.return_value = {Partition("events", 0)}
    reader.lag.return_value = {Partition("events", 0): 0}
    monkeypatch.setattr(inputs, "open_reader", lambda *_: reader)
    rig = Rig(**MULTILABEL, kafka={"topics": ["events"]})
    source = inputs.KafkaInput(rig.live, rig.settings.kafka, Offsets())
    rig.time = rig.live.now()
    source.poll(0)
    assert 0 < rig.overall()["n"] == source.offsets().next["events"][0] - 100 < 60
    assert not source.at_end()[Partition("events", 0)]


def test_send_keeps_its_requests_under_the_limit(tmp_path):
    settings = Settings(**MULTILABEL, limits={"request_cells": 20_000})
    log = write_lines(tmp_path / "log.jsonl", wide_events(100, tags=30, segments=10))
    requests = list(Sending(settings).requests([str(log)], lambda *_: None))
    posts = [Posted(time.time(), request.body, [(IS_FILE_PART, b"")]) for request in requests]
    assert sum(len(request.places) for request in requests) == 100
    assert {Workload(settings).excess(posted) for posted in posts} == {None}
