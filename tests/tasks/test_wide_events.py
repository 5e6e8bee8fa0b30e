"""Events that multiply: their limits, and counting them in pieces."""

import json
import math
import random
import tracemalloc
from io import BytesIO

import msgspec
import pytest

from monitor import Settings
from monitor.counts.cells import Measure, measure_of
from monitor.events.batch import Batch
from monitor.files import sorter
from monitor.pipeline import Aggregator
from monitor.service.workload import Workload
from monitor.storage.journal import Posted
from monitor.tasks import Tasks, pieces
from monitor.track.tracker import Tracker
from monitor.web.file_parts import IS_FILE_PART, FilePart, FileRow
from tests.support.rig import NOON, Rig, fed
from tests.support.wide import MULTILABEL, as_lines, micro_f1, wide_events


def mixed_traffic(seed):
    """Predictions, and then labels, corrections and retractions, over some minutes."""
    rng = random.Random(seed)
    events = list(wide_events(120, tags=9, segments=3, values=3, classes=30, seed=seed))
    for event in events:
        event |= {"ts": NOON - rng.randrange(900), "version": rng.choice(["v1", "v2", "v3"])}
        event |= {"w": rng.choice([1, 2.5]), "model": rng.choice("ab")}
        del event["segments"][rng.choice(["s1", "s2"])]
    labels = [{"id": event["id"], "label": event["label"], "ts": NOON} for event in events]
    labels += [{"id": e["id"], "label": e["prediction"], "ts": NOON} for e in events[::3]]
    labels += [{"id": event["id"], "retracted": True, "ts": NOON} for event in events[::7]]
    return events, labels


def rounded(report):
    """Classes get their codes in another order, and so are summed in another."""
    for model in report["models"].values():
        del model["comparisons"]  # Versions that begin together take sides as they come.
    return json.loads(json.dumps(report), parse_float=lambda text: round(float(text), 9))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("join", [None, {"horizon": "1h"}])
def test_pieces_give_the_same_report_as_one_tally(monkeypatch, seed, join):
    events, labels = mixed_traffic(seed)
    if join:
        events = [event | {"label": None} for event in events] + labels
    defaults = {"task": "multilabel", "shadow_versions": ["v3"]}
    settings = {"defaults": defaults, "join": join, "fields": {"weight": "w"}}
    whole = rounded(fed(events, **settings).report())

    tallies, update = [], Tracker.update
    monkeypatch.setattr(Tracker, "update", lambda *given: tallies.append(1) or update(*given))
    monkeypatch.setattr(pieces, "PIECE_WORK", 2000)
    assert rounded(fed(events, **settings).report()) == whole
    assert len(tallies) > 10


