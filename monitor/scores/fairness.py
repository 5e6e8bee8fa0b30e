"""Rates per group of a binary model, and the gaps between groups."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Numbers
from monitor.scores.classes import ratio


@dataclass(frozen=True)
class Groups:
    """A two-by-two table for each group."""

    n: Numbers
    tp: Numbers
    fp: Numbers
    fn: Numbers

    def shares(self) -> dict[str, tuple[Numbers, Numbers]]:
        """Each rate's hits and trials."""
        positives, selected = self.tp + self.fn, self.tp + self.fp
        return {
            "selection_rate": (selected, self.n),
            "fpr": (self.fp, self.n - positives),
            "fnr": (self.fn, positives),
            "precision": (self.tp, selected),
        }

    def gaps(self) -> dict[str, float]:
        """The widest gaps; NaN unless two groups have the rate."""
        spans = {name: _span(ratio(*share)) for name, share in self.shares().items()}
        widths = {name: high - low for name, (low, high) in spans.items()}
        return {
            "selection_ratio": float(ratio(*spans["selection_rate"])),
            "demographic_parity_difference": widths["selection_rate"],
            "equal_opportunity_difference": widths["fnr"],
            "equalized_odds_difference": float(np.fmax(widths["fpr"], widths["fnr"])),
        }


def _span(rates: Floats) -> tuple[float, float]:
    rates = rates[~np.isnan(rates)]
    return (float(rates.min()), float(rates.max())) if len(rates) > 1 else (math.nan, math.nan)
