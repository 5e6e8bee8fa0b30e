import numpy as np
import pytest

from monitor.pipeline import StoredPipeline
from monitor.stored import codec
from tests.support.rig import Rig, pairs


def test_arrays_of_every_type_and_size_come_back_as_they_were():
    random, extremes = np.random.default_rng(1), np.iinfo(np.int64)
    arrays = [
        np.array([extremes.min, extremes.max, 0, extremes.min]),
        np.array([np.nan, -np.inf, 0.1]),
        np.zeros((0, 3)),
        random.random((5, 4)).T < 0.5,
        *(random.integers(-9, 1 << 50, size) for size in (0, 100_000, 1, 300_000, 7, 0)),
    ]
    for found, wanted in zip(codec.decode(codec.encode(arrays), list), arrays, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_an_array_of_another_type_is_refused():
    with pytest.raises(TypeError, match="cannot store"):
        codec.encode(np.zeros(2, np.float16))


def test_what_is_counted_while_a_checkpoint_is_packed_is_not_in_it():
    def traffic(minutes):
        for minute in range(minutes):
            rig.time += 60
            rig.send(*pairs("a>a", "b>b", f"c{minute}>a", segments={"s": minute % 3}) * 20)
            rig.flush()

    rig = Rig()
    traffic(20)
    at_once, captured = rig.checkpoint(), codec.capture(rig.live.pipeline.dump())
    traffic(30)
    assert captured.packed() == at_once != rig.checkpoint()
    assert codec.decode(at_once, StoredPipeline).tracker.outcomes["accepted"] == 1200
