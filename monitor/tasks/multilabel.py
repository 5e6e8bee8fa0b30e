"""A list of classes per event, such as tags or an agent's tool calls."""

import re
from collections.abc import Sequence

from monitor.counts.sparse import Counts
from monitor.events.columns import Value
from monitor.tasks.base import Malformed, class_table
from monitor.tasks.lists import Items, Lists, distinct_items
from monitor.tasks.positions import as_tags, marked_classes, may_hold_positions, refuse_positions
from monitor.tasks.structured import as_list, remembered

_OBJECT = re.compile(r"""[\[{\s]+["'][^"']*["']\s*:""")
_FEWEST_VECTORS = 3


class Multilabel(Lists):
    """Each class is judged by itself, as in the list or not."""

    name = "multilabel"
    ranks_classes = True

    @remembered
    def parse(self, value: Value) -> Items:
        items = as_list(value)
        if items is None:
            items = self._separated(value)
        # Before each is spelled, which takes far longer.
        self.check_classes(items, str)
        has_positions = may_hold_positions(items)
        if has_positions and (marked := marked_classes(items, self.settings)) is not None:
            items = marked
        elif self.settings.by_position:
            return self.placed(items)
        elif has_positions:
            tags = as_tags(items) or []
            if "O" in tags and any(tag.startswith("B-") for tag in tags):
                raise Malformed("has a tag for each token, which needs `task: set`")
            refuse_positions(items)
        return distinct_items([(self.class_of(item), None) for item in items])

    def _separated(self, value: Value) -> list[str]:
        if not self.settings.separator or not isinstance(value, str):
            raise Malformed("must be a list of classes, or text with the model's `separator` set")
        if _OBJECT.match(value):
            raise Malformed("is an object; point its field at the list in it")
        # Spark and PostgreSQL print lists in brackets, and quote only some items or none.
        if value[0] + value[-1] not in ("[]", "{}"):
            return [part for part in value.split(self.settings.separator) if part.strip()]
        if "..." in value:
            raise Malformed("is a list that was shortened when it was printed")
        separator = re.escape(self.settings.separator)
        items = re.findall(
            rf'(?s)(?:^|{separator})\s*(?:"([^"]*)"|(.*?))(?={separator}|\Z)', value[1:-1]
        )
        return [item for item in map("".join, items) if item.strip()]

    def ambiguity(self, labels: Counts, classes: Sequence[str]) -> str | None:
        """Read as classes, a vector of two places always gives both of them or neither."""
        is_said = self.settings.classes or self.settings.by_position is not None
        if is_said or sorted(classes[1:]) != ["0", "1"]:
            return super().ambiguity(labels, classes)
        table = class_table(labels, len(classes))
        are_twins = all(counts[1] == counts[2] for counts in (table.tp, table.fp, table.fn))
        if not are_twins or table.support[1] < _FEWEST_VECTORS:
            return None
        return (
            "its lists hold only 0 and 1, as in [1, 0]. If each is a vector, name its two places, "
            "as in `classes: [first, second]`, or set `by_position: true`. If it lists the classes "
            "0 and 1, set `classes: [0, 1]` or `by_position: false`."
        )
