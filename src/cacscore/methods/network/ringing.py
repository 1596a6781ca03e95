"""Asks of each candidate in a scan with a sharp kernel whether a soft one would have shown it.

Sharpening lifts rims, streaks and vessel walls over the threshold, and they then look like calcium.
"""

import numpy as np

from cacscore.anatomy.edges import RINGS_ABOVE_HU
from cacscore.grid import Array
from cacscore.inference import probability
from cacscore.methods.candidates import Search
from cacscore.resampling import gaussian_weights
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.scoring.regions import Regions

_OVERSHOOT_HU, _BLUR_MM = (RINGS_ABOVE_HU, 100.0), (0.5, 0.7)
_HU_PER_LOG_ODDS = 5.0


def chance_if_softened(search: Search, regions: Regions) -> Array:
    """For each in-slice region, the chance that it would still reach the threshold."""
    grid = search.scan.grid
    sigmas = np.interp(search.overshoot_hu, _OVERSHOOT_HU, _BLUR_MM) / grid.spacing_mm[1:]
    reach, peaks_hu = np.array([0, *np.ceil(4 * sigmas)], int), np.zeros(regions.count)
    for number, rows in enumerate(regions.members()):
        voxels = regions.voxels[rows]
        low = np.maximum(voxels.min(axis=0) - reach, 0)
        (hu,) = search.standard_hu(
            tuple(map(slice, low, voxels.max(axis=0) + reach + 1, strict=True))
        )
        along_y, along_x = map(gaussian_weights, sigmas, hu.shape, strict=True)
        peaks_hu[number] = (along_y @ hu @ along_x.T)[*(voxels - low).T[1:]].max()
    return probability((peaks_hu - STANDARD_THRESHOLD_HU) / _HU_PER_LOG_ODDS)
