"""Whether so much was rejected that a gate cannot go by the rest, as a sentence with no stop.

One message is never too much, since a log that is being written ends in a broken line.
"""

from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.events.losses import Lost
from monitor.names import DEFAULT_MODEL, VERSION
from monitor.view.snapshot import Snapshot


def of_model(snapshot: Snapshot, model: str, version: str | None = None) -> str | None:
    """Rejected labels are held against the labels, which may be a small part of the events."""
    state, losses, join = snapshot.models[model], snapshot.losses, snapshot.join
    code = state.slices.index((VERSION, version)) if version else WHOLE_MODEL
    labels, predictions = map(
        state.overall.of_slice(code).total, (Measure.LABELED, Measure.PREDICTIONS)
    )
    labeled, unlabeled, lone = (
        losses.total(kind, model, version)
        for kind in (Lost.LABELED, Lost.UNLABELED, Lost.LONE_LABEL)
    )
    unmatched = min(lone, join.unmatched_labels) if join else 0
    name = version or model
    fate = "were rejected or met no prediction" if unmatched else "were rejected"
    if reason := _too_many(snapshot, labeled + unmatched, labels, f"labels of {name} {fate}"):
        return reason
    return _too_many(snapshot, labeled + unlabeled, predictions, f"events of {name} were rejected")


def of_log(snapshot: Snapshot, model: str | None = None) -> str | None:
    """With `model`, what names another is left out. What names none may be of any."""
    lost = snapshot.outcomes["rejected"]
    for (kind, name, _), count in snapshot.losses.counts.items():
        is_of_another = model is not None and name not in (model, DEFAULT_MODEL)
        if kind == Lost.EMPTY or (is_of_another and kind != Lost.LONE_LABEL):
            lost -= count
    reasons = (of_model(snapshot, name) for name in ([model] if model else snapshot.models))
    of_all = _too_many(snapshot, lost, snapshot.outcomes["accepted"], "messages were rejected")
    return of_all or next(filter(None, reasons), None)


def _too_many(snapshot: Snapshot, lost: int, counted: int, what: str) -> str | None:
    most = snapshot.settings.limits.rejected_share
    if lost <= max(1, most * (lost + counted)):
        return None
    return (
        f"{lost:,} of {lost + counted:,} {what}, which is over limits.rejected_share ({most:g}), "
        "so the rest may not stand for them"
    )
