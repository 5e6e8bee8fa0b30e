"""The user's floors on a model's headline F1, precision and recall, and on single classes.

A floor on one class or on a micro average is fixed by one error rate. It is a row with that as its
limit, and so works from the first label. A macro floor has a test of its own, and a row that only
learns how noisy the model is.

Each floor is known by its setting and its height, so a changed floor starts from no evidence. A
headline can also change by itself, when a binary model gains classes. The new headline's test then
carries on the old one's alert, until it has evidence of health.
"""

from dataclasses import dataclass, field

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.detector import RateDetector, Reading, RowNews
from monitor.alerts.explanation import Explanation, Figure, Floor
from monitor.alerts.incidents import Alert, Kind
from monitor.alerts.macro_floor import MacroTest
from monitor.alerts.rates import limits
from monitor.alerts.rates.observations import Role
from monitor.alerts.rates.states import Phase
from monitor.alerts.rates.tables import RateKind
from monitor.alerts.rates.watch import Meaning, RowName, Rule, Watch
from monitor.alerts.steps import Pace, Source, Step
from monitor.alerts.streams import class_rate
from monitor.alerts.watched import WatchedModel
from monitor.arrays import Ints
from monitor.counts import cells
from monitor.counts.cells import Measure
from monitor.counts.remap import Remap
from monitor.counts.sparse import MinuteCounts
from monitor.counts.tally import WHOLE
from monitor.counts.weights import typical_weight, with_weights
from monitor.tasks.base import Task

_ERRORS: dict[Figure, list[Measure]] = {
    "F1": [Measure.FP, Measure.FN],
    "precision": [Measure.FP],
    "recall": [Measure.FN],
}
_MACRO_BLOCKS = Reading(Source.LABELS, Pace(tuning.MACRO_BLOCK_LABELS), cells.FOR_F1)
_LABELED, _RIGHT = cells.any_of(Measure.LABELED), with_weights(Measure.TP)
_WRONG = {figure: with_weights(*measures) for figure, measures in _ERRORS.items()}


def floors_of(task: Task) -> dict[str, Floor]:
    """By the name of each one's alert."""
    settings = task.settings.alerts
    floors = {
        f"F1 of {task.spell(name)} at {f1:g}": Floor("F1", f1, "class", task.spell(name))
        for name, f1 in settings.min_class_f1.items()
    }
    of_headline: dict[Figure, float | None] = {
        "F1": settings.min_f1,
        "precision": settings.min_precision,
        "recall": settings.min_recall,
    }
    for figure, height in of_headline.items():
        if height:
            floors[f"{figure} at {height:g}"] = headline_floor(task, height, figure)
    return floors


def headline_floor(task: Task, height: float = 0, figure: Figure = "F1") -> Floor:
    """On the whole model, and averaged as its headline is."""
    if task.average == "binary":
        return Floor(figure, height, "class", task.positive)
    return Floor(figure, height, "macro" if task.average == "macro" else "micro", None)


@dataclass(kw_only=True)
class FloorTest(Watch):
    """It has one row, under the name of the whole model."""

    source = Source.LABELS
    kind = RateKind.FLOOR

    floor: Floor
    macro: MacroTest | None = None

    @property
    def _figure(self) -> Figure:
        return "F1" if self.macro else self.floor.figure

    def select(self, counts: MinuteCounts, model: WatchedModel) -> MinuteCounts:
        counts = counts.of_whole_model()
        measures, name = cells.measure_of(counts.keys), self.floor.class_name
        is_trial = _RIGHT[measures] | _WRONG[self._figure][measures]
        if name is not None:
            code = model.classes.index(name) if name in model.classes[1:] else -1
            is_trial &= cells.class_of(counts.keys) == code
        return counts.where(is_trial | _LABELED[measures])

    def meaning(self, keys: Ints, model: WatchedModel) -> Meaning:
        is_micro_f1 = self._figure == "F1" and self.floor.class_name is None
        measures, wrong = cells.measure_of(keys), Role.HALF_WRONG if is_micro_f1 else Role.WRONG
        roles = np.select([_LABELED[measures], _RIGHT[measures]], [Role.LABEL, Role.RIGHT], wrong)
        return Meaning(np.full(len(keys), self.rows[WHOLE]), roles, np.zeros(len(keys), np.bool_))

    def rule(self, name: RowName, model: WatchedModel) -> Rule:
        return Rule(max(model.settings.threshold, tuning.FLOOR_THRESHOLD))

    def hold_to_floor(self, model: WatchedModel) -> None:
        self.add_row(WHOLE, model)
        row, streams = self.row(WHOLE, model), model.rates.streams
        if row.phase == Phase.LEARNING:
            streams.dispersion[row.pool] = tuning.FLOOR_FIRST_DISPERSION
        if self.macro is None:
            headroom = max(model.settings.tolerance, tuning.FLOOR_HEADROOM)
            scores = np.minimum([self.floor.at, self.floor.at + headroom], 1)
            is_jaccard = self.floor.figure == "F1" and self.floor.class_name is not None
            streams.bound[row.pool], streams.level[row.pool] = (
                class_rate(scores) if is_jaccard else 1 - scores
            )
            streams.rank[row.pool] = np.inf
            limits.apply_tolerance(model.rates, np.array([row.pool]))

    def is_open(self, model: WatchedModel) -> bool:
        return self.macro.is_open if self.macro else self.row(WHOLE, model).is_open


