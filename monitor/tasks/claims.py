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
from monitor.counts.sparse import Counts
from monitor.events.columns import Column, Events, Value
from monitor.scores.classes import ClassTable
from monitor.scores.intervals import wilson
from monitor.tasks.base import Estimate, Malformed, Scores, share
from monitor.tasks.structured import Cell, Comparison, Structured, as_list, remembered

ENTAILED, NEUTRAL, CONTRADICTED = range(3)
CRITICAL, CITABLE, CITED, CITATIONS, SUPPORTING, ANSWERS = range(3, 9)
_VERDICTS = {
    **dict.fromkeys(("entailed", "entailment", "supported"), ENTAILED),
    **dict.fromkeys(("neutral", "unsupported"), NEUTRAL),
    **dict.fromkeys(("contradicted", "contradiction", "refuted"), CONTRADICTED),
}


class Claim(NamedTuple):
    kind: str
    verdict: int
    critical: bool
    citations: tuple[bool, ...] | None
    """Whether each one supports the claim."""


class Claims(Structured[tuple[Claim, ...] | Value]):
    name = "claims"
    average = "micro"

    def complete(self, events: Events, own: Bools) -> Events:
        """The judged claims may come as the label or as the prediction."""
        both = Column.concat([events.label, events.prediction])
        label, prediction = np.split(both.codes, 2)
        unlabeled = (own & (label == 0)).nonzero()[0]
        is_list = events.prediction[unlabeled].mapped(lambda value: as_list(value) is not None)
        label[unlabeled[is_list == 1]] = prediction[unlabeled[is_list == 1]]
        prediction = np.where(own & (prediction == 0), label, prediction)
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
            raise Malformed("has a claim whose verdict is not entailed, neutral or contradicted")
        citations = claim.get("citations")
        if citations is not None:
            if not isinstance(citations, list):
                raise Malformed("has a claim whose citations are not a list")
            citations = tuple(self._supports(citation, verdict) for citation in citations)
        kind = "claim" if claim.get("type") is None else self.class_of(claim["type"])
        critical = str(claim.get("severity")).strip().lower() == "critical"
        return Claim(kind, verdict, critical, citations)

    def _verdict(self, raw: Any) -> int | None:
        return _VERDICTS.get(self.spell(raw.strip()).lower()) if isinstance(raw, str) else None

    def _supports(self, citation: Any, claim_verdict: int) -> bool:
        if isinstance(citation, dict):
            citation = citation.get("supports", citation.get("verdict"))
            if not isinstance(citation, bool | None) and self._verdict(citation) is None:
                raise Malformed("has a citation whose `supports` is not true, false or a verdict")
        if isinstance(citation, bool):
            return citation
        # A citation that was not judged by itself takes its claim's verdict.
        verdict = self._verdict(citation)
        return (claim_verdict if verdict is None else verdict) == ENTAILED

    def predicted_classes(self, prediction: object) -> Iterable[str]:
        return ()

    def compare(self, label: Any, prediction: object) -> Comparison:
        cells: list[Cell] = []
        totals = [0] * (ANSWERS + 1)
        for kind, verdict, critical, citations in label:
            measures = [Measure.TP] if verdict == ENTAILED else [Measure.FP, Measure.FN]
            cells += [(measure, kind, 0, 1) for measure in measures]
            totals[verdict] += 1
            totals[CRITICAL] += critical and verdict != ENTAILED
            if citations is not None:
                totals[CITABLE] += 1
                totals[CITED] += any(citations)
                totals[CITATIONS] += len(citations)
                totals[SUPPORTING] += sum(citations)
        totals[ANSWERS] = int(bool(label))
        cells += [(Measure.TASK, None, detail, n) for detail, n in enumerate(totals)]
        return totals[ENTAILED] == len(label), cells, [totals[ENTAILED] / max(len(label), 1)]

    def headline(self, table: ClassTable, classes: Sequence[str], known: int = 0) -> Estimate:
        pooled = table.pooled()
        ends = wilson(pooled.tp, pooled.support)
        return Estimate(float(pooled.recall()[0]), *(float(end[0]) for end in ends))

    def own_scores(self, counts: Counts, table: ClassTable, classes: Sequence[str]) -> Scores:
        totals = counts.by_detail(Measure.TASK, ANSWERS + 1).tolist()
        n = sum(totals[:CRITICAL])
        claims = {
            "n": n,
            "supported": share(totals[ENTAILED], n),
            "supported_per_answer": share(counts.sums(Measure.TASK_SUMS, 1)[0], totals[ANSWERS]),
            "hallucination_rate": share(n - totals[ENTAILED], n),
            "contradiction_rate": share(totals[CONTRADICTED], n),
            "critical_error_rate": share(totals[CRITICAL], n),
            "citation_precision": share(totals[SUPPORTING], totals[CITATIONS]),
            "citation_recall": share(totals[CITED], n) if totals[CITABLE] else None,
        }
        return {"claims": claims}
