"""Everything that is said of an explanation: in a summary, in a notification, and on a card."""

import re
from collections.abc import Iterator, Sequence

from monitor.alerts.explanation import (
    ClassLoss,
    ClassShare,
    Condition,
    Explanation,
    F1Change,
    Floor,
    Gap,
    Growth,
    Level,
    Pocket,
    Recurring,
    Shift,
    TrafficGroup,
)
from monitor.alerts.moves import BaselineMove, Why
from monitor.alerts.tuning import DAY, MOSTLY
from monitor.counts.tally import WHOLE, Slice
from monitor.names import MISSING, OUTSIDE, VERSION, slice_name
from monitor.tasks.base import Task

_NAMED, _NEW_CLASSES_NAMED = 3, 5
_VAGUE_INTERVAL = 0.4
_PLAIN_FALL = 0.02
_BIN = re.compile(r"(>=|(-?[\d.e+-]+ to )?<)-?\d[\d.e+-]*")
_RATES = {"selection_rate": "selection rate", "fpr": "false positive rate", "fnr": "miss rate"}
CAUSES = {
    "model": "the model got worse",
    "traffic": "the traffic changed",
    "both": "the traffic changed and the model got worse",
    "unknown": "the cause is unknown",
}
_WEEKDAYS = "Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday"
"""By days since the epoch."""
_WHYS = {
    Why.GAIN: "after a lasting gain",
    Why.ACCEPTED: "because an operator accepted it",
    Why.CORRECTED: "because its labels were corrected",
    Why.FILE: "by a baseline file",
    Why.RESET: "to be learned afresh",
}


def lead(alert_name: str, why: Explanation) -> str:
    """What the detector found. A fall of F1 has none, since its figures say it all."""
    found = _finding(alert_name, why)
    if estimate := why.estimated_f1:
        fall = f"from {estimate.before:.2f} to {estimate.now:.2f}"
        return f"{found} F1 as estimated from the scores fell {fall}.".lstrip()
    if audited := why.audited:
        low, high = audited.interval
        level = f"{audited.figure} is {audited.value:.2f} ({low:.2f} to {high:.2f})"
        tested = (
            "" if audited.test_f1 is None else f", against {audited.test_f1:.2f} on the test set"
        )
        return f"{found} Corrected by the audits, {level}{tested}.".lstrip()
    return found


def _finding(alert_name: str, why: Explanation) -> str:
    if why.floor:
        return f"{_floor_title(why.floor)} is below its floor of {why.floor.at:g}."
    if estimate := why.estimated_floor:
        level = f"F1 as estimated from the scores is {estimate.now:.2f}"
        return f"{level}, below its floor of {estimate.floor:g}."
    if slip := why.agreement:
        who = f"Labels from {slip.source} agree with those from {slip.trusted_source}"
        return (
            f"{who} in {slip.now:.0%} of {slip.audits:,} audits, against {slip.before:.0%} before."
        )
    if why.daily_f1:
        return "F1 has been under its usual range for days."
    if errors := why.pocket_errors:
        rise = f"from {errors.before:.0%} to {errors.now:.0%}"
        return f"In one part of the traffic, wrong answers rose {rise}."
    if dip := why.recurring:
        fall = f"from {dip.f1_before:.2f} to {dip.f1_now:.2f}"
        return f"{_capitalized(stream_f1(dip.class_name))} falls {fall} {hours(dip)}."
    if weak := why.weakness:
        level = f"{_capitalized(weak.average)} is {weak.f1:.2f} on this new value's"
        return f"{level} first {weak.n:,} labels, against {weak.rest_f1:.2f} on the rest."
    if alert_name == "class_mix":
        return "The mix of true classes changed."
    if why.shares is not None:
        return _class_ratio(why.shares[0]) if alert_name == "class_ratios" else _mix(why.shares)
    if low := why.low_confidence:
        return f"Predictions with low confidence rose from {low.before:.0%} to {low.now:.0%}."
    if why.segment_shares:
        moves = (
            f"{slice_name(share.segment, share.segment_value)} "
            f"from {share.before:.0%} to {share.now:.0%}"
            for share in why.segment_shares
        )
        return f"The mix of segments changed: {', '.join(moves)}."
    if ood := why.ood_share:
        rise = f"from {ood.before:.0%} to {ood.now:.0%}"
        return f"The share of traffic that is out of distribution rose {rise}."
    if why.new_classes is not None:
        named = ", ".join(why.new_classes[:_NEW_CLASSES_NAMED])
        if (more := (why.new_class_count or 0) - _NEW_CLASSES_NAMED) > 0:
            named += f" and {more} more"
        share = f"{why.new_class_share:.0%} of {alert_name}"
        return f"Classes that the baseline never saw are {share}: {named}."
    if why.gaps:
        return " ".join(map(_gap, why.gaps))
    # A fall of F1 is told by its figures, and a broken feature by its episodes.
    return ""


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def stream_f1(class_name: str | None) -> str:
    return "micro F1" if class_name is None else f"F1 of class {class_name}"


