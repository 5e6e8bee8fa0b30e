"""A value means the same in every format, and by every way in."""

import json
from datetime import UTC, date, datetime

import pandas as pd
import pytest

from monitor.events.times import TimeReader
from tests.inputs.saved import refusal, table
from tests.support.command import replayed
from tests.support.rig import NOON, Rig, write_lines


def cell(value):
    return json.dumps(value) if isinstance(value, list | dict) else value


def reports(folder, events, **settings):
    """Of JSON Lines, a CSV, Parquet, a request's body, and Python. Kafka's decoder is theirs."""
    columns = {key: [cell(event[key]) for event in events] for key in events[0]}
    pd.DataFrame(columns).to_parquet(folder / "log.parquet")
    lines = write_lines(folder / "log.jsonl", events)
    for log in (lines, table(folder, **columns), folder / "log.parquet"):
        yield replayed(folder, log, **settings)
    for given in (lines.read_bytes(), events, pd.DataFrame(columns)):
        rig = Rig(**settings)
        rig.time = NOON + 365 * 86_400
        assert rig.feed(given) == []
        yield rig.report()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (20260301, "2026-03-01T05:00:00Z"),
        (20260301.0, "2026-03-01T05:00:00Z"),
        ("2026-03-01", "2026-03-01T05:00:00Z"),
        ("2026-04-01", "2026-04-01T04:00:00Z"),
        ("2026-03-01+02:00", "2026-02-28T22:00:00Z"),
        ("2026-03-01 utc", "2026-03-01T00:00:00Z"),
        ("2026-W09-7", "2026-03-01T05:00:00Z"),
        ("20260301_003700", "2026-03-01T00:37:00Z"),
        ("20260301 102030 -0500", "2026-03-01T15:20:30Z"),
        ("2026/03/01 10", "2026-03-01T10:00:00Z"),
        ("2026-03-01T10:00+01:00[GMT+01:00]", "2026-03-01T09:00:00Z"),
        ("1 March 2026", "2026-03-01T05:00:00Z"),
        (20260301100500, "2026-03-01T10:05:00Z"),
        (202603011005, "2026-03-01T10:05:00Z"),
        ("2026-03-01 00:00", "2026-03-01T00:00:00Z"),
        ("Sun, 01 Mar 2026 10:05:00 GMT", "2026-03-01T10:05:00Z"),
        ("2026-03-02 10:00:00 Europe/Berlin", "2026-03-02T09:00:00Z"),
        ("2026-07-02T10:00:00.000[Europe/Berlin]", "2026-07-02T08:00:00Z"),
        ("2026-10-25T02:30+01:00[Europe/Berlin]", "2026-10-25T01:30:00Z"),
        ("2026-03-02 America/Argentina/Salta", "2026-03-02T03:00:00Z"),
    ],
)
@pytest.mark.parametrize("events", [1, 40])
def test_a_time(tmp_path, written, meant, events):
    log = [{"ts": written, "prediction": "a"}] * events
    found = reports(tmp_path, log, history={"time_zone": "America/New_York"})
    assert {report["models"]["default"]["last_prediction"] for report in found} == {meant}


@pytest.mark.parametrize(
    "written",
    [
        "13/01/2026",
        "2026-03-01-02:00",
        "2026-03-01 10.30",
        "2026-03-01-10.30.00.000000",
        "01-MAR-26 10.30.00.000000 AM",
        "2026-03-02 10:00 Europe/Atlantis",
        "2026-03-02T10:00[../../etc/passwd]",
    ],
)
def test_a_time_that_a_stream_cannot_be_sure_of_is_rejected(written):
    assert Rig().send({"ts": written, "prediction": "a"}) == ["bad_time"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("01/02/2026", "`date_order`"),
        ("2026-03-01-10.30.00.000000", "dots"),
        ("01-MAR-26 10.30.00.000000 AM", "dots"),
        ("2026-03-01 10:30 IST", "zone"),
    ],
)
def test_the_rejection_names_the_cause(written, cause):
    assert cause in Rig().feed({"ts": written, "prediction": "a"})[0].detail


def test_a_stream_takes_the_order_of_dates_from_its_source(tmp_path):
    events = [{"ts": "01/02/2026", "prediction": "a"}]
    found = reports(tmp_path, events, sources={"*": {"date_order": "dmy"}})
    assert {report["since"] for report in found} == {"2026-02-01T00:00:00Z"}


