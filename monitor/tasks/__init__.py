"""One file per kind of task: how its events become counts, and which F1 is its headline."""

from collections.abc import Iterator

import numpy as np

from monitor.arrays import Bools
from monitor.events.columns import Events
from monitor.events.readers import are_joined
from monitor.names import DEFAULT_MODEL, UNANSWERED
from monitor.settings import Limits, ModelSettings, Settings
from monitor.tasks.base import Task
from monitor.tasks.binary import Binary, Undeclared
from monitor.tasks.claims import Claims
from monitor.tasks.hierarchy import Hierarchy
from monitor.tasks.multiclass import Multiclass
from monitor.tasks.multilabel import Multilabel
from monitor.tasks.sets import Sets

KINDS: dict[str, type[Task]] = {
    kind.name: kind for kind in (Binary, Multiclass, Multilabel, Hierarchy, Sets, Claims)
}


class Tasks:
    """Each model's task. Models with no settings of their own share one."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.default = settings, _task(settings, None)
        self.named = {name: _task(settings, name) for name in settings.models}
        models = settings.every_model
        self.has_shadows = any(model.shadow_versions for model in models)
        self.has_sampling = any(model.label_sampling for model in models)
        self.has_non_labels = any(model.no_label for model in models)
        self.has_non_answers = any(UNANSWERED in model.aliases.values() for model in models)
        self.most_crosses = max(len(model.crossed) for model in models)

    def __getitem__(self, model: str) -> Task:
        return self.named.get(model, self.default)

    def by_task(self, events: Events) -> Iterator[tuple[Task, Bools]]:
        """Each task, and which of the events are its."""
        if not self.named:
            yield self.default, np.ones(len(events), np.bool_)
            return
        order = {self[DEFAULT_MODEL]: 0}
        which = events.model.mapped(lambda name: order.setdefault(self[name], len(order)), absent=0)
        for task, index in order.items():
            yield task, which == index

    def are_joined(self, events: Events) -> Bools:
        return are_joined(self._settings, events.model, events.prediction)


def _task(settings: Settings, name: str | None) -> Task:
    model = settings.defaults if name is None else settings.model(name)
    return task_for(model, settings.limits)


def task_for(model: ModelSettings, limits: Limits) -> Task:
    undeclared = Undeclared if model.positive is None else Binary
    return (KINDS[model.task] if model.task else undeclared)(model, limits)
