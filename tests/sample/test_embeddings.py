"""New traffic, as embeddings show it."""

import csv
import json
from base64 import b64encode

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn.neighbors import NearestNeighbors

from monitor.events.batch import Batch
from monitor.events.neighbors import MOST_ROWS, Collection, Neighbors, on_the_sphere
from monitor.events.times import iso
from monitor.kafka import tally_counts
from monitor.kafka.avro import AvroReader
from monitor.kafka.protobuf import ProtobufReader
from monitor.pipeline import Aggregator
from monitor.service.settings_baselines import SettingsBaselines
from monitor.settings import Fields
from monitor.tasks import Tasks
from monitor.track.operations import Target, accept, reset_baseline, resolve, set_baseline
from monitor.view.redacted import redacted
from monitor.view.report import report
from monitor.web.page import live_page
from tests.causes.fraud import play
from tests.kafka.protos import classes
from tests.kafka.stand_in import encode, record
from tests.sample.traffic import FIELDS, apart, pages, posts, with_test_set
from tests.support.command import replayed
from tests.support.rig import NOON, Rig, write_lines

HEALTHY = posts(600)
CHANGED = HEALTHY + posts(1200, NOON + 1800, 1, new=0.3)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return with_test_set(tmp_path_factory.mktemp("tested"))


def about_ood(incidents):
    [ticket] = [it for it in incidents if it["kind"] == "drift"]
    return ticket


def sides(model):
    return {side: scores["n"] for side, scores in model["segments"]["ood"].items()}


def vectors_of(events):
    return np.array([event["embedding"] for event in events], np.float32)


@pytest.mark.parametrize("length", [16, 400])
def test_the_distance_is_to_the_five_nearest_and_never_to_itself(length):
    known, new = (vectors_of(posts(500, seed=n, new=0.3 * n, length=length)) for n in (0, 1))
    neighbors = Neighbors.of(on_the_sphere(known), None, None)
    oracle = NearestNeighbors(n_neighbors=5, metric="cosine").fit(known)
    for vectors, asked in ((new, new), (known, None)):
        found = neighbors.distances(on_the_sphere(vectors))
        assert np.abs(found - oracle.kneighbors(asked)[0].mean(axis=1)).mean() < 0.01
        one_by_one = [neighbors.distances(on_the_sphere(it[None]))[0] for it in vectors[:50]]
        assert one_by_one == found[:50].tolist()
    assert (found >= neighbors.out_from).mean() == approx(0.05, abs=0.003)


def test_the_reference_is_bounded_whatever_the_files_order():
    vectors = on_the_sphere(np.random.default_rng(0).normal(size=(20_000, 8)).astype(np.float32))
    forward, backward = Collection(), Collection()
    for part in np.split(vectors, 10):
        forward.add(part)
    backward.add(np.vstack([vectors[::-1], vectors]))
    assert len(forward.vectors()) == MOST_ROWS
    assert np.array_equal(forward.vectors(), backward.vectors())


def test_new_traffic_opens_a_ticket_with_no_labels_which_says_what_it_is(settings):
    rig, unlabeled = Rig(**settings), [event | {"label": None} for event in CHANGED]
    assert play(rig, unlabeled[:600]) == []
    ticket = about_ood(play(rig, [it | {"ts": it["ts"] + 120} for it in unlabeled[600:]]))
    assert ticket["explanation"]["ood_share"]["now"] > 0.25
    groups = ticket["new_traffic"]
    assert [it["share"] for it in groups] == sorted((it["share"] for it in groups), reverse=True)
    topics = [{name[:2] for name in group["examples"]} for group in groups]
    assert all(len(topic) == 1 for topic in topics)
    assert set().union(*topics) >= {"t6", "t7"} and set().union(*topics) <= {"t6", "t7", "t8"}
    for group, topic in zip(groups, topics, strict=True):
        assert group["predictions"]["c" if topic == {"t6"} else "d"] > 0.8 and group["f1"] is None
    assert any("largest group of new traffic" in line for line in ticket["notification"]["lines"])


