"""Holds counts back until their minute comes.

Whatever goes in comes out exactly once, at the first release that is past its minute. Counts are
grouped in blocks of minutes, so a release looks only at the blocks that are due and a long wait
costs little.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.counts.remap import Remap
from monitor.counts.sparse import NO_COUNTS, NO_PILE, MinuteCounts, Pile

BLOCK_MINUTES = 64
_MOST_PARTS, _MOST_FRESH = 64, 5000


@dataclass
class ReorderBuffer:
    """Waiting counts, by the number of their block of minutes."""

    blocks: dict[int, list[MinuteCounts]] = field(default_factory=dict)
    fresh: Pile = NO_PILE
    """The latest arrivals, which are put in blocks several at a time."""
    earliest: float = -math.inf
    """No count that it holds is of an earlier minute."""

    def release(self, arrivals: MinuteCounts, before: int) -> MinuteCounts:
        """Adds `arrivals`, and hands back all counts of minutes earlier than `before`."""
        if len(arrivals):
            self.fresh += arrivals
            self.earliest = min(self.earliest, int(arrivals.minutes.min()))
        if self.earliest >= before and not self.fresh.outweighs(_MOST_FRESH):
            return NO_COUNTS
        arrivals, self.fresh, self.earliest = self.fresh.counts(), NO_PILE, before
        is_due = arrivals.minutes < before
        due, later = [arrivals.where(is_due)], arrivals.where(~is_due)
        for index in [index for index in self.blocks if index * BLOCK_MINUTES < before]:
            if any((part.minutes < before).any() for part in self.blocks[index]):
                block = MinuteCounts.concat(self.blocks.pop(index))
                due.append(block.where(block.minutes < before))
                self._hold(index, block.where(block.minutes >= before))
        self._put_in_blocks(later)
        if not self.blocks:
            self.earliest = math.inf
        return MinuteCounts.concat(due)

    @property
    def size(self) -> int:
        return len(self.fresh) + sum(len(part) for block in self.blocks.values() for part in block)

    def pop_largest(self, until: int) -> Iterator[tuple[int, MinuteCounts]]:
        """Takes whole blocks out, with their numbers, until it holds no more than that."""
        fresh, self.fresh = self.fresh.counts(), NO_PILE
        self._put_in_blocks(fresh)
        sizes = {index: sum(map(len, block)) for index, block in self.blocks.items()}
        left = sum(sizes.values())
        for index in sorted(sizes, key=lambda index: -sizes[index]):
            if left > until:
                left -= sizes[index]
                yield index, MinuteCounts.concat(self.blocks.pop(index)).summed()

    def held(self) -> MinuteCounts:
        in_blocks = (part for block in self.blocks.values() for part in block)
        return MinuteCounts.concat([*in_blocks, self.fresh.counts()])

    def remap(self, remap: Remap) -> None:
        self.fresh = Pile(remap.minute_counts(self.fresh.counts()))
        for block in self.blocks.values():
            block[:] = [remap.minute_counts(part).summed() for part in block]

    def _put_in_blocks(self, counts: MinuteCounts) -> None:
        for index, part in counts.split_by(counts.minutes // BLOCK_MINUTES):
            # A copy, since the part is a view that would keep all of `counts` alive.
            self._hold(index, part[np.arange(len(part))])

    def _hold(self, index: int, counts: MinuteCounts) -> None:
        if not len(counts):
            return
        block = self.blocks.setdefault(index, [])
        block.append(counts)
        # Compacting once the newcomers outweigh the rest keeps the cost of each count constant.
        oldest, *newcomers = block
        if len(block) > _MOST_PARTS or sum(map(len, newcomers)) > len(oldest):
            block[:] = [MinuteCounts.concat(block).summed()]
