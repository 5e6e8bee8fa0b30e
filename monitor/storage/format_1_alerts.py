"""One model's detectors and incidents, from format 1 to format 2."""

import numpy as np

from monitor.arrays import Ints
from monitor.storage.format_1_scanner import (
    FN,
    LABELED,
    MEASURE_SHIFT,
    SLICE_SHIFT,
    Plain,
    migrate_cusums,
    migrate_scanner,
    no_counts,
    squared_differences,
)

# By a cause's name up to any colon: its detector, and what it says. Format 1 has the words of an
# incident's first cause only, so the others get these.
_CAUSES = {
    "baseline": ("f1_drop", "F1 is below its baseline."),
    "class_mix": ("f1_drop", "The mix of true classes changed."),
    "floor": ("floors", "F1 is below a floor."),
    "prediction_mix": ("prediction_mix", "The mix of predictions changed."),
    "confidence": ("confidence", "Predictions with low confidence rose."),
    "labels": ("new_labels", "Labels have classes that the baseline never saw."),
    "predictions": ("new_predictions", "Predictions have classes that the baseline never saw."),
    "groups": ("fairness", "Two groups are further apart than the limit."),
}
_TICKET, _PAGE = 2, 3
_DETAILS_OF_ONE_CAUSE = {"shares", "low_confidence"}


def migrate_alerts(alerts: Plain, slices: list[list[str]]) -> Plain:
    incidents, confidence = alerts["incidents"], alerts["confidence"]
    return {
        "detectors": {
            "f1_drop": _f1_drop(alerts["drops"], incidents["open"], slices),
            "prediction_mix": _shares(alerts["mix"]),
            "confidence": _shares(confidence) | {k: confidence[k] for k in ("cut", "two_sided")},
            "new_predictions": _new_classes(alerts["new_predictions"]),
            "floors": _floors(alerts["floors"]),
            "new_labels": _new_classes(alerts["new_labels"]),
            "fairness": _fairness(alerts["disparity"]),
        },
        "open_incidents": [_incident(incident) for incident in incidents["open"]],
        "resolved_incidents": [_incident(old) | {"causes": []} for old in incidents["resolved"]],
    }


def _incident(incident: Plain) -> Plain:
    opening = {key: incident.pop(key) for key in ("onset", "summary", "explanation")}
    shared = {k: v for k, v in opening["explanation"].items() if k not in _DETAILS_OF_ONE_CAUSE}
    causes: list[Plain] = []
    for name in incident["causes"]:
        detector, summary = _CAUSES[name.partition(":")[0]]
        later = {"onset": opening["onset"], "summary": summary, "explanation": shared}
        description = later if causes else opening
        causes.append(
            {
                "detector": detector,
                "slice": incident["slice"],
                "name": name,
                "description": description,
            }
        )
    return incident | {
        "opening": opening,
        "causes": causes,
        "slices": [incident["slice"]],
        "note": None,
        "features": [],
        "examples": [],
    }


def _f1_drop(watch: Plain, open_incidents: list[Plain], slices: list[list[str]]) -> Plain:
    policy, learned = watch["verdicts"], _learned(watch["memory"])
    state = policy["state"]
    ticketed = [ticket["slice"] for ticket in open_incidents if "class_mix" in ticket["causes"]]
    is_listed = np.array([name in ticketed for name in slices[: len(state)]], np.bool_)
    policy["has_ticket"] = is_listed & (state >= _TICKET)
    policy["is_gone"] = np.zeros(len(state), np.bool_)
    policy["key"] = np.where(state == _PAGE, np.arange(len(state)), 0)

    keys, values = learned["keys"], learned["values"]
    versions = np.flatnonzero(watch["detector"]["bounds"]["follows"])
    is_own = ~np.isin(keys >> SLICE_SHIFT, versions)
    baseline = {"keys": keys[is_own], "values": values[is_own]}
    measures = keys >> MEASURE_SHIFT & 63
    is_f1 = (measures >= LABELED) & (measures <= FN)
    by_slice = _summed(keys[is_f1] >> MEASURE_SHIFT << MEASURE_SHIFT, values[is_f1])

    scanner = migrate_scanner(watch["detector"], baseline)
    cusums = scanner["cusums"]
    cusums["began"] = np.where(policy["onset"] > 0, policy["onset"], cusums["began"])
    reference = _reference(watch["memory"]) | {"baseline": baseline, "by_slice": by_slice}
    return {"scanner": scanner, "policy": policy, "reference": reference}


def _shares(watch: Plain) -> Plain:
    scanner = migrate_scanner(watch["detector"])
    place = "baseline" if scanner["baseline"]["level"]["armed"].any() else "pending"
    reference = _reference(watch["memory"]) | {place: _learned(watch["memory"])}
    return {"scanner": scanner, "reference": reference}


def _reference(memory: Plain) -> Plain:
    """With no baseline yet."""
    return {
        name: no_counts() for name in ("baseline", "pending", "by_slice", "pending_by_slice")
    } | {
        "recent": memory["recent"],
        "latest_minute": memory["now"],
        "compact_size": memory["compact_size"],
    }


def _learned(memory: Plain) -> Plain:
    parts = memory["settled"], memory["unsettled"]
    return _summed(*(np.concatenate([part[name] for part in parts]) for name in ("keys", "values")))


def _summed(keys: Ints, values: Ints) -> Plain:
    distinct, index = np.unique(keys, return_inverse=True)
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, index, values)
    return {"keys": distinct[sums != 0], "values": sums[sums != 0]}


def _new_classes(watch: Plain) -> Plain:
    old = watch["cusums"]
    rates = {name: float(old[name].sum()) for name in ("limit", "healthy")}
    cusums = migrate_cusums(old)
    if not len(cusums["trigger"]):
        cusums = {name: np.zeros((1, *arr.shape[1:]), arr.dtype) for name, arr in cusums.items()}
    # Its one stream has the rank 1 now.
    cusums["trigger_rank"] = np.where(cusums["trigger"] > 0, 1.0, 0.0)
    return watch | rates | {"cusums": cusums, "reported": np.zeros(0, np.int64)}


def _floors(watch: Plain) -> Plain:
    rates = {key: migrate_scanner(old, is_floor=True) for key, old in watch["detectors"].items()}
    macro = {key: _macro_floor(old) for key, old in watch["macro"].items()}
    return {"rates": rates, "macro": macro, "carried": {}}


def _macro_floor(old: Plain) -> Plain:
    observed, expected = map(float, squared_differences(old["moments"]))
    return {
        "running": old["running"],
        "marks": [[mark["block"], mark["minute"], mark["running"]] for mark in old["marks"]],
        "block_labels": old["labels"] if old["in_block"] else None,
        "labels": old["events"],
        "last_block": old["last_block"].tolist(),
        "observed": observed,
        "expected": expected,
        "is_open": old["open_span"] > 0,
        "opened_at": old["opened_at"],
        "onset": old["onset"],
        "excess": 0.0,
    }


def _fairness(watch: Plain) -> Plain:
    hits, trials = np.moveaxis(watch["shares"], -1, 0)
    shares = {"hits": hits, "trials": trials, "hit_squares": hits, "trial_squares": trials}
    return shares | {"labels": watch["labels"], "gaps": watch["open"]}
