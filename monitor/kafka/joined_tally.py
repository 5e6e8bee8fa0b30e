"""A tally of the join's second stage. It cannot be counted again in parts, so its bytes are cut.

Its header's `first` is the tally's number within its partition. Every part but the last has the
same `next`, and the last has one more.

The layout is that of `tally_message`. The header names the shuffle topic and its partition, but
`topic_id` is the changelog's. In place of the counts, the parts together are the MessagePack list
`[StoredJoinStats, counts]`, with the counts as `tally_counts` has them. The input partitions still
get ordinary tallies, which carry their offsets and rejects.
"""

from collections.abc import Sequence

import msgspec
from msgspec import structs

from monitor.counts.tally import Tally
from monitor.join.stats import DELAY_BOUNDS, JoinStats
from monitor.kafka import tally_counts
from monitor.kafka.protocols import KafkaFailure, KeyedValue
from monitor.kafka.tally_message import TallyHeader, Unusable, pack
from monitor.stored.join import StoredJoinStats


def messages(header: TallyHeader, tally: Tally, stats: JoinStats, limit: int) -> list[KeyedValue]:
    """`stats` has what the partition holds, and what has happened since its last tally."""
    if (counts := tally_counts.encode(tally)) is None:
        raise KafkaFailure("The counts of one commit are too large for a tally.")
    data = msgspec.msgpack.encode((stats.dump(), counts))
    key, room = f"{header.topic}/{header.partition}".encode(), limit - len(pack(header, b"")) - 16
    *earlier, last = (data[start : start + room] for start in range(0, len(data), room))
    partial = structs.replace(header, next=header.first)
    values = [*(pack(partial, part) for part in earlier), pack(header, last)]
    return [KeyedValue(key, value) for value in values]


def decode(parts: Sequence[bytes]) -> tuple[Tally, JoinStats]:
    """Raises `Unusable`."""
    try:
        stats, counts = msgspec.msgpack.decode(b"".join(parts), type=tuple[StoredJoinStats, bytes])
    except msgspec.DecodeError:
        raise Unusable("is damaged (a part of it is missing)") from None
    if any(len(model.delays) != len(DELAY_BOUNDS) + 1 for model in stats.models.values()):
        raise Unusable("is damaged (its delays cannot be read)")
    return tally_counts.decode(counts)[0], JoinStats.load(stats)
