"""Forgetting a model or a customer, with everything on that could keep a name."""

import json
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import pytest

from monitor.counts.cells import Measure, measure_of
from monitor.counts.forgotten import Forgotten
from monitor.service.forgetting import UNFINISHED
from monitor.storage import scrub
from monitor.storage.directory import StateDirectory
from monitor.track import immature
from monitor.track.operations import NotFound
from monitor.track.tracker import Tracker
from monitor.web.backend import Unavailable
from tests.service.engines import Stepped, Teams

GONE, ACME = "churn-zq", "acme-gmbh"
EVERYTHING = {
    "bins": {"amount": [500]},
    "fields": {"features": "features"},
    "join": {"horizon": "6h"},
    "defaults": {"examples": 20, "fairness": ["customer"], "crosses": [["customer", "region"]]},
}


def unlabeled(teams, at):
    """Predictions alone, and the labels that are to follow."""
    events = teams(at)
    labels = [{key: event[key] for key in ("id", "label")} for event in events]
    return [{key: it for key, it in event.items() if key != "label"} for event in events], labels


def cells(scores):
    return [scores["classes"]["1"][key] for key in ("tp", "fp", "fn")]


def recount(events):
    pairs = Counter((event["label"], event["prediction"]) for event in events)
    return [pairs[1, 1], pairs[0, 1], pairs[1, 0]]


def lowest_count(monitor):
    """A sum of scores is kept in parts, which may have either sign."""
    labels = monitor.engine.snapshot.models["m"].overall.labels
    return labels.values[measure_of(labels.keys) != Measure.SCORE_SUMS].min()


def in_trouble(monitor, teams, model):
    monitor.play(60, teams, step=10)
    teams.accuracy = {(model, ACME): 0.3}
    monitor.play(30, teams, step=10)
    teams.accuracy = {}
    assert (model, "f1_drop", ACME) in {
        (it["model"], it["kind"], it["segment_value"]) for it in monitor.open_incidents()
    }


def test_a_model_is_in_no_file_and_the_others_are_as_they_were(tmp_path):
    models = {GONE: {"owner": f"{GONE}-team", "join": {"horizon": "5h"}}}
    teams = Teams(GONE, "kept")
    with Stepped(tmp_path, **EVERYTHING, models=models) as monitor:
        monitor.play(5, teams)
        monitor.reload(force=True, **EVERYTHING, models=models, windows=["5m", "2h"])
        in_trouble(monitor, teams, GONE)
        predictions, labels = unlabeled(teams, monitor.time)
        shared = [{"model": name, "id": "both", "prediction": 1} for name in teams.models]
        monitor.post([*predictions, *shared, {"model": GONE, "id": "early", "label": 1}])
        (monitor.state / "damaged-journal.1").write_text(GONE)
        places = {name.partition("/")[0][:6] for name in monitor.files_with(GONE)}
        assert places >= {"checkp", "histor", "join", "journa", "before", "damage"}
        kept, its_history = monitor.model("kept"), "SELECT * FROM events WHERE model = 'kept'"
        history = monitor.history(its_history)

        forgot = monitor.forget(GONE)
        assert {incident.kind for _, incident in forgot.resolved} >= {"f1_drop"}
        assert len(forgot.deleted) == 2 and "settings still name it" in forgot.warnings[0]
        assert monitor.files_with(GONE) == [] and GONE not in monitor.text()
        assert (monitor.model("kept"), monitor.history(its_history)) == (kept, history)
        stats = monitor.engine.snapshot.join
        entries = sum(key[:1] == b"e" for key, _ in monitor.directory.store.items(b""))
        assert (stats.entries, stats.waiting_labels) == (entries, 0)

        monitor.restart(**EVERYTHING, windows=["5m", "2h"])
        assert monitor.files_with(GONE) == []
        assert monitor.post([*labels, {"id": "both", "label": 1}])["paired"] == 31
        monitor.wait(7 * 3600)
        monitor.wait(60)
        assert list(monitor.report()["models"]) == ["kept"]
        assert monitor.engine.snapshot.join.entries == 0


