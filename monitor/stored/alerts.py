"""What is stored of a model's incidents, and of the parts that several detectors are made of."""

from typing import Any

from monitor.arrays import Bools, Floats, Ints
from monitor.stored.base import Stored
from monitor.stored.counts import StoredCounts, StoredMinuteCounts
from monitor.stored.features import StoredFeatureChange

StoredExample = tuple[
    str | None, float, str | None, str, float | None, tuple[tuple[str, str], ...], tuple[str, ...]
]
"""Its id, time, prediction, label, score, segments and classes."""


class StoredDescription(Stored):
    onset: int
    summary: str
    explanation: dict[str, Any]
    """As the report shows it."""


class StoredCause(Stored):
    detector: str
    slice: tuple[str, str]
    name: str
    description: StoredDescription


class StoredIncident(Stored):
    kind: str
    slice: tuple[str, str]
    opened: float
    opening: StoredDescription
    causes: list[StoredCause]
    slices: list[tuple[str, str]]
    resolved: float | None
    resolution: str | None
    note: str | None
    features: list[StoredFeatureChange]
    examples: list[StoredExample]


class StoredAlerts(Stored):
    detectors: dict[str, Any]
    """By each detector's name, its own struct. It is read as plain data, and checked in `load`."""
    open_incidents: list[StoredIncident]
    resolved_incidents: list[StoredIncident]


class StoredReferenceCounts(Stored):
    baseline: StoredCounts
    pending: StoredCounts
    by_slice: StoredCounts
    pending_by_slice: StoredCounts
    recent: StoredMinuteCounts
    latest_minute: int
    compact_size: int


class StoredCusums(Stored):
    evidence: Floats
    since: Ints
    last_trial: Ints
    trigger: Ints
    trigger_rank: Floats
    began: Ints
    recovery: Floats
    next_report: Floats


class StoredLevel(Stored):
    first_minute: Ints
    armed: Bools
    frozen: Bools
    given: Floats
    is_strict: Bools
    labels: Floats
    errors: Floats
    trials: Floats
    pending_labels: Floats
    pending_errors: Floats
    pending_trials: Floats
    labels_at_fit: Floats
    upper: Floats
    healthy: Floats
    dispersion: Floats


class StoredDispersion(Stored):
    labels: Floats
    has_last_block: Bools
    block_errors: Floats
    block_trials: Floats
    last_errors: Floats
    last_trials: Floats
    errors_squared: Floats
    errors_by_trials: Floats
    trials_squared: Floats
    pair_trials: Floats
    observed: Floats
    expected: Floats


class StoredDesign(Stored):
    errors: Floats
    trials: Floats
    error_excess: Floats
    trial_excess: Floats
    effect: Floats


class StoredVolume(Stored):
    minutes: Floats
    log_sum: Floats
    usual: Floats


class StoredSeasonality(Stored):
    first_minute: Ints
    today: StoredCounts
    earlier: StoredCounts
    table_ids: Ints
    upper: Floats
    usual: Floats


class StoredBaseline(Stored):
    level: StoredLevel
    dispersion: StoredDispersion
    design: StoredDesign
    volume: StoredVolume
    hours: StoredSeasonality
    allowance: Floats


class StoredScanner(Stored):
    lines: Ints
    """The row and stream of each entry in the arrays that go by line."""
    baseline: StoredBaseline
    cusums: StoredCusums
    follows: Bools
    first_minute: int | None
    last_minutes: Ints
    fitted_day: int
    past_reference: bool
