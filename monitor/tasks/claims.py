"""A generated answer's claims, each already judged. The monitor only counts the verdicts.

A supported claim is a true positive of its type, and any other is both a false positive and a
false negative. F1 is then the share supported, so windows and detectors need nothing special.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from monitor.arrays import Bools
from monitor.counts.cells import Measure
from monitor.events.columns import Column, Events, Value
from monitor.names import class_name
from monitor.scores.classes import Amount, ClassCounts
from monitor.scores.intervals import BoundedScores, recall_interval
from monitor.tasks.base import Malformed
from monitor.tasks.contributions import Contributions
from monitor.tasks.structured import Judgment, Structured, as_list, remembered

# The details of `Measure.TASK`, and the one sum of `Measure.TASK_SUMS`.
ENTAILED, NEUTRAL, CONTRADICTED = range(3)
CRITICAL, CITABLE, CITED, CITATIONS, SUPPORTING, ANSWERS = range(3, 9)
SHARE_ENTAILED = 0
_VERDICTS = {
    **dict.fromkeys(("entailed", "entailment", "supported"), ENTAILED),
    **dict.fromkeys(("neutral", "unsupported"), NEUTRAL),
    **dict.fromkeys(("contradicted", "contradiction", "refuted"), CONTRADICTED),
}


class Claim(NamedTuple):
    """One judged claim. Its kind is its class."""

    kind: str
    verdict: int
    critical: bool
    citations: tuple[bool, ...] | None
    """Whether each one supports the claim."""


class Claims(Structured[tuple[Claim, ...] | Value]):
    """The label is the list of judged claims, and the headline is the share supported."""

    name = "claims"
    average = "micro"
    headline_name, has_classes = "Supported share", False
    needs_prediction = False

    def complete(self, events: Events, rows: Bools) -> Events:
        """The judged claims may come as the label or as the prediction."""
        both = Column.concat([events.label, events.prediction])
        label, prediction = np.split(both.codes, 2)
        unlabeled = (rows & (label == 0)).nonzero()[0]
        is_list = events.prediction[unlabeled].mapped(lambda value: as_list(value) is not None)
        label[unlabeled[is_list == 1]] = prediction[unlabeled[is_list == 1]]
        prediction = np.where(rows & (prediction == 0), label, prediction)
        return replace(
            events, label=Column(label, both.names), prediction=Column(prediction, both.names)
        )

    def parse(self, value: Value) -> Value:
        """The answer itself can be anything."""
        return value

    @remembered
    def parse_label(self, value: Value) -> tuple[Claim, ...]:
        if (claims := as_list(value)) is None:
            raise Malformed("must be a list of claims")
        return tuple(map(self._claim, claims))

    def _claim(self, raw: Any) -> Claim:
        claim = raw if isinstance(raw, dict) else {"verdict": raw}
        if (verdict := self._verdict(claim.get("verdict"))) is None:
            raise Malformed(
                "has a claim whose verdict is not entailed, neutral or contradicted; "
                "`aliases` can map it to one, such as {1: entailed, 0: neutral}"
            )
        citations = claim.get("citations")
        if citations is not None:
            if not isinstance(citations, list):
                raise Malformed("has a claim whose citations are not a list")
            citations = tuple(self._supports(citation, verdict) for citation in citations)
        kind = "claim" if claim.get("type") is None else self.class_of(claim["type"])
        critical = str(claim.get("severity")).strip().lower() == "critical"
        return Claim(kind, verdict, critical, citations)

    def _verdict(self, raw: Any) -> int | None:
        name = class_name(raw) if isinstance(raw, str | int | float) else None
        return _VERDICTS.get(self.spell(name).lower()) if name else None

    def _supports(self, citation: Any, claim_verdict: int) -> bool:
        if is_judged := isinstance(citation, dict):
            citation = citation.get("supports", citation.get("verdict"))
            if not isinstance(citation, bool | None) and self._verdict(citation) is None:
                raise Malformed("has a citation whose `supports` is not true, false or a verdict")
        if isinstance(citation, bool):
            return citation
        # A citation that was not judged by itself takes its claim's verdict.
        # A number alone is a footnote's, even where `aliases` make numbers verdicts.
        verdict = self._verdict(citation) if is_judged or isinstance(citation, str) else None
        return (claim_verdict if verdict is None else verdict) == ENTAILED

    def predicted_classes(self, prediction: object) -> Iterable[str]:
        return ()

    def classes_in_label(self, label: Value) -> Iterable[str]:
        return {claim.kind for claim in self.parse_label(label)}

    def compare(self, label: Any, prediction: object, adds: Contributions) -> Judgment:
        claims: tuple[Claim, ...] = label
        totals = [0] * (ANSWERS + 1)
        for claim in claims:
            totals[claim.verdict] += 1
            if claim.verdict == ENTAILED:
                adds.add(Measure.TP, claim.kind)
            else:
                adds.add(Measure.FP, claim.kind)
                adds.add(Measure.FN, claim.kind)
                if claim.critical:
                    totals[CRITICAL] += 1
            if claim.citations is not None:
                totals[CITABLE] += 1
                totals[CITATIONS] += len(claim.citations)
                if supporting := claim.citations.count(True):
                    totals[CITED] += 1
                    totals[SUPPORTING] += supporting
        if claims:
            totals[ANSWERS] = 1
        for detail, total in enumerate(totals):
            adds.add(Measure.TASK, detail=detail, count=total)
        return totals[ENTAILED] == len(claims), [totals[ENTAILED] / max(len(claims), 1)]

    def headlines(
        self, table: ClassCounts, classes: Sequence[str], known: Amount = 0
    ) -> BoundedScores:
        pooled = table.pooled()
        return BoundedScores(pooled.recall(), *recall_interval(pooled))
