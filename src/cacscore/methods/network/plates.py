"""Lowers the odds of a large object on the heart's surface that lies away from the arteries.

Such are pericardial plates, and the bright rim that motion or a sharp kernel leaves by the lung.
Small and deep objects are left alone, since the locator knows branches and odd hearts poorly.
But no branch is a broad sheet, as the wall of an old infarct is.
"""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array, Grid
from cacscore.hardware.shape import along_axes
from cacscore.resampling import interpolate_at
from cacscore.scoring.regions import Regions, joined_across_slices

_LARGE_MM3 = 40.0
# The locator's log odds of lying in the heart.
_ON_SURFACE, _DEEP = 2.5, 3.5
_SHEET_SPREAD_MM, _SHEET_THICKNESS_MM = 4.5, 2.0
# What a sheet loses as the log odds of an artery fall.
_OFF_ARTERY, _SHEET_AMOUNTS = (-3.0, -2.0), (-10, 0)


def log_odds_by_place(heart: Heart, grid: Grid, regions: Regions) -> Array:
    """For each in-slice region an amount of 0 or less, judged by the object that it is part of."""
    objects = joined_across_slices(regions)
    centres = grid.map_indices_onto(heart.grid, regions.mean(regions.voxels))
    in_heart, on_artery = (
        objects.mean(interpolate_at(log_odds, centres)[regions.ids])
        for log_odds in (heart.log_odds, heart.artery_log_odds)
    )
    large = objects.sizes * grid.voxel_volume_mm3 > _LARGE_MM3
    amounts = np.minimum(on_artery, 0) * np.interp(in_heart, (_ON_SURFACE, _DEEP), (1, 0)) * large
    for number, rows in enumerate(objects.members()):
        if large[number] and _is_sheet(objects.voxels[rows], grid):
            amounts[number] += np.interp(on_artery[number], _OFF_ARTERY, _SHEET_AMOUNTS)
    return regions.mean(amounts[objects.ids])


def _is_sheet(voxels: Array, grid: Grid) -> bool:
    """Broad, and filling its outline, which a bent or forked artery does not."""
    along_mm, across_mm, _ = along_axes(voxels, grid, np.ones(len(voxels)))[0].std(axis=0)
    least_mm3 = _SHEET_THICKNESS_MM * 4 * np.pi * along_mm * across_mm
    return bool(across_mm > _SHEET_SPREAD_MM and len(voxels) * grid.voxel_volume_mm3 > least_mm3)
