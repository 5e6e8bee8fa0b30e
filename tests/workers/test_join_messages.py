"""What a worker does with the join's own topics when their bytes are not what was written."""

from contextlib import closing

import pytest

from monitor import Settings
from monitor.events.batch import Batch
from monitor.kafka import shuffle_message
from monitor.kafka.protocols import KafkaFailure, Partition
from monitor.kafka.tally_message import TallyHeader
from monitor.tasks import Tasks
from monitor.workers.changelog import Commit, LocalCopy, Summary
from monitor.workers.join_partition import JoinPartition


@pytest.fixture
def copy(tmp_path):
    own = LocalCopy(tmp_path / "copy", Partition("changelog", 0), None)
    with closing(own.store):
        yield own


def test_a_changed_byte_in_the_changelog_stops_the_rebuild(copy):
    [record], _ = copy.records_of(Commit(Summary(offset=7), {b"id": b"some label"}, {}), 1000)
    for place in range(-100, 0):
        changed = bytearray(record.value)
        changed[place] ^= 0xFF
        with pytest.raises(KafkaFailure, match="changelog is damaged at offset 4 of partition 0"):
            copy.follow(bytes(changed), 4)
    assert copy.store.get_many([b"id"]) == [None]

    copy.follow(record.value, 4)
    assert copy.store.get_many([b"id"]) == [b"some label"]


def test_a_damaged_shuffle_message_is_a_gap(copy):
    settings = Settings.model_validate({"join": {}})
    header = TallyHeader(
        digest="",
        topic="shuffle",
        topic_id=None,
        partition=0,
        partitions=1,
        first=0,
        next=0,
        reached=None,
        at_end=False,
        written=0,
    )
    whole, gaps = shuffle_message.pack(shuffle_message.Shuffled()), []
    partition = JoinPartition(settings, Tasks(settings), copy, header)
    partition.add(Batch("shuffle", [whole, whole[:-1]], partition=0), gaps.append)
    [gap] = gaps
    assert "offset 2" in gap
    assert gap.endswith("as it is damaged.")
