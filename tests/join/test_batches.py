"""Matching a run of events against matching every event by itself."""

from random import Random

import pytest

from monitor.join import joiner
from tests.chaos.reports import differences
from tests.join.test_join import HOUR
from tests.support.rig import NOON, Rig

SETTINGS = {
    "join": {"horizon": "2h"},
    "fields": {"weight": "w", "alias": "alias"},
    "models": {
        "mature": {"join": {"maturity": "30m"}, "label_sampling": {"a": 0.1}, "examples": 1000},
        "assumed": {"join": {"horizon": "1h", "assume_label": "a"}},
    },
}
MODELS = [None, *SETTINGS["models"]]


def random_event(random, now):
    event = {"id": random.choice([None, *range(60)]), "ts": now - random.randrange(3 * HOUR)}
    event["w"] = random.choice([None, None, 3.5])
    kind = random.choices(["prediction", "label", "both", "retraction"], [5, 5, 1, 1])[0]
    if kind in ("prediction", "both"):
        event |= {"prediction": random.choice("ab"), "model": random.choice(MODELS)}
        event |= {"score": random.random(), "segments": {"s": random.choice("xy")}}
        event["alias"] = f"of {event['id']}" if random.random() < 0.05 else None
    if kind == "label":
        event["model"] = random.choice([None] * 4 + MODELS)
    if kind in ("label", "both"):
        event["label"] = random.choice(["a", "b", "c", ["not", "one"]])
    return event | {"retracted": kind == "retraction"}


def played(seed):
    rig, random, found = Rig(**SETTINGS), Random(seed), []
    for _ in range(8):
        rig.send(*(random_event(random, rig.time) for _ in range(40)))
        report, store = rig.report(), rig.live.pipeline.joiner.overlay.store
        entries = {key: value for key, value in vars(store)["_values"].items() if key[:1] == b"e"}
        found.append({"report": report, "entries": entries})
        rig.time += 1200
    assert rig.time > NOON + 2 * HOUR and report["join"]["assumed"]
    return found


@pytest.mark.parametrize("seed", range(8))
def test_the_size_of_a_run_changes_nothing(seed, monkeypatch):
    together = played(seed)
    monkeypatch.setattr(joiner, "_MATCH_AT_ONCE", 1)
    assert not list(differences(together, played(seed)))
