"""Takes a forgotten segment value out of the incidents that are about something else."""

import re
from dataclasses import replace
from typing import TypeVar

from msgspec import structs

from monitor.alerts import wording
from monitor.alerts.explanation import (
    Condition,
    Explanation,
    F1Change,
    Gap,
    SegmentLoss,
    SegmentShare,
    SegmentShift,
    Shift,
    Trigger,
)
from monitor.alerts.features.changes import FeatureChange, without_values
from monitor.alerts.incidents import Description, Incident
from monitor.counts.forgotten import FORGOTTEN, Forgotten
from monitor.names import VERSION, slice_name, split_slice
from monitor.tasks.base import Task

Part = TypeVar("Part", SegmentLoss, SegmentShare, SegmentShift, Trigger)


def is_named_by(where: tuple[Condition, ...], gone: Forgotten) -> bool:
    """A feature of the segment's name is taken to hold the same values."""
    return any(gone.covers((one.name, one.value or "")) for one in where)


def without_value(change: FeatureChange, gone: Forgotten) -> FeatureChange:
    assert gone.slice is not None
    segment, value = gone.slice
    return without_values(change) if change.feature == segment and value in change.text else change


def unnamed(incident: Incident, gone: Forgotten, task: Task) -> Incident:
    assert gone.slice is not None
    causes = (
        replace(cause, description=_description(cause.description, incident, gone, task))
        for cause in incident.causes
    )
    examples = (one for one in incident.examples if not any(map(gone.covers, one.segments)))
    word = re.compile(rf"(?<![^\W_]){re.escape(gone.slice[1])}(?![^\W_])")
    return replace(
        incident,
        opening=_description(incident.opening, incident, gone, task),
        causes=tuple(causes),
        slices=tuple(part for part in incident.slices if not gone.covers(part)),
        note=incident.note and word.sub(FORGOTTEN, incident.note),
        accepted=tuple(level for level in incident.accepted if not word.search(level.what)),
        features=tuple(without_value(change, gone) for change in incident.features),
        examples=tuple(examples),
        pocket=None if is_named_by(incident.where, gone) else incident.pocket,
    )


def _description(told: Description, incident: Incident, gone: Forgotten, task: Task) -> Description:
    if (why := _explanation(told.explanation, incident.slice[0], gone)) == told.explanation:
        return told
    lead = wording.lead("", why) if why.gaps or why.segment_shares else told.lead
    summary = wording.summary(lead, why, task, has_broken_input=incident.has_broken_input)
    return Description(why, lead, summary)


def _explanation(why: Explanation, segment: str, gone: Forgotten) -> Explanation:
    """`segment` is the one whose groups a gap is between."""
    return structs.replace(
        why,
        f1=why.f1 and _change(why.f1, gone),
        trigger=why.trigger and _part(why.trigger, gone),
        segment_shares=why.segment_shares and [_part(one, gone) for one in why.segment_shares],
        gaps=why.gaps and [_gap(gap, segment, gone) for gap in why.gaps],
    )


def _change(change: F1Change, gone: Forgotten) -> F1Change:
    def versions(names: list[str]) -> list[str]:
        return [gone.renamed((VERSION, name))[1] for name in names]

    return structs.replace(
        change,
        segment_shift=change.segment_shift and _part(change.segment_shift, gone),
        shifts=[_shift(shift, gone) for shift in change.shifts],
        segments=[_part(loss, gone) for loss in change.segments],
        new_versions=versions(change.new_versions),
        fallen_versions=versions(change.fallen_versions),
    )


def _part(part: Part, gone: Forgotten) -> Part:
    _, value = gone.renamed((part.segment, part.segment_value))
    return structs.replace(part, segment_value=value)


def _shift(shift: Shift, gone: Forgotten) -> Shift:
    assert gone.slice is not None
    if shift.of != "segments" or not gone.covers(part := split_slice(shift.name, [gone.slice])):
        return shift
    return structs.replace(shift, name=slice_name(*gone.renamed(part)))


def _gap(gap: Gap, segment: str, gone: Forgotten) -> Gap:
    lowest, highest = (gone.renamed((segment, group))[1] for group in gap.groups)
    # They are keys, and both groups may have been forgotten.
    names = lowest, f"another {highest}" if highest == lowest else highest
    return structs.replace(gap, groups=dict(zip(names, gap.groups.values(), strict=True)))
