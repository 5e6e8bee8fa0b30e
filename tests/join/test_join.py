"""Late labels, against small cases, a naive model of the join, and a real log."""

import gzip
import json
from collections import Counter
from random import Random

import pytest

from monitor.events.batch import Batch
from monitor.events.times import TimeReader
from tests.events.feeding import BatchRig
from tests.support.command import replayed
from tests.support.rig import NOON, Rig, write_lines

HOUR = 3600


def prediction(name, value="a", at=NOON, **more):
    return {"id": name, "prediction": value, "ts": at, **more}


def label(name, value="a", at=NOON, **more):
    return {"id": name, "label": value, "ts": at, **more}


def cells(scores):
    return {(t, p): n for t, row in scores["confusion"].items() for p, n in row.items()}


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_meets_in_either_order_and_counts_at_its_labels_time(order):
    rig = Rig(join={})
    for event in [prediction(1, at=NOON - 6 * HOUR, segments={"s": "x"}), label("1")][::order]:
        rig.send(event)
        model = rig.model() if "prediction" in event or order == 1 else None
    assert (model["overall"]["n"], model["windows"]["5m"]["n"]) == (1, 1)
    assert (model["windows"]["5m"]["predictions"], model["segments"]["s"]["x"]["n"]) == (0, 1)
    assert rig.series("f1mon_label_delay_seconds_sum") == [6 * HOUR]
    assert (rig.series("f1mon_label_coverage"), rig.series("f1mon_join_pending")) == ([1], [0])


def test_a_repeat_counts_once_and_a_correction_moves_the_count_where_it_was():
    rig = Rig(join={})
    rig.send(prediction("e"), prediction("e"), label("e"), label("e"))
    assert (cells(rig.overall()), rig.report()["events"]["duplicate"]) == ({("a", "a"): 1}, 2)
    rig.time += 600
    rig.send(label("e", "b", NOON + 600), label("e", "c", NOON + 300))
    model = rig.model()
    assert cells(model["overall"]) == cells(model["windows"]["1h"]) == {("b", "a"): 1}
    assert model["windows"]["5m"]["n"] == 0


def test_a_label_can_be_retracted_and_given_again():
    rig = Rig(join={})
    rig.send(prediction("e"), label("e"), {"id": "e", "retracted": True, "ts": NOON + 1})
    assert (rig.overall()["n"], rig.series("f1mon_join_pending")) == (0, [1])
    rig.send(label("e", "b", NOON + 2))
    assert cells(rig.overall()) == {("b", "a"): 1}


def test_a_label_with_no_model_applies_to_every_model_and_version():
    rig = Rig(join={})
    rig.send(*(prediction("e", model=m, version=v) for m, v in ("m1", "m2", "n1")), label("e"))
    rig.send(label("e", "b", NOON + 1, model="n"))
    assert (cells(rig.overall("m")), cells(rig.overall("n"))) == ({("a", "a"): 2}, {("b", "a"): 1})
    assert list(rig.report()["models"]) == ["m", "n"]


def test_labels_that_cannot_be_used_are_rejected():
    rig = Rig(join={})
    assert rig.send(prediction("e"), {"label": "a"}, label("e", ["a"])) == ["no_id"]
    assert (rig.report()["rejects"], rig.overall()["n"]) == ({"bad_label": 1, "no_id": 1}, 0)


def test_events_with_no_id_count_as_they_are_and_never_wait():
    rig = Rig(join={})
    rig.send({"prediction": "a"}, *[{"prediction": "a", "label": "a"}] * 2)
    assert (rig.overall()["n"], rig.overall()["predictions"]) == (2, 3)
    assert rig.series("f1mon_join_pending") == rig.series("f1mon_join_entries") == [0]


def test_what_waits_past_the_horizon_is_let_go_and_counted():
    rig = Rig(join={"horizon": "1h"})
    rig.send(prediction("lonely"), label("orphan"), prediction("met"), label("met"))
    waiting = {"entries": 3, "pending": 1, "waiting_labels": 1}
    assert {key: n for key, n in rig.report()["join"].items() if n} == waiting
    rig.time += HOUR + 120
    assert {key: n for key, n in rig.report()["join"].items() if n} == {"expired": 1, "orphans": 1}
    rig.send(label("lonely", at=rig.time))
    assert rig.overall()["n"] == 1


