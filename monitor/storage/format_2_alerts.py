"""One model's detectors and incidents, from format 2 to the state that today's code keeps.

Every baseline, hour, piece of evidence and incident carries over. What format 2 had gathered toward
a step of the shares or a block of features, which is a few dozen events, does not.
"""

from typing import Any

import numpy as np

from monitor.alerts import tuning, wording
from monitor.alerts.context import Census, ModelContext, class_counts
from monitor.alerts.detectors.class_ratios import ClassRatios
from monitor.alerts.detectors.data_quality import DataQuality
from monitor.alerts.detectors.f1_decay import F1Decay
from monitor.alerts.detectors.fairness import Fairness, Pair
from monitor.alerts.detectors.floors import Floors
from monitor.alerts.detectors.new_class import NewClasses, NewLabels, NewPredictions
from monitor.alerts.detectors.shares import Hold, Shares
from monitor.alerts.detectors.weak_segment import WeakSegment
from monitor.alerts.explanation import Explanation, F1Change
from monitor.alerts.features.episodes import Episode
from monitor.alerts.features.usual import FeatureRecords
from monitor.alerts.feed import Recent
from monitor.alerts.fresh_errors import FreshErrors
from monitor.alerts.gains import Gains
from monitor.alerts.incidents import Incident
from monitor.alerts.model import AlertState, ModelAlerts
from monitor.alerts.policy import Case
from monitor.alerts.rates.states import Verdict
from monitor.alerts.rates.tables import Rates
from monitor.alerts.spells import Spells
from monitor.alerts.steps import Gatherer, Source
from monitor.alerts.watched import WatchedModel
from monitor.arrays import padded
from monitor.counts.cells import Measure
from monitor.counts.sparse import NO_PILE, Counts, MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.storage import format_2_rates
from monitor.storage.format_1 import Plain
from monitor.stored.codec import converted

_SHARES = "prediction_mix", "confidence", "ood_share", "segment_shares"
_VERDICTS = Verdict.HEALTHY, Verdict.INHIBITED, Verdict.TICKET, Verdict.PAGE
_LATER_FIGURES: Plain = {
    "ood": None,
    "unanswered": None,
    "fallen_versions": [],
    "shifts": [],
    "may_be_judge": False,
}


def migrate_alerts(
    model: Plain, declared: ModelContext, overall: Counts, rates: Rates
) -> AlertState:
    old, in_file = model["alerts"]["detectors"], class_counts(Counts(**model["given"]["counts"]))
    state = AlertState(
        census=Census(class_counts(overall), in_file, np.arange(len(declared.slices)))
    )
    watched = ModelAlerts(rates, declared, state).model
    for source, name in ((Source.LABELS, "f1_drop"), (Source.TRAFFIC, "prediction_mix")):
        _feed(watched, source, old[name]["scanner"])
    state.feeds[Source.LABELS].recent = Recent(
        MinuteCounts(**old["f1_drop"]["reference"]["recent"])
    )
    format_2_rates.take_f1(old["f1_drop"], watched)
    _policy(old["f1_drop"]["policy"], watched)
    watched.detector(WeakSegment).meet(overall)
    for code, (first, *_, stopped_at) in model["rollout"]["serving"].items():
        if stopped_at is None:
            state.census.versions_since[code] = first
    format_2_rates.take_shares(old, watched)
    shares = watched.detector(Shares)
    # One that fires must not be held back when it crosses again.
    shares.holds = {
        name: Hold(shares.rows.row(name, watched).began, 0) for name in shares.rows.rows
    }
    format_2_rates.take_floors(old["floors"], watched)
    for kind in (NewLabels, NewPredictions):
        _new_classes(old[kind.name], watched.detector(kind))
    _fairness(old["fairness"], watched.detector(Fairness))
    floors = watched.detector(Floors).tests
    state.incidents.open = [_incident(entry, floors) for entry in model["alerts"]["open_incidents"]]
    state.incidents.resolved = [
        _incident(entry, floors) for entry in model["alerts"]["resolved_incidents"]
    ]
    # Format 1 had none of these.
    if decay := old.get(F1Decay.name):
        _decay(decay, state)
    if ratios := old.get(ClassRatios.name):
        later = {"suspicious_since": None, "crossed_at": 0, "held_until": 0, "spells": Spells()}
        state.detectors[ClassRatios.name] = converted(ratios | later, ClassRatios)
    if quality := old.get(DataQuality.name):
        records = {"features": quality["watches"], "usual": quality["usual"]}
        watched.detector(DataQuality).records = converted(records, FeatureRecords)
        state.episodes.spells = converted(quality["episodes"], list[Episode])
    return state


