"""Kurkure's heart region: between the lungs, behind the sternum and in front of the spine."""

from dataclasses import dataclass

import cc3d
import numpy as np
from scipy.spatial import ConvexHull

from cacscore.grid import Array, Box, Grid, bounding_box
from cacscore.methods.candidates import Search
from cacscore.methods.template_match import match_average_heart
from cacscore.morphology import dilate, erode
from cacscore.resampling import average_onto
from cacscore.scan import Scan

LUNG_BELOW_HU = -250
BONE_FROM_HU = 130
_SPACING_MM = (3.0, 2.5, 2.5)
# From the middle of the coronary tree, for a heart of average size.
_REACH_MM = (62.0, 100.0, 88.0)
_CORE_RADIUS_MM = 42.0
_FRONT_MM, _BACK_MM = (
    (-90.0, -55.0, -35.0),
    (-85.0, -55.0, -45.0),
)  # Outermost, likeliest, innermost.
_MAX_STEP_ROWS = 2
_MIN_BONE_MM3 = 200


@dataclass(frozen=True, eq=False)
class HeartRegion:
    """The masks lie on the coarse `grid`. `low` and `high` are corners in scan indices."""

    mask: Array
    bones: Array
    grid: Grid
    low: Array
    high: Array

    def box(self, scan: Scan) -> Box:
        margin = np.divide((0, 10, 10), scan.grid.spacing_mm)
        low, high = (
            np.maximum(self.low - margin, 0),
            np.minimum(self.high + margin + 1, scan.hu.shape),
        )
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def holds(self, voxels: Array, grid: Grid) -> Array:
        """With a margin, since an artery at the lung's edge shares its coarse voxel with air."""
        own = np.rint(grid.map_indices_onto(self.grid, voxels))
        nearest = np.clip(own, 0, np.subtract(self.mask.shape, 1)).astype(int)
        return np.asarray((dilate(self.mask, (1, 1, 1)) & ~self.bones)[*nearest.T])

    def unit_position(self, voxels: Array) -> Array:
        """The heart-centred coordinates: 0 to 1 across the bounding box."""
        return np.asarray((voxels - self.low) / (self.high - self.low))


def find_heart_region(search: Search) -> HeartRegion:
    scan = search.scan
    match = match_average_heart(scan)  # It stands in for the paper's user, who chose the slices.
    box = match.box(scan.hu.shape, _REACH_MM)
    grid = scan.grid.cropped(box).with_spacing(_SPACING_MM)
    hu = average_onto(search.standard_hu(box), scan.grid.cropped(box), grid)
    z, y, x = (
        (indices - centre) * spacing_mm / match.scale
        for indices, centre, spacing_mm in zip(
            grid.indices_in(scan.grid), match.centre, scan.grid.spacing_mm, strict=True
        )
    )
    core = np.hypot(y[:, None], x) < _CORE_RADIUS_MM
    body = _largest(hu > LUNG_BELOW_HU)
    lungs = _lungs(body)
    bones = _bones(hu, lungs, core, grid)
    fat = (hu < -30) & body
    front = _cheapest_paths(_costs(bones, lungs, fat, y, _FRONT_MM))
    back = (
        len(y)
        - 1
        - _cheapest_paths(_costs(bones[:, ::-1], lungs[:, ::-1], fat[:, ::-1], -y[::-1], _BACK_MM))
    )
    rows = np.arange(len(y))[:, None]
    between = (rows >= front[:, None]) & (rows <= back[:, None]) & body & ~lungs & ~bones
    mask = np.array([_largest(pixels) for pixels in dilate(erode(between, (0, 2, 2)), (0, 2, 2))])
    # Below the diaphragm no lung bounds the heart, so it is taken to be no wider than above.
    middle = mask[(z > -12) & (z < 25)]
    outline = (middle.mean(axis=0) > 0.3 if len(middle) else core) | core
    mask &= dilate(outline[None], (0, 3, 3))
    _, *sides = bounding_box(mask & outline) if mask.any() else grid.box
    corners = [(0, *(side.start for side in sides)), (0, *(side.stop for side in sides))]
    low, high = grid.map_indices_onto(scan.grid, corners)
    reach = _REACH_MM[0] * match.scale / scan.grid.increment_mm
    low[0], high[0] = match.centre[0] - reach, match.centre[0] + reach
    return HeartRegion(mask, dilate(bones, (0, 1, 1)), grid, low, high)


def _largest(mask: Array) -> Array:
    if not mask.any():
        return mask
    numbered = cc3d.connected_components(np.ascontiguousarray(mask), connectivity=6)
    return np.asarray(numbered == np.bincount(numbered[mask]).argmax())


def _lungs(body: Array) -> Array:
    """Air behind the front of the body. A heart-only scan does not enclose it, so no hole shows."""
    air: Array = ~body & np.logical_or.accumulate(body, axis=1)
    return erode(dilate(air, (0, 1, 1)), (0, 1, 1)) | air


def _bones(hu: Array, lungs: Array, core: Array, grid: Grid) -> Array:
    """Grown from what is bright outside the lungs' hull. The hull takes in the heart's core too."""
    corners = np.argwhere(lungs[len(lungs) // 2] | core)
    bright = hu >= BONE_FROM_HU
    if len(corners) < 3:
        return bright
    faces = ConvexHull(corners, qhull_options="QJ").equations
    rows, columns = np.indices(core.shape)
    outside = (faces[:, :2] @ [rows.ravel(), columns.ravel()] + faces[:, 2:] > -2).any(axis=0)
    numbered = cc3d.connected_components(bright, connectivity=6)
    large = np.bincount(numbered.ravel()) * grid.voxel_volume_mm3 >= _MIN_BONE_MM3
    seeded = np.zeros(len(large), bool)
    seeded[numbered[bright & outside.reshape(core.shape) & ~core]] = True
    return np.asarray((seeded & large)[numbered] & ~core)


def _costs(
    bones: Array, lungs: Array, fat: Array, rows_mm: Array, range_mm: tuple[float, ...]
) -> Array:
    """Rows run inwards. A path is drawn to lung, to the inner face of a bone, and else to fat."""
    earliest, likeliest, latest = range_mm
    prior = np.abs(rows_mm - likeliest) / 60 + 10 * ((rows_mm < earliest) | (rows_mm > latest))
    wall = (bones | lungs) & (rows_mm <= latest)[:, None]
    outside_wall = np.logical_or.accumulate(wall[:, ::-1], axis=1)[:, ::-1] & ~lungs
    guided = (np.roll(bones, 1, axis=1) & ~bones) | lungs
    return np.asarray(1 - np.maximum(guided, 0.3 * fat) + 1.5 * outside_wall + prior[:, None])


def _cheapest_paths(costs: Array) -> Array:
    """Dynamic programming from the patient's right to left: the row for each `[slice, column]`."""
    slices, rows, columns = costs.shape
    steps = np.arange(-_MAX_STEP_ROWS, _MAX_STEP_ROWS + 1)
    reachable = np.clip(np.arange(rows) + steps[:, None], 0, rows - 1)
    came_from = np.empty((columns, slices, rows), int)
    total = costs[:, :, 0]
    for column in range(1, columns):
        offers = total[:, reachable] + 0.1 * np.abs(steps)[:, None]
        came_from[column] = reachable[offers.argmin(axis=1), np.arange(rows)]
        total = offers.min(axis=1) + costs[:, :, column]
    paths = np.empty((slices, columns), int)
    paths[:, -1] = total.argmin(axis=1)
    for column in range(columns - 1, 0, -1):
        paths[:, column - 1] = came_from[column, np.arange(slices), paths[:, column]]
    return paths
