"""Measures a bright object along its length."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Box, Grid
from cacscore.morphology import dilate


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """`extents_mm` are along the principal axes, longest first.

    `peak_profile_hu` is the peak at every millimetre along the first.
    """

    extents_mm: Array
    volume_mm3: float
    peak_profile_hu: Array

    @property
    def length_mm(self) -> float:
        return float(self.extents_mm[0])

    @property
    def cross_section_mm2(self) -> float:
        return self.volume_mm3 / max(self.length_mm, 1)


def measure_shape(voxels: Array, hu: Array, grid: Grid) -> Shape:
    """`hu` holds one value for each of the voxels `[n, 3]`."""
    points_mm, _ = along_axes(voxels, grid, np.ones(len(voxels)))
    stations = np.rint(points_mm[:, 0] - points_mm[:, 0].min()).astype(int)
    peaks_hu = np.zeros(stations.max() + 3)
    np.maximum.at(peaks_hu, stations[:, None] + (0, 1, 2), hu[:, None])
    return Shape(
        extents_mm=np.ptp(points_mm, axis=0),
        volume_mm3=len(voxels) * grid.voxel_volume_mm3,
        peak_profile_hu=peaks_hu[1:-1],
    )


def along_axes(voxels: Array, grid: Grid, weights: Array) -> tuple[Array, Array]:
    """The voxels in mm along their principal axes, longest first, and those axes as columns."""
    points_mm = grid.map_indices_to_patient(voxels)
    points_mm -= np.average(points_mm, axis=0, weights=weights)
    axes = np.linalg.eigh(points_mm.T * weights @ points_mm)[1][:, ::-1]
    return points_mm @ axes, axes


def surroundings(grid: Grid, voxels: Array, reach_mm: float) -> tuple[Box, Array]:
    """A box, and which of its voxels lie within reach."""
    steps = np.ceil(reach_mm / grid.spacing_mm).astype(int)
    low = np.maximum(voxels.min(axis=0) - steps, 0)
    high = np.minimum(voxels.max(axis=0) + steps + 1, grid.shape)
    mask = np.zeros(high - low, bool)
    mask[*(voxels - low).T] = True
    return tuple(map(slice, low, high, strict=True)), dilate(mask, steps)
