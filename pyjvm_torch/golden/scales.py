"""The magnitude that an element's error is judged against. ``pyjvm.golden.Scales`` is the Java twin."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

# Larger magnitudes are often the fill of a mask, which must not loosen the check of the other elements.
_LARGEST_PEAK = 1000.0
_PEAK_WEIGHT = 0.01
# Fewer values than this may all be small by chance.
_ENOUGH_VALUES = 8
# The least scale of a channel, as a share of the tensor's. At the default rtol it is float32's resolution.
_FLOOR = 1e-3
# A channel that is nearly all zeros, as after a ReLU, does not show how large its rounding is.
_SPARSE_FLOOR = 0.1


def typical(magnitudes: Array) -> float:
    """The typical magnitude. The peak counts for a little, since rounding noise follows it."""
    distinct = np.unique(magnitudes[magnitudes > 0])
    if not distinct.size:
        return 0.0
    peak = distinct[distinct < _LARGEST_PEAK].max(initial=0)
    return float(max(distinct[(distinct.size - 1) // 2], _PEAK_WEIGHT * peak))


def by_channel(magnitudes: Array, overall: float) -> Array:
    """For each element: ``overall``, or the peak of a channel, row or column that holds it if that is less.

    The result broadcasts to the shape of ``magnitudes``, which must be finite.
    """
    shape = magnitudes.shape
    scales = np.full([1] * len(shape), overall, magnitudes.dtype)
    for axis, size in enumerate(shape):
        if size < 2 or magnitudes.size < _ENOUGH_VALUES * size:
            continue
        channels = magnitudes.reshape(math.prod(shape[:axis]), size, -1)
        peaks = channels.max(axis=0).max(axis=1)
        if (small := peaks < overall).any():
            dense = np.count_nonzero(channels[:, small], axis=(0, 2)) >= _ENOUGH_VALUES
            peaks[small] = np.maximum(peaks[small], np.where(dense, _FLOOR, _SPARSE_FLOOR) * overall)
            scales = np.minimum(scales, peaks.reshape(size, *[1] * (len(shape) - axis - 1)))
    return scales


def channel_means(values: Array, axis: int) -> Array:
    """The mean of the values at each index of that axis."""
    means: Array = values.mean(tuple(other for other in range(values.ndim) if other != axis), np.float64)
    return means
