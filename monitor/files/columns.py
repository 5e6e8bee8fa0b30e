"""Which of a file's columns or keys holds each field."""

import re
from difflib import get_close_matches
from typing import Any

from monitor.events.literals import structure
from monitor.events.probabilities import are_probabilities, is_structure, unboxed
from monitor.events.segments import segment_paths
from monitor.events.spread import matching
from monitor.events.steps import cuts
from monitor.files.convert import Document, values
from monitor.files.names import (
    COUNTS,
    ESSENTIAL,
    KIN,
    class_pattern,
    column_keys,
    folded,
    listed,
    own_name,
    position,
    sounds_like_a_score,
)
from monitor.files.reading import ReadOptions, quoted
from monitor.names import is_blank
from monitor.settings import Constant, Fields
from monitor.settings.fields import ANSWER_FIELDS, EVENT_FIELDS, FieldKind

DISPLACED = "(none)"
"""The path of a field whose usual column was given to another."""
_SIDES = ("label", "prediction")
_FLAGGED = (*_SIDES, "time", "score")


class ColumnResolver:
    """Resolves `fields` against one file.

    `complete` says that there are no other names and that they have an order, as in a table. With
    `join`, a file may hold only predictions or only labels.

    `resolve` is called once. Fields that the user named are placed first, so a usual name never
    takes a column from them.
    """

    def __init__(
        self,
        names: list[str],
        sample: list[Document],
        options: ReadOptions,
        *,
        complete: bool,
    ) -> None:
        self._keys = column_keys(names)
        known = set(map(folded, names))
        self._from_path = {k: v for k, v in options.path_columns.items() if folded(k) not in known}
        self._name_of = dict(zip(self._keys, names, strict=True)) | {k: k for k in self._from_path}
        self._names = [key for key, name in self._name_of.items() if name]
        self._sample = sample[:200]
        self._diagnostics = options.diagnostics
        self._complete = complete
        self._partial = options.settings.join is not None
        # Judged claims are a label that needs no prediction.
        self._has_claims = any(model.task == "claims" for model in options.settings.every_model)
        self._missing: list[str] = []
        self._found: dict[str, Any] = {}
        self._displaced: dict[str, str] = {}
        self.used: set[str] = set()
        """The keys of the columns that some field reads."""
        self.twins: dict[str, str] = {}
        """Columns with the name of an earlier one, whose key each has. They must be equal."""

    def resolve(self, fields: Fields) -> Fields:
        given = {field for field in KIN if getattr(fields, field) is not None}
        given &= fields.model_fields_set
        for field in filter(given.__contains__, KIN):
            find = self._probabilities if field == "probabilities" else self._given
            self._found[field] = find(getattr(fields, field), f"the {field}")
        no_source = None
        for field, entry in EVENT_FIELDS.items():
            has_no_usual_names = field not in KIN and entry.kind != FieldKind.SEGMENTS
            if has_no_usual_names and getattr(fields, field) is not None:
                find = self._features if entry.kind is FieldKind.FEATURES else self._given
                self._found[field] = find(getattr(fields, field), f"the {field}")
                if field == "weight" and not self.has(field):
                    # A test set has none, and with a join only one side needs them.
                    self._diagnostics.note(self._missing.pop())
                if field == "label_source" and not self.has(field):
                    no_source = self._missing.pop()
        # A column can be a feature and something else as well.
        features = self._found.get("features")
        taken = self.used - set(features if isinstance(features, list) else ())
        segments = self._segments(fields)
        for field in KIN:
            # Probabilities are read unasked only when nothing else gives the prediction.
            if field not in given and not (field == "probabilities" and self.has("prediction")):
                self._found[field] = self._usual(field, taken)
        found = {field: path for field, path in self._found.items() if path is not None}
        if no_source and "label" in found and self._complete:
            self._diagnostics.note(no_source)
        for field in _SIDES:
            if field not in given:
                self._check_rivals(field)
        self._check_use(found)
        if self._complete:
            self._check(found)
        changes = {**self._displaced, **found, "segments": segments}
        return fields.model_copy(
            update={key: path for key, path in changes.items() if path != getattr(fields, key)}
        )

    @property
    def added(self) -> dict[str, str]:
        """The columns from the file's path that some field reads."""
        return {key: value for key, value in self._from_path.items() if key in self.used}

    def check_twins(self, row: Document, line: int) -> None:
        for twin, first in self.twins.items():
            if str(row.get(twin, "")).strip() != str(row.get(first, "")).strip():
                one, other = (self._keys.index(key) + 1 for key in (first, twin))
                raise self._diagnostics.refusal(
                    f"columns {one} and {other} are both called {quoted(first)}, and differ; "
                    f"choose one by giving {one} or {other} in place of its name",
                    line,
                )

    def has(self, field: str) -> bool:
        return self._found.get(field) is not None

    def _check(self, found: dict[str, Any]) -> None:
        usable = not ESSENTIAL.isdisjoint(found)
        if self._missing and not (self._partial and usable):
            raise self._diagnostics.refusal(self._missing[0])
        if not usable:
            fix = "name the columns with --prediction and --label, or give their positions from 1"
            if len(self._keys) == 1:
                fix = "put predictions and labels side by side in one file, under a header"
            said = f"no header names a prediction or a label (found {listed(self._keys)})"
            raise self._diagnostics.unclear(f"{said}; {fix}")
        if not self._partial and found.keys() & ESSENTIAL == {"label"} and not self._has_claims:
            advice = "name it with --prediction, or set `join` if the predictions are elsewhere"
            if pattern := class_pattern(self._names):
                advice = f"for a probability for each class, give --probabilities '{pattern}'"
            raise self._diagnostics.unclear(
                f"no column of predictions was recognized (found {listed(self._keys)}); {advice}"
            )
        both_sides = "label" in found and "prediction" in found
        if self._missing and both_sides:
            raise self._diagnostics.refusal(self._missing[0])
        for text in self._missing:
            self._diagnostics.note(text)
        if "label" not in found and not self._partial:
            self._diagnostics.note(
                f"no column of labels was recognized (found {listed(self._keys)}); "
                "name one with --label"
            )

    def _check_use(self, found: dict[str, Any]) -> None:
        answers = [found.get(field) for field in ANSWER_FIELDS]
        if "label" in found and found["label"] in answers and not self._has_claims:
            said = f"{quoted(found['label'])} is named as both the truth and the model's answer"
            raise self._diagnostics.refusal(f"{said}, and would be scored against itself")
        if self.added:
            self._diagnostics.note(f"took {listed(list(self.added))} from its path")
        if "weight" in found:
            return
        for key in self._names:
            if folded(key) in COUNTS and key not in self.used:
                said = f"each row counts once; if {quoted(key)} says how many events it stands for"
                self._diagnostics.note(f"{said}, name that in `fields.weight`")

    def _check_rivals(self, field: str) -> None:
        """Speaks up when a column has the field's own name and another has a usual one."""
        rivals = [key for key in self._keys if folded(key) in KIN[field] and key not in self.used]
        if not (self.has(field) and rivals):
            return
        both = f"both {quoted(self._found[field])} and {quoted(rivals[0])} could be the {field}"
        is_scored = self.has("score") or self.has("probabilities")
        # Beside a score, many tools call what the model answered its label.
        if field == "label" and is_scored and not self.has("prediction"):
            raise self._diagnostics.unclear(f"{both}; choose the truth with --label")
        self._diagnostics.note(f"{both}, and the first was taken; --{field} chooses")

    def _features(self, setting: Any, what: str) -> Any:
        """Features that a file lacks are missing, and no reason to refuse it."""
        before = len(self._missing)
        if isinstance(setting, list):
            found: Any = [self._given(path, "a feature") or path for path in setting]
        elif flattened := list(matching(f"{setting}.*", self._names).values()):
            found = flattened
            self.used.update(flattened)
        else:
            found = self._given(setting, what)
        if self._complete and not self._partial:
            for text in self._missing[before:]:
                self._diagnostics.note(text)
        del self._missing[before:]
        return found

    def _probabilities(self, setting: Any, what: str) -> Any:
        if isinstance(setting, list):
            columns = [self._given(path, what) for path in setting]
            return None if None in columns else columns
        is_pattern = isinstance(setting, str) and "*" in setting
        if is_pattern and (by_class := matching(setting, self._names)):
            self.used.update(by_class.values())
            return setting
        return self._given(setting, what)

    def _given(self, path: str | Constant, what: str) -> str | Constant | None:
        if isinstance(path, Constant):
            return path
        if self._name_of.get(path, path) != path:
            # The key of a column that has no name of its own.
            self.used.add(path)
            return path
        is_position = path.startswith("#") and position(path) is not None
        if (path in self._names or not is_position) and (name := self._named(path, what)):
            return name
        at = position(path)
        if self._complete and at is not None and -len(self._keys) <= at < len(self._keys):
            self.used.add(self._keys[at])
            return self._keys[at]
        by_case = {name.casefold(): name for name in self._names}
        for key, rest in cuts(path):
            if rest and (column := by_case.get(key.casefold())) and not self._is_plain(column):
                self.used.add(column)
                return path if column == key else f"{column}.{rest}"
        by_fold = {folded(name): name for name in self._names}
        nearest = get_close_matches(folded(path), by_fold, n=1, cutoff=0)
        advice = f"; the nearest is {quoted(by_fold[nearest[0]])}" if nearest else ""
        self._missing.append(
            f"there is no column {quoted(path)} for {what}{advice} (found {listed(self._keys)})"
        )
        return None

    def _named(self, path: str, what: str) -> str | None:
        exact = [key for key in self._names if self._name_of[key] == path]
        if exact or any(key in self._names and not self._is_plain(key) for key, _ in cuts(path)):
            return self._only(exact, what)
        return self._only([key for key in self._names if self._fold(key) == folded(path)], what)

    def _is_plain(self, key: str) -> bool:
        """Whether the sample has values in the column, and no list or object among them."""
        cells = [cell for cell in values(self._sample, key) if not is_blank(str(cell))]
        return bool(cells) and all(structure(cell) is None for cell in cells)

    def _fold(self, key: str) -> str:
        return folded(self._name_of[key])

    def _usual(self, field: str, taken: set[str]) -> str | None:
        field_name = own_name(field)
        free = [key for key in self._names if key not in taken]
        kin = [key for key in free if self._fold(key) in KIN[field]]
        in_file = [key for key in kin if key not in self._from_path]
        is_outranked = (in_file or field == "score") and field_name in map(folded, self._from_path)
        if field in _SIDES and any(folded(name) == field_name for name in taken):
            # `--prediction label` must not leave that column as the truth as well.
            self._displaced[field] = DISPLACED
        elif not is_outranked and (name := self._named(field_name, f"the {field}")) is not None:
            return name
        kin = in_file or kin
        if field == "score" and not kin:
            # These names are less sure, so two of them are left alone.
            kin = [key for key in free if sounds_like_a_score(self._name_of[key])]
            kin = [key for key in kin if key not in self._from_path]
            kin = [key for key in kin if all(_may_be_a_score(row.get(key)) for row in self._sample)]
            kin = kin if len(set(map(self._fold, kin))) == 1 else []
        fix = f"--{field}" if field in _FLAGGED else f"fields.{field}"
        if (name := self._only(kin, f"the {field}", f"choose one with {fix}")) is not None:
            self._diagnostics.note(f"took {quoted(name)} as the {field}; {fix} names another")
        return name

    def _only(self, names: list[str], what: str, fix: str | None = None) -> str | None:
        if self._complete and len(set(map(self._fold, names))) == 1:
            self.twins |= dict.fromkeys(names[1:], names[0])
        elif len(names) > 1:
            both = " and ".join(map(quoted, names[:2]))
            refusal = self._diagnostics.unclear if fix else self._diagnostics.refusal
            raise refusal(f"both {both} could be {what}; {fix or 'rename one'}")
        self.used.update(names)
        return names[0] if names else None

    def _segments(self, fields: Fields) -> Any:
        if (paths := segment_paths(fields)) is None:
            return self._all_segments(str(fields.segments))
        present = set(map(folded, self._names))
        found = {}
        for name, path in paths.items():
            if isinstance(path, str) and folded(path) not in present:
                is_inside = bool(values(self._sample, f"segments.{path}"))
                if is_inside or folded(f"segments{path}") in present:
                    path = f"segments.{path}"
            column = self._given(path, "a segment")
            if column is not None or not self._complete:
                found[name] = column or path
        return fields.segments if found == paths else found

    def _all_segments(self, wanted: str) -> Any:
        column = self._named(wanted, "the segments")
        if column is not None and not (self._complete and self._is_plain(column)):
            return column
        if column is not None and wanted != "segments":
            return {wanted: column}
        flattened = {}
        for name in self._names:
            prefix, rest = name[: len(wanted) + 1], name[len(wanted) + 1 :].strip()
            if rest and prefix.casefold() == f"{wanted}.".casefold():
                # Whatever changed the case of the prefix changed that of the name.
                segment = rest if prefix == f"{wanted}." else rest.lower()
                flattened[segment] = self._named(name, "a segment")
        if flattened:
            return flattened
        if wanted == "segments":
            return wanted if column is None else DISPLACED
        return self._given(wanted, "the segments") or wanted


def _may_be_a_score(value: Any) -> bool:
    if is_structure(value):
        return are_probabilities(unboxed(value), exclusive=True)
    return not isinstance(value, str) or is_blank(value) or bool(re.match(r"[-0-9.]", value))
