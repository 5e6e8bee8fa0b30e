"""A worker's range with too many cells for one tally, or with a message that cannot be counted."""

import pytest

from monitor import Settings, pipeline
from monitor.counts.cells import Measure
from monitor.counts.merge import merge
from monitor.kafka import tally_counts
from monitor.kafka.tally_message import unpack
from monitor.tasks import pieces
from monitor.workers import offset_range
from tests.support.wide import MULTILABEL, as_lines, wide_events
from tests.workers.tallies import ARRIVAL, packed


def unpacked(transaction, count):
    headers, counts = zip(*(unpack(message.value) for message in transaction.messages), strict=True)
    assert [header.first for header in headers] + [count] == [0] + [h.next for h in headers]
    return [tally_counts.decode(part)[0] for part in counts]


def labeled(tallies):
    cells = merge(tallies).models["default"].labeled
    return cells.counts[(cells.measures == Measure.LABELED) & (cells.slices == 0)].sum()


def test_a_range_is_split_before_its_cells_pile_up(monkeypatch):
    monkeypatch.setattr(offset_range, "_MOST_CELLS", 5000)
    monkeypatch.setattr(pieces, "PIECE_WORK", 2000)
    messages = [as_lines([event]) for event in wide_events(40, tags=30, segments=10)]
    tallies = unpacked(packed(messages, 0, 40, settings=Settings(**MULTILABEL)), 40)
    assert max(len(tally.models["default"].labeled) for tally in tallies) <= 5000
    assert labeled(tallies) == 40


def test_a_split_range_keeps_the_events_that_a_clock_in_doubt_let_in():
    ahead = {"ts": ARRIVAL + 86_400, "prediction": "a"}
    messages = [as_lines([ahead | {"label": f"class {number}"}]) for number in range(200)]
    transaction = packed(messages, 0, 200, limit=2000, leeway=86_400)
    assert len(transaction.messages) > 1
    assert not transaction.rejects
    assert labeled(unpacked(transaction, 200)) == 200


@pytest.mark.parametrize("step", ["validate", "tally_events"])
def test_a_message_that_cannot_be_counted_costs_no_other(monkeypatch, caplog, step):
    real = getattr(pipeline, step)

    def faulty(given, *rest, **named):
        if "fatal" in getattr(given, "events", given).model.tolist():
            raise MemoryError
        return real(given, *rest, **named)

    monkeypatch.setattr(pipeline, step, faulty)
    messages = [b'{"label":"a","prediction":"a"}'] * 50
    messages[17] = b'{"model":"fatal","label":"a","prediction":"a"}'
    transaction = packed(messages, 0, 50)
    assert labeled(unpacked(transaction, 50)) == 49
    [(batch, [reject])] = transaction.rejected
    assert (batch.record(reject.message).position, reject.reason) == (17, "set_aside")
    assert caplog.text.count("MemoryError\n") >= 1
