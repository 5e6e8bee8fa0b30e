"""What it means that a slice's F1 is past its limit: a page, a ticket, or nothing to report.

A slice that falls with the rest of its model is inhibited, and a fall that the class mix accounts
for is excused, and is a ticket if that mix lasts. Both are looked at again as more evidence comes,
and can become a page. A slice has a case for exactly as long as its row is open. Every paged slice
belongs to one `Fall`, which is one alert, and stays in it until the slice closes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.alerts import tuning
from monitor.alerts.comparison import Comparison
from monitor.alerts.grouping import Fall, best_explanation, fall_to_join
from monitor.alerts.rates.row import Row
from monitor.alerts.rates.states import BY_MIX, PAGED, Event, Verdict, after
from monitor.alerts.streams import POOL
from monitor.counts.cells import WHOLE_MODEL
from monitor.counts.tally import WHOLE, Slice


@dataclass
class Case:
    verdict: Verdict
    onset: int
    key: Slice
    """If it is paged, the slice that names its fall."""
    unexplained: float = 0.0
    """The evidence of a drop that the class mix does not account for."""
    is_gone: bool = False
    """Its labels have stopped, as a canary's do."""
    mix_days: int = 0
    """The whole days since its onset, as of the last look at whether its class mix lasts."""
    recovered_at: int | None = None
    """Of a class-mix ticket: when its row first recovered, unless that has crossed since."""


@dataclass
class Policy:
    cases: dict[Slice, Case] = field(default_factory=dict)

    def verdict(self, name: Slice) -> Verdict:
        return self.cases[name].verdict if name in self.cases else Verdict.HEALTHY

    def note(self, name: Slice, event: Event) -> Verdict:
        """Of a slice that has a case, or of one whose case this ends anyway."""
        verdict = after(self.verdict(name), event)
        if verdict == Verdict.HEALTHY:
            self.cases.pop(name, None)
        else:
            self.cases[name].verdict = verdict
            if event == Event.PAGE_CLOSED:
                self.cases[name].unexplained = 0.0
        return verdict

    @property
    def stops_learning(self) -> bool:
        is_paged = any(case.verdict in PAGED and not case.is_gone for case in self.cases.values())
        return is_paged or WHOLE in self.cases

    def inhibited(self) -> list[Slice]:
        return sorted(name for name in self.cases if self.verdict(name) == Verdict.INHIBITED)

    def falls(self, slices: Sequence[Slice]) -> list[Fall]:
        """Inhibited slices are members of the fall that has the whole model."""
        return [
            fall._replace(members=[*fall.members, *map(slices.index, self.inhibited())])
            if WHOLE_MODEL in fall.members
            else fall
            for fall in self._falls_of_paged_slices(slices)
        ]

    def _falls_of_paged_slices(self, slices: Sequence[Slice]) -> list[Fall]:
        found = []
        for key in sorted({case.key for case in self.cases.values() if case.verdict in PAGED}):
            members = self._paged_under(key)
            onset = min(self.cases[name].onset for name in members)
            found.append(Fall(slices.index(key), list(map(slices.index, members)), onset))
        return found

    def _paged_under(self, key: Slice) -> list[Slice]:
        cases = self.cases.items()
        return sorted(name for name, case in cases if case.verdict in PAGED and case.key == key)

    def is_bystander(self, name: Slice, key: Slice) -> bool:
        """Whether the fall with that key is another fault than the slice's, though it lists it."""
        if name == key:
            return False
        if self.verdict(name) in PAGED:
            return self.cases[name].key != key
        return any(segment == name[0] for segment, _ in [key, *self._paged_under(key)])

    def judge(self, comparison: Comparison, row: Row, whole: Row) -> None:
        """For a slice whose evidence has just crossed."""
        slices, stream = comparison.context.slices, row.class_of(row.strongest)
        name, onset = slices[comparison.code], row.onset
        case = self.cases.setdefault(name, Case(Verdict.HEALTHY, onset, name))
        was_by_mix = case.verdict in BY_MIX
        if name != WHOLE and not was_by_mix and self._falls_with_model(comparison, stream, whole):
            self.note(name, Event.FELL_WITH_MODEL)
            growth = tuning.LOOK_AGAIN_OPEN if whole.is_open else tuning.LOOK_AGAIN_FALLING
            row.report_again_at(row.peaks.max() * growth)
        elif _mix_accounts_for(_in_like_hours(comparison, row), row, case):
            self.note(name, Event.FELL_BY_MIX)
            case.onset, case.recovered_at = case.onset if was_by_mix else onset, None
            row.look_afresh()
        else:
            falls = self._falls_of_paged_slices(slices)
            fall = fall_to_join(comparison, stream, falls, onset, row.now)
            case.key = slices[best_explanation(comparison, stream) if fall is None else fall.key]
            case.onset, case.recovered_at = onset, None
            self.note(name, Event.FELL)

    def _falls_with_model(self, comparison: Comparison, stream: int, whole: Row) -> bool:
        is_falling = whole.peaks.max() > tuning.FALLING_SHARE * whole.model.settings.threshold
        # A fall of the whole model hits some class harder in every slice, so that is no news.
        is_apart = comparison.stands_out(stream) and (
            self.verdict(WHOLE) not in PAGED or comparison.stands_out(POOL)
        )
        return bool(whole.is_open or is_falling) and not is_apart


def _in_like_hours(comparison: Comparison, row: Row) -> Comparison:
    """Without the hours that are usually worse than the present, whose limits it is judged by."""
    counts = comparison.recent_over_time
    limits = row.limits_in(row.strongest, np.append(counts.minutes, row.now - 1))
    is_alike = (limits[:-1] > 0) & (limits[:-1] <= limits[-1])
    if is_alike.all() or not is_alike.any():
        return comparison
    return replace(comparison, recent=counts.where(is_alike).counts())


def _mix_accounts_for(comparison: Comparison, row: Row, case: Case) -> bool:
    """Whether the class mix has shifted, and too little evidence is left at today's mix."""
    was_by_mix, threshold = case.verdict in BY_MIX, row.model.settings.threshold
    if not was_by_mix and not comparison.mix_shifted():
        return False
    limits, has_crossed = row.by_class(row.limits), row.by_class(row.peaks) > threshold
    has_crossed[POOL] |= limits[POOL] > 0
    dispersion = row.rates.streams.dispersion[row.rates.streams.held_to[row.streams]]
    noise = row.by_class(dispersion, absent=1) * comparison.design_effects
    left = (comparison.evidence_beyond_mix(limits) / noise)[:, has_crossed].max()
    case.unexplained = float(np.maximum(0, case.unexplained + left))
    return case.unexplained < (threshold if was_by_mix else tuning.MIX_DOUBT_SHARE * threshold)
