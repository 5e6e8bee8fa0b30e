"""Whether one version of a model should replace another."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import combinations, groupby
from statistics import NormalDist
from typing import Any

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.counts.cells import WHOLE_MODEL, Measure
from monitor.counts.sparse import Counts
from monitor.counts.weights import has_weights, weighed
from monitor.events.times import iso
from monitor.metrics.withheld import Withheld, has_negative_labels
from monitor.names import VERSION
from monitor.scores.classes import ClassTable, defined
from monitor.scores.difference import Difference, Discord, Sample, difference, latest_alike
from monitor.tasks import versions
from monitor.tasks.base import class_table
from monitor.view import rejected
from monitor.view.model import ModelView
from monitor.view.traffic_split import UnevenSplit, uneven_split, wrong_and_right

_LISTED, _MOST_VERSIONS = 5, 4
_FEWEST_IN_SEGMENT, _CLEAR_Z = 30, 3.0
_PAIRED_SHARE = 0.8
_CLASS_BY_CHANCE, _SEGMENT_BY_CHANCE = 0.01, 0.0005
"""How often one look may name any that does not differ. A segment reads as the one to blame."""


class Verdict(StrEnum):
    PROMOTE = "promote"
    ROLL_BACK = "roll_back"
    UNDECIDED = "undecided"


class NoSuchVersion(LookupError):
    """Its text names the version, and those that there are."""


def headline_difference(view: ModelView, strata: list[tuple[Counts, Counts]]) -> Difference | None:
    """Each stratum has the counts of two slices, as if each were the whole model."""

    def sample(counts: Counts) -> Sample:
        table = _scored_cells(view, class_table(counts, len(view.classes)))
        return Sample(table, float(weighed(counts).by_class(Measure.LABELED, 1)[0]))

    samples = [(sample(one), sample(other)) for one, other in strata]
    usable = [pair for pair in samples if min(side.weight for side in pair) > 0]
    return difference(usable, _overlap(view))


def _scored_cells(view: ModelView, table: ClassTable) -> ClassTable:
    if view.task.average == "binary":
        return table.only(view.task.positive_code(view.classes))
    return table if view.task.average == "macro" else table.pooled()


def _overlap(view: ModelView) -> float:
    """One mistake is a miss and a false alarm, and a list can hold several at once."""
    if view.task.single_label:
        return 1 if view.task.average == "binary" else 2
    labels = view.state.overall.label_total.of_whole_model()
    items = labels.total(Measure.TP) + labels.total(Measure.FN)
    return 2 * max(items / max(labels.total(Measure.LABELED), 1), 1)


@dataclass(frozen=True)
class VersionComparison:
    view: ModelView
    candidate: str
    against: str
    margin: float
    is_of_files: bool = False
    """Then what was rejected with no name on it may be the candidate's, and no other team's."""

    def __post_init__(self) -> None:
        known = [self.view.slices[code][1] for code in self.view.context.versions]
        for version in (self.candidate, self.against):
            if version not in known:
                has = ", ".join(sorted(known)[:20]) or "none"
                raise NoSuchVersion(
                    f"model {self.view.name!r} has no version {version!r}; it has {has}"
                )

    @cached_property
    def _codes(self) -> list[int]:
        return [self.view.slices.index((VERSION, name)) for name in (self.candidate, self.against)]

    @property
    def is_shadow(self) -> bool:
        """Whether the candidate is one, and so has nothing to be rolled back from."""
        return self.view.context.is_shadow(self._codes[0])

    @cached_property
    def period(self) -> tuple[int, int] | None:
        """The first and last minute in which both had labels."""
        runs = self.view.state.version_counts.runs
        if not all(code in runs for code in self._codes):
            return None
        first, last = (
            max(runs[code].first for code in self._codes),
            min(runs[code].last for code in self._codes),
        )
        return (max(first, self._attempt_began), last) if first <= last else None

    @cached_property
    def _shared(self) -> dict[int, tuple[Counts, Counts]]:
        """The counts of each side, by the first minute of each stratum where both have labels."""
        one, other = self._codes
        strata = self.view.version_strata.items()
        sides = {start: (counts.of_slice(one), counts.of_slice(other)) for start, counts in strata}
        return {
            start: pair
            for start, pair in sides.items()
            if all(side.total(Measure.LABELED) > 0 for side in pair)
            if not any(map(has_negative_labels, pair))
        }

    @cached_property
    def _attempt_began(self) -> int:
        """A name that comes back clearly better or worse is another model. 0 if none has."""
        spells = groupby(self.view.version_strata, self._shared.__contains__)
        stints = [list(starts) for is_shared, starts in spells if is_shared]
        if len(stints) < 2:
            return 0
        differences = [
            headline_difference(self.view, [self._shared[start] for start in stint])
            for stint in stints
        ]
        first = latest_alike(differences)
        return stints[first][0] if first else 0

    @cached_property
    def _attempt(self) -> dict[int, Counts]:
        strata = self.view.version_strata.items()
        return {start: counts for start, counts in strata if start >= self._attempt_began}

    @cached_property
    def _together(self) -> list[Counts]:
        return [counts for start, counts in self._attempt.items() if start in self._shared]

    @cached_property
    def _strata(self) -> list[tuple[Counts, Counts]]:
        return [pair for start, pair in self._shared.items() if start in self._attempt]

    @cached_property
    def _totals(self) -> list[Counts]:
        return [Counts.sum(pair[side] for pair in self._strata) for side in (0, 1)]

    @cached_property
    def _duels(self) -> Any:
        """By outcome and class, with the candidate as the first version."""
        whole = Counts.sum(stratum.of_slice(WHOLE_MODEL) for stratum in self._attempt.values())
        classes, details, values = whole.measure(Measure.DUELS)
        outcomes = details - versions.duel_detail(*sorted([self.candidate, self.against]))
        is_pair = (outcomes >= 0) & (outcomes < versions.OUTCOMES_OF_DUEL)
        table = np.zeros((versions.OUTCOMES_OF_DUEL, len(self.view.classes)))
        table[outcomes[is_pair], classes[is_pair]] = np.maximum(values[is_pair], 0)
        if self.candidate > self.against:
            for one, other in (
                (versions.FIRST_HIT, versions.SECOND_HIT),
                (versions.FIRST_ALARMED, versions.SECOND_ALARMED),
            ):
                table[[one, other]] = table[[other, one]]
        return table

    @cached_property
    def is_paired(self) -> bool:
        """Duels keep no weights. Nor are they used if they leave out much of both versions."""
        fewer = min(side.total(Measure.LABELED) for side in self._totals)
        duels = self._duels[versions.DUELS].sum()
        return bool(not self._is_weighted and duels > _PAIRED_SHARE * fewer)

    @property
    def _is_weighted(self) -> bool:
        return any(has_weights(counts.keys) for counts in self._totals)

    @cached_property
    def tables(self) -> list[ClassTable]:
        """The candidate's and the other's, over the labels that are compared."""
        if not self.is_paired:
            return [class_table(side, len(self.view.classes)) for side in self._totals]
        hit, *only_hit, missed, alarmed, first_alarmed, second_alarmed, _ = self._duels
        return [
            ClassTable(hit + only_hit[side], alarmed + alarms, missed + only_hit[1 - side])
            for side, alarms in enumerate((first_alarmed, second_alarmed))
        ]

    @property
    def labels(self) -> list[int]:
        if self.is_paired:
            return [int(self._duels[versions.DUELS].sum())] * 2
        return [side.total(Measure.LABELED) for side in self._totals]

    @cached_property
    def _withheld(self) -> Withheld | None:
        """On labels for flagged events alone, the version that flags less would always win."""
        view, sides = self.view, {self.view.slices[code] for code in self._codes}
        reasons = view.withheld.distortions(view.longest_window) + view.withheld.unsettled
        return next((each for each in reasons if each.slices is None or sides & each.slices), None)

    @cached_property
    def difference(self) -> Difference | None:
        view = self.view
        if self._withheld:
            return None
        if not self.is_paired:
            return headline_difference(view, self._strata)
        duels = self._duels
        hits = duels[versions.FIRST_HIT] + duels[versions.SECOND_HIT]
        alarms = duels[versions.FIRST_ALARMED] + duels[versions.SECOND_ALARMED]
        apart = _scored_cells(view, ClassTable(hits, alarms, np.zeros(len(hits))))
        one, other = (Sample(_scored_cells(view, side), self.labels[0]) for side in self.tables)
        return difference(
            [(one, other)], _overlap(view), Discord(np.asarray(apart.tp), np.asarray(apart.fp))
        )

    @cached_property
    def _uneven_split(self) -> UnevenSplit | None:
        """Sampled labels follow what each version flags, and so cannot show what it was sent."""
        if not self.difference or self.is_paired or self._is_weighted:
            return None
        return uneven_split(self.view, self._together, self.candidate, self.against)

    @cached_property
    def interval(self) -> list[float] | None:
        """After an uneven split, it also holds what the difference would be on like traffic."""
        if not self.difference:
            return None
        low, high = self.difference.interval()
        if split := self._uneven_split:
            advantage = split.advantage(self.sides()[1]["f1"] or 0)
            low, high = max(low - max(advantage, 0), -1), min(high - min(advantage, 0), 1)
        return [low, high]

    @cached_property
    def _serving_instead(self) -> str | None:
        """If `against` has stopped, the version that the candidate would really replace."""
        view, (candidate, against) = self.view, self._codes
        runs = view.state.version_counts.runs
        if not view.has_stopped(against) or candidate not in runs:
            return None
        others = (code for code in runs if code != candidate and view.is_serving(code))
        older = (code for code in others if _on_trial(view, candidate, code) == candidate)
        return min((view.slices[code][1] for code in older), default=None)

    @property
    def _verdict_of_counts(self) -> Verdict:
        low, high = self.interval or (-1, 1)
        if low > -self.margin:
            return Verdict.PROMOTE
        return Verdict.ROLL_BACK if high < -self.margin else Verdict.UNDECIDED

    @cached_property
    def _too_many_rejected(self) -> str | None:
        """Rejects may flatter a side, so those of the side that would win are what matters."""
        snapshot, name = self.view.snapshot, self.view.name
        has_lost = self._verdict_of_counts == Verdict.ROLL_BACK
        of_winner = rejected.of_model(snapshot, name, self.against if has_lost else self.candidate)
        is_log_in_doubt = self.is_of_files and not has_lost
        return of_winner or (rejected.of_log(snapshot, name) if is_log_in_doubt else None)

    @property
    def verdict(self) -> Verdict:
        is_barred = self._serving_instead or self._too_many_rejected
        return Verdict.UNDECIDED if is_barred else self._verdict_of_counts

    @property
    def reason(self) -> str:
        new, old, margin = self.candidate, self.against, f"{self.margin:g}"
        if serving := self._serving_instead:
            return f"{old} has stopped. Compare {new} against {serving}, which serves."
        if self._withheld:
            return self._withheld.text
        if self.verdict == Verdict.ROLL_BACK:
            return f"{new} is more than {margin} worse than {old}."
        if self._too_many_rejected:
            return f"{self._too_many_rejected}."
        if self.verdict == Verdict.PROMOTE:
            is_better = self.interval is not None and self.interval[0] > 0
            return (
                f"{new} is {'better' if is_better else f'no more than {margin} worse'} than {old}."
            )
        if split := self._uneven_split:
            return (
                f"{new} and {old} do not get like traffic: {split.segment} is {split.value} in "
                f"{split.shares[0]:.0%} of {new}'s labels and {split.shares[1]:.0%} of {old}'s. "
                "Split the traffic at random."
            )
        if any(map(self.view.has_stopped, self._codes)):
            return f"{new} and {old} no longer run together, and did not for long enough to tell."
        return f"{new} may or may not be more than {margin} worse than {old}."

    def sides(self) -> list[dict[str, Any]]:
        view, found = self.view, []
        known = int((self.tables[0].support + self.tables[1].support > 0).sum())
        for version, table, labels, counts in zip(
            (self.candidate, self.against), self.tables, self.labels, self._totals, strict=True
        ):
            f1 = view.task.headline(table, view.classes, known)
            value, interval = (None, None) if self._withheld else (defined(f1.value), f1.interval)
            found.append({"version": version, "n": labels, "f1": value, "interval": interval})
            found[-1]["unanswered"] = counts.total(Measure.UNANSWERED)
        return found

    def classes(self) -> list[dict[str, Any]]:
        """Those whose F1 clearly differs, by how many errors that comes to."""
        errors = np.array([side.fp + side.fn for side in self.tables], np.float64)
        trials = errors + [side.tp for side in self.tables]
        heavy, (one, other) = self.view.typical_weight, self.tables
        clarity = np.abs(np.divide(*_gaps(errors / heavy, trials / heavy)))
        return [
            {
                "class": self.view.classes[code],
                "candidate_f1": defined(one.fbeta()[code]),
                "against_f1": defined(other.fbeta()[code]),
            }
            for code in _clearest(clarity, np.flatnonzero(trials.min(axis=0) > 0), _CLASS_BY_CHANCE)
        ]

    def segments(self) -> list[dict[str, Any]]:
        """Those in which the two error rates are clearly further apart than in all the rest."""
        counts, slices = Counts.sum(self._together), self.view.slices
        sides = self.candidate, self.against
        wrong, right = np.stack([wrong_and_right(counts, side, len(slices)) for side in sides], 1)
        labels = wrong + right
        is_wanted = np.array([name not in ("", VERSION) for name, _ in slices])
        is_wanted &= labels.min(axis=0) >= _FEWEST_IN_SEGMENT
        inside, noise = _gaps(wrong, labels)
        outside, more_noise = _gaps(*(side[:, [WHOLE_MODEL]] - side for side in (wrong, labels)))
        # One that only shares in the whole model's difference is not behind it.
        clarity = np.sign(inside) * (inside - outside) / np.hypot(noise, more_noise)
        clarity = np.minimum(clarity, np.abs(inside) / noise)
        return [
            {
                "segment": slices[code][0],
                "segment_value": slices[code][1],
                "candidate_error_rate": float(wrong[0, code] / labels[0, code]),
                "against_error_rate": float(wrong[1, code] / labels[1, code]),
            }
            for code in _clearest(clarity, np.flatnonzero(is_wanted), _SEGMENT_BY_CHANCE)
        ]

    def json(self) -> dict[str, Any]:
        candidate, against = self.sides()
        return {
            "model": self.view.name,
            "verdict": self.verdict.value,
            "reason": self.reason,
            "difference": self.difference.value if self.difference else None,
            "interval": self.interval,
            "margin": self.margin,
            "paired": self.is_paired,
            "from": iso(self.period[0] * 60) if self.period else None,
            "to": iso(self.period[1] * 60 + 60) if self.period else None,
            "candidate": candidate,
            "against": against,
            "classes": [] if self._withheld else self.classes(),
            "segments": [] if self._withheld else self.segments(),
        }


def _gaps(errors: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """The first row's error rates less the second's, and the standard deviation of each gap."""
    trials = np.maximum(trials, 1e-9)
    pooled = errors.sum(axis=0) / trials.sum(axis=0)
    noise = np.sqrt(np.maximum(pooled * (1 - pooled), 1e-9) * (1 / trials).sum(axis=0))
    return np.subtract(*(errors / trials)), noise


def _clearest(clarity: Floats, codes: Ints, by_chance: float) -> list[int]:
    """Of these, by their z-scores. The more there are, the further out one lies by chance."""
    least = max(NormalDist().inv_cdf(1 - by_chance / (2 * max(len(codes), 1))), _CLEAR_Z)
    clear = [code for code in codes.tolist() if clarity[code] > least]
    return sorted(clear, key=lambda code: -clarity[code])[:_LISTED]


def _on_trial(view: ModelView, one: int, other: int) -> int:
    """Which of two versions is the candidate. It goes by how they began, so that it lasts."""
    counts, pair = view.state.version_counts, (one, other)
    if view.context.is_shadow(one) != view.context.is_shadow(other):
        return max(pair, key=view.context.is_shadow)
    if (labels := counts.began_together(one, other)) is None:
        return max(pair, key=lambda code: counts.runs[code].first)
    # A version that was read first, and so seemed to be alone, has no counts of that minute.
    if all(labels) and (labels[0] - labels[1]) ** 2 > _CLEAR_Z**2 * sum(labels):
        return one if labels[0] < labels[1] else other
    return max(pair, key=lambda code: _natural_order(view.slices[code][1]))


def _natural_order(name: str) -> tuple[str, str]:
    """So that v10 comes after v9."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def current_comparisons(view: ModelView) -> list[VersionComparison]:
    """Each running version against those that serve and came before it, on recent labels."""
    runs, settings = view.state.version_counts.runs, view.task.settings
    if len(runs) < 2:
        return []
    recent = view.label_time / 60 - view.snapshot.settings.window_minutes[view.longest_window]
    codes = [code for code in runs if runs[code].last >= recent and not view.has_stopped(code)]
    codes.sort(key=lambda code: -runs[code].last)
    names = {code: view.slices[code][1] for code in codes[:_MOST_VERSIONS]}
    found = []
    for one, other in combinations(sorted(names), 2):
        new, old = (one, other) if _on_trial(view, one, other) == one else (other, one)
        if view.is_serving(old):
            found.append(VersionComparison(view, names[new], names[old], settings.margin))
    return [comparison for comparison in found if comparison.period]
