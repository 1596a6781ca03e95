"""Judges whether a mask lies on the calcium. One saved with its axes wrong still fits the grid."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, bounding_box
from cacscore.labels import Labels, Origin, is_coronary
from cacscore.morphology import dilate
from cacscore.scan import Scan, at_least
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, Convention
from cacscore.scoring.measure import scorable_regions
from cacscore.scoring.regions import coronary_regions

# A lesion may fade when thin slices are averaged, and a mask of a whole artery may hold none.
_FADED_HU, _WHOLE_ARTERY_MM3 = 80, 1000
_POOR_FIT, _GOOD_FIT = 0.3, 0.6


def check_mask_fits(labels: Labels, scan: Scan, convention: Convention) -> RefusedError | None:
    threshold_hu = min(convention.threshold_hu, STANDARD_THRESHOLD_HU)
    if _is_mostly_dark(labels, scan, threshold_hu):
        finding = "Most of the mask's coronary lesions lie where the scan holds no calcium"
    elif fits_only_when_turned(labels, scan):
        finding = "The mask fits the calcium only when its axes are flipped or swapped"
    else:
        return None
    return RefusedError(
        Cause.MISPLACED_MASK,
        finding,
        "Check that it was drawn on this series, and saved with its axes in the same order",
    )


def check_mask_holds_all(origin: Origin, convention: Convention) -> RefusedError | None:
    if (
        convention.threshold_hu >= origin.threshold_hu
        and convention.min_area_mm2 >= origin.min_area_mm2
    ):
        return None
    return RefusedError(
        Cause.MISPLACED_MASK,
        f"The mask holds only regions from {origin.threshold_hu:g} HU and {origin.min_area_mm2:g} "
        "mm2, and lacks the fainter or smaller ones that would count now",
        "Give the --kvp, --threshold and --min-area that it was made with, or leave out --mask",
    )


def _is_mostly_dark(labels: Labels, scan: Scan, threshold_hu: float) -> bool:
    pieces = coronary_regions(labels.values, connectivity=26)
    lenient = Convention(threshold_hu=threshold_hu)
    scorable = scorable_regions(scan.hu, labels.values, scan.grid, lenient)
    scored = np.isin(scan.grid.flat_indices(pieces.voxels), scan.grid.flat_indices(scorable.voxels))
    dark = (pieces.sum(scored) == 0) & (pieces.mean(pieces.read(scan.hu)) < _FADED_HU)
    small = pieces.sizes * scan.grid.voxel_volume_mm3 < _WHOLE_ARTERY_MM3
    return bool(pieces.sizes[dark & small].sum() > pieces.sizes.sum() / 2)


def fits_only_when_turned(labels: Labels, scan: Scan) -> bool:
    box = bounding_box(labels.values, margin=(0, 1, 1))
    mask = is_coronary(labels.values[box])
    if not mask.any():
        return False
    inside, rim = np.nonzero(mask), np.nonzero(dilate(mask, (0, 1, 1)) & ~mask)

    def fit(hu: Array) -> float:
        """Bright pixels round the mask count against it, or it would fit any bone."""
        within, beside = (at_least(hu[box][each], STANDARD_THRESHOLD_HU) for each in (inside, rim))
        return float(within.mean() - beside.mean()) if beside.size else 0

    return fit(scan.hu) < _POOR_FIT and max(map(fit, _turned(scan.hu))) > _GOOD_FIT


def _turned(hu: Array) -> Iterator[Array]:
    for z, y, x in product((1, -1), repeat=3):
        yield hu[::z, ::y, ::x]
        if hu.shape[1] == hu.shape[2]:
            yield hu[::z, ::y, ::x].swapaxes(1, 2)
