"""Measures the blood, which shows contrast, miscalibration and noise."""

from dataclasses import dataclass

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.morphology import erode
from cacscore.scan import Scan

_DARK_BELOW_HU, _BRIGHT_ABOVE_HU = 15.0, 70.0  # Our scans without contrast have 28 to 68.
_PATCH_MM = 5.0
_MIN_PIXELS, _FAT_BELOW_HU = 500, -30
_STREAKS_ABOVE_HU, _STREAKS_ABOVE_TIMES = 50, 2.5
_SD_PER_QUARTILE_RANGE = 1 / 1.349


@dataclass(frozen=True, kw_only=True)
class Blood:
    """`chambers_hu` is a high percentile, since contrast may fill only one side of the heart.

    `coarse_noise_hu` is what is left in blocks of 2 x 2 mm, the size of a small lesion.
    """

    aorta_hu: float
    chambers_hu: float
    noise_hu: float
    coarse_noise_hu: float
    streaked: bool

    @property
    def is_bright(self) -> bool:
        return self.aorta_hu > _BRIGHT_ABOVE_HU

    @property
    def is_dark(self) -> bool:
        return self.aorta_hu < _DARK_BELOW_HU


def measure_blood(scan: Scan, heart: Heart) -> Blood:
    chambers = _core(heart.mask, (2, 3, 3))
    aorta = heart.ascending_aorta if heart.ascending_aorta.any() else chambers
    in_aorta = _patches(scan, heart, _core(aorta, (0, 1, 1)))
    in_chambers = _patches(scan, heart, chambers)
    blocks = in_aorta.reshape(-1, 5, 5)[:, :4, :4].reshape(-1, 2, 2, 2, 2).mean(axis=(2, 4))
    return Blood(
        aorta_hu=float(np.median(in_aorta)),
        chambers_hu=float(np.percentile(np.median(in_chambers, axis=1), 85)),
        noise_hu=_noise_hu(in_aorta),
        coarse_noise_hu=_noise_hu(blocks),
        streaked=_is_streaked(in_chambers, np.nonzero(chambers)[0]),
    )


def _noise_hu(hu: Array) -> float:
    return float(np.ptp(np.percentile(hu, (25, 75)))) * _SD_PER_QUARTILE_RANGE


def _is_streaked(patches: Array, levels: Array) -> bool:
    """Whether one level is far noisier than most. Only the upper side counts, as fat is dark."""
    spreads_hu = []
    for own in np.split(patches, np.flatnonzero(np.diff(levels)) + 1):
        if (blood := own[own > _FAT_BELOW_HU]).size >= _MIN_PIXELS:
            middle, upper = np.sort(blood)[[blood.size // 2, int(blood.size * 0.84)]]
            spreads_hu.append(upper - middle)
    return bool(spreads_hu) and max(spreads_hu) > max(
        _STREAKS_ABOVE_HU, _STREAKS_ABOVE_TIMES * float(np.median(spreads_hu))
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