def _feed(model: WatchedModel, source: Source, scanner: Plain) -> None:
    feed, minutes = model.feeds[source], scanner["last_minutes"].tolist()
    feed.segments = sorted({segment for segment, _ in model.slices if segment})
    if minutes:
        feed.last_minutes, feed.first_step = [minutes[0], minutes[-1]], scanner["first_minute"]
        feed.gatherer.ended = feed.last_step = minutes[-1]
        feed.last_fit = minutes[-1] + 1


def _policy(old: Plain, model: WatchedModel) -> None:
    policy = model.f1.policy
    for code in np.flatnonzero(old["state"]).tolist():
        verdict, key = _VERDICTS[old["state"][code]], code
        if verdict == Verdict.PAGE:
            verdict = Verdict.PAGE_AND_TICKET if old["has_ticket"][code] else verdict
            key = old["key"][code]
        figures = float(old["unexplained"][code]), bool(old["is_gone"][code])
        policy.cases[model.slices[code]] = Case(
            verdict, int(old["onset"][code]), model.slices[key], *figures
        )
    if policy.stops_learning:
        model.rates.rows.is_paused[model.f1.rows.rows[WHOLE]] = True


def _new_classes(old: Plain, new: NewClasses) -> None:
    cusums = old["cusums"]
    size = max(1, *(len(old[name]) for name in ("seen", "known", "reported")))
    new.seen, new.suspects = padded(old["seen"], size), padded(old["suspects"], size)
    new.known = old["known"]
    new.is_no_news = np.sign(padded(old["known"], size) + padded(old["reported"], size))
    new.is_no_news[0] = 1
    new.events_to_fit = float(old["next_fit"] - old["seen"].sum())
    new.armed_at, new.is_frozen = old["armed_at"], old["frozen"]
    new.limit, new.healthy = old["limit"], old["healthy"]
    new.evidence = cusums["evidence"][0] if cusums["evidence"].any() else None
    new.recovery = float(cusums["recovery"][0]) if cusums["trigger"][0] else None
    new.suspicious_since = int(cusums["began"][0] or cusums["since"][0]) or None


def _fairness(old: Plain, new: Fairness) -> None:
    new.sums = np.stack(
        [old[name] for name in ("hits", "trials", "hit_squares", "trial_squares")], 1
    )
    new.gaps = {segment: Pair(*gap) for segment, gap in old["gaps"].items()}


def _decay(old: Plain, state: AlertState) -> None:
    day = state.feeds[Source.LABELS].last_step // tuning.DAY
    first_day, is_paged = day + 1 if old["skips_a_day"] else None, state.incidents.is_paging
    later: Plain = {"suspicious_since": None, "first_day": first_day, "is_paged": is_paged}
    later |= {"judged_until": 0, "fresh": FreshErrors(), "gains": Gains()}
    state.detectors[F1Decay.name] = converted(old | later, F1Decay)
    if len(block := Counts(**old["block"])):
        minute, labels = old["day"] * tuning.DAY, block.total(Measure.LABELED)
        held = MinuteCounts.at(minute, block)
        state.gatherers[F1Decay.name] = Gatherer(
            held, NO_PILE, old["block_start"], minute, labels, length=1
        )


def _incident(old: Plain, floors: Plain) -> Incident:
    causes = [
        {
            "detector": "shares" if cause["detector"] in _SHARES else cause["detector"],
            "alert": [old["kind"], cause["slice"], _alert_name(cause, floors)],
            "description": _description(cause["description"], old),
        }
        for cause in old["causes"]
    ]
    later = {"pocket": None, "confusions": (), "new_traffic": (), "next_look": 0, "before": None}
    opening = _description(old["opening"], old)
    return converted(old | later | {"accepted": (), "opening": opening, "causes": causes}, Incident)


def _alert_name(cause: Plain, floors: Plain) -> str:
    is_floor = cause["detector"] == Floors.name
    return format_2_rates.floor_name(cause["name"], floors) if is_floor else str(cause["name"])


def _description(old: Plain, incident: Plain) -> Plain:
    found: dict[str, Any] = old["explanation"] | {"onset": old["onset"]}
    if "now" in found:
        found["f1"] = converted(_LATER_FIGURES | found, F1Change)
    if "floor" in found:
        found["floor"] = {"average": None, "class": None} | found["floor"]
    if "low_confidence" in found:
        found["low_confidence"] = {"under": None} | found["low_confidence"]
    why = converted(found, Explanation)
    # A ticket's features say the same, and can be shown without their values.
    summary = "" if incident["kind"] == "data_quality" else old["summary"]
    lead = summary.removesuffix(wording.narration(why)).strip()
    return {"explanation": why, "lead": lead, "summary": summary}