@dataclass
class Floors(RateDetector):
    name = "floors"
    why_not_accepted = "F1, precision or recall is under a floor, which only the settings can lower"

    tests: dict[str, FloorTest] = field(default_factory=dict)

    @property
    def watches(self) -> list[Watch]:
        return list(self.tests.values())

    def adapt(self, model: WatchedModel) -> None:
        # `Audits` holds a model with a judge to its floors.
        floors = {} if model.context.has_judge else floors_of(model.task)
        was_open = set()
        for name, test in list(self.tests.items()):
            if test.floor != floors.get(name):
                if test.is_open(model):
                    was_open.add(name)
                self.tests.pop(name).drop([WHOLE], model.rates)
        for name, floor in floors.items():
            macro = MacroTest(is_open=name in was_open) if floor.average == "macro" else None
            test = self.tests.setdefault(name, FloorTest(floor=floor, macro=macro))
            test.hold_to_floor(model)
            if name in was_open and not macro:
                test.row(WHOLE, model).open()

    def react(self, watch: Watch, news: RowNews, model: WatchedModel) -> None:
        if news.recovered:
            watch.row(WHOLE, model).close()

    def reading(self, model: WatchedModel) -> Reading | None:
        has_macro = any(test.macro for test in self.tests.values())
        return _MACRO_BLOCKS if has_macro else None

    def update(self, step: Step, model: WatchedModel) -> None:
        counts, onsets = step.counts, []
        table, weight = model.context.table(counts), np.array([typical_weight(counts)])
        for test in self.tests.values():
            if test.macro:
                pool = model.rates.rows.pool[test.row_ids]
                noise = float(limits.noise(model.rates, pool, weight)[0])
                test.macro.update(
                    table, step.first_minute, test.floor, model.settings.tolerance, noise
                )
                onsets.append(test.macro.onset)
        self.suspicious_since = min(filter(None, onsets), default=step.minute)

    def correct(self, corrections: MinuteCounts, model: WatchedModel) -> None:
        for test in self.tests.values():
            if test.macro:
                test.macro.correct(corrections.of_whole_model(), len(model.classes), test.floor)

    def firing(self, model: WatchedModel) -> list[Alert]:
        open_names = (name for name, test in self.tests.items() if test.is_open(model))
        return [Alert(Kind.F1_DROP, WHOLE, name) for name in sorted(open_names)]

    def explain(self, alert: Alert, model: WatchedModel) -> Explanation:
        test = self.tests[alert.name]
        onset = (test.macro.onset or 0) if test.macro else test.row(WHOLE, model).began
        return Explanation(onset, model.f1_since(onset), floor=test.floor)

    def reset(self, alert: Alert, model: WatchedModel) -> None:
        test = self.tests[alert.name]
        test.row(WHOLE, model).close()
        if test.macro:
            test.macro = MacroTest()

    def forget(self, remap: Remap, model: WatchedModel) -> None:
        for test in self.tests.values():
            if test.macro:
                test.macro.forget(remap)
