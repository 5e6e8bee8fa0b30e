import random
import time
import uuid

import pytest

from monitor.events.batch import MessageMetadata
from monitor.kafka import buffer
from monitor.kafka.clients import open_producer
from monitor.settings import KafkaSettings
from tests.kafka.reading import numbered, warnings


def test_reads_every_partition_of_every_topic_once_and_in_order(broker, settings, read):
    topics = [broker.create_topic(3), broker.create_topic(2)]
    for topic in topics:
        broker.produce(topic, numbered(0, 12_000))
    reading = read(settings, *topics)
    reading.until_caught_up()

    for topic, count in zip(topics, (3, 2), strict=True):
        for number in range(count):
            own = [b for b in reading.batches if (b.source, b.partition) == (topic, number)]
            assert [m for b in own for m in b.messages] == numbered(0, 12_000)[number::count]
            assert reading.reader.offsets[topic, number] == 12_000 // count
    reader = reading.reader
    assert reader.lag() == dict.fromkeys(reader.offsets, 0)
    reading.until(lambda: reader.at_end() == set(reader.offsets))
    assert (reader.connected, reader.problem, reader.gaps) == (True, None, {})


def test_records_tombstones_codecs_and_large_messages(broker, settings, read):
    topic = broker.create_topic()
    headers = [("ce_id", b"7"), ("empty", None)]
    broker.produce(topic, [b"{}", None, b""], 0, [1.5] * 3, [b"key"] * 3, [headers] * 3)
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        broker.produce(topic, [codec.encode() * 500], compression=codec)
    large = b"x" * (3 << 20)
    broker.produce(topic, [large])
    reading = read(settings, topic)

    squeezed = [codec.encode() * 500 for codec in codecs]
    assert reading.until_caught_up() == [b"{}", None, b"", *squeezed, large]
    assert reading.batches[0].record(0) == MessageMetadata(0, b"key", headers, b"{}")
    assert reading.batches[0].times()[0] == 1.5


def test_starts_at_the_stored_offset_or_else_at_since(broker, settings, read):
    topic = broker.create_topic(4)
    times = [1000, 1001, 1002, 1003]
    broker.produce(topic, numbered(0, 4), 0, times)
    broker.produce(topic, numbered(10, 14), 1, times)
    broker.produce(topic, numbered(20, 22), 2, times)
    reading = read(settings, topic, offsets={(topic, 0): 1}, since=1002.0)

    assert sorted(reading.until_caught_up()) == numbered(1, 4) + numbered(12, 14)
    assert [reading.reader.offsets[topic, number] for number in range(4)] == [4, 4, 2, 0]


def test_new_topics_and_partitions_are_read_from_their_beginning(broker, settings, read, caplog):
    topic, later = broker.create_topic(), f"later-{uuid.uuid4().hex}"
    reading = read(settings, topic, later, since=time.time())
    reading.until_caught_up()
    assert reading.reader.problem == f"Topic {later} does not exist yet."

    broker.add_partitions(topic, 2)
    broker.create_topic(name=later)
    broker.produce(topic, [b"a"], 1, [1000])
    broker.produce(later, [b"b"], 0, [1000])
    assert sorted(reading.until_count(2)) == [b"a", b"b"]
    assert reading.reader.problem is None
    assert warnings(caplog).count(f"Topic {later} does not exist yet.") == 1


def test_is_not_caught_up_while_no_topic_exists(settings, read):
    reading = read(settings, "no such/topic")
    assert "not a valid name" in reading.until_problem()
    assert reading.reader.connected
    assert not reading.reader.caught_up


