"""Connected groups of voxels, kept sparse because calcium is a tiny part of a scan."""

from dataclasses import dataclass
from typing import Literal, cast

import cc3d
import numpy as np
from numpy.typing import ArrayLike

from cacscore.grid import Array, Box, Grid, bounding_box
from cacscore.labels import is_coronary
from cacscore.scoring.convention import Convention


@dataclass(frozen=True, eq=False)
class Regions:
    """`voxels` is `[n, 3]` indices, and `ids` gives each its region, counted from 0."""

    voxels: Array
    ids: Array

    @property
    def count(self) -> int:
        return int(self.ids.max(initial=-1)) + 1

    @property
    def sizes(self) -> Array:
        return np.bincount(self.ids)

    def read(self, volume: Array) -> Array:
        return np.asarray(volume[*self.voxels.T])

    def sum(self, values: Array) -> Array:
        """Values `[n]` or `[n, c]`, one row for each voxel, summed over each region."""
        if values.ndim > 1:
            return np.column_stack([self.sum(column) for column in values.T])
        return np.bincount(self.ids, values).astype(float)

    def mean(self, values: Array) -> Array:
        return np.asarray((self.sum(values).T / self.sizes).T)

    def argmax(self, values: Array) -> Array:
        """For each region, the row of `voxels` with the highest value."""
        return np.asarray(np.lexsort((values, self.ids))[np.cumsum(self.sizes) - 1])

    def brightest(self, hu: Array) -> Array:
        """One voxel `[n, 3]` for each region."""
        return np.asarray(self.voxels[self.argmax(self.read(hu))])

    def id_at(self, voxel: ArrayLike) -> int | None:
        ids = self.ids[(self.voxels == voxel).all(axis=1)]
        return int(ids[0]) if ids.size else None

    def commonest(self, values: Array) -> Array:
        """The value that most of each region's voxels have in a volume of labels."""
        own = self.read(values)
        kinds = int(own.max(initial=0)) + 1
        votes = np.bincount(self.ids * kinds + own, minlength=self.count * kinds)
        return np.asarray(votes.reshape(-1, kinds).argmax(axis=1))

    def peaks(self, hu: Array, grid: Grid) -> Array:
        """Each region's brightest voxel. Of equals, as in a clipped scan, the most central."""
        off_centre_mm = np.linalg.norm(
            (self.voxels - self.mean(self.voxels)[self.ids]) * grid.spacing_mm, axis=1
        )
        return np.asarray(self.voxels[self.argmax(self.read(hu) - 1e-3 * off_centre_mm)])

    def members(self) -> list[Array]:
        """For each region, its rows of `voxels`."""
        return np.split(np.argsort(self.ids, kind="stable"), np.cumsum(self.sizes))[:-1]

    def select(self, keep: Array) -> Regions:
        """Only the regions for which `keep` is true, numbered afresh."""
        rows = keep[self.ids]
        # Whole columns stay together, which makes all later work on many voxels quicker.
        voxels = self.voxels.T.compress(rows, axis=1).T
        return Regions(voxels, (np.cumsum(keep) - 1)[self.ids[rows]])

    def moved_out_of(self, box: Box) -> Regions:
        """Regions that were found in a crop, in the indices of the whole."""
        return Regions(self.voxels + [side.start for side in box], self.ids)


def slice_regions(groups: Array, grid: Grid, convention: Convention) -> Regions:
    """The in-slice regions of equal, non-zero value that reach the minimum area."""
    box = bounding_box(groups)
    # With a blank row after each slice, one 2-D pass labels them all. Most rows are blank, and
    # one is enough to keep two regions apart.
    spaced = np.pad(groups[box], ((0, 0), (0, 1), (0, 1)))
    rows = spaced.reshape(-1, spaced.shape[2])
    filled = rows.max(axis=1) > 0
    kept = np.flatnonzero(filled | np.roll(filled, 1))
    (row, x), ids = _numbered(rows[kept], convention.connectivity)
    regions = Regions(np.transpose([*np.divmod(kept[row], spaced.shape[1]), x]), ids)
    # The tolerance keeps a region of exactly the minimum area whatever the header's rounding.
    large = regions.sizes * grid.pixel_area_mm2 >= convention.min_area_mm2 * (1 - 1e-5)
    return regions.select(large).moved_out_of(box)


def volume_regions(groups: Array, connectivity: int = 6) -> Regions:
    """The 3-D regions of equal, non-zero value."""
    box = bounding_box(groups)
    indices, ids = _numbered(np.ascontiguousarray(groups[box]), connectivity)
    return Regions(np.transpose(indices), ids).moved_out_of(box)


def coronary_regions(values: Array, connectivity: int = 6, *, by_vessel: bool = False) -> Regions:
    box = bounding_box(values)
    coronary = is_coronary(values[box])
    groups = values[box] * coronary if by_vessel else coronary
    return volume_regions(groups, connectivity).moved_out_of(box)


def joined_across_slices(regions: Regions) -> Regions:
    """The 6-connected objects that in-slice regions form."""
    if not regions.count:
        return regions
    corner = regions.voxels.min(axis=0)
    mask = np.zeros(np.ptp(regions.voxels, axis=0) + 1, bool)
    mask[*(regions.voxels - corner).T] = True
    objects = volume_regions(mask)
    return Regions(objects.voxels + corner, objects.ids)


def _numbered(groups: Array, connectivity: int) -> tuple[Array, Array]:
    """The indices `[axis, n]` of all that is not zero, and the region of each."""
    if not groups.size:
        return np.empty((groups.ndim, 0), int), np.empty(0, int)
    neighbours = cast(Literal[4, 6, 8, 26], connectivity)
    numbered = cc3d.connected_components(groups, connectivity=neighbours).ravel()
    flat = np.flatnonzero(groups.astype(bool, copy=False))
    return np.array(np.unravel_index(flat, groups.shape)), numbered[flat].astype(int) - 1
