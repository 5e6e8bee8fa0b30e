"""One line of the table, and the usual ways to make one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats


class Result(NamedTuple):
    check: str
    measured: str
    target: str = ""
    met: bool | None = None
    """None for a figure that has no target."""


def figure(value: float) -> str:
    if math.isinf(value):
        return "never"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def at_most(check: str, value: float, most: float) -> Result:
    return Result(check, figure(value), f"≤ {figure(most)}", bool(value <= most))


def share_of(check: str, hits: Sequence[bool], least: float | None = None) -> Result:
    measured = f"{sum(hits):,} of {len(hits):,}"
    if least is None:
        return Result(check, measured)
    return Result(check, measured, f"≥ {least:.0%}", bool(sum(hits) >= least * len(hits)))


def quantile(delays: Floats | Sequence[float], share: float = 0.5) -> float:
    """A miss is an infinite delay, so it is never left out."""
    return float(np.quantile(delays, share, method="higher"))


def delay(check: str, delays: Floats | Sequence[float], *most: float) -> Result:
    """The median and the 90th percentile, against targets for the first or for both."""
    values = quantile(delays), quantile(delays, 0.9)
    measured = " / ".join(map(figure, values))
    if missed := int(np.isinf(delays).sum()):
        measured += f" ({missed} of {len(delays)} never)"
    if not most:
        return Result(check, measured)
    met = all(value <= limit for value, limit in zip(values, most, strict=False))
    return Result(check, measured, "≤ " + " / ".join(map(figure, most)), met)
