"""Calcium just below the threshold, which no reference labels.

Added noise or sharpening lifts it over. Taught as background, it would cost the faint lesions.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from cacscore.datasets.tracing import Tracing
from cacscore.grid import Array, Grid
from cacscore.labels import Label
from cacscore.morphology import dilate
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, Convention
from cacscore.scoring.regions import slice_regions

# Any class is right for it, as for real hardware.
UNTAUGHT = Label.HARDWARE
_FAINT_HU, _BLOOD_HU, _TIMES_NOISE, _BLUR_MM = 90, 45, 2, 0.5
_RIM_MM, _ON_ARTERY_MM, _CLEAR_MM = 3.5, 4.0, 1.5


def with_faint_calcium(
    values: Array, hu: Array, grid: Grid, noise_hu: float, tracing: Tracing | None
) -> Array:
    """Labels that take in each lesion's rim, and leave other faint spots on an artery untaught."""
    blurred = gaussian_filter(hu.astype(np.float32), (0, _BLUR_MM, _BLUR_MM) / grid.spacing_mm)
    faint = blurred >= max(_FAINT_HU, _BLOOD_HU + _TIMES_NOISE * noise_hu)
    turned_down = np.zeros(hu.shape, bool)
    turned_down[*slice_regions(hu >= STANDARD_THRESHOLD_HU, grid, Convention()).voxels.T] = True
    turned_down &= values == 0
    reach = round(_CLEAR_MM / grid.spacing_mm[1])
    voxels = np.argwhere(faint & (values == 0) & ~dilate(turned_down, (0, reach, reach)))
    points_mm, labelled = grid.map_indices_to_patient(voxels), np.argwhere(values)
    grown = values.copy()
    if tracing:
        on_artery = KDTree(tracing.coronary_points).query(points_mm)[0] <= _ON_ARTERY_MM
        grown[*voxels[on_artery].T] = UNTAUGHT
    distance_mm, nearest = KDTree(grid.map_indices_to_patient(labelled)).query(points_mm)
    rim = distance_mm <= _RIM_MM
    grown[*voxels[rim].T] = values[*labelled[np.asarray(nearest)[rim]].T]
    return grown
