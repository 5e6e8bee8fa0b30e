"""Turns a checkpoint of format 2 into format 3, as plain data.

The strict schema checks the result, so a field that is forgotten here is refused and not lost.
"""

from monitor.counts.sparse import MinuteCounts
from monitor.settings import Settings
from monitor.storage.format_1 import Plain
from monitor.tasks import Tasks
from monitor.tasks.scheme import scheme_of
from monitor.track.history import BEGINNING, NamedCounts, without_missing


def to_format_3(checkpoint: Plain) -> Plain:
    pipeline = checkpoint["pipeline"]
    tracker = pipeline["tracker"]
    # Format 2 did not say which model these belong to.
    pipeline["items"] = {"": pipeline["items"]} if pipeline["items"] else {}
    pipeline["losses"] = []
    dropped_until = tracker["dropped_until"] or 0
    tracker["dropped_until"] = {"": dropped_until} if dropped_until > 0 else {}
    for model in tracker["models"].values():
        model["reweighting"] = None
    deliveries = checkpoint["deliveries"]
    deliveries["holds"] = {sender: [*hold, None] for sender, hold in deliveries["holds"].items()}
    deliveries["rows"] = {}
    if history := checkpoint["history"]:
        tasks = Tasks(Settings.model_validate_json(checkpoint["settings"]))
        checkpoint["history"] = _history(history, tasks, int(max(tracker["now"], 0) // 60))
    return checkpoint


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


def _named_counts(part: Plain) -> Plain:
    slices = [(segment, value) for segment, value in part["slices"]]
    named = NamedCounts(part["classes"], slices, MinuteCounts(**part["counts"]))
    return part | {"counts": without_missing(named).counts.dump()}
