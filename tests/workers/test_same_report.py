"""Through workers, the report is the one that a single process gives."""

from pathlib import Path
from random import Random

from monitor.demo.models import MODELS, Conditions
from monitor.tasks import KINDS
from tests.broker import Broker
from tests.chaos.load import START, encoded
from tests.chaos.processes import Fleet, kafka_settings
from tests.chaos.reports import differences, replayed

MINUTES, BROKEN_FROM, PER_MINUTE = 120, 90, 20
SETTINGS = {
    "clock": "event",
    "models": {
        "fraud": {"beta": 2},
        "loan-approval": {"fairness": ["sex", ["age_band", "sex"]]},
        "product-category": {"task": "hierarchy"},
        "agent-tools": {"task": "multilabel"},
        "fact-extraction": {"task": "set"},
        "rag-answers": {"task": "claims"},
    },
}
JUNK = [b"{not json", b'{"ts": "never", "prediction": 1}']


def every_task() -> list[bytes]:
    """Each model answers at random in the end, and some events lack a label or their segments."""
    random, messages = Random(1), []
    for step in range(MINUTES * PER_MINUTE):
        late = step >= BROKEN_FROM * PER_MINUTE
        now = Conditions(degraded=late, novel=late, rollout=late)
        for name, model in MODELS.items():
            event = {"model": name, "ts": START + step * 60 / PER_MINUTE, **model.make(random, now)}
            event.pop("item", None)
            if late and name == "rag-answers":
                event["label"] += [{"verdict": "contradicted"}]
            elif late and name == "fraud":
                # Its positives are too few for random answers to page within these minutes.
                event["prediction"] = 1 - event["label"]
            elif late:
                event["prediction"] = model.make(random, now)["prediction"]
            if "prediction" in event and random.random() < 0.1:
                event.pop(random.choice(["label", "segments"]), None)
            messages.append(encoded(event))
    # A replay closes the last minute, and a running monitor waits for a later event.
    end = {"model": "end", "ts": START + 60 * MINUTES + 200, "prediction": 1}
    return [*messages[:100], *JUNK, *messages[100:], encoded(end)]


def test_every_kind_of_task(broker: Broker, fleet: Fleet, client: str, tmp_path: Path) -> None:
    topic, letters, messages = broker.create_topic(5), broker.create_topic(), every_task()
    broker.produce(topic, messages)
    # A limit that most ranges are over, and that workers only learn of by being refused.
    tallies = broker.create_topic(2, {"max.message.bytes": "20000"})
    kafka = kafka_settings(
        broker.address, topic, tally_topic=tallies, dead_letter_topic=letters, client=client
    )
    settings = {**SETTINGS, "kafka": kafka}
    workers = [fleet.start("count", settings) for _ in range(2)]
    run = fleet.start("run", settings)

    wanted = replayed(messages, settings, tmp_path)
    run.until_counted(len(messages))
    run.until("every minute to close", lambda: run.metric("f1mon_detector_lag_seconds") == 0)
    found = run.report()
    assert {model["task"] for model in wanted["models"].values()} == set(KINDS)
    assert {i["model"] for i in wanted["incidents"] if i["kind"] == "f1_drop"} == set(MODELS)
    for part in ("since", "now", "events", "rejects", "models", "incidents"):
        assert not list(differences(found[part], wanted[part], part))
    assert {reject["reason"] for reject in found["recent_rejects"]} == {"invalid_json", "bad_time"}

    def of_workers(name: str) -> float:
        return sum(worker.metric(name) for worker in workers)

    run.until("the workers' series", lambda: of_workers("f1mon_events_total") == len(messages))
    assert of_workers("f1mon_count_failed_commits_total") > 0
    run.until("dead letters", lambda: {m.value for m in broker.read_all(letters)} == set(JUNK))
    for worker in workers:
        assert worker.until("it to be ready", lambda w=worker: w.get("/readyz")) == "ready\n"
        worker.stop()
