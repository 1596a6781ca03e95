"""A randomly turned, scaled and warped view of a labelled scan."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from torch.nn import functional

from cacscore.grid import Array, Grid

_WARP_KNOT_MM = 60.0


def smooth_field(rng: np.random.Generator, shape: ArrayLike, knot_voxels: ArrayLike) -> Array:
    """Unit noise at knots this many voxels apart, interpolated to `shape`."""
    knots = np.ceil(np.divide(shape, knot_voxels)).astype(int) + 1
    noise = torch.from_numpy(rng.standard_normal((1, 1, *knots), dtype=np.float32))
    size = np.asarray(shape).tolist()
    return functional.interpolate(noise, size, mode="trilinear", align_corners=True)[0, 0].numpy()


class RandomView:
    """A regular `[z, y, x]` array laid over the patient, around `centre_mm`."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        centre_mm: Array,
        shape: tuple[int, ...],
        spacing_mm: tuple[float, ...],
        tilt_sd_degrees: float = 5.0,
    ) -> None:
        self.shape = shape
        angles = rng.normal(0, [tilt_sd_degrees, 5, 10])
        scales = np.exp(rng.normal(0, 0.10) + rng.normal(0, 0.05, 3))
        affine = np.eye(4)
        affine[:3, :3] = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()[:, ::-1]
        affine[:3, :3] *= scales * spacing_mm
        affine[:3, 3] = centre_mm - affine[:3, :3] @ (np.subtract(shape, 1) / 2)
        self._grid = Grid(shape, affine)
        knot_voxels = _WARP_KNOT_MM / np.array(spacing_mm)
        self._warp_mm = 4 * np.stack([smooth_field(rng, shape, knot_voxels) for _ in "xyz"], -1)
        self._points_mm = self._grid.points_mm() + self._warp_mm

    def sample(
        self, channels: Array, grid: Grid, mode: Literal["bilinear", "nearest"] = "bilinear"
    ) -> tuple[Array, Array]:
        """`channels [c, z, y, x]` as this view sees them, and which voxels lie inside `grid`."""
        unit = (2 * grid.map_patient_to_indices(self._points_mm) + 1) / grid.shape - 1
        where = torch.from_numpy(np.ascontiguousarray(unit[None, ..., ::-1], np.float32))
        source = torch.from_numpy(channels)[None].float()
        seen = functional.grid_sample(source, where, mode, "border", align_corners=False)
        return seen[0].numpy(), (where[0].abs().amax(dim=-1) <= 1).numpy()

    def map_patient_to_indices(self, points_mm: Array) -> Array:
        indices = self._grid.map_patient_to_indices(points_mm)
        for _ in range(3):  # The warp is gentle, so its inverse converges at once.
            nearest = np.clip(np.rint(indices), 0, np.subtract(self.shape, 1)).astype(int)
            indices = self._grid.map_patient_to_indices(points_mm - self._warp_mm[*nearest.T])
        return indices
