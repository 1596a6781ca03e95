"""Measures a bright object along its length."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Grid

# Wide enough to hide the 3 mm steps between slices.
_SMOOTHING_MM = 1.8
_EVEN_WITHIN = 1.35


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """`extents_mm` are along the principal axes, longest first.

    Along the first, at every millimetre, `mass_profile` is HU x mm2 and `peak_profile_hu` the peak.
    """

    extents_mm: Array
    volume_mm3: float
    mass_profile: Array
    peak_profile_hu: Array

    @property
    def length_mm(self) -> float:
        return float(self.extents_mm[0])

    @property
    def cross_section_mm2(self) -> float:
        return self.volume_mm3 / max(self.length_mm, 1)

    def even_length_mm(self, min_mass: float) -> int:
        """The longest stretch with nearly the same mass in every millimetre."""
        longest = 0
        for start in np.flatnonzero(self.mass_profile >= min_mass):
            onwards = self.mass_profile[start:]
            lowest = np.minimum.accumulate(onwards)
            even = (np.maximum.accumulate(onwards) <= _EVEN_WITHIN * lowest) & (lowest >= min_mass)
            longest = max(longest, int(even.sum()))
        return longest


def measure_shape(voxels: Array, hu: Array, grid: Grid) -> Shape:
    """`hu` holds one value for each of the voxels `[n, 3]`."""
    points_mm = grid.map_indices_to_patient(voxels)
    points_mm -= points_mm.mean(axis=0)
    _, axes = np.linalg.eigh(points_mm.T @ points_mm)
    along_axes = points_mm @ axes[:, ::-1]
    stations = np.rint(along_axes[:, 0] - along_axes[:, 0].min()).astype(int)
    mass = np.bincount(stations, hu * grid.voxel_volume_mm3)
    kernel = np.exp(-0.5 * (np.arange(-6, 7) / _SMOOTHING_MM) ** 2)
    peaks_hu = np.zeros(len(mass) + 2)
    np.maximum.at(peaks_hu, stations[:, None] + (0, 1, 2), hu[:, None])
    return Shape(
        extents_mm=np.ptp(along_axes, axis=0),
        volume_mm3=len(voxels) * grid.voxel_volume_mm3,
        mass_profile=np.convolve(mass, kernel / kernel.sum())[6:-6],
        peak_profile_hu=peaks_hu[1:-1],
    )