class OpenStore:
    """A store whose contents a test can see."""

    def __init__(self):
        self.values = {}

    def get_many(self, keys):
        return [self.values.get(key) for key in keys]

    def apply(self, changes):
        self.values = {
            key: value for key, value in (self.values | changes).items() if value is not None
        }


def test_nothing_stays_in_the_store_past_the_horizon():
    rig = BatchRig(store := OpenStore(), join={"horizon": "1h"})
    rig.feed(Batch("t", [prediction("lonely"), label("orphan"), prediction("met"), label("met")]))
    assert rig.report()["join"]["entries"] == 3 <= len(store.values)
    rig.time += HOUR + 120
    assert (rig.report()["join"]["entries"], store.values) == (0, {})


def test_an_assumed_label_is_given_at_the_horizon_and_windows_wait_for_it():
    rig = Rig(join={"horizon": "1h", "assume_label": 0})
    rig.send(prediction("fraud", 1), prediction("fine", 0), prediction("false alarm", 1))
    rig.time += 600
    rig.send(label("fraud", 1, rig.time))
    assert rig.model()["windows"]["24h"]["n"] == 0
    rig.time = NOON + HOUR + 120
    assert cells(rig.model()["windows"]["5m"]) == {("1", "1"): 1, ("0", "0"): 1, ("0", "1"): 1}
    assert rig.series("f1mon_join_assumed_total") == [2]


def test_maturity_trails_the_windows():
    rig = Rig(join={"maturity": "1h"})
    rig.send(prediction("early", "b"), prediction("in time"), prediction("late"), label("early"))
    window = rig.model()["windows"]["5m"]
    assert (window["n"], window["predictions"], rig.overall()["n"]) == (0, 3, 0)
    rig.time += HOUR + 120
    rig.send(label("in time", at=NOON + HOUR - 1), label("late", at=rig.time))
    assert rig.model()["windows"]["5m"]["n"] == 3


def test_labels_that_come_after_maturity_do_not_make_the_baseline_unlike_the_prompt_ones():
    rig = Rig(join={"maturity": "1h"})
    rig.send(*map(prediction, range(800)))
    rig.time += HOUR + 120
    rig.send(*(label(n, "ab"[n % 2], at=NOON + HOUR - 1) for n in range(400)))
    rig.report()
    rig.send(*(label(n, at=rig.time) for n in range(400, 800)))
    rig.time += 10
    assert (rig.overall()["n"], rig.model()["baseline"]["n"]) == (800, 400)


def test_the_cap_evicts_matched_ids_first_and_says_so():
    rig = Rig(join={"max_entries": 5})
    rig.send(prediction("waits"), *(e for i in range(6) for e in (prediction(i), label(i))))
    rig.report()
    assert [rig.series("f1mon_join_evicted_total", state=s) for s in ("matched", "pending")] == [
        [2],
        [0],
    ]
    rig.send(label("waits"), *(prediction(f"new{i}") for i in range(7)))
    join = rig.report()["join"]
    assert (rig.overall()["n"], join["entries"], join["evicted_pending"], join["pending"]) == (
        7,
        5,
        2,
        5,
    )
    assert any("join.max_entries" in warning for warning in rig.report()["warnings"])


