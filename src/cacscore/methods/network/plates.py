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
# The SD across a sheet, and what it loses as the log odds of an artery fall.
_SHEET_SPREAD_MM, _OFF_ARTERY, _SHEET_AMOUNTS = 3.5, (-2.5, -1.5), (-10, 0)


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
        if large[number] and _spread_across_mm(objects.voxels[rows], grid) > _SHEET_SPREAD_MM:
            amounts[number] += np.interp(on_artery[number], _OFF_ARTERY, _SHEET_AMOUNTS)
    return regions.mean(amounts[objects.ids])


def _spread_across_mm(voxels: Array, grid: Grid) -> float:
    return float(along_axes(voxels, grid, np.ones(len(voxels)))[0][:, 1].std())
