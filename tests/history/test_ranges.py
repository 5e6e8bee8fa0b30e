"""Any range of a replay, against scikit-learn."""

from datetime import datetime

import pytest
from sklearn.metrics import f1_score

from tests.history.log import events
from tests.support.command import f1mon, replayed
from tests.support.rig import write_lines


@pytest.fixture
def log(tmp_path):
    return write_lines(tmp_path / "log.jsonl", events())


@pytest.mark.parametrize(
    ("zone", "by", "count", "second"),
    [
        ("UTC", "day", 20, "2026-03-21T00:00:00Z"),
        ("Europe/Berlin", "week", 4, "2026-03-23T00:00:00+01:00"),
        ("Europe/Berlin", "hour", 20 * 24 - 1, "2026-03-20T01:00:00+01:00"),
        ("Asia/Kathmandu", "month", 2, "2026-04-01T00:00:00+05:45"),
    ],
)
def test_each_period_equals_scikit_learns(tmp_path, log, zone, by, count, second):
    flags = "--from", "2026-03-20", "--to", "2026-04-09", "--by", by
    report = replayed(tmp_path, log, *flags, history={"time_zone": zone})
    periods, every = report["models"]["default"]["periods"], list(events())
    assert (len(periods), periods[1]["from"]) == (count, second)
    for period in periods[:: 1 + count // 25]:
        first, end = (datetime.fromisoformat(period[key]).timestamp() for key in ("from", "to"))
        own = [(e["label"], e["prediction"]) for e in every if first <= e["ts"] < end]
        assert period["n"] == len(own)
        wanted = f1_score(*zip(*own, strict=True), average="macro")
        assert period["headline_f1"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "March"], "`from` is 'March'"),
        (["--from", "2026-04-02", "--to", "2026-04-01"], "must be before `to`"),
        (["--from", "1990-01-01", "--by", "day"], "over 2,000 periods"),
    ],
)
def test_a_bad_range_is_refused(log, flags, message):
    result = f1mon("replay", log, *flags)
    assert result.exit_code == 2 and message in result.stderr
