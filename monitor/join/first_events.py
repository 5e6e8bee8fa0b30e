"""The two cases that nearly every event is: an id's first prediction, and its first label.

They are matched a column at a time, with the result that `Matcher` would give. A row is taken only
if it is its id's next one, so each id's events keep their order. All other rows are left to it.
"""

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.counts.sparse import run_starts, stable_order
from monitor.events.columns import Column, Events, Role
from monitor.join import entry as entries
from monitor.join.entry import HeldLabel, HeldPrediction, JoinEntry
from monitor.join.notes import KeysByMinute, Notes
from monitor.join.output import JoinOutput
from monitor.join.rules import JoinRules
from monitor.names import DEFAULT_MODEL


class FirstEvents:
    """Serves one call of `run`. It changes entries in memory, and the joiner stores them."""

    def __init__(
        self, rules: JoinRules, held: dict[bytes, JoinEntry], notes: Notes, out: JoinOutput
    ) -> None:
        self._rules, self._held, self._notes, self._out = rules, held, notes, out

    def run(self, events: Events, keys: list[Any]) -> Ints:
        """Returns the rows that it has left."""
        is_left = np.ones(len(events), np.bool_)
        is_plain = events.id.present & (events.role == Role.EVENT)
        if "alias" in events.further:
            is_plain &= ~events.column("alias").present
        is_prediction, is_label = events.prediction.present, events.label.present
        if is_prediction.any():
            is_known = np.fromiter(map(self._held.__contains__, keys), np.bool_, len(keys))
            is_new = is_plain & is_prediction & ~is_known & _is_next(keys, is_left)
            if len(rows := is_new.nonzero()[0]):
                self._hold(events[rows], list(compress(keys, is_new.tolist())))
                self._out.note("new", rows)
            # An event that has both goes on as its own label.
            is_left &= ~is_new | is_label
            is_plain &= ~is_prediction | is_new
        if is_label.any():
            rows = (is_plain & is_label & _is_next(keys, is_left)).nonzero()[0]
            rows = rows[self._pair(events[rows], [keys[row] for row in rows.tolist()])]
            self._out.note("paired", rows)
            self._out.outcomes["accepted"] += int((~is_prediction[rows]).sum())
            is_left[rows] = False
        return is_left.nonzero()[0]

    def _hold(self, events: Events, keys: list[bytes]) -> None:
        models = _models(events)
        predictions = map(
            HeldPrediction,
            models.tolist(),
            entries.version_names(events),
            events.time.tolist(),
            events.prediction.tolist(),
            events.score.tolist(),
            entries.packed_segments(events),
            events.item.tolist(),
            repeat(None),
            repeat(None),
            events.further_rows(),
        )
        new = [JoinEntry([own], [], None, True) for own in predictions]
        self._held.update(zip(keys, new, strict=True))
        for model, rows in _by_model(models):
            self._notes.pending[model] += len(rows)
            queue = self._notes.arrivals[self._rules[model].horizon]
            _by_minute(queue, keys, rows, events.time)
        self._out.predictions.append(events)

    def _pair(self, labels: Events, keys: list[bytes]) -> Ints:
        """Returns which of the labels it has taken."""
        found = list(map(self._held.get, keys))
        only = [_only_prediction(entry) for entry in found]
        rows = np.flatnonzero([own is not None for own in only])
        if not len(rows):
            return rows
        predictions: list[HeldPrediction] = [own for own in only if own is not None]
        labels, pairs = labels[rows], entries.predictions_as_events(predictions)
        named = _models(labels, where=labels.prediction.present).tolist()
        fits, is_in_time, counted_at = self._judge(labels, named, pairs)

        taken = fits.nonzero()[0]
        chosen, keys = fits.tolist(), [keys[row] for row in rows.tolist()]
        given = [None] * len(rows)
        if "weight" in labels.further:
            given = [None if own != own else own for own in labels.column("weight").tolist()]
        truths = labels.label.tolist()
        new = map(HeldLabel, named, labels.time.tolist(), truths, given)
        each = zip(rows.tolist(), predictions, new, counted_at.tolist(), strict=True)
        for row, prediction, label, time in compress(each, chosen):
            found[row].labels = [label]  # type: ignore[union-attr]
            prediction.counted, prediction.counted_at = label.value, time
        weights = None
        if self._rules.has_sampling or "weight" in {*labels.further, *pairs.further}:
            for own, weight in compress(zip(predictions, given, strict=True), chosen):
                own.counted_weight = self._rules[own.model].weight(own, weight)
            weights = [own.counted_weight for own in predictions]

        self._note_pairs(pairs.model[taken], pairs.time[taken], labels.time[taken])
        _by_minute(self._notes.matches, keys, taken, pairs.time)
        ids = keys if self._out.with_ids else None
        pairs = entries.with_labels(pairs, labels.label, counted_at, weights, ids)
        self._out.add_pairs(pairs.where(fits & is_in_time), pairs.where(fits & ~is_in_time))
        return rows[taken]

    def _judge(
        self, labels: Events, named: Sequence[str | None], predictions: Events
    ) -> tuple[Bools, Bools, Floats]:
        """Which labels apply, which came before maturity, and the time that each pair counts at."""
        delays, counted_at = labels.time - predictions.time, labels.time.copy()
        fits, is_in_time = np.ones((2, len(labels)), np.bool_)
        if any(named):
            both = zip(named, predictions.model.tolist(), strict=True)
            fits &= np.array([name is None or name == model for name, model in both])
        for model, rows in _by_model(predictions.model):
            rules = self._rules[model]
            fits[rows] &= np.abs(delays[rows]) <= rules.horizon
            fits[rows] &= labels.label[rows].mapped(rules.is_valid_label) == 1
            if rules.maturity is not None:
                is_in_time[rows] = delays[rows] <= rules.maturity
                counted_at[rows] = predictions.time[rows]
        return fits, is_in_time, counted_at

    def _note_pairs(self, models: Column[str], predicted_at: Floats, labeled_at: Floats) -> None:
        notes, latest = self._notes, self._out.last_labels
        for model, rows in _by_model(models):
            notes.pending[model] -= len(rows)
            notes.predicted_at[model] += predicted_at[rows].tolist()
            notes.labeled_at[model] += labeled_at[rows].tolist()
            latest[model] = max(latest.get(model, -np.inf), float(labeled_at[rows].max()))