def test_repeats_that_differ_are_counted_when_a_flush_is_cut_into_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_WORK", 100)
    events = [{"id": number % 50, "prediction": f"c{number // 50}"} for number in range(100)]
    warnings = fed(events, join={}).report()["warnings"]
    assert any("50 predictions" in text and "repeats of an id" in text for text in warnings)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_small_labels_for_large_predictions_take_no_more_memory_than_a_few_of_them(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_WORK", 20_000)
    monkeypatch.setattr(pieces, "_PIECE_CELLS", 10_000)

    def peak(count):
        events = list(wide_events(count, tags=70, classes=80, segments=20))
        limits = {"wide_cells": 10_000}
        rig = fed([e | {"label": None} for e in events], **MULTILABEL, join={}, limits=limits)
        rig.flush()
        rig.send(*({"id": event["id"], "label": ["t1"]} for event in events))
        taken = peak_bytes(rig.flush)
        assert rig.overall()["n"] == count
        return taken

    assert peak(160) < 2 * peak(40)


def test_a_long_set_of_few_types_is_counted_by_its_types():
    items = [{"type": f"kind{number % 3}", "text": f"x{number}"} for number in range(12_000)]
    segments = {f"s{number}": "v" for number in range(50)}
    event = {"label": items, "prediction": items[3000:], "segments": segments}
    settings = Settings(defaults={"task": "set"})
    aggregator = Aggregator(settings, Tasks(settings))
    aggregator.add(aggregator.decode(Batch("http", [as_lines([event])]), NOON).events)
    assert peak_bytes(lambda: aggregator.flush(0)) < 8 * len(items) * len(segments)
    assert fed([event], defaults={"task": "set"}).overall()["headline_f1"] == pytest.approx(6 / 7)


@pytest.mark.parametrize(
    ("task", "item"),
    [
        ("multilabel", lambda name: name),
        ("set", lambda name: {"type": name, "text": "x"}),
        ("claims", lambda name: {"type": name, "verdict": "entailed"}),
    ],
)
def test_an_event_with_too_many_classes_is_rejected_by_itself(task, item):
    rig = Rig(defaults={"task": task}, limits={"event_classes": 3})
    most, more = ([item(name) for name in names] for names in ("abcabc", "abcd"))
    [rejection] = rig.feed([{"label": value, "prediction": value} for value in (most, more, most)])
    assert rejection[:2] == (1, "too_large")
    assert "limits.event_classes (3)" in rejection.detail
    assert rig.overall()["n"] == 2


@pytest.mark.parametrize("values", [None, 8])
def test_a_crowded_model_folds_segment_values_and_stays_exact_as_a_whole(values):
    rig = Rig(**MULTILABEL, limits={"wide_cells": 3000})
    busy = [{"label": ["t1"], "prediction": ["t1"], "segments": {"s0": "eu"}}] * 40
    wide = list(wide_events(120, tags=40, segments=10, values=values, classes=200))
    rig.send(*busy)
    rig.flush()
    for start in range(0, len(wide), 4):
        rig.send(*wide[start : start + 4])
        rig.flush()
    rig.send(busy[0] | {"version": "canary"})
    overall, segments = rig.overall(), rig.model()["segments"]
    assert len(rig.snapshot().models["default"].overall.labels) < 20_000
    assert overall["micro"]["f1"] == pytest.approx(micro_f1([*busy, *wide, busy[0]]))
    assert segments["s0"]["eu"]["n"] == 41
    assert segments["version"]["canary"]["n"] == 1
    assert {sum(value["n"] for value in s.values()) for s in segments.values()} == {161}
    assert any("limits.wide_cells" in warning for warning in rig.report()["warnings"])


def test_the_report_leaves_out_the_classes_of_only_the_widest_values():
    narrow = {"label": ["t1"], "prediction": ["t2"], "segments": {"s0": "eu"}}
    events = [*wide_events(3, tags=40, segments=1), narrow]
    whole = fed(events, **MULTILABEL).model()
    cut = fed(events, **MULTILABEL, limits={"report_classes": 20}).model()
    assert cut["overall"] == whole["overall"]
    assert cut["segments"]["s0"]["eu"] == whole["segments"]["s0"]["eu"]
    wide, listed = (model["segments"]["s0"]["v1"] for model in (cut, whole))
    assert "limits.report_classes (20)" in wide.pop("withheld")["too_many_classes"]
    assert wide | {"classes": listed["classes"]} == listed != wide


def test_a_file_of_long_values_is_sorted_a_few_of_them_at_a_time(monkeypatch):
    monkeypatch.setattr(sorter, "_RUN", 500)
    monkeypatch.setattr(sorter, "_PIECE", 50)
    settings = Settings(defaults={"task": "claims"})
    aggregator, in_order = Aggregator(settings, Tasks(settings)), sorter.ExternalSorter(BytesIO())
    for number in range(200):
        event = {"ts": NOON + number, "prediction": f"{number}{'x' * 20_000}", "label": []}
        in_order.add(aggregator.decode(Batch("log", [as_lines([event])]), None).events)
    chunks = list(in_order.chunks(200))
    assert [time - NOON for chunk in chunks for time in chunk.time] == list(range(200))
    assert max(map(len, chunks)) < 30


def excess(body, **settings):
    return Workload(Settings(**settings)).excess(Posted(NOON, body))


def test_a_request_is_too_much_only_if_its_events_do_not_share_their_cells():
    settings = {**MULTILABEL, "limits": {"request_cells": 50_000}}
    shape = {"tags": 40, "segments": 20, "classes": 200}
    shared = list(wide_events(60, **shape, values=1))
    apart = [event | {"ts": NOON - 60 * number} for number, event in enumerate(shared)]
    assert excess(as_lines(shared), **settings) is None
    assert "limits.request_cells (50000)" in excess(as_lines(apart), **settings)
    assert excess(as_lines(wide_events(60, **shape)), **settings)


def test_an_event_adds_to_each_segment_of_its_own_model_even_if_it_lacks_them():
    workload = Workload(Settings(**MULTILABEL, limits={"request_cells": 50_000}))
    bare = wide_events(60, tags=40, segments=0)
    bare = [event | {"model": "a", "ts": NOON - 60 * at} for at, event in enumerate(bare)]
    [segmented] = wide_events(1, tags=1, segments=20)
    assert workload.excess(Posted(NOON, as_lines(bare)), None, {"a": 20, "default": 0}.get)
    assert workload.excess(Posted(NOON, as_lines([segmented | {"model": "a"}, *bare])))
    assert not workload.excess(Posted(NOON, as_lines([segmented | {"model": "b"}, *bare])))


def test_one_label_for_hundreds_of_versions_makes_few_duels():
    rig = Rig(join={})
    rig.send(*({"id": "a", "version": f"v{number}", "prediction": "x"} for number in range(200)))
    rig.send({"id": "a", "label": "x"})
    assert rig.overall()["n"] == 200
    duels = rig.snapshot().models["default"].overall.labels.total(Measure.DUELS)
    assert duels == 2 * math.comb(20, 2)  # Each is one duel, and one hit for both.


def test_a_correction_to_a_folded_value_leaves_no_negative_count():
    rig = Rig(**MULTILABEL, join={}, limits={"wide_cells": 3000})
    events = list(wide_events(40, tags=40, segments=10, classes=200))
    corrections = [{"id": event["id"], "label": event["prediction"]} for event in events]
    for some in (events[:20], events[20:], corrections[:20], corrections[20:]):
        rig.send(*some)
        rig.flush()
        rig.time += 61
    labels = rig.snapshot().models["default"].overall.labels
    # The two halves of a sum may have either sign.
    assert labels.values[measure_of(labels.keys) != Measure.TASK_SUMS].min() > 0
    assert rig.overall()["micro"]["f1"] == 1
    assert rig.model()["segments"]["s0"]["(other)"]["micro"]["f1"] == 1


def test_the_events_in_envelopes_count_toward_a_request():
    settings = {"sources": {"http": {"envelope": "kserve"}}, "limits": {"request_cells": 10_000}}
    response = {"specversion": "1.0", "type": "org.kubeflow.serving.inference.response"}
    message = response | {"data": {"predictions": [0] * 1000}}
    assert excess(as_lines([message]), **settings) is None
    assert excess(as_lines([message] * 3), **settings)


MANY = 200_001
KEYS = {f"k{number}": 0 for number in range(3000)}
TENSOR = {"name": "y", "shape": [MANY], "datatype": "INT8", "data": [0] * MANY}


def kserve(kind, **data):
    return {"specversion": "1.0", "type": f"org.kubeflow.serving.inference.{kind}", "data": data}


def sagemaker(rows):
    return {"captureData": {"endpointOutput": {"encoding": "CSV", "data": "1\n" * rows}}}


@pytest.mark.parametrize(
    ("envelope", "message", "reason"),
    [
        ("kserve", kserve("response", predictions=[0] * MANY), "too_large"),
        ("kserve", kserve("response", outputs=[TENSOR]), "too_large"),
        ("kserve", kserve("request", instances=[0] * MANY), "too_large"),
        ("kserve", kserve("response", predictions=[0] * 9000, id="x" * 9000), "name_too_long"),
        ("kserve", {"id": "a", "labels": [0] * 3000, **KEYS}, "too_large"),
        ("sagemaker", sagemaker(MANY), "too_large"),
        ("sagemaker", sagemaker(3000) | KEYS, "too_large"),
        ("cloudevents", {"specversion": "1.0", "data": [{}] * MANY}, "too_large"),
    ],
)
def test_an_envelope_that_spreads_too_far_is_one_reject(envelope, message, reason):
    rig = Rig(sources={"python": {"envelope": envelope}}, join={})
    assert rig.send(message) == [reason]


def test_a_part_of_plain_rows_is_not_decoded_to_be_checked(monkeypatch):
    rows = [
        FileRow(0, NOON, b'{"label": "a", "prediction": "a", "note": "%s"}' % (b"x" * 99))
    ] * 5000
    body = msgspec.msgpack.encode(FilePart("sender", False, ["{}"], rows))
    posted = Posted(NOON, body, [(IS_FILE_PART, b"")])
    assert Workload(Settings(limits={"request_cells": 20_000})).excess(posted)
    monkeypatch.delattr(Aggregator, "read")
    assert Workload(Settings()).excess(posted) is None
