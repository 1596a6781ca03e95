"""Gives the left arteries what the U-Net calls RCA in a place where no RCA runs.

It tells left from right by the lungs, and so errs where the left lung holds no air. The locator is
not misled.
"""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array, Grid
from cacscore.labels import Label

# Millimetres leftwards and, by half, backwards from the ascending aorta, at heights from 0 to 1.
# They leave room round the training scans' arteries for a heart that is turned by 30 degrees.
_HEIGHTS, _RCA_UP_TO_MM = (0.25, 0.55), (75, 20)
_LCX_BEHIND_MM = 16


def on_their_side(vessels: Array, heart: Heart | None, grid: Grid, voxels: Array) -> Array:
    """A vessel for each of the voxels `[n, 3]`."""
    if not (heart and heart.convincing and heart.ascending_aorta.any()):
        return vessels
    aorta = heart.indices(heart.ascending_aorta, grid).mean(axis=0)
    _, behind_mm, left_mm = ((voxels - aorta) * grid.spacing_mm).T
    low, high = heart.coronary_range(grid)
    limit_mm = np.interp((voxels[:, 0] - low) / (high - low), _HEIGHTS, _RCA_UP_TO_MM, left=np.inf)
    astray = (vessels == Label.RCA) & (left_mm + behind_mm / 2 > limit_mm)
    return np.where(astray, np.where(behind_mm > _LCX_BEHIND_MM, Label.LCX, Label.LAD), vessels)