def time_of(minute: int, has_weekday: bool) -> str:
    clock = f"{minute % DAY // 60:02}:{minute % 60:02}"
    return f"{_WEEKDAYS[minute // DAY % 7]} {clock}" if has_weekday else clock


def hours(dip: Recurring) -> str:
    return f"between {dip.start} and {dip.end} UTC every {dip.every}"


def move(moved: BaselineMove, model: str) -> str:
    figure = "F1" if moved.class_name is None else stream_f1(moved.class_name)
    what = " ".join(filter(None, [model, slice_name(*moved.slice), moved.hours]))
    if moved.after is None:
        change = f"of {moved.before:.3f} was dropped"
    else:
        change = f"moved from {moved.before:.3f} to {moved.after:.3f}"
    return f"The baseline {figure} {change} for {what}, {_WHYS[moved.why]}"


def _floor_title(floor: Floor) -> str:
    if floor.average in ("micro", "macro"):
        return f"{floor.average.capitalize()} {floor.figure}"
    return f"{_capitalized(floor.figure)} of class {floor.class_name}"


def _class_ratio(share: ClassShare) -> str:
    verb = "rose" if share.now > share.before else "fell"
    change = f"from {100 * share.before:.2g}% to {100 * share.now:.2g}%"
    return f"Predictions of {share.class_name} {verb} {change}."


def _mix(shares: list[ClassShare]) -> str:
    moves = ", ".join(f"{s.class_name} from {s.before:.0%} to {s.now:.0%}" for s in shares)
    return f"The mix of predictions changed: {moves or 'by a little in many classes'}."


def _gap(gap: Gap) -> str:
    (least, low), (most, high) = gap.groups.items()
    return f"The {_RATES[gap.rate]} is {low:.1%} for {least} and {high:.1%} for {most}."


def summary(lead: str, why: Explanation, task: Task, *, has_broken_input: bool) -> str:
    """The lead, and then what F1 has done since the onset."""
    told = narration(why, task, has_broken_input=has_broken_input)
    text = " ".join(filter(None, [lead, told, lateness(why)]))
    return text or ("Errors rose, and the headline F1 is undefined." if why.trigger else "")


def age(seconds: float) -> str:
    count = max(round(seconds / 3600), 1)
    if count >= 48:
        return f"{count / 24:.0f} days"
    return "an hour" if count == 1 else f"{count} hours"


def lateness(why: Explanation) -> str | None:
    if not (late := why.late_labels):
        return None
    earlier = f"for predictions from {age(late.age_seconds)} earlier"
    if late.tested == "not_yet":
        return f"Labels are {earlier}, so they cannot show its effect yet."
    return f"Labels come late: these are {earlier}."


def narration(why: Explanation, task: Task | None = None, *, has_broken_input: bool = False) -> str:
    """With no task, it is as release 0.2 stored it."""
    if (change := why.f1) is None:
        return ""
    if change.now.f1 is None:
        # A binary model with no positives on either side can still be wrong, with a third answer.
        classes = ", ".join(map(_class, change.classes[:_NAMED]))
        return f"The headline F1 is undefined. Classes: {classes}." if classes else ""
    sentences = [_levels(change.before, change.now)]
    if first := fallen_class(change):
        sentences = [first, f"The headline {sentences[0]}"]
    if why.floor and why.floor.figure != "F1":
        sentences.insert(0, f"It is {rounded(getattr(change.now, why.floor.figure))}")
    sentences += _causes(change, cause(change, has_broken_input=has_broken_input))
    sentences += filter(None, [_judge(change), _what_changed(change), _unanswered(change)])
    is_binary = task is not None and task.average == "binary"
    mistakes = "Mistakes" if is_binary else "Confusions"
    lists = {
        "New version": change.new_versions,
        "More than one version fell": change.fallen_versions,
        "Segments": [
            f"{slice_name(s.segment, s.segment_value)} ({s.share_of_loss:.0%} of the loss)"
            for s in change.segments
        ],
        "Classes": [] if is_binary else list(map(_class, change.classes)),
        mistakes if change.whole_model else f"{mistakes} in the whole model": [
            f"{_mistake(task, c.truth, c.predicted)} ({c.count:,}, usually {c.expected:,.0f})"
            for c in change.confusions
        ],
    }
    sentences += [
        f"{title}: {', '.join(items[:_NAMED])}" for title, items in lists.items() if items
    ]
    return ". ".join(sentences) + "."


