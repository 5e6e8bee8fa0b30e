"""Sorting and summing choose their way by the size of their input, and all ways agree."""

import numpy as np
import pytest

from monitor.counts.sparse import run_starts, run_sums, stable_order


@pytest.mark.parametrize("size", [0, 1, 999, 5000])
@pytest.mark.parametrize("bits", [3, 15, 16, 48, 49, 50, 61])
def test_the_order_is_that_of_a_stable_sort(size, bits):
    random = np.random.default_rng(bits)
    values = random.choice(random.integers(-(1 << bits), 1 << bits, size // 2 + 1), size)
    assert stable_order(values).tolist() == sorted(range(size), key=values.tolist().__getitem__)


@pytest.mark.parametrize("runs", [1, 999, 5000])
def test_runs_are_summed_exactly_where_the_running_sum_wraps(runs):
    random = np.random.default_rng(runs)
    firsts = run_starts(np.arange(runs).repeat(3))
    values = random.integers(1 << 61, size=3 * runs)
    assert run_sums(values, firsts).tolist() == list(map(sum, values.reshape(-1, 3).tolist()))
