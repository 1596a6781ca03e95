"""Where the heart lies in a scan."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Box, Grid, bounding_box

BOX_MARGIN_MM = 10.0
_MIN_VOLUME_ML = 150.0
_MIN_CONFIDENCE = 0.9
_MIN_ARTERIES_MM3 = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Heart:
    """Masks and log odds on the locator's coarse `grid`, which is parallel to the scan's.

    `coronary_slices` are the lowest and highest coronary point, in slices of `grid`. They may lie
    outside it. `misorientation` is the probability that the array contradicts its header.
    """

    grid: Grid
    mask: Array
    arteries: Array
    log_odds: Array
    artery_log_odds: Array
    ascending_aorta: Array
    descending_aorta: Array
    coronary_slices: tuple[float, float]
    confidence: float
    misorientation: float

    @property
    def volume_ml(self) -> float:
        return float(self.mask.sum()) * self.grid.voxel_volume_mm3 / 1000

    @property
    def convincing(self) -> bool:
        """A thorax phantom has the outline of a heart, but no grooves for arteries."""
        large_and_sure = self.volume_ml >= _MIN_VOLUME_ML and self.confidence >= _MIN_CONFIDENCE
        return large_and_sure and self.has_arteries

    @property
    def has_arteries(self) -> bool:
        return bool(self.arteries.sum() * self.grid.voxel_volume_mm3 >= _MIN_ARTERIES_MM3)

    def indices(self, mask: Array, grid: Grid) -> Array:
        """The voxels of one of the masks, as fractional indices `[n, 3]` of another grid."""
        return self.grid.map_indices_onto(grid, np.argwhere(mask))

    def contains(self, mask: Array, voxels: Array, grid: Grid) -> Array:
        """Whether the voxels `[n, 3]` of another grid lie in a mask, or in each of a stack."""
        own = np.ascontiguousarray(np.rint(grid.map_indices_onto(self.grid, voxels)).T, int)
        nearest = np.clip(own, 0, np.subtract(self.grid.shape, 1)[:, None])
        return np.asarray(mask[..., *nearest] & (np.abs(own - nearest).max(axis=0) <= 1))

    def box(self, grid: Grid, *, with_aorta: bool = False, margin_mm: float = BOX_MARGIN_MM) -> Box:
        """The voxels of `grid` that hold the heart and its arteries, with a margin."""
        mask = self.mask | self.arteries
        if with_aorta:
            mask = mask | self.ascending_aorta | self.descending_aorta
        corners = np.array([(side.start, side.stop - 1) for side in bounding_box(mask)]).T
        indices = self.grid.map_indices_onto(grid, corners)
        margin = margin_mm / grid.spacing_mm
        low = np.maximum(np.floor(indices.min(axis=0) - margin), 0)
        high = np.minimum(np.ceil(indices.max(axis=0) + margin) + 1, grid.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def coronary_range(self, grid: Grid) -> tuple[float, float]:
        """`coronary_slices` in the slices of a parallel grid."""
        points_mm = self.grid.map_indices_to_patient([[z, 0, 0] for z in self.coronary_slices])
        low, high = grid.map_patient_to_indices(points_mm)[:, 0]
        return float(low), float(high)
