"""Refuses geometry on which no score can be measured, whatever the format."""

import numpy as np

from cacscore import limits
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid, tilt_degrees

# The largest tilt that a CT gantry offers.
MAX_TILT_DEGREES = 30.5
_MIN_SPACING_MM = 0.05


def check_axial(normal: Array) -> None:
    if (degrees := tilt_degrees(normal)) > MAX_TILT_DEGREES:
        raise RefusedError(
            Cause.NOT_AXIAL,
            f"The slices are not axial: they lie at {degrees:.0f} degrees to that plane",
            "Give the axial series",
        )


def check_geometry(input_grid: Grid) -> None:
    grid = input_grid.canonical()
    if grid.spacing_mm.min() < _MIN_SPACING_MM:
        raise RefusedError(
            Cause.CORRUPT,
            f"The header gives a voxel size of {grid.spacing_mm.min():.2g} mm",
            "Check that its sizes are in millimetres",
        )
    check_axial(np.cross(*grid.steps_mm[1:]))
    limits.check_extent((grid.shape * np.linalg.norm(grid.steps_mm, axis=1)).tolist())
