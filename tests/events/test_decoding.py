"""Messages to events: times, paths, derived predictions and junk."""

import json
import math
from datetime import UTC, datetime, timedelta, timezone
from random import Random

import numpy as np
import pytest
from pytest import approx

from monitor.events import adaptive
from monitor.events.batch import Batch, MessageMetadata
from monitor.events.decoder import Decoder
from monitor.events.times import BAD, TimeReader
from monitor.kafka.batches import part_of
from monitor.settings import Settings, Source
from monitor.tasks import Tasks
from tests.events.feeding import BatchRig
from tests.support.rig import NOON, Rig, fed, pairs

GOOD = {"label": "a", "prediction": "a"}


@pytest.mark.parametrize(
    "written",
    [
        "2026-01-01T12:00:00Z",
        "2026-01-01t12:00:00z",
        "2026-01-01 12:00:00",
        "2026-01-01 12:00",
        "2026-01-01T12:00:00.000000000Z",
        "2026-01-01T12:00:00,0Z",
        "2026-01-01T14:00:00+02:00",
        "2026-01-01T06:30:00-0530",
        "2026-01-01 14:00:00+02",
        "2026-01-01 12:00:00 UTC",
        "2026-01-01 14:00:00 +0200",
        "2026-01-01 12:00:00 +0000 UTC",
        "2026-01-01 14:00:00 GMT+02:00",
        "2026-01-01T13:00:00+01:00[Europe/Paris]",
        "2026/01/01 12:00:00",
        "20260101T120000Z",
        "20260101120000",
        " 2026-01-01T12:00:00Z ",
        *(int(NOON) * unit for unit in (1, 10**3, 10**6, 10**9)),
        NOON,
        "1767268800000",
        "1.7672688e9",
    ],
)
def test_spellings_of_a_time(written):
    assert TimeReader().one(written) == NOON
    assert TimeReader().all([written] * 50).tolist() == [NOON] * 50


@pytest.mark.parametrize(
    "written",
    [
        "noon",
        "2026-02-30T00:00:00Z",
        "2026-01-01T25:00:00Z",
        "01/02/2026",
        True,
        [1],
        10**400,
        math.inf,
    ],
)
def test_what_is_not_a_time(written):
    assert TimeReader().all([written] * 40).tolist() == [BAD] * 40
    assert TimeReader().all(["2026-01-01T12:00:00Z"] * 40 + [written]).tolist() == [NOON] * 40 + [
        BAD
    ]


@pytest.mark.parametrize("seed", range(30))
def test_times_parsed_together_equal_the_standard_library(seed):
    random = Random(seed)
    zones = random.choice([[UTC], [None], [timezone(timedelta(minutes=m)) for m in (-210, 60)]])
    digits = random.choice([["seconds"], ["milliseconds"], ["seconds", "microseconds"]])
    spread = random.choice([1, 3600, 1e9])
    written = [
        datetime.fromtimestamp(NOON - random.uniform(0, spread), UTC)
        .replace(tzinfo=random.choice(zones))
        .isoformat(timespec=random.choice(digits))
        .replace("+00:00", "Z")
        for _ in range(200)
    ]
    moments = map(datetime.fromisoformat, written)
    expected = [(m if m.tzinfo else m.replace(tzinfo=UTC)).timestamp() for m in moments]
    assert TimeReader().all(written).tolist() == approx(expected, abs=1e-6, rel=0)


def test_an_event_counts_at_its_own_time_else_its_records_else_its_arrival():
    rig = BatchRig()
    messages = [json.dumps(GOOD | extra).encode() for extra in ({"ts": NOON - 7200}, {}, {})]
    times = np.array([NOON, NOON - 600, np.nan])
    rig.feed(Batch("t", messages, times=lambda: times))
    assert [window["n"] for window in rig.model()["windows"].values()] == [1, 2, 3]


def test_a_part_of_a_batch_keeps_its_own_records_times_beside_rejects():
    rig, good = BatchRig(), json.dumps(GOOD).encode()
    times = np.array([NOON, NOON, NOON - 7200, NOON - 600, NOON])
    batch = Batch("t", [good, b"{", good, good, good], times=lambda: times)
    rig.feed(part_of(batch, 1, 4))
    assert [window["n"] for window in rig.model()["windows"].values()] == [0, 1, 2]


