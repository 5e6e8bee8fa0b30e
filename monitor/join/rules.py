"""What the settings say of each model's pairs."""

from dataclasses import dataclass
from functools import cached_property

from monitor.events.batch import Rejected
from monitor.events.columns import Value, Verdicts
from monitor.join.entry import HeldLabel, HeldPrediction
from monitor.names import OTHER
from monitor.settings import Settings
from monitor.tasks import Tasks
from monitor.tasks.base import Task


@dataclass(frozen=True)
class ModelRules:
    horizon: float
    maturity: float | None
    assumed: str | None
    task: Task
    is_joined: bool = True
    """Without a join, what is still held of the model takes no label, and goes at the horizon."""

    def is_valid_label(self, value: Value | None) -> bool:
        if not self.is_joined or (value is not None and self.task.is_no_label(value)):
            return False
        try:
            return value is None or self.task.parse_label(value) is not None
        except Rejected:
            return False

    @cached_property
    def valid_assumed(self) -> str | None:
        return self.assumed if self.is_valid_label(self.assumed) else None

    @cached_property
    def sources(self) -> list[str]:
        return self.task.settings.label_sources

    @cached_property
    def _by_fold(self) -> dict[str | None, str]:
        return {source.casefold(): source for source in self.sources}

    def source_of(self, label: HeldLabel) -> str:
        return self._by_fold.get(label.source and label.source.casefold(), OTHER)

    def by_trust(self, labels: list[HeldLabel]) -> tuple[list[HeldLabel], Verdicts | None]:
        """The labels of the least trusted source, whose weights count, and what each source says.

        Any source that the settings do not name is `(other)`, and is the least trusted. A
        retraction takes back its own source's label, and every source's if it names none.
        """
        standing: dict[str, list[HeldLabel]] = {}
        for label in labels:
            source = self.source_of(label)
            if label.value is not None:
                standing.setdefault(source, []).append(label)
            elif label.source is None:
                standing.clear()
            else:
                standing.pop(source, None)
        if not (ranked := [source for source in (*self.sources, OTHER) if source in standing]):
            return [], None
        said = {self.sources[0]: None} | {source: standing[source][-1].value for source in ranked}
        return standing[ranked[-1]], tuple(said.items())

    def weight(self, prediction: HeldPrediction, of_label: float | None = None) -> float:
        """The label's if it has one, else the prediction's, else as `label_sampling` says."""
        if of_label is not None:
            return of_label
        if prediction.further and "weight" in prediction.further:
            return float(prediction.further["weight"])
        try:
            return self.task.sampling_weight(prediction.value)
        except Rejected:  # It was stored under another task, and will not be counted.
            return 1.0


class JoinRules:
    """Each model's rules. Models with no settings of their own share theirs."""

    def __init__(self, settings: Settings, tasks: Tasks) -> None:
        self._default = _rules(settings, None, tasks.default)
        self._named = {name: _rules(settings, name, task) for name, task in tasks.named.items()}
        self.horizons = {"": self._default.horizon} | {
            name: rules.horizon for name, rules in self._named.items()
        }
        """By model, with that of all others under the empty name."""
        self.longest = max(self.horizons.values())

    def __getitem__(self, model: str) -> ModelRules:
        return self._named.get(model, self._default)

    def is_no_label(self, value: Value | None) -> bool:
        """Whether it means that for any model."""
        every = self._default, *self._named.values()
        return value is not None and any(rules.task.is_no_label(value) for rules in every)

    def horizon_of_label(self, model: str | None) -> float:
        """One that names no model waits for any."""
        return self.longest if model is None else self[model].horizon


def _rules(settings: Settings, name: str | None, task: Task) -> ModelRules:
    if (join := settings.join_of(name)) is None:
        return ModelRules(settings.longest_horizon, None, None, task, is_joined=False)
    return ModelRules(join.horizon, join.matures_after, join.assume_label, task)