def _only_prediction(entry: JoinEntry | None) -> HeldPrediction | None:
    """If that is all that the entry holds."""
    if entry is None or entry.labels or entry.context or entry.alias_of:
        return None
    if len(entry.predictions) != 1:
        return None
    own = entry.predictions[0]
    return None if own.further and "alias" in own.further else own


def _is_next(keys: list[Any], is_left: Bools) -> Bools:
    """Of the rows that are left, each id's first."""
    if len(set(keys)) == len(keys):
        return is_left
    rows = is_left.nonzero()[0][::-1].tolist()
    is_next = np.zeros(len(keys), np.bool_)
    is_next[list({keys[row]: row for row in rows}.values())] = True
    return is_next


def _models(events: Events, where: Bools | bool = True) -> Column[str]:
    """With the default's name for those that have none."""
    codes, names = events.model.codes, events.model.names
    return Column(np.where((codes == 0) & where, len(names), codes), [*names, DEFAULT_MODEL])


def _groups(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each value, and where it occurs."""
    order = stable_order(values)
    for rows in np.split(order, run_starts(values[order])[1:]) if len(values) else ():
        yield int(values[rows[0]]), rows


def _by_model(models: Column[str]) -> Iterator[tuple[str, Ints]]:
    return ((str(models.names[code]), rows) for code, rows in _groups(models.codes))


def _by_minute(queue: KeysByMinute, keys: list[bytes], rows: Ints, times: Floats) -> None:
    for minute, own in _groups((times[rows] // 60).astype(np.int64)):
        queue[minute] += map(keys.__getitem__, rows[own].tolist())