def test_transactions_hide_what_is_not_committed_and_do_not_hide_the_end(broker, settings, read):
    topic = broker.create_topic(3)
    producer = broker.producer({"transactional.id": topic})
    producer.init_transactions(60)

    def write(value, *partitions):
        producer.begin_transaction()
        for partition in partitions:
            producer.produce(topic, value, partition=partition)
        producer.flush()

    write(b"committed", 0, 1, 2)
    producer.commit_transaction()
    write(b"aborted", 1, 2)
    producer.abort_transaction()
    write(b"open", 2)
    reading = read(settings, topic)
    reading.until(lambda: len(reading.reader.at_end()) == 3)
    assert reading.messages == [b"committed"] * 3
    assert reading.reader.caught_up
    assert set(reading.reader.lag().values()) == {0}

    producer.commit_transaction()
    assert reading.until_count(4)[3:] == [b"open"]
    reading.until(lambda: reading.reader.offsets[topic, 2] == 6)


def test_compaction_does_not_hide_the_end(broker, settings, read):
    compacted = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "1"}
    topic = broker.create_topic(config=compacted)
    broker.produce(topic, numbered(0, 50), 0, [1000] * 50, [b"same"] * 50)
    broker.produce(topic, [b"last"], 0, keys=[b"other"])
    while len(broker.read_all(topic)) > 2:
        time.sleep(0.1)
    reading = read(settings, topic)

    assert reading.until_caught_up() == [*numbered(49, 50), b"last"]
    reading.until(reading.reader.at_end)
    assert (reading.reader.offsets, reading.reader.gaps) == ({(topic, 0): 51}, {})


def test_a_paused_partition_waits_and_is_not_at_its_end(broker, settings, read):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(0, 10))
    reading = read(settings, topic)
    reading.reader.pause({(topic, 0)})
    reading.until(reading.reader.at_end)

    assert reading.messages == numbered(0, 10)[1::2]
    assert reading.reader.at_end() == {(topic, 1)}
    assert reading.reader.lag() == {(topic, 0): 5, (topic, 1): 0}
    assert not reading.reader.caught_up
    reading.reader.pause(set())
    assert reading.until_caught_up()[5:] == numbered(0, 10)[::2]


def test_pausing_at_random_loses_and_repeats_nothing(broker, settings, read, monkeypatch):
    monkeypatch.setattr(buffer, "HELD_BYTES", 0)  # So that the client itself is paused.
    monkeypatch.setattr(buffer, "MAX_MESSAGES", 700)
    topic = broker.create_topic(3)
    producer = broker.producer({"transactional.id": topic})
    producer.init_transactions(60)
    producer.list_topics(topic)
    for start in range(0, 18_000, 900):
        producer.begin_transaction()
        for index, value in enumerate(numbered(start, start + 900)):
            producer.produce(topic, value, partition=index % 3)
        producer.commit_transaction()
    reading, rng = read(settings, topic), random.Random(1)

    def pause_some_and_poll():
        paused = {(topic, number) for number in range(3) if rng.random() < 0.4}
        reading.reader.pause(paused)
        assert not paused & {(batch.source, batch.partition) for batch in reading.poll()}
        return reading.reader.caught_up

    reading.until(pause_some_and_poll)
    assert sorted(reading.messages) == numbered(0, 18_000)


def test_offsets_gone_from_retention_are_one_gap(broker, settings, read, caplog):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 10))
    broker.delete_records(topic, before=6)
    reading = read(settings, topic, offsets={(topic, 0): 2})

    assert reading.until_caught_up() == numbered(6, 10)
    gap = f"Offsets 2 to 5 of topic {topic} partition 0 were deleted unread."
    assert list(reading.reader.gaps) == warnings(caplog) == [gap]


def test_retention_can_overtake_a_running_reader(broker, settings, read):
    topic = broker.create_topic()
    values = [value * 15_000 for value in numbered(0, 300)]
    broker.produce(topic, values)
    reading = read(settings, topic)
    reading.until_count(1)
    broker.delete_records(topic, before=295)

    messages = reading.until_caught_up()
    before = len(messages) - 5
    assert messages == values[:before] + values[295:]
    assert [gap.split(" of ")[0] for gap in reading.reader.gaps] == [f"Offsets {before} to 294"]