@pytest.mark.parametrize("maturity", [None, "20m"])
def test_a_customer_is_in_no_file_and_every_count_stays_right(tmp_path, monkeypatch, maturity):
    monkeypatch.setattr(immature, "_MOST_IN_MEMORY", 200)
    teams, settings = Teams("m"), EVERYTHING | {"join": {"horizon": "6h", "maturity": maturity}}
    with Stepped(tmp_path, **settings) as monitor:
        monitor.play(20, teams)
        in_trouble(monitor, teams, "m") if not maturity else monitor.play(60, teams)
        predictions, labels = unlabeled(teams, monitor.time)
        monitor.post(predictions)
        monitor.restart()
        before = monitor.model("m")
        assert {"checkpoint", "join"} <= set(monitor.files_with(ACME))

        monitor.forget("m", "customer", ACME)
        assert monitor.files_with(ACME) == []
        assert ACME not in monitor.text() + json.dumps(monitor.report())
        assert "limits.segment_values" not in " ".join(monitor.report()["warnings"])
        after = monitor.model("m")
        assert after["overall"] == before["overall"]
        assert after["segments"]["region"] == before["segments"]["region"]
        assert not [it for it in monitor.open_incidents() if it["kind"] == "f1_drop"]
        ids = {event["id"] for event in teams.sent if event["segments"]["customer"] == ACME}
        assert not ids & {
            name[0] for name in monitor.engine.snapshot.models["m"].rows.names if name
        }

        corrected = teams.sent[-400:-300]
        for event in corrected:
            event["label"] = 1 - event["label"]
        monitor.post([*labels, *({"id": it["id"], "label": it["label"]} for it in corrected)])
        teams.CUSTOMERS = Teams.CUSTOMERS[1:]
        monitor.play(30, teams)
        monitor.wait(1800)
        monitor.restart()
        model = monitor.model("m")
        assert monitor.files_with(ACME) == []
        assert cells(model["overall"]) == recount(teams.sent)
        of_acme = [event for event in teams.sent if event["segments"]["customer"] == ACME]
        for segment in ("customer", "customer+region"):
            assert cells(model["segments"][segment]["(other)"]) == recount(of_acme)
            query = """SELECT sum(tp), sum(fp), sum(fn) FROM class_counts
            WHERE period = 'day' AND class = '1' AND segment = ? AND value = '(other)'"""
            assert list(monitor.history(query, segment)[0]) == recount(of_acme)
        assert lowest_count(monitor) >= 0
        assert not [it for it in monitor.open_incidents() if it["kind"] == "f1_drop"]


def test_an_incident_of_the_whole_model_stays_and_no_longer_names_the_customer(tmp_path):
    teams = Teams("m")
    with Stepped(tmp_path, **EVERYTHING) as monitor:
        monitor.play(60, teams, step=10)
        teams.accuracy = {("m", name): 0.6 for name in Teams.CUSTOMERS} | {("m", ACME): 0.45}
        monitor.play(30, teams, step=10)
        assert ACME in json.dumps(monitor.open_incidents())
        monitor.forget("m", "customer", ACME)
        teams.CUSTOMERS = Teams.CUSTOMERS[1:]
        monitor.play(10, teams)
        assert "f1_drop" in {it["kind"] for it in monitor.open_incidents()}
        monitor.restart()
        assert monitor.files_with(ACME) == []


def test_a_version_goes_too_and_another_model_keeps_its_own(tmp_path):
    teams = Teams("m", "other")

    def make(at):
        return [{**it, "version": teams.random.choice(["v1", "rc-secret"])} for it in teams(at)]

    with Stepped(tmp_path, **EVERYTHING) as monitor:
        monitor.play(30, make)
        forgot = monitor.forget("m", "version", "rc-secret")
        assert forgot.warnings == ["These models have the value too, and still do: other."]
        assert "rc-secret" not in json.dumps(monitor.model("m"))
        monitor.post([{"id": it["id"], "label": 1 - it["label"]} for it in teams.sent[:200]])
        assert lowest_count(monitor) >= 0
        assert "rc-secret" in monitor.model("other")["segments"]["version"]
        monitor.forget("other", "version", "rc-secret")
        assert monitor.files_with("rc-secret") == []


