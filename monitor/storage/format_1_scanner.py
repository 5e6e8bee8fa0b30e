"""A detector's baseline and evidence, from format 1 to format 2.

The level, its bounds and the dispersion carry over. Format 1 has no counts by hour, so the hours
are learned afresh, and the daily and weekly swings that stood in for them are left behind.
"""

from typing import Any

import numpy as np

from monitor.arrays import Floats

Plain = dict[str, Any]
# A key of format 1 has a slice, a measure, a class and a detail at these bits.
SLICE_SHIFT, MEASURE_SHIFT, _CLASS_SHIFT = 42, 36, 18
_ROW_SHIFT = 18
_DESIGN = "errors", "trials", "error_excess", "trial_excess", "effect"
LABELED, _TP, _FP, FN = 2, 3, 4, 5


def no_counts() -> Plain:
    return {"keys": np.zeros(0, np.int64), "values": np.zeros(0, np.int64)}


def migrate_scanner(
    detector: Plain, shown: Plain | None = None, *, is_floor: bool = False
) -> Plain:
    """`shown` is the F1 baseline as the report had it. From now on that is the one tested."""
    old, cusums, bounds = detector["baseline"], detector["cusums"], detector["bounds"]
    errors, trials = np.moveaxis(old["totals"], -1, 0)
    labels, armed = old["events"], old["events_at_fit"] > 0
    if shown is not None:
        labels, errors, trials = _f1_streams(shown, *errors.shape)
    last_minute = int(detector["last_minutes"].max(initial=0))
    first_minute = np.where(armed, old["armed_at"], np.where(labels > 0, last_minute, 0))
    level = {
        "first_minute": first_minute,
        "armed": armed,
        "frozen": old["frozen"],
        "given": np.zeros(len(armed)),
        "is_strict": np.zeros(len(armed), np.bool_),
        "labels_at_fit": old["events_at_fit"],
        "upper": cusums["limit"] if is_floor else bounds["upper"],
        "healthy": cusums["healthy"],
        "dispersion": cusums["dispersion"],
    }
    for name, counts in {"labels": labels, "errors": errors, "trials": trials}.items():
        is_armed = armed if counts.ndim == 1 else armed[:, None]
        level[name] = np.where(is_armed, counts, 0.0)
        level[f"pending_{name}"] = np.where(is_armed, 0.0, counts)
    by_row, no_table = np.zeros(len(armed)), np.zeros((0, 168))
    hours: Plain = {
        "first_minute": np.zeros(len(armed), np.int64),
        "table_ids": np.zeros(0, np.int64),
    }
    hours |= {"today": no_counts(), "earlier": no_counts(), "upper": no_table, "usual": no_table}
    rows, streams = np.indices(errors.shape)
    return {
        "lines": (rows << _ROW_SHIFT | streams).ravel(),
        "baseline": {
            "level": _by_line(level),
            "dispersion": _by_line(_dispersion(old)),
            "design": dict.fromkeys(_DESIGN, np.zeros(errors.size)),
            "volume": dict.fromkeys(("minutes", "log_sum", "usual"), by_row),
            "hours": hours,
            "allowance": by_row,
        },
        "cusums": migrate_cusums(cusums),
        "follows": bounds["follows"],
        "first_minute": int(first_minute[first_minute > 0].min()) if first_minute.any() else None,
        "last_minutes": detector["last_minutes"],
        "fitted_day": last_minute // 1440,
        "past_reference": bool(bounds["past_reference"].any()),
    }


def migrate_cusums(old: Plain) -> Plain:
    trigger = old["lead"]
    rank, began = np.zeros(len(trigger)), np.zeros(len(trigger), np.int64)
    for row in np.flatnonzero(trigger).tolist():
        rank[row] = old["rank"][row, trigger[row] - 1]
        began[row] = old["since"][row, old["evidence"][row].max(axis=1).argmax()]
    kept = {name: old[name] for name in ("evidence", "since", "recovery", "next_report")}
    kept["last_trial"] = old["since"].copy()
    return _by_line(kept) | {"trigger": trigger, "trigger_rank": rank, "began": began}


def _by_line(arrays: Plain) -> Plain:
    """Format 1 has a table of rows and streams, and each place in it becomes a line."""
    return {
        name: array.reshape(-1, *array.shape[2:]) if array.ndim > 1 else array
        for name, array in arrays.items()
    }


def squared_differences(moments: Floats) -> tuple[Floats, Floats]:
    """Those of adjacent blocks as observed, and as independent errors would have had them."""
    errors_squared, product, trials_squared, errors, trials = np.moveaxis(moments, -1, 0)
    rate = errors / np.maximum(trials, 1e-9)
    observed = errors_squared - 2 * rate * product + rate**2 * trials_squared
    return observed, 2 * rate * (1 - rate) * trials


def _dispersion(old: Plain) -> Plain:
    block_errors, block_trials = np.moveaxis(old["totals"] - old["block_start"], -1, 0)
    last_errors, last_trials = np.moveaxis(old["last_block"], -1, 0)
    observed, expected = squared_differences(old["moments"])
    pending = "errors_squared", "errors_by_trials", "trials_squared", "pair_trials"
    return dict.fromkeys(pending, np.zeros(observed.shape)) | {
        "labels": old["events"],
        "has_last_block": old["blocks"] > 0,
        "block_errors": block_errors,
        "block_trials": block_trials,
        "last_errors": last_errors,
        "last_trials": last_trials,
        "observed": observed,
        "expected": expected,
    }


def _f1_streams(counts: Plain, rows: int, streams: int) -> tuple[Floats, Floats, Floats]:
    """Labels by slice, and errors and trials by slice and class, with the pool in place 0."""
    keys = counts["keys"]
    slices, measures = keys >> SLICE_SHIFT, keys >> MEASURE_SHIFT & 63
    classes = keys >> _CLASS_SHIFT & (1 << _CLASS_SHIFT) - 1
    kept = (measures <= FN) & (slices < rows) & (classes < streams)
    table = np.zeros((FN + 1, rows, max(streams, 1)))
    np.add.at(table, (measures[kept], slices[kept], classes[kept]), counts["values"][kept])
    right, errors = table[_TP], table[_FP] + table[FN]
    right[:, 0], errors[:, 0] = right.sum(axis=1), errors.sum(axis=1) / 2
    return table[LABELED, :, 0], errors[:, :streams], (right + errors)[:, :streams]
