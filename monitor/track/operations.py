"""An operator's commands. Repeating one changes nothing."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from monitor.alerts import tuning
from monitor.alerts.context import ModelContext
from monitor.alerts.incidents import BaselineChange, Incident, Kind, Resolution
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE, Slice
from monitor.names import VERSION, printable, split_slice
from monitor.track import baselines
from monitor.track.given import BaselineFile
from monitor.track.model import Model
from monitor.track.tracker import Change, Tracker

log = logging.getLogger(__name__)


class NotFound(LookupError):
    """An operator named a model, slice or incident that there is not."""


class NotAccepted(Exception):
    """What an operator named has no baseline to move."""


@dataclass(frozen=True)
class Target:
    """A model's incidents, or those that match whatever else is given."""

    model: str
    kind: Kind | None = None
    slice: Slice | None = None
    """It picks every incident that covers the slice."""
    key: str | None = None

    def among(self, slices: Collection[Slice]) -> "Target":
        """A command cuts `NAME=VALUE` at the first `=`, which may be part of the name."""
        if self.slice is None or "=" not in self.slice[1] or self.slice in slices:
            return self
        return replace(self, slice=split_slice("=".join(self.slice), slices))

    def matches(self, incident: Incident) -> bool:
        covers = self.slice is None or self.slice in incident.slices
        has_key = self.key is None or self.key == incident.key(self.model)
        return covers and has_key and self.kind in (None, incident.kind)


@dataclass(frozen=True)
class CommandResult:
    resolved: list[Change]
    baselines: list[BaselineChange] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def resolve(tracker: Tracker, target: Target, note: str | None = None) -> CommandResult:
    model, context = _find(tracker, target)
    target = target.among(context.slices)
    chosen = list(filter(target.matches, model.alerts.incidents.open))
    if not chosen and not _names_a_resolved_one(target, model):
        raise NotFound(f"model {target.model!r} has no such open incident")
    resolved = model.commands(tracker.time.now).resolve(chosen, note)
    return CommandResult([Change(target.model, incident) for incident in resolved])


def accept(tracker: Tracker, target: Target, note: str | None = None) -> CommandResult:
    """With no incident open, the level is that of the latest labels."""
    model, context = _find(tracker, target)
    target = target.among(context.slices)
    if target.slice not in (None, *context.slices) and target.kind != Kind.FAIRNESS:
        segment, value = target.slice or WHOLE
        raise NotFound(f"model {target.model!r} has no segment {segment!r} with value {value!r}")
    chosen = list(filter(target.matches, model.alerts.incidents.open))
    if target.kind is None and target.key is None:
        chosen = [incident for incident in chosen if incident.kind != Kind.FAIRNESS]
    commands = model.commands(tracker.time.now)
    if target.key is None and (part := target.slice) and part != WHOLE:
        chosen = [found for found in chosen if not commands.is_another_fault(found, part)]

    if chosen:
        outcome = commands.accept(chosen, note)
    elif (part := _slice_without_incident(target, model, context)) and not _is_repeat(
        target, model, tracker.time.now
    ):
        recent = _latest_labels(model, context.slices.index(part))
        outcome = commands.accept_level(part, recent)
    else:
        return CommandResult([])
    if outcome.refusals and not outcome.changes and not outcome.resolved:
        raise NotAccepted(f"nothing was accepted: {'; '.join(outcome.refusals)}")
    for what, before, after in outcome.changes:
        if before != after:
            change = f"the baseline's {what} from {before or 0:.3g} to {after or 0:.3g}"
            log.info(printable(f"An operator moved {change}, for {target.model}."))
    resolved = [Change(target.model, incident) for incident in outcome.resolved]
    return CommandResult(resolved, outcome.changes, outcome.refusals)


def retire(tracker: Tracker, name: str, version: str) -> CommandResult:
    """Detectors leave the version alone until it predicts again."""
    model, context = _find(tracker, Target(name))
    if (part := (VERSION, version)) not in context.slices:
        raise NotFound(f"model {name!r} has no version {version!r}")
    change = model.rollout.retire(context.slices.index(part), int(tracker.time.now // 60))
    resolved = model.commands(tracker.time.now).retire(change)
    log.info(printable(f"An operator retired version {version} of {name}."))
    return CommandResult([Change(name, incident) for incident in resolved])


def set_baseline(tracker: Tracker, name: str, file: BaselineFile, version: str) -> CommandResult:
    """The model need not have had an event yet."""
    if not tracker.admits(name, file.origin.predictions):
        raise NotAccepted(f"there is no room for model {name!r} under limits.models")
    model = tracker.models[name]
    resolved = baselines.set_baseline(model, file, version, tracker.settings, tracker.time.now)
    log.info(printable(f"An operator set the baseline of {name} from {file.origin.files}."))
    return CommandResult([Change(name, incident) for incident in resolved])


def reset_baseline(tracker: Tracker, name: str, version: str) -> CommandResult:
    model, context = _find(tracker, Target(name))
    if version and (VERSION, version) not in context.slices:
        raise NotFound(f"model {name!r} has no version {version!r}")
    resolved = baselines.reset_baseline(model, version, tracker.time.now)
    log.info(printable(f"An operator reset the baseline of {name}."))
    return CommandResult([Change(name, incident) for incident in resolved])


def _find(tracker: Tracker, target: Target) -> tuple[Model, ModelContext]:
    if (model := tracker.models.get(target.model)) is None:
        raise NotFound(f"there is no model {target.model!r}")
    return model, model.declared()


def _names_a_resolved_one(target: Target, model: Model) -> bool:
    return target.key is not None and any(map(target.matches, model.alerts.incidents.resolved))


def _is_repeat(target: Target, model: Model, now: float) -> bool:
    """Whether the last incident that the target names was accepted within a day."""
    past = list(filter(target.matches, model.alerts.incidents.resolved))
    if not past or past[-1].resolution != Resolution.ACCEPTED:
        return False
    return now - (past[-1].resolved or now) < 60 * tuning.DAY


def _slice_without_incident(target: Target, model: Model, context: ModelContext) -> Slice | None:
    """The slice whose present F1 is to be accepted, if the target can mean that."""
    if target.key is None:
        means_f1 = target.kind in (None, Kind.F1_DROP)
        part = target.slice or WHOLE
    elif past := list(filter(target.matches, model.alerts.incidents.resolved)):
        means_f1 = past[-1].kind == Kind.F1_DROP and past[-1].resolution == Resolution.OPERATOR
        part = past[-1].slice
    else:
        raise NotFound(f"model {target.model!r} has no incident {target.key!r}")
    return part if means_f1 and part in context.slices else None


def _latest_labels(model: Model, code: int) -> MinuteCounts:
    """Those of the shortest window in which the slice has enough, or else of the longest."""
    model.labels.merge()
    for _, window in sorted(model.labels.windows.items()):
        if window.total.of_slice(code).total(Measure.LABELED) >= tuning.ARM_AT:
            break
    counts = window.history.by_minute()
    return counts.where(cells.is_for_alerts(counts.keys))
