"""A scheme is those of a model's settings that say what its counts by class mean.

Counts from two schemes can be added only if the earlier classes can be given their later names.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache

from monitor.settings import ModelSettings
from monitor.tasks import task_for
from monitor.tasks.base import Task


@lru_cache(maxsize=1024)
def scheme_of(task: Task) -> str:
    """As JSON. Binary and multiclass models count alike, and so share theirs."""
    keys = {"aliases", "fold_case"}
    keys |= set() if task.single_label else {"task", "separator"}
    keys |= {"classes"} if task.takes_sets else set()
    keys |= {"by_position"} if task.takes_sets and task.settings.by_position else set()
    return task.settings.model_dump_json(include=keys, exclude_defaults=True)


def under_scheme(task: Task, scheme: str) -> Task:
    """The task as it would be with that scheme, and its other settings unchanged."""
    if scheme == scheme_of(task):
        return task
    stored = ModelSettings.model_validate_json(scheme)
    keys = "task", "separator", "aliases", "fold_case", "classes", "by_position"
    changes = {key: getattr(stored, key) for key in keys}
    return task_for(task.settings.model_copy(update=changes), task.limits)


def why_apart(before: Task, after: Task, classes: Collection[str]) -> str | None:
    """Why counts of these classes, made by `before`, have no meaning under `after`."""
    if not (before.single_label and after.single_label):
        if before.name != after.name:
            return f"its task changed from {before.name} to {after.name}"
        if before.settings.separator != after.settings.separator:
            return "its separator changed"
        if bool(before.settings.by_position) != bool(after.settings.by_position):
            return "`by_position` changed"
    if after.takes_sets and _renames_places(before, after, classes):
        return "`classes` now gives other names to the places of its lists"
    return None


def _renames_places(before: Task, after: Task, classes: Collection[str]) -> bool:
    old, new = before.settings.classes, after.settings.classes
    numbers = [str(at) for at in range(max(len(old), len(new)))]
    places = zip(old or numbers, new or numbers, strict=False)
    return any(was != name and was in classes for was, name in places)


def splits_a_class(
    before: Task, after: Task, classes: Collection[str], spellings: Iterable[str]
) -> bool:
    """Whether one of these spellings was counted in one of the classes, and now parts from it."""
    return any(
        (was := before.spell(spelling)) in classes
        and respelled(was, after) != after.spell(spelling)
        for spelling in spellings
    )


def respelled(name: str, task: Task) -> str:
    """A class that an alias leads to is spelled right, even if another alias leads on from it."""
    targets = task.settings.aliases.values()
    is_target = name in (map(str.casefold, targets) if task.settings.fold_case else targets)
    return name if is_target else task.spell(name)
