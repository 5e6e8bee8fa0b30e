"""Drift that comes and goes at the same time of the day or of the week.

After two such spells, the next is no news until it has outlasted them. It is remembered all the
same, so the habit is kept for as long as it recurs, and is forgotten once it does not.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerts import tuning

_WITHIN = {tuning.DAY: tuning.DAILY_DIPS_WITHIN, tuning.WEEK: tuning.DIPS_KEPT + tuning.DAY}


class Spell(NamedTuple):
    """In minutes. Checkpoints store it as an array."""

    start: int
    length: int


@dataclass
class Spells:
    past: list[Spell] = field(default_factory=list)

    def note(self, start: int, end: int) -> None:
        self.past = [it for it in self.past if end - it.start < _WITHIN[tuning.WEEK]]
        if end - start <= tuning.LONGEST_RHYTHM:
            self.past.append(Spell(start, end - start))

    def usual_until(self, start: int) -> int:
        """The minute from which a spell that has begun at `start` is news."""
        ends = [start]
        for period, within in _WITHIN.items():
            alike = sorted(
                min(spell.length, period - 2 * tuning.SPELL_LEEWAY)
                for spell in self.past
                if period / 2 < (ago := start - spell.start) < within
                and (ago + tuning.SPELL_LEEWAY) % period <= 2 * tuning.SPELL_LEEWAY
            )
            if len(alike) >= 2:
                ends.append(start + alike[-2] + tuning.SPELL_LEEWAY)
        return max(ends)