@pytest.mark.parametrize("join", [None, {}])
def test_with_labels_the_traffic_is_blamed_and_each_group_has_its_f1(settings, join):
    rig = Rig(**settings, join=join)
    found = play(rig, CHANGED if join is None else apart(CHANGED))
    [page] = pages(found)
    assert page["explanation"]["cause"] == "traffic"
    assert page["new_traffic"][0]["f1"] < 0.1 and page["new_traffic"][0]["labels"] > 30
    assert {name[:2] for name in page["examples"]} <= {"t6", "t7", "t8"}
    shown = live_page(rig.snapshot(), {"model": "default"})
    assert (
        shown.count('class="new-traffic"') == 3 and page["new_traffic"][0]["examples"][0] in shown
    )


def test_no_vector_is_stored_or_served_and_ids_need_the_token(settings):
    rig = Rig(**settings, join={}, api_token="hush")
    play(rig, apart(CHANGED)[:-100])
    stored = rig.live.pipeline.joiner.overlay.store.get_many([b"e" + CHANGED[-99]["id"].encode()])
    assert len(stored[0]) < 128
    assert str(CHANGED[-99]["embedding"][0]) not in repr(rig.report()) + live_page(
        rig.snapshot(), {}
    )
    assert len(rig.checkpoint()) < vectors_of(CHANGED).nbytes / 5
    public = redacted(rig.snapshot())
    assert "examples" not in about_ood(report(public)["incidents"])["new_traffic"][0]
    for text in (repr(report(public)), live_page(public, {"model": "default"}), rig.text()):
        assert "t6-1-" not in text and "group of new traffic" in text


def test_without_examples_the_groups_have_no_ids(settings):
    rig = Rig(**settings | {"defaults": settings["defaults"] | {"examples": 0}})
    [first, *_] = about_ood(play(rig, CHANGED))["new_traffic"]
    assert "examples" not in first and first["f1"] < 0.1


def test_workers_give_what_one_process_does(settings):
    alone, summed = Rig(**settings), Rig(**settings)
    wanted = play(alone, CHANGED, len(CHANGED))
    neighbors = SettingsBaselines.read(summed.settings).neighbors
    summed.time = alone.time
    for first in range(3):
        worker = Aggregator(summed.settings, Tasks(summed.settings), neighbors_of=neighbors)
        messages = [json.dumps(event).encode() for event in CHANGED[first::3]]
        worker.add(worker.decode(Batch("events", messages), None).events)
        tally, _ = tally_counts.decode(tally_counts.encode(worker.flush(0)[0]))
        assert all(rows.sketches.shape[1] in (0, 64) for rows in tally.models["default"].sample)
        summed.live.pipeline.aggregator.add_tally(tally)
    assert summed.report()["incidents"] == wanted


GOOD = HEALTHY[0]["embedding"]
UNUSABLE = [None, [], "", "junk", 3, {"a": 1}, [1], ["a", "b"], [[1, 2], [3, 4]], GOOD[:-1]]
UNUSABLE += [[0] * 128, [None, *GOOD[1:]], [1e300, *GOOD[1:]], [10**400, *GOOD[1:]], [1] * 5000]


def test_a_vector_that_cannot_be_used_never_costs_its_event(settings):
    rig, event = Rig(**settings), {"label": "a", "prediction": "a"}
    assert rig.send(*(event | {"embedding": it} for it in UNUSABLE), event) == []
    assert rig.send(json.dumps(event | {"embedding": [float("nan"), *GOOD[1:]]})) == []
    usable = [
        GOOD,
        np.array(GOOD),
        np.float16(GOOD),
        [GOOD],
        json.dumps(GOOD),
        np.array(GOOD) * 1e-20,
    ]
    assert rig.send(*(event | {"embedding": it} for it in usable)) == []
    assert sides(rig.model()) == {"in": len(usable), "(missing)": len(UNUSABLE) + 2}
    assert any("could not be measured" in warning for warning in rig.report()["warnings"])