def test_a_topic_recreated_while_running(broker, settings, read):
    topic = broker.create_topic(2)
    broker.produce(topic, numbered(0, 4))
    reading = read(settings, topic)
    reading.until_caught_up()
    broker.delete_topic(topic)
    reading.until(lambda: not reading.reader.lag())
    broker.create_topic(name=topic)
    broker.produce(topic, numbered(10, 15))

    assert reading.until_count(9)[4:] == numbered(10, 15)
    assert list(reading.reader.gaps) == [f"Topic {topic} was recreated; reading it from the start."]
    assert reading.reader.offsets == {(topic, 0): 5}


def test_a_stored_topic_id_tells_a_recreated_topic(broker, settings, read):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 5), timestamps=[1000] * 5)
    stored = {"offsets": {(topic, 0): 3}, "topic_ids": {topic: str(uuid.uuid4())}}
    reading = read(settings, topic, since=2000.0, **stored)

    assert reading.until_caught_up() == numbered(0, 5)
    assert len(reading.reader.gaps) == 1
    assert reading.reader.topic_ids != stored["topic_ids"]


def test_an_offset_past_the_end(broker, settings, read):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 5))
    unknown = read(settings, topic, offsets={(topic, 0): 9})
    assert unknown.until_caught_up() == numbered(0, 5)
    assert "probably recreated" in next(iter(unknown.reader.gaps))

    same = read(settings, topic, offsets={(topic, 0): 9}, topic_ids=unknown.reader.topic_ids)
    same.until(same.reader.at_end)
    assert (same.messages, same.reader.offsets) == ([], {(topic, 0): 5})
    assert "cut back" in next(iter(same.reader.gaps))


def test_the_other_client_resumes_from_a_checkpoint(broker, settings, read, client):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 200))
    first = read(settings, topic)
    first.until_count(1)
    (other,) = {"confluent-kafka", "kafka-python"} - {client}
    checkpoint = {"offsets": first.reader.offsets, "topic_ids": first.reader.topic_ids}
    second = read(settings.model_copy(update={"client": other}), topic, **checkpoint)

    assert first.messages + second.until_caught_up() == numbered(0, 200)
    assert list(second.reader.gaps) == []


def test_commits_are_for_lag_tools_and_are_never_read_back(broker, settings, read):
    topic = broker.create_topic()
    broker.produce(topic, numbered(0, 5))
    settings = settings.model_copy(update={"group_id": topic})
    reading = read(settings, topic)
    reading.until_caught_up()
    assert broker.committed(topic, topic) == {}
    reading.reader.commit()
    reading.reader.close()

    assert broker.committed(topic, topic) == {0: 5}
    assert read(settings, topic).until_caught_up() == numbered(0, 5)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"fetch_min_bytes": 2, "client.id": "mine"}, None),
        ({"no.such.option": 1}, "no.such.option"),
        ({"fetch.min.bytes": "many"}, "fetch.min.bytes"),
    ],
)
def test_options_reach_the_client(broker, client, read, options, complaint):
    given = {"bootstrap_servers": broker.address, "client": client, "options": options}
    reading = read(KafkaSettings.model_validate(given), broker.create_topic())
    reading.until(lambda: reading.reader.caught_up or reading.reader.problem)
    if complaint:
        assert reading.reader.problem.startswith(f"{client} refuses the settings")
        assert complaint in reading.reader.problem
    else:
        assert reading.reader.problem is None


def test_a_header_name_that_is_not_utf8_stops_nothing(broker, settings, read, client):
    class Latin1(str):
        def encode(self, *_):
            return str(self).encode("latin-1")

    topic = broker.create_topic()
    producer = open_producer(settings.model_copy(update={"client": "kafka-python"}))
    # Enough for the interpreter to specialize the code that reads them.
    for _ in range(200):
        producer.send(topic, b"{}", headers=[(Latin1("é"), b"")])
    assert producer.flush(60)
    producer.close()
    reading = read(settings, topic)
    assert reading.until_caught_up() == [b"{}"] * 200
    places = [(batch, at) for batch in reading.batches for at in range(len(batch.messages))]
    names = [name for batch, at in places * 2 for name, _ in batch.record(at).headers]
    assert names == (["\N{REPLACEMENT CHARACTER}"] * 400 if client == "kafka-python" else [])
