"""A small constant in place of 0 is no change of scale."""

from random import Random

import pytest

from tests.support.command import replayed
from tests.support.rig import NOON, write_lines


def tickets(folder, zeros, before, after, *, rests=False):
    """`before` and `after` make the feature of a value. One that `rests` is 0 for long spells."""

    def log(name, change, start):
        random = Random(start)
        values = (
            0
            if (at % 1000 < 400 if rests else random.random() < zeros)
            else random.choice([0.5, 1])
            for at in range(3000)
        )
        events = [
            {"ts": start + 5 * at, "label": at % 2, "prediction": at % 2, "x": change(value)}
            for at, value in enumerate(values)
        ]
        return write_lines(folder / name, events)

    files = log("log", after, NOON), "--baseline", log("test", before, NOON - 86_400)
    report = replayed(folder, *files, fields={"features": ["x"]})
    drift = report["models"]["default"]["features"]["24h"]["x"]["drift"]
    return [one["feature_changes"][0]["problem"] for one in report["incidents"]], drift


@pytest.mark.parametrize("zeros", [0.3, 0.6, 0.95, None])
@pytest.mark.parametrize(("before", "after"), [(0, 1e-9), (1e-9, 0), (0, -1e-6), (1e-12, 1e-7)])
def test_zeros_may_be_spelled_as_a_small_constant(tmp_path, zeros, before, after):
    changes = (lambda value: value or before), (lambda value: value or after)
    found, drift = tickets(tmp_path, zeros, *changes, rests=zeros is None)
    assert (found, drift < 0.05) == ([], True)


@pytest.mark.parametrize(("before", "after"), [(1, 1e-9), (1, 1e-3), (1, 1e9), (1e-12, 1e-14)])
def test_a_real_change_of_scale_is_still_a_ticket(tmp_path, before, after):
    found, _ = tickets(tmp_path, 0.3, lambda value: value * before, lambda value: value * after)
    assert found == ["scale"]


def test_a_huge_mark_among_the_values_hides_no_change_of_the_others(tmp_path):
    changes = (lambda value: value or 999_999_999), (lambda value: value / 1000 or 999_999_999)
    found, drift = tickets(tmp_path, 0.03, *changes)
    assert (found, drift > 0.9) == (["scale"], True)