def rounded(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def _with_interval(level: Level) -> str:
    assert level.interval
    low, high = level.interval
    return f"{level.f1:.3f} ({low:.2f} to {high:.2f})"


def _class(loss: ClassLoss) -> str:
    if not loss.f1_before:
        return f"{loss.class_name} (F1 {rounded(loss.f1_now)} on {loss.support:,} labels)"
    return f"{loss.class_name} (F1 {rounded(loss.f1_before)} to {rounded(loss.f1_now)})"


def _grew(growth: Growth) -> str:
    return f"went from {growth.share_before:.0%} to {growth.share_now:.0%} of labels"


def _levels(before: Level, now: Level) -> str:
    assert now.f1 is not None and now.interval
    level = f"{_with_interval(now)} over {now.n:,} labels"
    if before.f1 is None:
        return f"F1 is {level}"
    was, fell = _with_interval(before), now.f1 < before.f1
    text = f"F1 went from {was} to {level}" if fell else f"F1 is {level}, against {was} before"
    # Macro F1 says little until every class has had some labels.
    if now.interval[1] - now.interval[0] > _VAGUE_INTERVAL and now.micro_f1 != now.f1:
        text += f", and micro F1 from {rounded(before.micro_f1)} to {rounded(now.micro_f1)}"
    return text


def _causes(change: F1Change, found: str | None) -> Iterator[str]:
    verdict = f": {found}" if found else ""
    if found == CAUSES["unknown"]:
        verdict = f", and {found}"
    ood, shift = change.ood, change.segment_shift
    if ood and (ood.inside_held or not shift):
        inside = f"{rounded(ood.inside_f1_now)}, against {rounded(ood.inside_f1_before)} before"
        yield f"Out-of-distribution traffic {_grew(ood)}{verdict}"
        if change.cause == "traffic" and not ood.inside_held:
            inside += ", since some of what is new passes for usual"
        yield f"F1 inside {'held at' if ood.inside_held else 'is'} {inside}"
    elif shift:
        yield f"{slice_name(shift.segment, shift.segment_value)} {_grew(shift)}{verdict}"
    elif change.cause in ("model", "unknown") and (change.now.f1 or 0) >= (change.before.f1 or 0):
        yield "Some classes got worse"
    elif change.cause and change.unserved_share > MOSTLY:
        where = "are in classes that the baseline never got right"
        yield f"{change.unserved_share:.0%} of the extra misses {where}{verdict}"
    elif change.cause:
        yield f"At the baseline's class mix it is {rounded(change.reweighted_f1)}{verdict}"


def _judge(change: F1Change) -> str | None:
    if not change.may_be_judge:
        return None
    return "These are a judge's figures, and the audits have yet to show whether the judge held"


def _what_changed(change: F1Change) -> str | None:
    """Where the cause is unknown, these are the leads."""
    if change.cause != "unknown" or not change.shifts:
        return None
    return f"What changed: {', '.join(map(_shift, change.shifts[:_NAMED]))}"


def _shift(shift: Shift) -> str:
    what = shift.name if shift.of == "segments" else f"{shift.of} of {shift.name}"
    return f"{what} from {shift.share_before:.0%} to {shift.share_now:.0%}"


def _unanswered(change: F1Change) -> str | None:
    if not (shares := change.unanswered):
        return None
    now, before = shares.share_now, shares.share_before
    return f"It gave no answer for {now:.0%} of labels, against {before:.0%} before"


def fallen_class(change: F1Change) -> str | None:
    """A sentence for the class that fell, when the headline hardly shows it."""
    before, now = change.before.f1, change.now.f1
    if before is None or now is None or now < before - _PLAIN_FALL:
        return None
    for loss in change.classes:
        if loss.f1_before and loss.f1_now is not None and loss.f1_now < loss.f1_before:
            fall = f"from {rounded(loss.f1_before)} to {rounded(loss.f1_now)}"
            return f"F1 of class {loss.class_name} fell {fall}"
    return None


def place(part: Slice) -> str:
    """To follow a verb, such as "where region is eu"."""
    segment, value = part
    if part == WHOLE:
        return "in the whole model"
    if segment == VERSION:
        return f"in version {value}"
    if part == OUTSIDE:
        return "on out-of-distribution traffic"
    return f"where {_has_value(segment, value)}"


def _has_value(name: str, value: str) -> str:
    if _BIN.fullmatch(value):
        value = f"{value[2:]} or more" if value[0] == ">" else value.replace("<", "under ")
    return f"{name} is {value}"


def conditions(parts: Sequence[Condition]) -> str:
    """To follow "where"."""
    return " and ".join(dict.fromkeys(map(_condition, parts)))


def _condition(condition: Condition) -> str:
    if condition.value == MISSING:
        return f"{condition.name} is missing"
    if condition.value is not None:
        return _has_value(condition.name, condition.value)
    if condition.above is not None:
        return f"{condition.name} is above {condition.above:,.10g}"
    if condition.at_most is not None:
        return f"{condition.name} is at most {condition.at_most:,.10g}"
    return f"{condition.name} has certain values"


def pocket(found: Pocket) -> str:
    where = f"where {conditions(found.conditions)}, {found.share:.0%} of the labels"
    inside = f"{rounded(found.f1_inside)} there ({rounded(found.f1_inside_before)} before)"
    outside = f"{rounded(found.f1_outside)} elsewhere ({rounded(found.f1_outside_before)} before)"
    return f"The loss is {where}: {found.figure} is {inside} and {outside}."


def answers(group: TrafficGroup) -> str:
    return ", ".join(f"{name} ({share:.0%})" for name, share in group.predictions.items())


def new_traffic(groups: Sequence[TrafficGroup], *, shows_ids: bool) -> str:
    largest = groups[0]
    share = f"{largest.share:.0%} of all that is out of distribution"
    text = f"The largest group of new traffic is {share}"
    if largest.predictions:
        text += f". There the model answers {answers(largest)}"
    if shows_ids and largest.examples:
        text += f". Typical of it: {', '.join(largest.examples[:_NAMED])}"
    return f"{text}."


def scores(task: Task, change: F1Change) -> str:
    before, now = change.before, change.now

    def figure(was: float | None, value: float | None) -> str:
        usually = "" if was is None else f" (usually {was:.2f})"
        return "undefined" if value is None else f"{value:.2f}{usually}"

    text = f"{task.headline_name} is {figure(before.f1, now.f1)}"
    if task.has_classes:
        text += f", precision {figure(before.precision, now.precision)}"
        text += f" and recall {figure(before.recall, now.recall)}"
    return f"{text}, on {now.n:,} labels."


def cause(change: F1Change, *, has_broken_input: bool) -> str | None:
    if change.cause is None:
        return None
    return "an input broke" if has_broken_input else CAUSES[change.cause]


def clue(change: F1Change) -> str | None:
    """The one fact that best shows how the model or the traffic changed."""
    if sentence := _unanswered(change) or (change.cause == "unknown" and _judge(change)):
        return f"{sentence}."
    ood, shift = change.ood, change.segment_shift
    if ood and (ood.inside_held or not shift):
        held = ", and F1 held on the rest" if ood.inside_held else ""
        return f"Out-of-distribution traffic {_grew(ood)}{held}."
    if shift:
        return f"Traffic {place((shift.segment, shift.segment_value))} {_grew(shift)}."
    if change.cause == "traffic" and change.unserved_share > MOSTLY:
        return "Most of the extra misses are in classes that the model never got right."
    if change.new_versions:
        return f"Version {change.new_versions[0]} is new."
    if change.segments:
        worst = change.segments[0]
        where = place((worst.segment, worst.segment_value))
        return f"{worst.share_of_loss:.0%} of the loss is {where}."
    if sentence := _what_changed(change):
        return f"{sentence}."
    return "The mix of true classes moved." if change.cause == "traffic" else None


def worst_classes(change: F1Change) -> str | None:
    """The confusions name them, where there are any."""
    if change.confusions or not change.classes:
        return None
    return f"The loss is mostly in {', '.join(c.class_name for c in change.classes[:_NAMED])}."


def binary_mistake(task: Task | None, truth: str, predicted: str) -> str | None:
    if task is None or task.average != "binary" or task.positive not in (truth, predicted):
        return None
    return "missed positives" if truth == task.positive else "false alarms"


def _mistake(task: Task | None, truth: str, predicted: str) -> str:
    return binary_mistake(task, truth, predicted) or f"{truth} taken for {predicted}"


def leading_mistake(task: Task, change: F1Change) -> str | None:
    """The confusion that grew most."""
    if not change.confusions:
        return None
    worst = change.confusions[0]
    what = f"“{worst.truth}” was taken for “{worst.predicted}” {worst.count:,} times"
    if kind := binary_mistake(task, worst.truth, worst.predicted):
        what = f"There were {worst.count:,} {kind}"
    scope = "" if change.whole_model else " in the whole model"
    return f"{what}{scope}, against a usual {worst.expected:,.0f}."