def test_dates_of_python_are_read_as_their_text_is():
    for moment in (date(2026, 3, 1), datetime(2026, 3, 1, 9), datetime(2026, 3, 1, tzinfo=UTC)):
        assert TimeReader().one(moment) == TimeReader().one(moment.isoformat())


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("reply.classes[0]", lambda name: {"reply": {"classes": [name, "x"]}}),
        ("reply.classes[0]", lambda name: {"reply": json.dumps({"classes": [name]})}),
        ("reply.classes[0]", lambda name: {"reply.classes": [name]}),
        ("reply.-1.top.class", lambda name: {"reply": [{}, {"top.class": name}]}),
        ("reply.body.class", lambda name: {"reply": {"body": json.dumps({"class": name})}}),
        ("label.suggestion", lambda name: {"label.suggestion": name}),
        ("ranked[0]", lambda name: {"ranked": str([name, "x"])}),
    ],
)
def test_a_path(tmp_path, path, shape):
    events = [{"label": truth, **shape(answer)} for truth, answer in ("aa", "ab", "bb")]
    for report in reports(tmp_path, events, fields={"prediction": path}):
        confusion = report["models"]["default"]["overall"]["confusion"]
        assert confusion == {"a": {"a": 1, "b": 1}, "b": {"b": 1}}


def test_segments_and_a_score_inside_text(tmp_path):
    event = {"label": 1, "segments": '{"os": "ios"}', "reply": '{"p": 0.75}'}
    settings = {"fields": {"score": "reply.p"}, "defaults": {"threshold": 0.5}}
    for report in reports(tmp_path, [event], **settings):
        assert report["models"]["default"]["segments"]["os"]["ios"]["mean_score"] == 0.75


@pytest.mark.parametrize("mark", [None, "", "NULL", "\\N", "\\\\N", "(null)", "[NULL]", "#N/A"])
def test_a_null(tmp_path, mark):
    full = {"ts": "2026-03-01T10:00:00Z", "label": "a", "prediction": "a", "score": "0.5"}
    events = [full, *(full | {key: mark} for key in full)]
    for report in reports(tmp_path, events):
        scores = report["models"]["default"]["overall"]
        assert (report["rejects"], scores["n"], scores["unanswered"]) == ({}, 4, 1)
        assert list(scores["classes"]) == ["a"]


def test_settings_may_name_a_mark_that_needs_none():
    rig = Rig(defaults={"no_label": ["\\\\N", "NULL"], "aliases": {"#N/A": "other"}})
    assert rig.send({"label": "\\\\N", "prediction": "a"}) == rig.restart() == []
    assert (rig.overall()["predictions"], rig.overall()["n"]) == (1, 0)


def test_na_among_numbers_is_no_label_in_any_file(tmp_path):
    events = [{"label": label, "prediction": "1"} for label in ("1", "0", "NA")]
    in_files = list(reports(tmp_path, events))[:3]
    assert [report["models"]["default"]["overall"]["n"] for report in in_files] == [2, 2, 2]


def test_nothing_is_scored_against_itself(tmp_path):
    log = table(tmp_path, answer=["a", "b"], other=["a", "a"])
    for label in ("answer", "1", "ANSWER"):
        assert "against itself" in refusal(log, "--prediction", "answer", "--label", label)
    with pytest.raises(ValueError, match="against itself"):
        Rig(fields={"label": "answer", "prediction": "answer"})
    rig = Rig(fields={"prediction": "label"})
    rig.feed({"label": "a"})
    assert (rig.overall()["predictions"], rig.overall()["n"]) == (1, 0)
    assert Rig(fields={"label": "prediction"}).send({"prediction": "a"}) == ["no_prediction"]


@pytest.mark.parametrize("depth", range(900, 1010, 10))
def test_deep_nesting_inside_text_costs_only_its_event(depth):
    reply = '{"class": ' + "[" * depth + "]" * depth + "}"
    rig = Rig(fields={"prediction": "reply.class"})
    assert len(rig.send({"reply": reply}, {"reply": {"class": "a"}})) == 1
    assert rig.overall()["predictions"] == 1
