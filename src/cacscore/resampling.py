"""Resampling between parallel grids, as one weight matrix per axis.

Matrix products run several times faster than `scipy.ndimage`, and fold blur and interpolation
into one pass.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cacscore.cores import in_parallel
from cacscore.grid import Array, Grid

_BAND_ROWS, _SLICES_AT_ONCE = 16, 4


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
    distance = np.arange(size) / sigma
    by_distance = np.exp(-0.5 * np.minimum(distance, 5) ** 2, dtype=np.float32) * (distance <= 4)
    weights = sliding_window_view(np.concatenate([by_distance[:0:-1], by_distance]), size)[::-1]
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def apply_weights(
    volume: Array, weights: Sequence[Array], prepare: Callable[[Array], Array] = np.asarray
) -> Array:
    """Resample `[z, y, x]` a few slices at a time, so that no float copy of the whole is made."""
    along_z, along_y, along_x = weights
    bands_y, bands_x = _bands(along_y), _bands(along_x)
    slices = np.empty((len(volume), len(along_y), len(along_x)), np.float32)

    def resample(start: int) -> None:
        own = slice(start, start + _SLICES_AT_ONCE)
        pixels = prepare(volume[own].astype(np.float32))
        rows = np.empty((len(pixels), len(along_y), pixels.shape[2]), np.float32)
        for made, used, band in bands_y:
            np.matmul(band, pixels[:, used], out=rows[:, made])
        for made, used, band in bands_x:
            np.matmul(rows[..., used], band.T, out=slices[own, :, made])

    list(in_parallel(resample, range(0, len(volume), _SLICES_AT_ONCE)))
    resampled = np.empty((len(along_z), *slices.shape[1:]), np.float32)
    for made, used, band in _bands(along_z):
        resampled[made] = np.tensordot(band, slices[used], axes=1)
    return resampled


def _bands(weights: Array) -> list[tuple[slice, slice, Array]]:
    """Blocks that hold all the weights that are not zero, each with its rows and columns."""
    bands = []
    for start in range(0, len(weights), _BAND_ROWS):
        rows = slice(start, start + _BAND_ROWS)
        used = np.flatnonzero(weights[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1) if used.size else slice(0, 1)
        bands.append((rows, columns, np.ascontiguousarray(weights[rows, columns])))
    return bands


def interpolate_at(volume: Array, indices: Array) -> Array:
    """A small volume's values at a few fractional indices `[n, 3]`. The edge is carried on."""
    along_z, along_y, along_x = (
        overlap_weights(np.clip(own, 0, size - 1), 1, size)
        for own, size in zip(indices.T, volume.shape, strict=True)
    )
    return np.asarray(np.einsum("nyx,ny,nx->n", np.tensordot(along_z, volume, 1), along_y, along_x))


def average_onto(volume: Array, grid: Grid, target: Grid) -> Array:
    """The mean of `volume` under each voxel of a parallel grid, interpolated if that is finer."""
    widths = np.maximum(target.spacing_mm / grid.spacing_mm, 1)
    axes = zip(target.indices_in(grid), widths, grid.shape, strict=True)
    return apply_weights(volume, [overlap_weights(*axis) for axis in axes])
