"""Resampling between parallel grids, as one weight matrix per axis.

Matrix products run several times faster than `scipy.ndimage`, and fold blur and interpolation
into one pass.
"""

from collections.abc import Sequence

import numpy as np

from cacscore.grid import Array, Grid


def overlap_weights(centres: Array, width: float, size: int) -> Array:
    """Weights `[len(centres), size]` that average the voxels under a window at each centre.

    Centres and width are in voxels. A width of 1 is linear interpolation. Rows whose centre lies
    outside the axis are zero.
    """
    voxels = np.arange(size)
    upper = np.minimum(centres[:, None] + width / 2, voxels + 0.5)
    lower = np.maximum(centres[:, None] - width / 2, voxels - 0.5)
    weights = np.where(upper - lower > 1e-4, upper - lower, 0)
    weights[(centres < -0.5) | (centres > size - 0.5)] = 0
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9), np.float32)


def gaussian_weights(sigma: float, size: int) -> Array:
    voxels = np.arange(size)
    distance = np.abs(voxels[:, None] - voxels) / sigma
    weights = np.exp(-0.5 * np.minimum(distance, 5) ** 2) * (distance <= 4)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def apply_weights(volume: Array, weights: Sequence[Array]) -> Array:
    """Resample `[z, y, x]` slice by slice, so that no float copy of the whole is made."""
    along_z, along_y, along_x = weights
    slices = np.empty((len(volume), len(along_y), len(along_x)), np.float32)
    for index, pixels in enumerate(volume):
        slices[index] = along_y @ pixels.astype(np.float32) @ along_x.T
    return np.tensordot(along_z, slices, axes=1)


def average_onto(volume: Array, grid: Grid, target: Grid) -> Array:
    """The mean of `volume` under each voxel of a parallel grid, interpolated if that is finer."""
    widths = np.maximum(target.spacing_mm / grid.spacing_mm, 1)
    axes = zip(target.indices_in(grid), widths, grid.shape, strict=True)
    return apply_weights(volume, [overlap_weights(*axis) for axis in axes])
