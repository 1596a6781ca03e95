"""Random fields of view of a whole thorax, for proving the locator."""

import numpy as np

from cacscore.anatomy.locator import locate_heart
from tests.support.data import as_scan
from tests.support.hearts import cropped


def random_view(rng, hu, grid, points_mm):
    """A crop that still holds the arteries, shifted within a larger field of air."""
    points = grid.map_patient_to_indices(points_mm)
    low = rng.integers(0, np.maximum(points.min(axis=0).astype(int) - 1, 1))
    high = rng.integers(
        np.minimum(points.max(axis=0).astype(int) + 3, hu.shape), np.add(hu.shape, 1)
    )
    scan = cropped(as_scan(hu, grid), tuple(map(slice, low, high, strict=True)))
    before = rng.integers(0, 12, 3) * (low == 0)
    shifted = np.pad(scan.hu, np.column_stack([before, 0 * before]), constant_values=-1024)
    return as_scan(shifted, scan.grid.regridded(shifted.shape, first=-before, step=1))


def spare_mm(scan, points_mm):
    """How far the nearest coronary point lies inside the locator's box. Negative is outside."""
    box = locate_heart(scan).box(scan.grid)
    points = scan.grid.map_patient_to_indices(points_mm)
    low, high = np.array([(side.start, side.stop) for side in box]).T - 0.5
    return float((np.minimum(points - low, high - points) * scan.grid.spacing_mm).min())