@pytest.mark.parametrize("seed", range(25))
def test_the_join_equals_a_naive_model(seed):
    random, horizon = Random(seed), 2 * HOUR
    times = iter(random.sample(range(int(NOON) - 3 * HOUR, int(NOON)), 400))
    events = []
    for name in range(40):
        for model in random.sample("mn", random.randrange(3)):
            events.append(prediction(name, random.choice("ab"), next(times), model=model))
        for _ in range(random.randrange(5)):
            truth = random.choice(["a", "b", "c", None])
            scope = random.choice([None, None, "m"])
            events.append(label(name, truth, next(times), model=scope, retracted=truth is None))
    expected = Counter()
    for made in (event for event in events if "prediction" in event):
        labels = [
            other
            for other in events
            if "label" in other
            and other["id"] == made["id"]
            and other["model"] in (None, made["model"])
            and abs(other["ts"] - made["ts"]) <= horizon
        ]
        models = {one["model"] for one in events if "prediction" in one and one["id"] == made["id"]}
        if len(models) > 1:
            labels = [other for other in labels if other["model"]] or labels
        if labels and (truth := max(labels, key=lambda other: other["ts"])["label"]):
            expected[made["model"], truth, made["prediction"]] += 1

    rig, arriving = BatchRig(join={"horizon": horizon}), events + random.sample(events, 30)
    random.shuffle(arriving)
    for event in arriving:
        assert rig.feed(Batch("t", [json.dumps(event).encode()])) == []
        if random.random() < 0.1:
            rig.flush_while_behind()
    rig.flush_while_behind()
    assert (
        sum(m.pending for m in rig.pipeline.joiner.state.stats.models.values())
        == sum("prediction" in event for event in events) - expected.total()
    )
    report = rig.report()
    for span in (lambda m: m["overall"], lambda m: m["windows"]["24h"]):
        found = {
            (name, *cell): n
            for name, m in report["models"].items()
            for cell, n in cells(span(m)).items()
        }
        assert found == expected
    assert sum(report["events"].values()) == len(arriving)


def test_a_real_log_split_delayed_and_repeated_scores_as_it_did_whole(shared_data, tmp_path):
    log, random = shared_data / "clinc150.jsonl.gz", Random(0)
    events = [json.loads(line) for line in gzip.decompress(log.read_bytes()).splitlines()]
    labels = [
        {
            "key": e["id"],
            "truth": e.pop("label"),
            "ts": TimeReader().one(e["ts"]) + random.expovariate(1 / HOUR),
        }
        for e in events
    ]
    paths = []
    for name, rows in {"labels": labels, "predictions": events}.items():
        rows = random.sample(rows, len(rows)) + random.sample(rows, 500)
        paths.append(write_lines(tmp_path / f"{name}.jsonl", rows))
    sources = {"labels.*": {"fields": {"id": "key", "label": "truth"}}}
    joined, whole = replayed(tmp_path, *paths, join={}, sources=sources), replayed(tmp_path, log)
    [ours], [theirs] = joined["models"].values(), whole["models"].values()
    for key in ("n", "classes", "confusion", "accuracy", "mean_score", "calibration_error"):
        assert ours["overall"][key] == theirs["overall"][key]
    assert (
        ours["segments"]["length"]["long"]["classes"]
        == theirs["segments"]["length"]["long"]["classes"]
    )
    assert joined["events"]["duplicate"] == 1000


def test_a_correction_finds_a_pair_that_was_folded_before_its_names_had_slots():
    rig = Rig(join={}, windows=["5m"], limits={"segment_values": 1, "classes": 2})
    for name, value in (("a", "x"), ("b", "x"), ("c", "y")):
        rig.send(prediction(name, name, segments={"s": value}), label(name, name))
        rig.report()
    rig.time += 600
    rig.report()
    rig.time += 60
    rig.send(prediction("later", "c", rig.time, segments={"s": "y"}), label("later", "c", rig.time))
    rig.send({"id": "c", "retracted": True})
    model = rig.model()
    assert {value: s["n"] for value, s in model["segments"]["s"].items()} == {"y": 1, "(other)": 2}
    assert model["overall"]["classes"]["c"]["tp"] == 1
    assert rig.lowest_label_count() > 0


def test_one_id_holds_a_bounded_number_of_predictions():
    rig = Rig(join={})
    rig.send(*(prediction("e", version=version) for version in range(250)), label("e"))
    assert (rig.overall()["predictions"], rig.overall()["n"]) == (250, 200)
    assert rig.report()["join"]["evicted_pending"] == 50


def test_a_model_can_opt_out_of_assumed_labels():
    rig = Rig(join={"horizon": "1h", "assume_label": 0}, models={"own": {"assume_labels": False}})
    rig.send(prediction("e", model="own"), prediction("e", model="other"))
    rig.report()
    rig.time += 2 * HOUR
    assert (rig.overall("own")["n"], rig.overall("other")["n"]) == (0, 1)
    assert any("assume_labels: false" in warning for warning in rig.report()["warnings"])