def test_avro_arrays_are_read(settings):
    schema = record(
        "Post", label="string", prediction="string", embedding={"type": "array", "items": "float"}
    )
    reader, rig = AvroReader(json.dumps(schema)), Rig(**settings)
    keys = "label", "prediction", "embedding"
    messages = [reader(encode(schema, {key: it[key] for key in keys})) for it in CHANGED[-200:]]
    rig.live.feed(Batch("events", messages), rig.time)
    plain = Rig(**settings)
    plain.send(*(it | {"ts": None} for it in CHANGED[-200:]))
    assert sides(rig.model()) == sides(plain.model())


def test_protobuf_lists_are_read(settings):
    text = "message Post { string label = 1; string prediction = 2; repeated float embedding = 3; }"
    post = classes(text)["Post"]
    reader = ProtobufReader(b64encode(post.DESCRIPTOR.file.serialized_pb).decode(), {}, Fields())
    events = [{key: it[key] for key in post.DESCRIPTOR.fields_by_name} for it in CHANGED[-200:]]
    rig, plain = Rig(**settings), Rig(**settings)
    messages = [reader(b"\0" + post(**event).SerializeToString()) for event in events]
    rig.live.feed(Batch("events", messages), rig.time)
    plain.send(*events)
    assert sides(rig.model()) == sides(plain.model())
    assert sides(rig.model()).keys() == {"in", "out"}


def test_every_kind_of_file_gives_the_same(settings, tmp_path):
    events = CHANGED[-300:]
    table = pa.Table.from_pylist(events)
    singles = table.set_column(4, "embedding", table["embedding"].cast(pa.list_(pa.float32(), 128)))
    pq.write_table(table, tmp_path / "doubles.parquet")
    pq.write_table(singles, tmp_path / "singles.parquet")
    for name, spell in (("json.csv", json.dumps), ("numpy.csv", lambda it: str(np.array(it)))):
        with (tmp_path / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(events[0]))
            writer.writeheader()
            writer.writerows(it | {"embedding": spell(it["embedding"])} for it in events)
    wanted = sides(
        replayed(tmp_path, write_lines(tmp_path / "log", events), **settings)["models"]["default"]
    )
    assert wanted.keys() == {"in", "out"}
    for name in ("doubles.parquet", "singles.parquet", "json.csv", "numpy.csv"):
        assert sides(replayed(tmp_path, tmp_path / name, **settings)["models"]["default"]) == wanted


def test_a_new_encoder_is_a_ticket_until_a_file_has_its_length(settings, tmp_path):
    rig = Rig(**settings)
    truncated = [
        it | {"embedding": GOOD[:50]} if at % 20 == 0 else it for at, it in enumerate(HEALTHY)
    ]
    assert play(rig, truncated) == []
    [ticket] = play(rig, posts(300, rig.time, 1, length=64))
    assert ticket["kind"] == "data_quality" and rig.overall()["n"] == 900
    assert "has 64 numbers in" in ticket["summary"] and "128 in the baseline" in ticket["summary"]
    assert "embedding had 64 numbers" in live_page(rig.snapshot(), {"model": "default"})

    file = SettingsBaselines.read(Rig(**with_test_set(tmp_path, length=64)).settings)("default")
    set_baseline(rig.tracker, "default", file, "")
    rig.restart()
    [ended] = play(rig, posts(600, rig.time, 2, length=64))
    assert ended["resolution"] == "baseline"
    assert rig.model()["drift"]["5m"]["ood_share"]["unusable_embedding"] == 0
    assert about_ood(play(rig, posts(600, rig.time, 3, new=0.3, length=64)))["new_traffic"]


def test_a_new_encoder_that_is_rolled_back_recovers(settings):
    rig = Rig(**settings)
    play(rig, posts(200, length=64))
    events = posts(1000, rig.time, per_minute=300)
    events[::100] = [event | {"embedding": GOOD[:50]} for event in events[::100]]
    assert [it["resolution"] for it in play(rig, events)] == ["recovered"]


