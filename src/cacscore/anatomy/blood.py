"""Measures the blood, which shows contrast, miscalibration and noise."""

from dataclasses import dataclass

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.morphology import erode
from cacscore.scan import Scan

_PATCH_MM = 5.0
_SD_PER_QUARTILE_RANGE = 1 / 1.349


@dataclass(frozen=True, kw_only=True)
class Blood:
    """`chambers_hu` is a high percentile, since contrast may fill only one side of the heart."""

    aorta_hu: float
    chambers_hu: float
    noise_hu: float


def measure_blood(scan: Scan, heart: Heart) -> Blood:
    chambers = _core(heart.mask, (2, 3, 3))
    aorta = heart.ascending_aorta if heart.ascending_aorta.any() else chambers
    in_aorta = _patches(scan, heart, _core(aorta, (0, 1, 1)))
    low, median, high = np.percentile(in_aorta, (25, 50, 75))
    return Blood(
        aorta_hu=float(median),
        chambers_hu=float(np.percentile(np.median(_patches(scan, heart, chambers), axis=1), 85)),
        noise_hu=float(high - low) * _SD_PER_QUARTILE_RANGE,
    )


def _core(mask: Array, steps: tuple[int, int, int]) -> Array:
    core = erode(mask, steps)
    return core if core.any() else mask


def _patches(scan: Scan, heart: Heart, mask: Array) -> Array:
    """`[n, 25]` of the scan's own pixels, spread over each coarse voxel of a mask."""
    offsets_mm = (np.indices((1, 5, 5)).reshape(3, -1).T - (0, 2, 2)) * _PATCH_MM / 5
    indices = heart.indices(mask, scan.grid)[:, None] + offsets_mm / scan.grid.spacing_mm
    nearest = np.clip(np.rint(indices), 0, np.subtract(scan.hu.shape, 1)).astype(int)
    return np.asarray(scan.hu[*np.moveaxis(nearest, -1, 0)])
