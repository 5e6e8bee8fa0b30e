"""Turns a checkpoint of format 2 into format 3.

The strict schema checks the result, so a field that is forgotten here is refused and not lost.
"""

import math
from dataclasses import replace

import numpy as np

from monitor.alerts.context import ModelContext
from monitor.alerts.rates.tables import Rates
from monitor.alerts.tuning import LOOK_EVERY
from monitor.counts.cells import Measure
from monitor.counts.examples import Example, as_rows
from monitor.counts.sample import Sample
from monitor.counts.sparse import Counts, MinuteCounts
from monitor.events.times import iso
from monitor.settings import Settings
from monitor.storage.format_1 import Plain
from monitor.storage.format_2_alerts import migrate_alerts
from monitor.stored import codec
from monitor.tasks import Tasks
from monitor.tasks.base import Task
from monitor.tasks.scheme import scheme_of
from monitor.track.event_time import earliest_minute
from monitor.track.history import BEGINNING, NamedCounts, without_missing
from monitor.track.minute_queue import LateQueue


def to_format_3(checkpoint: Plain) -> Plain:
    pipeline = checkpoint["pipeline"]
    tracker = pipeline["tracker"]
    # Format 2 did not say which model these belong to.
    pipeline["items"] = {"": pipeline["items"]} if pipeline["items"] else {}
    pipeline["losses"] = []
    dropped_until = tracker["dropped_until"] or 0
    tracker["dropped_until"] = {"": dropped_until} if dropped_until > 0 else {}
    settings = Settings.model_validate_json(checkpoint["settings"])
    tasks, tracker["rates"] = Tasks(settings), Rates()
    minute = int(max(tracker["now"], 0) // 60)
    for name, model in tracker["models"].items():
        _model(model, tasks[name], tracker["rates"], minute)
    deliveries = checkpoint["deliveries"]
    deliveries["holds"] = {sender: [*hold, None] for sender, hold in deliveries["holds"].items()}
    deliveries["rows"] = {}
    if history := checkpoint["history"]:
        checkpoint["history"] = _history(history, tasks, minute)
        _note_how_pairs_were_dated(checkpoint["history"], tracker["models"], settings, minute)
    return checkpoint


def _model(model: Plain, task: Task, rates: Rates, minute: int) -> None:
    dictionary, features = model["dictionary"], model["features"]
    classes, slices = dictionary.pop("classes"), list(map(tuple, dictionary.pop("slices")))
    dictionary["names"] = {
        "classes": classes,
        "slices": slices,
        "turned_away": {"newer": {}, "older": {}},
        "is_crowded": False,
    }
    declared = ModelContext(
        task,
        classes,
        slices,
        "" in model["given"]["origins"],
        features["names"] if features else {},
    )
    traffic, labels = _windowed_counts(model["traffic"]), _windowed_counts(model["labels"])
    model["alert_state"] = migrate_alerts(model, declared, traffic + labels, rates)
    del model["alerts"]
    model["late_queue"] = LateQueue()
    _sample(model, minute)
    model["given"] |= {"sample": Sample(), "neighbors": None}
    model["alert_state"].timing.is_established = True
    model["events"], model["reweighting"] = traffic.total(Measure.EVENTS), None
    queues = [model["traffic_queue"], model["label_queue"]]
    if features:
        _windowed_counts(features["counts"])
        queues.append(features["queue"])
        kept = {name: features.pop(name) for name in ("counts", "queue")}
        model["features"] = kept | {"vocabulary": features}
    for queue in queues:
        queue["waiting"]["earliest"] = -math.inf
    for immature in model["immature"]:
        immature["recent"]["earliest"] = -math.inf
        immature["shelved"] = {"prefix": immature.pop("prefix"), "chunks": immature["shelved"]}
    serving, next_minute = model["rollout"]["serving"], model["traffic_queue"]["next_minute"]
    if len(declared.versions) == 1 and not serving and next_minute:
        # A version that was alone was not followed.
        serving[declared.versions[0]] = [next_minute - 1, next_minute - 1, 1, 1, 0, None]
    model["rollout"] = {"serving": serving}


def _sample(model: Plain, minute: int) -> None:
    """An open incident chooses its examples again at its next look, so they are put in too."""
    incidents = model["alert_state"].incidents
    held = [example for incident in incidents.open for example in incident.examples]
    latest = codec.converted(model.pop("examples"), list[Example])
    older = [example for example in dict.fromkeys(held) if example not in latest]
    model["sample"] = Sample.of(as_rows(older + latest))
    incidents.open = [replace(it, next_look=minute + LOOK_EVERY) for it in incidents.open]
    timeline = model["timeline"]["merged"] = _buckets(model["timeline"]["merged"])
    if (first := model["first_minute"]) is not None:
        # Format 1 may have it from an event whose clock was never set.
        starts = np.array([first, *timeline["plain"]], np.int64)
        model["first_minute"] = max(first, earliest_minute(starts))


def _windowed_counts(windowed: Plain) -> Counts:
    """Returns its overall total."""
    for window in windowed["windows"].values():
        window["history"] = _buckets(window.pop("buckets"))
    windowed["future"]["earliest"] = -math.inf
    windowed["unmerged"] = unmerged = MinuteCounts.concat(
        MinuteCounts(**part) for part in windowed["unmerged"]
    )
    return Counts(**windowed["overall"]) + unmerged.counts()


def _buckets(old: Plain) -> Plain:
    return {"width": old["width"], "plain": old["buckets"], "packed": {}}


def _history(history: Plain, tasks: Tasks, minute: int) -> Plain:
    batches = {
        number: {
            "counts": [
                _named_counts(part) | {"model": model, "scheme": scheme_of(tasks[model])}
                for model, parts in batch.items()
                for part in parts
            ],
            "gaps": [],
        }
        for number, batch in history["batches"].items()
    }
    return {
        # A state that was still being rebuilt must not take the file for its own.
        "lineage": "" if history["counted_before"] is None else "rebuilding",
        "batches": batches,
        "next_number": history["next_number"],
        "last_minute": minute,
        "first_minutes": [[history["next_number"] - 1, BEGINNING + 1]],
        "lost_at": BEGINNING,
        "whole_from": history["whole_from"],
    }


def _note_how_pairs_were_dated(
    history: Plain, models: Plain, settings: Settings, minute: int
) -> None:
    """In a batch of its own, which the history's file is sure to lack."""
    sentence = (
        f"Labels that came before the upgrade at {iso(minute * 60)} are in the period in which "
        "they came. Later ones are in that of their prediction."
    )
    joined = (name for name in models if settings.joins(name) and not settings.label_lag_of(name))
    if gaps := [[name, sentence, minute + 1, minute + 1] for name in joined]:
        history["batches"][history["next_number"]] = {"counts": [], "gaps": gaps}
        history["next_number"] += 1


def _named_counts(part: Plain) -> Plain:
    slices = [(segment, value) for segment, value in part["slices"]]
    named = NamedCounts(part["classes"], slices, MinuteCounts(**part["counts"]))
    return part | {"counts": without_missing(named).counts}