def test_the_quantile_is_of_the_files_own_distances(settings):
    rig = Rig(**settings | {"defaults": settings["defaults"] | {"ood": {"quantile": 0.8}}})
    play(rig, HEALTHY)
    assert sides(rig.model())["out"] == approx(0.2 * len(HEALTHY), rel=0.25)


def test_an_events_own_score_wins_and_embeddings_still_make_the_groups(settings):
    rig = Rig(**settings | {"fields": FIELDS | {"ood_score": "flag"}})
    events = HEALTHY + posts(1200, NOON + 1800, 1, new=0.8)
    play(rig, [event | {"flag": event["id"][:2] == "t6"} for event in events])
    assert sides(rig.model())["out"] == sum(event["id"][:2] == "t6" for event in events)
    groups = about_ood(rig.report()["incidents"])["new_traffic"]
    assert {name[:2] for group in groups for name in group["examples"]} == {"t6"}


def test_another_model_is_left_as_it_was(settings):
    rig = Rig(fields=FIELDS, models={"tested": settings["defaults"]})
    own = {"label": 1, "prediction": 1, "segments": {"ood": "maybe"}}
    rig.send(own, own | {"model": "unused", "embedding": GOOD})
    assert sides(rig.model()) == {"maybe": 1}
    assert [it for it in rig.report()["warnings"] if "embeddings" in it] == [
        "Model unused: its embeddings are not used, since it has no baseline file that has them."
    ]


@pytest.mark.parametrize("how", ["recovered", "operator", "accepted", "baseline"])
def test_a_ticket_that_both_shares_hold_open_ends_in_every_way(settings, how):
    rig = Rig(**settings)
    events = HEALTHY + posts(2000, NOON + 1800, 1, new=0.6)
    play(rig, [event | {"label": None} for event in events])
    if how == "recovered":
        play(rig, posts(3000, rig.time, 2, per_minute=100))
    elif how == "baseline":
        reset_baseline(rig.tracker, "default", "")
    else:
        (resolve if how == "operator" else accept)(rig.tracker, Target("default"))
    assert about_ood(rig.report()["incidents"])["resolution"] == how


def test_a_reset_goes_back_to_the_embeddings_of_the_settings_file(settings, tmp_path):
    rig = Rig(**settings)
    file = SettingsBaselines.read(Rig(**with_test_set(tmp_path, length=64)).settings)("default")
    set_baseline(rig.tracker, "default", file, "")
    reset_baseline(rig.tracker, "default", "")
    [ticket] = play(rig, posts(200, length=64))
    assert "128 in the baseline file" in ticket["summary"]


def test_a_misspelled_field_is_told(settings):
    rig = Rig(**settings | {"fields": {"embedding": "embeding"}})
    play(rig, HEALTHY[:50])
    assert "No prediction has anything at `fields.embedding`." in rig.report()["warnings"]


@pytest.mark.parametrize("is_request_first", [True, False])
def test_a_kserve_request_may_carry_the_embedding(settings, is_request_first):
    fields = {"embedding": "features.embedding"}
    sources = {"python": {"envelope": "kserve", "fields": fields}}
    rig = Rig(**settings, join={}, sources=sources)

    def logged(event, kind, data):
        names = {"id": event["id"], "type": f"org.kubeflow.serving.inference.{kind}"}
        return names | {"specversion": "1.0", "time": iso(event["ts"]), "data": data}

    for event in CHANGED:
        rig.time = event["ts"]
        request = logged(event, "request", {"instances": [{"embedding": event["embedding"]}]})
        response = logged(event, "response", {"predictions": [event["prediction"]]})
        rig.send(*[request, response][:: 1 if is_request_first else -1])
    rig.time += 120
    found = rig.report()
    assert not any("embedding" in warning for warning in found["warnings"])
    groups = about_ood(found["incidents"])["new_traffic"]
    assert not is_request_first or max(groups[0]["predictions"].values()) > 0.8
