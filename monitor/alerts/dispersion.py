"""How many times noisier a stream's errors are than independent ones would be.

Repeated events and runs of errors hold less evidence than their number suggests. A row's labels are
cut into blocks, and each block is compared with the one before. Differences are used because plain
variance would mistake a drop for noise. Sums stay pending until the baseline commits them, so the
edges of an outage are not taken for noise either.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.level import Level
from monitor.alerts.lines import LineArrays, Lines, by_line
from monitor.alerts.slice_arrays import by_row
from monitor.alerts.streams import LineCounts
from monitor.arrays import Bools, Floats, Ints
from monitor.counts.sparse import run_starts, stable_order
from monitor.scores.classes import ratio
from monitor.stored.alerts import StoredDispersion


class _Blocks(NamedTuple):
    """An entry for each line and block in which it has a trial, in that order."""

    lines: Ints
    numbers: Ints
    errors: Floats
    trials: Floats


@dataclass
class Dispersion(LineArrays):
    labels: Floats = by_row()
    """All that it has been given, which says where blocks end."""
    has_last_block: Bools = by_row(np.bool_)
    block_errors: Floats = by_line()
    """Of the block that is being filled."""
    block_trials: Floats = by_line()
    last_errors: Floats = by_line()
    """Of the block before it."""
    last_trials: Floats = by_line()
    # Pending sums over pairs of adjacent blocks: of the products of their differences, and of
    # their mean trials.
    errors_squared: Floats = by_line()
    errors_by_trials: Floats = by_line()
    trials_squared: Floats = by_line()
    pair_trials: Floats = by_line()
    observed: Floats = by_line()
    """The committed squared differences."""
    expected: Floats = by_line()
    """What independent errors would have given."""

    def learn(self, counts: LineCounts) -> None:
        """Blocks are numbered by row: 0 is the last one that ended, and 1 the one being filled."""
        pools = counts.pools
        order = stable_order(counts.rows[pools])
        rows, labels = counts.rows[pools][order], counts.labels[pools][order]
        firsts = run_starts(rows)
        own, sizes = rows[firsts], np.diff(firsts, append=len(rows))
        running = labels.cumsum()
        running += np.repeat(self.labels[own] - (running - labels)[firsts], sizes)
        ends_block = running // tuning.BLOCK_LABELS > (running - labels) // tuning.BLOCK_LABELS
        self.labels[own] = running[firsts + sizes - 1]
        if not ends_block.any():
            np.add.at(self.block_errors, counts.lines, counts.errors)
            np.add.at(self.block_trials, counts.lines, counts.trials)
            return

        ended_before = ends_block.cumsum() - ends_block
        block_of_pool = np.empty_like(ended_before)
        block_of_pool[order] = ended_before - np.repeat(ended_before[firsts], sizes) + 1
        left_open = 1 + np.bincount(rows[ends_block], minlength=len(self.labels))
        numbers = np.repeat(block_of_pool, np.diff(pools, append=len(counts.steps)))
        blocks = self._sum_blocks(self.lines.of_rows(own), counts, numbers)
        self._add_pairs(blocks, left_open)
        self._hold_latest(blocks, left_open)
        self.has_last_block |= left_open > 1

    def _sum_blocks(self, lines: Ints, counts: LineCounts, numbers: Ints) -> _Blocks:
        """Of the counts, and of the two blocks that `lines` hold, which it takes from them."""
        last, filling = lines[self.last_trials[lines] > 0], lines[self.block_trials[lines] > 0]
        parts = _Blocks(
            np.concatenate([last, filling, counts.lines]),
            np.concatenate([np.zeros_like(last), np.ones_like(filling), numbers]),
            np.concatenate([self.last_errors[last], self.block_errors[filling], counts.errors]),
            np.concatenate([self.last_trials[last], self.block_trials[filling], counts.trials]),
        )
        self.last_errors[last] = self.last_trials[last] = 0
        self.block_errors[filling] = self.block_trials[filling] = 0
        order = stable_order(parts.lines)
        own, numbers = parts.lines[order], parts.numbers[order]
        errors, trials = parts.errors[order], parts.trials[order]
        firsts = run_starts(own << 32 | numbers)
        sums = np.add.reduceat(errors, firsts), np.add.reduceat(trials, firsts)
        return _Blocks(own[firsts], numbers[firsts], *sums)

    def _add_pairs(self, blocks: _Blocks, left_open: Ints) -> None:
        """Each block that has ended is compared with the one before it."""
        lines, numbers = blocks.lines, blocks.numbers
        rows = self.lines.rows[lines]
        earliest, open_number = np.where(self.has_last_block[rows], 0, 1), left_open[rows]
        has_earlier = (numbers > earliest) & (numbers < open_number)
        has_later = (numbers >= earliest) & (numbers + 1 < open_number)
        follows = np.diff(lines << 32 | numbers) == 1
        # Where the later block of a pair has no trial, and so no entry, the earlier stands for it.
        stands_alone = has_later & ~np.append(follows, False)

        def rise(values: Floats) -> Floats:
            before = np.append(0, np.where(follows, values[:-1], 0))
            return np.concatenate([(values - before)[has_earlier], -values[stands_alone]])

        paired = np.concatenate([lines[has_earlier], lines[stands_alone]])
        more_errors, more_trials = rise(blocks.errors), rise(blocks.trials)
        np.add.at(self.errors_squared, paired, more_errors**2)
        np.add.at(self.errors_by_trials, paired, more_errors * more_trials)
        np.add.at(self.trials_squared, paired, more_trials**2)
        for is_paired in (has_earlier, has_later):
            np.add.at(self.pair_trials, lines[is_paired], blocks.trials[is_paired] / 2)

    def _hold_latest(self, blocks: _Blocks, left_open: Ints) -> None:
        age = left_open[self.lines.rows[blocks.lines]] - blocks.numbers
        for own, errors, trials in (
            (np.flatnonzero(age == 0), self.block_errors, self.block_trials),
            (np.flatnonzero(age == 1), self.last_errors, self.last_trials),
        ):
            lines = blocks.lines[own]
            errors[lines], trials[lines] = blocks.errors[own], blocks.trials[own]

    def _with_pending(self, lines: Ints, level: Level) -> tuple[Floats, Floats]:
        usual, own = level.learned_rates(lines), level.pending_rates(lines)
        observed = self.errors_squared[lines] - 2 * usual * self.errors_by_trials[lines]
        observed += usual**2 * self.trials_squared[lines]
        # More errors are noisier by themselves, which is no reason to doubt a drop.
        expected = 2 * own * (1 - own) * self.pair_trials[lines]
        return self.observed[lines] + observed, self.expected[lines] + expected

    def measured(self, lines: Ints, level: Level, design_effect: Floats) -> Floats:
        """At least 1. `level` has learned the same labels."""
        return np.asarray(np.fmax(ratio(*self._with_pending(lines, level)) / design_effect, 1))

    def unseen(self, lines: Ints, fewest_labels: Ints) -> Floats:
        """What to add for the runs of errors that so few labels cannot have shown yet."""
        return tuning.UNSEEN_RUNS / np.maximum(self.labels[self.lines.rows[lines]], fewest_labels)

    def commit(self, rows: Ints, level: Level) -> None:
        lines = self.lines.of_rows(rows)
        self.observed[lines], self.expected[lines] = self._with_pending(lines, level)
        self._clear_pending(lines)

    def discard(self, rows: Ints) -> None:
        lines = self.lines.of_rows(rows)
        self._clear_pending(lines)
        self.has_last_block[rows] = False
        self.block_errors[lines] = self.block_trials[lines] = 0

    def _clear_pending(self, lines: Ints) -> None:
        self.errors_squared[lines] = self.errors_by_trials[lines] = 0
        self.trials_squared[lines] = self.pair_trials[lines] = 0

    def dump(self) -> StoredDispersion:
        return StoredDispersion(
            labels=self.labels,
            has_last_block=self.has_last_block,
            block_errors=self.block_errors,
            block_trials=self.block_trials,
            last_errors=self.last_errors,
            last_trials=self.last_trials,
            errors_squared=self.errors_squared,
            errors_by_trials=self.errors_by_trials,
            trials_squared=self.trials_squared,
            pair_trials=self.pair_trials,
            observed=self.observed,
            expected=self.expected,
        )

    @classmethod
    def load(cls, stored: StoredDispersion, lines: Lines) -> Self:
        return cls(
            lines,
            stored.labels,
            stored.has_last_block,
            stored.block_errors,
            stored.block_trials,
            stored.last_errors,
            stored.last_trials,
            stored.errors_squared,
            stored.errors_by_trials,
            stored.trials_squared,
            stored.pair_trials,
            stored.observed,
            stored.expected,
        )
