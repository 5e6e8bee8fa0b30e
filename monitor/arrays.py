"""The array types that the core passes around."""

import numpy as np
import numpy.typing as npt

Ints = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]
Bools = npt.NDArray[np.bool_]
Numbers = Ints | Floats


def no_ints() -> Ints:
    return np.zeros(0, np.int64)


def padded(counts: Ints, length: int) -> Ints:
    """`counts` with zeros added to its last axis, for a vocabulary that has grown."""
    missing = length - counts.shape[-1]
    if missing <= 0:
        return counts
    return np.concatenate([counts, np.zeros((*counts.shape[:-1], missing), np.int64)], axis=-1)
