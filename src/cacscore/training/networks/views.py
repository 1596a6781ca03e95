"""A randomly turned, scaled and warped view of a labelled scan."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation
from torch.nn import functional

from cacscore.grid import Array, Grid
from cacscore.resampling import average_onto

_WARP_KNOT_MM, _WARP_SD_MM = 60.0, 4.0


def smooth_field(rng: np.random.Generator, shape: ArrayLike, knot_voxels: ArrayLike) -> Array:
    """Unit noise at knots this many voxels apart, interpolated to `shape`."""
    knots = np.ceil(np.asarray(shape) / np.asarray(knot_voxels)).astype(int) + 1
    noise = torch.from_numpy(rng.standard_normal((1, 1, *knots), dtype=np.float32))
    size = np.asarray(shape).tolist()
    return functional.interpolate(noise, size, mode="trilinear", align_corners=True)[0, 0].numpy()


class RandomView:
    """A regular `grid` of its own, laid over the patient around `centre_mm`.

    A `level` view keeps the patient's z, so that it can show slices without blending them.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        centre_mm: Array,
        shape: tuple[int, ...],
        spacing_mm: tuple[float, ...],
        tilt_sd_degrees: float = 5.0,
        level: bool = False,
    ) -> None:
        affine = np.diag([*spacing_mm, 1.0])[[2, 1, 0, 3]]
        affine[:3, 3] = -affine[:3, :3] @ (np.subtract(shape, 1) / 2)
        self.grid = Grid(shape, affine)
        angles = rng.normal(0, [0, 0, 10] if level else [tilt_sd_degrees, 5, 10])
        free = np.array([1, 1, not level])
        scales = np.exp(free * (rng.normal(0, 0.10) + rng.normal(0, 0.05, 3)))
        self._turn = (Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * scales).T
        step = _WARP_KNOT_MM / np.array(spacing_mm)
        self._knots = self.grid.regridded(
            np.ceil(shape / step) + 3, first=-step * rng.uniform(0.5, 1, 3), step=step
        )
        self._shifts_mm = centre_mm + free * rng.normal(0, _WARP_SD_MM, (*self._knots.shape, 3))

    def sample(
        self,
        channels: Array,
        grid: Grid,
        mode: Literal["bilinear", "nearest"] = "bilinear",
        onto: Grid | None = None,
    ) -> tuple[Array, Array]:
        """`channels [c, z, y, x]` as this view sees them, and which voxels lie inside `grid`.

        `onto` is parallel to the view's own grid, which is the default.
        """
        knots_mm = self._knots.points_mm() @ self._turn + self._shifts_mm
        unit = (2 * grid.map_patient_to_indices(knots_mm) + 1) / grid.shape - 1
        axes = [average_onto(unit[..., n], self._knots, onto or self.grid) for n in (2, 1, 0)]
        where = torch.from_numpy(np.stack(axes, axis=-1)[None])
        source = torch.from_numpy(channels)[None].float()
        seen = functional.grid_sample(source, where, mode, "border", align_corners=False)
        return seen[0].numpy(), np.abs(axes).max(axis=0) <= 1

    def map_patient_to_view(self, points_mm: Array) -> Array:
        """To the millimetres of the view's own grid."""
        back = np.linalg.inv(self._turn)
        own_mm = (points_mm - self._shifts_mm.mean(axis=(0, 1, 2))) @ back
        for _ in range(2):  # The warp is gentle, so its inverse converges at once.
            at = self._knots.map_patient_to_indices(own_mm).T
            shifts_mm = [
                map_coordinates(self._shifts_mm[..., n], at, order=1, mode="nearest")
                for n in range(3)
            ]
            own_mm = (points_mm - np.transpose(shifts_mm)) @ back
        return np.asarray(own_mm)
