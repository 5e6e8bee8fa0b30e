"""Tally messages, and their splitting and merging."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from monitor.counts.cells import Measure
from monitor.counts.merge import merge
from monitor.counts.tally import Tally
from monitor.kafka import tally_counts
from monitor.kafka.tally_message import Unusable, unpack
from monitor.pipeline import Pipeline
from monitor.service.config_fingerprint import config_fingerprint
from monitor.settings import Settings
from monitor.track.event_time import Clock
from monitor.view.report import report
from tests.chaos.load import START, encoded
from tests.chaos.reports import cells, differences, recount
from tests.workers.tallies import events, packed, tally

EVENTS = events(2000)


def counts_of(value: bytes) -> Tally:
    return tally_counts.decode(unpack(value)[1])[0]


def report_of(*values: bytes) -> dict[str, Any]:
    pipeline, now = Pipeline(Settings()), START + len(EVENTS)
    pipeline.tracker.update(merge(map(counts_of, values)), Clock(now, now, START))
    return report(pipeline.snapshot())


def test_a_split_range_sums_to_the_whole() -> None:
    parts = [own.value for own in packed(EVENTS, 0, 2000, limit=3000, reached=START).messages]
    headers = [unpack(value)[0] for value in parts]
    assert len(parts) > 5 and max(map(len, parts)) <= 3000
    assert (headers[0].first, headers[-1].next) == (0, 2000)
    assert all(one.next == other.first for one, other in pairwise(headers))
    assert [h.at_end or h.reached is not None for h in headers[:-1]].count(True) == 0
    assert not list(differences(report_of(*parts), report_of(tally(EVENTS, 0, 2000))))
    assert cells(report_of(*parts)) == recount(EVENTS)


def test_an_event_that_fits_in_no_message_is_rejected() -> None:
    settings = Settings.model_validate({"models": {"tags": {"task": "multilabel"}}})
    huge = encoded({"model": "tags", "prediction": [str(n**3) for n in range(3000)]})
    transaction = packed([*EVENTS[:9], huge], 0, 10, limit=3000, settings=settings)
    assert (transaction.outcomes["accepted"], transaction.rejects) == (9, {"too_large": 1})
    ((batch, (reject,)),) = transaction.rejected
    assert batch.record(reject.message).position == 9


def test_format_1_stays_readable() -> None:
    value = Path(__file__).with_name("format-1.tally").read_bytes()
    assert unpack(value)[0].digest == config_fingerprint(Settings(), "events")
    assert cells(report_of(value)) == recount(EVENTS[:50])


def test_any_changed_or_missing_byte_is_noticed() -> None:
    value = tally(EVENTS, 0, 20)
    for at in range(len(value)):
        for damaged in (value[:at], value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :]):
            with pytest.raises(Unusable):
                unpack(damaged)


@pytest.mark.parametrize(
    ("column", "wrong"),
    [
        ("minutes", 1 << 50),
        ("slices", 99),
        ("slices", -1),
        ("measures", 20),
        ("measures", 99),
        ("classes", 99),
        ("details", 99),
        ("counts", -1),
    ],
)
def test_a_cell_that_points_nowhere_is_refused(column: str, wrong: int) -> None:
    counts = counts_of(tally(EVENTS, 0, 20))
    table = counts.models["m"].labeled
    getattr(table, column)[np.argmax(table.measures == Measure.CONFUSION)] = wrong
    with pytest.raises(Unusable, match="damaged"):
        tally_counts.decode(tally_counts.encode(counts) or b"")