@pytest.fixture
def monitor(tmp_path):
    with Stepped(tmp_path, **EVERYTHING) as monitor:
        monitor.play(5, Teams(GONE, "kept"))
        yield monitor


@pytest.mark.parametrize("target", [("typo",), ("kept", "customer", "typo")])
def test_a_name_that_is_not_there_deletes_nothing(monitor, target):
    (aside := monitor.state / "damaged-journal.1").touch()
    before = monitor.report()
    with pytest.raises(NotFound, match=r"typo.*not searched.*damaged-journal"):
        monitor.forget(*target)
    assert aside.exists() and monitor.report() == before


def test_what_only_the_history_still_has_is_forgotten_even_with_the_history_off(monitor):
    monitor.reload(force=True, history={"enabled": False}, models={GONE: {"task": "set"}})
    assert GONE not in monitor.report()["models"]
    monitor.forget(GONE)
    assert monitor.files_with(GONE) == []


def test_a_model_that_sends_again_begins_afresh_under_its_settings(monitor):
    monitor.reload(force=True, **EVERYTHING, models={GONE: {"positive": 0}})
    monitor.forget(GONE)
    monitor.play(5, Teams(GONE))
    assert monitor.reload().drops == []
    assert monitor.model(GONE)["overall"]["n"] == 150
    assert monitor.history(
        "SELECT sum(labels) FROM events WHERE model = ? AND segment = ''", GONE
    ) == [(300,)]


@pytest.mark.parametrize("step", ["scrub", "swap"])
def test_a_start_finishes_what_a_crash_cut_short(monitor, monkeypatch, step):
    def fail(*_, **__):
        raise OSError("no room")

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="ask again"):
        patch.setattr(StateDirectory, "scrub", fail)
        monitor.forget(GONE)
    assert monitor.files_with(GONE) and monitor.directory.forgetting.is_set
    monitor.kill()
    if step == "swap":
        (monitor.state / "join").rename(monitor.state / "join-new")
    monitor.start()
    assert monitor.files_with(GONE) == [] and not (monitor.state / scrub.MARK).exists()
    assert monitor.engine.snapshot.join.entries == 150


def test_a_crash_before_the_state_has_let_go_warns_until_it_is_asked_again(monitor, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Tracker, "forget", Mock(side_effect=OSError("killed")))
        monitor.forget(GONE)
    monitor.kill()
    monitor.start()
    with pytest.raises(NotFound):
        monitor.forget("a typo")
    monitor.forget("kept")
    assert UNFINISHED in monitor.report()["warnings"]
    monitor.forget(GONE)
    assert UNFINISHED not in monitor.report()["warnings"] and monitor.files_with(GONE) == []


def test_the_join_goes_on_if_its_new_store_cannot_be_put_in_place(monitor, monkeypatch):
    rename = Path.rename

    def failing(path, target):
        if path.name == "join-new":
            raise OSError("no room")
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="no room"):
        patch.setattr(Path, "rename", failing)
        monitor.forget(GONE)
    assert (
        monitor.post([{"id": "kept-30", "label": "0"}, {"id": "new", "label": 1}])["accepted"] == 2
    )
    monitor.forget(GONE)
    assert monitor.files_with(GONE) == [] and monitor.engine.snapshot.join.entries == 151


@pytest.mark.parametrize(
    ("part", "renamed"),
    [
        (("a", "x"), "(forgotten)"),
        (("a", "xy"), "xy"),
        (("b", "x"), "x"),
        (("a+b", "x+x"), "(forgotten)+x"),
        (("b+a", "x+y"), "x+y"),
        (("a+b", "x+60+"), "(forgotten)"),
    ],
)
def test_which_slices_have_a_value(part, renamed):
    assert Forgotten("m", ("a", "x")).renamed(part) == (part[0], renamed)