def test_paths_reach_objects_lists_keys_headers_and_constants():
    rig = BatchRig(
        fields={
            "model": {"constant": "spam"},
            "prediction": "out[0].class",
            "score": "out.-1.p",
            "label": "truth.value",
            "version": "$headers.Model-Version",
            "segments": {"tenant": "$key.tenant", "region": "user.geo.region", "key": "$key"},
        }
    )
    event = {
        "out": [{"class": 1}, {"p": 0.75}],
        "truth.value": 1,
        "user": {"geo": {"region": "eu"}},
    }
    record = MessageMetadata(0, key=b'{"tenant":7}', headers=[("model-version", b"2.0")])
    rig.feed(Batch("t", [json.dumps(event).encode()], lambda index: record))
    model = rig.model("spam")
    assert (model["overall"]["binary"]["f1"], model["overall"]["mean_score"]) == (1, 0.75)
    expected = {"tenant": ["7"], "region": ["eu"], "version": ["2.0"], "key": ['{"tenant":7}']}
    assert {segment: list(values) for segment, values in model["segments"].items()} == expected


def test_each_source_can_have_its_own_fields():
    rig = BatchRig(fields={"label": "y"}, sources={"old-*": {"fields": {"prediction": "guess"}}})
    rig.feed(Batch("old-events", [b'{"y":"a","guess":"a"}']))
    rig.feed(Batch("events", [b'{"y":"a","prediction":"b"}']))
    assert rig.model()["overall"]["confusion"] == {"a": {"a": 1, "b": 1}}


def test_a_prediction_from_a_score_and_a_threshold():
    events = [{"score": score, "label": 1} for score in (0.29, 0.3, 0.9)]
    assert fed(events, defaults={"threshold": 0.3}).overall()["confusion"] == {
        "1": {"0": 1, "1": 2}
    }
    named = {"threshold": 0.3, "positive": "spam"}
    assert Rig(defaults=named).send({"score": 0.1}) == ["bad_prediction"]
    rig = fed([{"score": 0.1, "label": "spam"}], defaults=named | {"classes": ["ham", "spam"]})
    assert rig.overall()["confusion"] == {"spam": {"ham": 1}}


def test_a_prediction_from_probabilities():
    models = {"abc": {"classes": ["a", "b", "c"]}, "tags": {"task": "multilabel", "threshold": 0.3}}
    rig = Rig(fields={"probabilities": "p"}, models=models)
    rejected = rig.send(
        {"model": "abc", "p": [0.2, 0.7, 0.1], "label": "b"},
        {"model": "abc", "p": [0.5, 0.5], "label": "b"},
        {"model": "two", "p": [0.8, 0.2], "label": 1},
        {"model": "tags", "p": {"x": 0.4, "y": 0.2, "z": 0.9}, "label": ["x", "z"]},
    )
    assert rejected == ["bad_prediction"]
    assert (rig.overall("abc")["accuracy"], rig.overall("abc")["mean_score"]) == (1, approx(0.7))
    assert (rig.overall("two")["accuracy"], rig.overall("two")["mean_score"]) == (0, approx(0.2))
    assert rig.overall("tags")["exact_match"] == 1


def test_numeric_segments_are_binned():
    events = [GOOD | {"segments": {"age": age}} for age in (18, 25, "44.9", 45, "unknown", None)]
    values = fed(events, bins={"age": [25, 45]}).model()["segments"]["age"]
    expected = {"<25": 1, "25 to <45": 2, ">=45": 1, "unknown": 1, "(missing)": 1}
    assert {value: scores["n"] for value, scores in values.items()} == expected


def test_names_are_trimmed_and_composed():
    assert list(fed(pairs("café> café ")).overall()["classes"]) == ["café"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "invalid_json"),
        (b'{"label":"a","prediction":"a"}{}', "invalid_json"),
        (b"[1]", "not_an_object"),
        ({"other": 1}, "no_prediction"),
        ({"label": "a"}, "no_prediction"),
        (GOOD | {"ts": "soon"}, "bad_time"),
        (GOOD | {"model": ["m"]}, "bad_name"),
        (GOOD | {"prediction": ["a"]}, "bad_prediction"),
        (GOOD | {"label": {"a": 1}}, "bad_label"),
        (GOOD | {"score": "high"}, "bad_score"),
        (GOOD | {"segments": "eu"}, "bad_segments"),
        (GOOD | {"segments": {"s": [1]}}, "bad_name"),
    ],
)
def test_a_malformed_event_is_rejected_and_counts_nowhere(message, reason):
    rig = Rig()
    assert rig.send(GOOD, message, GOOD) == [reason]
    report = rig.report()
    assert list(report["models"]) == ["default"]
    assert (rig.overall()["predictions"], report["events"]["accepted"]) == (2, 2)


