"""Frees coronary calcium that has fused with a larger plaque of the aorta or a valve.

A region is judged by its mean, in which such a lesion would drown.
"""

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.methods.network.first_look import OTHER_CALCIUM_CLASSES, VESSEL_CLASSES
from cacscore.scoring.regions import Regions

# The edge of a plaque beside an ostium gets a few pixels of unsure coronary too.
_LEAST_MM2, _SURE_ABOVE = 5.0, 0.75
_PLAQUE_ABOVE = 0.3  # A region of bone or noise has less other calcium.


def with_coronary_parts_apart(regions: Regions, by_pixel: Array, grid: Grid) -> Regions:
    """The same voxels in the same order. Each such part is a region of its own."""
    coronary = by_pixel[:, VESSEL_CLASSES].sum(axis=1)
    other = by_pixel[:, OTHER_CALCIUM_CLASSES].sum(axis=1)
    in_part = coronary > 0.5
    pixels = regions.sum(in_part)
    drowned = (regions.mean(coronary) <= 0.5) & (regions.mean(other) > _PLAQUE_ABOVE)
    sure = regions.sum(coronary * in_part) > _SURE_ABOVE * pixels
    freed = drowned & sure & (pixels * grid.pixel_area_mm2 >= _LEAST_MM2)
    new_ids = regions.count + np.cumsum(freed) - 1
    ids = np.where(in_part & freed[regions.ids], new_ids[regions.ids], regions.ids)
    return Regions(regions.voxels, ids)
