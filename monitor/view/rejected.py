"""Whether so much was rejected that a gate cannot go by the rest, as a sentence with no stop.

One message is never too much, since a log that is being written ends in a broken line.
"""

from monitor.counts.cells import Measure
from monitor.names import DEFAULT_MODEL, VERSION
from monitor.view.snapshot import Snapshot


def of_version(snapshot: Snapshot, model: str, version: str) -> str | None:
    state = snapshot.models[model]
    predictions = state.overall.traffic.by_slice(Measure.PREDICTIONS, len(state.slices))
    counted = int(predictions[state.slices.index((VERSION, version))])
    lost = snapshot.losses.by_version[model, version]
    return _too_many(snapshot, lost, counted, f"events of {version}")


def of_model(snapshot: Snapshot, model: str) -> str | None:
    """What names no model, or could not be read at all, may be of any."""
    by_model = snapshot.losses.by_model()
    of_its_own = _too_many(
        snapshot, by_model[model], snapshot.models[model].events, f"events of {model}"
    )
    others = sum(lost for name, lost in by_model.items() if name not in (model, DEFAULT_MODEL))
    return of_its_own or _of_all(snapshot, but=others)


def of_log(snapshot: Snapshot) -> str | None:
    reasons = (of_model(snapshot, model) for model in snapshot.models)
    return _of_all(snapshot, but=0) or next(filter(None, reasons), None)


def _of_all(snapshot: Snapshot, but: int) -> str | None:
    lost = snapshot.outcomes["rejected"] - snapshot.losses.unlabeled - but
    return _too_many(snapshot, lost, snapshot.outcomes["accepted"], "messages")


def _too_many(snapshot: Snapshot, lost: int, counted: int, what: str) -> str | None:
    most = snapshot.settings.limits.rejected_share
    if lost <= max(1, most * (lost + counted)):
        return None
    return (
        f"{lost:,} of {lost + counted:,} {what} were rejected, which is over "
        f"limits.rejected_share ({most:g}), so the rest may not stand for them"
    )