def test_an_event_with_several_bad_values_is_rejected_for_the_same_one_whatever_their_order():
    bad = {
        "score": ("high", "the score"),
        "model": ([], "the model"),
        "segments": ("eu", "segments"),
        "id": ([], "the id"),
        "item": ([], "the item"),
        "ts": ("soon", "the time"),
    }
    rig, names = Rig(join={}, fields={"item": "item"}), list(bad)
    for first, (_, named) in enumerate(bad.values()):
        event = GOOD | {name: bad[name][0] for name in reversed(names[first:])}
        (rejection,) = rig.feed([event])
        assert rejection.detail.startswith(named)


def test_a_bad_item_costs_nothing_until_the_settings_name_that_field():
    event = GOOD | {"item": {"sku": 1}}
    assert (Rig().send(event), Rig(fields={"item": "item"}).send(event)) == ([], ["bad_name"])


ODD = [None, True, 0, -1.5, 1e308, 10**30, math.nan, math.inf, "", "x", "\ud83d", "[", "[1]", "a/b"]
ODD += [[], [[]], [None], ["a", 1], [["s", "p", "o"]], {}, {"a": {"b": []}}, [{"verdict": 1}]]
KEYS = ["ts", "id", "model", "version", "prediction", "label", "score", "segments", "item", "p"]


@pytest.mark.parametrize("task", [None, "multilabel", "hierarchy", "set", "claims"])
@pytest.mark.parametrize("join", [None, {}])
def test_junk_never_crashes_or_costs_a_good_neighbor(task, join):
    random = Random(repr((task, join)))
    models = {"good": {"task": "multiclass"}}
    rig = Rig(join=join, defaults={"task": task}, models=models, fields={"probabilities": "p"})
    messages = []
    for index in range(1500):
        event = {key: random.choice(ODD) for key in random.sample(KEYS, random.randrange(1, 6))}
        junk = bytearray(json.dumps(event).encode())
        if index % 3 == 0:
            junk[random.randrange(len(junk))] = random.randrange(256)
        junk = random.randbytes(random.randrange(30)) if index % 10 == 1 else bytes(junk)
        messages += [junk, GOOD | {"model": "good", "id": f"good{index}"}]
    rig.feed(messages)
    rig.time += 120
    report = rig.report()
    assert report["models"]["good"]["overall"]["confusion"] == {"a": {"a": 1500}}
    assert sum(report["events"].values()) == len(messages)
    json.dumps(report, allow_nan=False, ensure_ascii=False).encode()
    assert rig.series("f1mon_support", model="good", window="5m") == [1500]


@pytest.mark.parametrize("seed", range(6))
def test_a_narrowed_parser_reads_what_the_general_one_does(seed, monkeypatch):
    random, events = Random(seed), []
    for index in range(6000):
        event = {"label": random.randrange(3), "prediction": random.choice([0, "1", 2]), "ts": NOON}
        event["segments"] = {
            "region": random.choice(["eu", "us", None]),
            "size": random.randrange(2),
        }
        if index > 500 and random.random() < 0.02:
            odd = random.choice([*ODD, 1.0, False, index, {"region": "new"}, {"extra": "key"}])
            event[random.choice(["label", "prediction", "model", "version", "segments"])] = odd
        events.append(json.dumps(event).encode())

    def report(sample):
        monkeypatch.setattr(adaptive, "SAMPLE_MESSAGES", sample)
        monkeypatch.setattr(adaptive, "MISSES_BORNE", 30)
        rig, narrowed = Rig(), False
        # It is given the same batches as the rig's own decoder, and so adapts as that one does.
        decoder = Decoder(Source(), Settings(), Tasks(Settings()).__getitem__)
        for start in range(0, len(events), 100):
            rig.feed(events[start : start + 100])
            decoder.decode(Batch("t", events[start : start + 100]), NOON)
            narrowed |= decoder._documents.parser.narrow is not None
        return narrowed, rig.report()

    (was_narrow, narrow), (was_general_narrow, general) = report(100), report(10**9)
    assert (was_narrow, was_general_narrow) == (True, False)
    assert narrow == general
