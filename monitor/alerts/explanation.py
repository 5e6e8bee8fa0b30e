"""Why an alert fired, as data. `wording` has all that is said of it.

The names of the fields are the keys of the report, and checkpoints store them too.
"""

from typing import Any, Literal

import msgspec
import numpy as np

Blame = Literal["model", "traffic", "both", "unknown"]
Figure = Literal["F1", "precision", "recall"]


class _Part(msgspec.Struct, frozen=True, rename={"class_name": "class"}):
    pass


class Level(_Part, frozen=True):
    """The headline scores of the baseline, or of the labels since the onset."""

    f1: float | None
    interval: list[float] | None
    micro_f1: float | None
    precision: float | None
    recall: float | None
    n: int


class ClassLoss(_Part, frozen=True):
    class_name: str
    share_of_loss: float
    f1_before: float | None
    f1_now: float | None
    precision_before: float | None
    precision_now: float | None
    recall_before: float | None
    recall_now: float | None
    support: int


class SegmentLoss(_Part, frozen=True):
    segment: str
    segment_value: str
    share_of_loss: float
    share_of_labels: float
    f1_before: float | None
    f1_now: float | None


class Confusion(_Part, frozen=True):
    truth: str
    predicted: str
    count: int
    expected: float


class Growth(_Part, frozen=True):
    """Of a share of the labels."""

    share_before: float
    share_now: float


class SegmentShift(Growth, frozen=True):
    segment: str
    segment_value: str


class Shift(Growth, frozen=True):
    of: str
    """`labels` or `predictions`, for a class; or `segments`."""
    name: str


class OodShift(Growth, frozen=True):
    inside_f1_before: float | None
    inside_f1_now: float | None
    inside_held: bool


class F1Change(_Part, frozen=True):
    """The baseline against the labels since an onset."""

    before: Level
    now: Level
    reweighted_f1: float | None
    """At the baseline's mix of classes."""
    cause: Blame | None
    segment_shift: SegmentShift | None
    shifts: list[Shift]
    """What changed beside F1, whether or not it is the cause."""
    ood: OodShift | None
    unserved_share: float
    unanswered: Growth | None
    whole_model: bool
    classes: list[ClassLoss]
    segments: list[SegmentLoss]
    confusions: list[Confusion]
    new_versions: list[str]
    fallen_versions: list[str]
    may_be_judge: bool

    def reported(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        if self.unanswered is None:
            del fields["unanswered"]
        if not self.may_be_judge:
            del fields["may_be_judge"]
        return fields


class Trigger(_Part, frozen=True):
    """The stream that crossed, and the F1 that it was held to. The pool has no class."""

    segment: str
    segment_value: str
    class_name: str | None
    limit_f1: float


class Floor(_Part, frozen=True):
    figure: Figure
    at: float
    average: Literal["class", "micro", "macro"] | None
    """None where a release stored the incident without it."""
    class_name: str | None


class DailyF1(_Part, frozen=True):
    mean: float
    deviation: float


class Recurring(_Part, frozen=True):
    """Its figures are a class's F1, or else micro F1. Its times are UTC."""

    every: str
    """`day` or `week`."""
    start: str
    end: str
    times: int
    class_name: str | None
    f1_before: float
    f1_now: float


class Weakness(_Part, frozen=True):
    average: str
    """`micro F1`, a binary model's `F1`, or `macro F1` over the classes that the value has."""
    f1: float
    rest_f1: float
    n: int


class Move(_Part, frozen=True):
    before: float
    now: float


class ClassShare(Move, frozen=True):
    class_name: str


class SegmentShare(Move, frozen=True):
    segment: str
    segment_value: str


class LowConfidence(Move, frozen=True):
    under: float | None
    """The score below which a prediction is unsure, as a share of the score's range."""


class Gap(_Part, frozen=True):
    rate: str
    groups: dict[str, float]
    """The one that has it lowest, and the one that has it highest."""


class Agreement(Move, frozen=True):
    source: str
    trusted_source: str
    audits: int


class AuditedScore(_Part, frozen=True):
    """Since the onset, with a judge's labels corrected by the audits."""

    figure: Figure
    value: float
    interval: list[float]
    test_f1: float | None


class Estimate(_Part, frozen=True):
    now: float
    floor: float


class LateLabels(_Part, frozen=True):
    age_seconds: int
    """From the first predictions that it is about to the labels that showed it."""
    tested: Literal["by_arrival", "by_prediction", "at_maturity", "not_yet"]
    """With `by_arrival`, the onset is that of labels, and the trouble began so much earlier."""


class Condition(_Part, frozen=True):
    """On a segment or a feature. It has one of the three, or none where values are withheld."""

    name: str
    value: str | None = None
    above: float | None = None
    at_most: float | None = None
    is_feature: bool = False

    def reported(self) -> dict[str, Any]:
        given = {"value": self.value, "above": self.above, "at_most": self.at_most}
        found = {key: value for key, value in given.items() if value is not None}
        return {"name": self.name, **found} if found else {"name": self.name, "value": None}


class Pocket(_Part, frozen=True):
    """The part of the traffic that holds a loss. Its figures are from the sample."""

    conditions: tuple[Condition, ...]
    figure: str
    f1_inside: float | None
    f1_inside_before: float | None
    f1_outside: float | None
    f1_outside_before: float | None
    share: float
    """Of the labels since the onset."""
    n: int
    """How many of those the sample has."""


class TrafficGroup(_Part, frozen=True):
    """Events that are out of distribution, and alike."""

    share: float
    """Of all that are out."""
    predictions: dict[str, float]
    """The classes that the model answers most there, with their shares."""
    f1: float | None
    """Micro F1, where the headline is macro F1."""
    n: int
    labels: int
    """Among its `n` events in the sample."""
    examples: tuple[str, ...]


class Explanation(_Part, frozen=True):
    """A detector fills in what it has found. What it leaves out is in no report."""

    onset: int
    """The minute in which the evidence began."""
    f1: F1Change | None = None
    trigger: Trigger | None = None
    floor: Floor | None = None
    daily_f1: DailyF1 | None = None
    """The usual range that a decay has left."""
    pocket_errors: Move | None = None
    """The error rate of a pocket that opened a ticket by itself."""
    recurring: Recurring | None = None
    weakness: Weakness | None = None
    shares: list[ClassShare] | None = None
    low_confidence: LowConfidence | None = None
    segment_shares: list[SegmentShare] | None = None
    ood_share: Move | None = None
    estimated_f1: Move | None = None
    new_classes: list[str] | None = None
    new_class_count: int | None = None
    new_class_share: float | None = None
    gaps: list[Gap] | None = None
    late_labels: LateLabels | None = None
    agreement: Agreement | None = None
    audited: AuditedScore | None = None
    estimated_floor: Estimate | None = None

    @property
    def is_outage(self) -> bool:
        """Whether its onset and its figures go by the time of the predictions."""
        return self.late_labels is not None and self.late_labels.tested == "by_prediction"

    @property
    def began(self) -> int:
        """The minute of the first predictions that it is about."""
        if self.late_labels is None or self.late_labels.tested != "by_arrival":
            return self.onset
        return self.onset - self.late_labels.age_seconds // 60

    def reported(self) -> dict[str, Any]:
        fields = msgspec.to_builtins(
            msgspec.structs.replace(self, f1=None), enc_hook=np.generic.item
        )
        found = {
            key: value for key, value in fields.items() if value is not None and key != "onset"
        }
        return (self.f1.reported() if self.f1 else {}) | found
