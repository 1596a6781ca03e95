"""Measures the bright rim that an edge-enhancing kernel draws along the lungs.

Not every sharp kernel draws one: GE's BONE shows only in its noise.
"""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.scan import Scan

# Our scans with soft kernels reach 30.
RINGS_ABOVE_HU = 40.0
_LUNG_BELOW_HU, _TISSUE_WITHIN_HU = -300, 150
_MARGIN_MM, _ROW_STEP_MM, _LEAST_EDGES = 20.0, 4.0, 200
_RIM_MM, _PLATEAU_MM, _REACH_MM = 2.5, (3.0, 5.0), 6.0


def measure_overshoot_hu(scan: Scan, heart: Heart) -> float:
    """How far tissue just beside the lung is brighter than a little further in."""
    _, row_mm, pixel_mm = scan.grid.spacing_mm
    box = heart.box(scan.grid, margin_mm=_MARGIN_MM)
    rows = np.ascontiguousarray(scan.hu[box][:, :: int(np.ceil(_ROW_STEP_MM / row_mm))])
    reach = int(np.ceil(_REACH_MM / pixel_mm))
    profiles = _across_edges(rows.reshape(-1, rows.shape[2]), reach)
    depths_mm = (np.arange(reach) + 0.5) * pixel_mm
    plateau = (depths_mm > _PLATEAU_MM[0]) & (depths_mm < _PLATEAU_MM[1])
    rim = depths_mm < _RIM_MM
    if len(profiles) < _LEAST_EDGES or not (rim.any() and plateau.any()):
        return 0.0
    # An edge that runs aslant through its slice is blurred, and so is its rim.
    steps_hu = profiles[:, reach] - profiles[:, reach - 1]
    typical_hu = np.median(profiles[np.argsort(steps_hu)[-len(steps_hu) // 4 :], reach:], axis=0)
    return float(typical_hu[rim].max() - typical_hu[plateau].mean())


def _across_edges(rows: Array, reach: int) -> Array:
    """HU `[edge, 2 * reach]`, of which the first half is lung and the second is not."""
    lung = rows[:, reach - 1 : rows.shape[1] - reach + 1] < _LUNG_BELOW_HU
    row, start = np.divmod(np.flatnonzero(lung[:, 1:] != lung[:, :-1]), max(lung.shape[1] - 1, 1))
    profiles = rows.take((row * rows.shape[1] + start)[:, None] + np.arange(2 * reach))
    profiles = np.where(lung[row, start, None], profiles, profiles[:, ::-1])
    clean = ((profiles < _LUNG_BELOW_HU) == (np.arange(2 * reach) < reach)).all(axis=1)
    in_tissue = np.abs(profiles[:, -2:].mean(axis=1)) < _TISSUE_WITHIN_HU
    return np.asarray(profiles[clean & in_tissue], np.float32)
