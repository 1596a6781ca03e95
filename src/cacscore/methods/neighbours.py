"""Nearest neighbours by brute force, which beats a tree at these sizes and dimensions."""

import numpy as np

from cacscore.grid import Array

_ROWS_AT_ONCE = 512
_MAX_DEVIATIONS = 6


def squared_distances(points: Array, others: Array) -> Array:
    return np.asarray(
        (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1)
    )


def nearest(points: Array, others: Array, count: int) -> Array:
    """`[len(points), count]` rows of `others`, in no order."""
    count = min(count, len(others))
    found = np.empty((len(points), count), int)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        distances = squared_distances(points[start : start + _ROWS_AT_ONCE], others)
        found[start : start + _ROWS_AT_ONCE] = np.argpartition(distances, count - 1)[:, :count]
    return found


def standardise(rows: Array, means: Array, sds: Array) -> Array:
    """Clipped, so that one wild feature cannot put a candidate far from every training sample."""
    return np.asarray(np.clip((rows - means) / sds, -_MAX_DEVIATIONS, _MAX_DEVIATIONS), np.float32)
