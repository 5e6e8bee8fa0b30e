"""One feature's records: the most that its healthy blocks have shown. It must beat them to break.

A feature first warms up, and only learns. It is then young for a week, in which it takes a gross
change to break it, since it has not yet shown its nights and weekends. A baseline file skips both.
Records learn only from blocks in which the feature is healthy, and from runs that have ended.

Only a feature that varies from event to event can stick. One that changes in steps, as a date or a
daily rate does, can only go missing or leap in scale, since a new value is its nature.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from monitor.alerts import tuning
from monitor.alerts.features.runs import VARIED


class Problem(StrEnum):
    """A public name. All but the last are ways to break."""

    MISSING = "missing"
    UNSEEN = "unseen_categories"
    STUCK = "stuck"
    SCALE = "scale"
    MOVED = "moved"


class Run(NamedTuple):
    """Of one value."""

    length: int = 0
    fingerprint: int = VARIED


NO_RUN = Run()


class Block(NamedTuple):
    """What one feature showed in one block."""

    events: int
    missing: float
    """A share of the events, as is the next."""
    unseen: float
    magnitude: float
    """The log of the median size of its numbers, or NaN if too few are not 0."""
    magnitude_interval: tuple[float, float]
    run: Run
    """The one that goes on."""
    ended_run: Run
    """The longest that has ended."""
    distance: float
    has_flipped: bool
    """Nearly all of its numbers have the sign that its usual ones lack."""
    usually_missing: float
    """Of its usual values, as is the next."""
    is_usually_zero: bool

    @property
    def varies(self) -> bool:
        return self.ended_run.length > 0 or (self.run.fingerprint == VARIED and self.missing < 1)


@dataclass
class Record:
    first_minute: int
    events: int = 0
    """Those that its usual values are made of."""
    is_settled: bool = False
    missing: float = 0.0
    long_missing: float = 0.0
    unseen: float = 0.0
    long_unseen: float = 0.0
    has_changed: bool = False
    varying_blocks: int = 0
    """In a row, with more than one value each. Once they are enough, the count stays."""
    varied_in_file: bool = False
    longest_run: Run = NO_RUN
    longest_other_run: int = 0
    """Of any other value. A feature that rests at 0 for hours can still stick at 5."""
    lowest: float = math.inf
    """Of the magnitudes, as is the next."""
    highest: float = -math.inf
    is_unordered: bool = False
    """From a file in no order. The last two are then of single values, and not of medians."""
    distance: float = 0.0
    has_long_records: bool = False
    # The long block that is being filled.
    long_events: int = 0
    missing_events: float = 0.0
    unseen_events: float = 0.0

    @property
    def is_warm(self) -> bool:
        return self.is_settled or self.events >= tuning.ARM_AT

    @property
    def varies(self) -> bool:
        return self.varying_blocks >= tuning.VARYING_BLOCKS

    def problem(self, block: Block, minute: int) -> Problem | None:
        if not self.is_warm:
            return None
        margin = tuning.FEATURE_MARGIN if self.is_settled else tuning.YOUNG_FEATURE_MARGIN
        long_missing, long_unseen = (self.has_long_records and self._long_shares(block)) or (0, 0)
        if block.missing > self.missing + margin or long_missing > self.long_missing + margin / 2:
            return Problem.MISSING
        if long_missing == 1 and self._is_never_absent(block):
            return Problem.MISSING
        is_constant = self.is_settled and not self.has_changed
        if not (self.varies or is_constant or self.varied_in_file):
            return Problem.SCALE if self._has_leapt(block.magnitude) else None
        if block.unseen > self.unseen + margin or long_unseen > self.long_unseen + margin / 2:
            return Problem.UNSEEN
        run_limit = max(
            tuning.SHORTEST_STUCK_RUN, tuning.STUCK_GROWTH * self.longest_like(block.run)
        )
        has_seen_a_night = self.is_settled or minute - self.first_minute >= tuning.DAY
        if self.varies and has_seen_a_night and block.run.length > run_limit:
            return Problem.STUCK
        return Problem.SCALE if self._has_changed_scale(block) else None

    def _is_never_absent(self, block: Block) -> bool:
        """A sparse feature has no room to beat its record by a margin, but can still vanish."""
        usual_values = (1 - block.usually_missing) * tuning.LONG_BLOCK_EVENTS
        return self.is_settled and self.long_missing < 1 and usual_values >= tuning.FEWEST_VANISHED

    def _is_mirrored(self, block: Block) -> bool:
        """A season takes a feature across 0 too, but such a feature has wandered far before."""
        is_steady = self.is_settled and self.distance <= tuning.STEADY_DISTANCE
        has_usual_size = not self._is_outside(*block.magnitude_interval, 0)
        return block.has_flipped and is_steady and has_usual_size

    def _has_changed_scale(self, block: Block) -> bool:
        if self._is_mirrored(block):
            return True
        if block.is_usually_zero:
            return self._has_leapt(block.magnitude)
        # Past the widest margin, sampling is no explanation.
        room, widest = self._room, max(self._room, math.log(tuning.SCALE_MARGINS[1]))
        is_sure = self._is_outside(*block.magnitude_interval, room)
        is_far = self._is_outside(block.magnitude, block.magnitude, widest)
        return is_sure or is_far

    def _has_leapt(self, magnitude: float) -> bool:
        """For a feature that steps. A day's number falls back to 1, which is no leap."""
        is_calendar = 0 <= magnitude <= math.log(tuning.CALENDAR_VALUES)
        room = math.log(tuning.YOUNG_SCALE_MARGIN)
        return self.is_settled and not is_calendar and self._is_outside(magnitude, magnitude, room)

    @property
    def _room(self) -> float:
        """How far a magnitude may be past the range so far."""
        if not self.is_settled:
            return math.log(tuning.YOUNG_SCALE_MARGIN)
        narrowest, widest = map(math.log, tuning.SCALE_MARGINS)
        spread = 0.0 if self.is_unordered else self.highest - self.lowest
        return min(max(spread, narrowest), widest)

    def _is_outside(self, low: float, high: float, room: float) -> bool:
        has_range = self.lowest <= self.highest
        return has_range and (high < self.lowest - room or low > self.highest + room)

    def has_moved(self, block: Block) -> bool:
        return self.is_warm and block.distance > self.distance + tuning.FEATURE_MARGIN

    def longest_like(self, run: Run) -> int:
        is_same = run.fingerprint == self.longest_run.fingerprint
        return self.longest_run.length if is_same else self.longest_other_run

    def learn_run(self, run: Run) -> None:
        shorter, self.longest_run = sorted([run, self.longest_run])
        if shorter.fingerprint != self.longest_run.fingerprint:
            self.longest_other_run = max(self.longest_other_run, shorter.length)

    def _long_shares(self, block: Block) -> tuple[float, float] | None:
        """Missing and unseen, if this block completes a long one."""
        if (events := self.long_events + block.events) < tuning.LONG_BLOCK_EVENTS:
            return None
        missing = self.missing_events + block.missing * block.events
        return missing / events, (self.unseen_events + block.unseen * block.events) / events

    def learn(self, block: Block, *, is_trusted: bool) -> None:
        self.missing = max(self.missing, block.missing)
        self.learn_run(block.ended_run)
        self.has_changed |= block.varies
        if not self.varies:
            self.varying_blocks = self.varying_blocks + 1 if block.varies else 0
        # A median that is outside, but not surely so, may be the start of a change.
        is_suspect = self.is_warm and self._is_outside(block.magnitude, block.magnitude, self._room)
        if not math.isnan(block.magnitude) and (is_trusted or not is_suspect):
            self.lowest = min(self.lowest, block.magnitude)
            self.highest = max(self.highest, block.magnitude)
        # While it warms up, everything is unseen and far from the little that came before.
        unseen = block.unseen if self.is_warm else 0.0
        self.unseen = max(self.unseen, unseen)
        if self.is_warm and (not self.has_moved(block) or not self.distance):
            self.distance = max(self.distance, block.distance)
        if shares := self._long_shares(block._replace(unseen=unseen)):
            self.long_missing = max(self.long_missing, shares[0])
            self.long_unseen = max(self.long_unseen, shares[1])
            self.has_long_records = True
            self.drop_long_block()
        else:
            self.long_events += block.events
            self.missing_events += block.missing * block.events
            self.unseen_events += unseen * block.events

    def drop_long_block(self) -> None:
        self.long_events, self.missing_events, self.unseen_events = 0, 0.0, 0.0
