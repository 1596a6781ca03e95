"""Judges whether a scan holds all of the coronary arteries."""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid
from cacscore.labels import Labels, is_coronary
from cacscore.morphology import dilate
from cacscore.scan import Scan

# How far the locator may put the arteries' ends beyond the scan's. Calcium gathers at the top,
# and only distal branches run at the bottom.
TOP_TOLERANCE_MM = 0.0
BOTTOM_TOLERANCE_MM = 5.0
# In validation scans, a cut that just reached an artery left at least 2,300 mm2.
MAX_CUT_AREA_MM2 = 2200.0
MAX_GAP_MM = 1.0
_GAP_MARGIN_MM = 9.0


def cut_off(finding: str) -> RefusedError:
    return RefusedError(Cause.CUT_OFF, finding, "Give a scan that covers the whole heart")


def check_coverage(scan: Scan, heart: Heart) -> RefusedError | None:
    below_mm, above_mm = overhang_mm(scan.grid, heart)
    if above_mm > TOP_TOLERANCE_MM:
        return cut_off("The scan starts too low, and cuts off the top of the coronary arteries")
    if below_mm > BOTTOM_TOLERANCE_MM:
        return cut_off("The scan ends too high, and cuts off the lower coronary arteries")
    if cut_area_mm2(scan, heart) > MAX_CUT_AREA_MM2:
        return cut_off("The field of view cuts off a side of the heart, where its arteries run")
    return None


def check_calcium_at_ends(scan: Scan, heart: Heart, labels: Labels) -> RefusedError | None:
    """Where the arteries come near an end of the scan, a lesion in that slice may go on beyond."""
    near = np.greater(overhang_mm(scan.grid, heart), -_GAP_MARGIN_MM)
    if is_coronary(labels.values[[0, -1]][near]).any():
        return cut_off("Coronary calcium lies in the first or last slice, so some may be cut off")
    return None


def reaches_an_edge(scan: Scan, heart: Heart) -> bool:
    return bool(heart.mask[[0, -1]].any()) or cut_area_mm2(scan, heart) > MAX_CUT_AREA_MM2


def overhang_mm(grid: Grid, heart: Heart) -> tuple[float, float]:
    """How far the arteries reach below the lowest slice, and above the highest."""
    low, high = heart.coronary_range(grid)
    return -low * grid.increment_mm, (high - (grid.shape[0] - 1)) * grid.increment_mm


def cut_area_mm2(scan: Scan, heart: Heart) -> float:
    """The heart's contact with the sides of the image, and with the blank round its circle."""
    everywhere = np.ones(heart.grid.shape, bool)
    _, y, x = np.rint(heart.indices(everywhere[:1], scan.grid)).astype(int).T
    step_y, step_x = np.rint(heart.grid.spacing_mm[1:] / scan.grid.spacing_mm[1:]).astype(int)
    blank = _blank_pixels(scan.hu)
    # The locator takes the margin of a padded crop for lung, and ends the heart short of it.
    rows, columns = (np.asarray(blank[None].all(axis, keepdims=True)) for axis in (2, 1))
    margins = dilate(rows, (0, step_y, 0)) | dilate(columns, (0, 0, step_x))
    unseen = np.pad(blank | margins[0], 1, constant_values=True)
    beside_unseen = np.zeros(len(y), bool)
    for dy, dx in ((step_y, 0), (-step_y, 0), (0, step_x), (0, -step_x)):
        beside_unseen |= unseen[
            np.clip(y + dy + 1, 0, unseen.shape[0] - 1), np.clip(x + dx + 1, 0, unseen.shape[1] - 1)
        ]
    contact = heart.mask & beside_unseen.reshape(heart.grid.shape[1:])
    return float(contact.sum() * np.prod(heart.grid.spacing_mm[:2]))


def _blank_pixels(hu: Array) -> Array:
    """`[y, x]` pixels with the same value in every slice, in patches that reach a corner."""
    some = hu[:: max(len(hu) // 16, 1)]
    blank = (some == some[0]).all(axis=0)
    along_rows = np.logical_and.accumulate(blank, axis=1)
    return np.asarray(along_rows | np.logical_and.accumulate(blank[:, ::-1], axis=1)[:, ::-1])


def check_slices(scan: Scan, heart: Heart | None) -> RefusedError | None:
    """Without a heart to go by, no slice at all may be missing."""
    remedy = "Export the whole series again"
    if scan.unseen_mm > MAX_GAP_MM:
        increment_mm = scan.thickness_mm + scan.unseen_mm
        return RefusedError(
            Cause.MISSING_SLICES,
            f"Slices of {scan.thickness_mm:g} mm lie {increment_mm:.3g} mm apart, so calcium "
            "between them is unseen",
            f"{remedy}, or correct the thickness with --thickness",
        )
    if scan.uneven_slices:
        return RefusedError(
            Cause.MISSING_SLICES,
            f"It was converted from slices that are missing or uneven: {scan.uneven_slices}",
            "Give the DICOM files, which show where",
        )
    missing = np.array(scan.missing_slices, int)
    if heart:
        low, high = heart.coronary_range(scan.grid)
        margin = _GAP_MARGIN_MM / scan.grid.increment_mm
        missing = missing[(missing >= low - margin) & (missing <= high + margin)]
    if not missing.size:
        return None
    z_mm = scan.grid.map_indices_to_patient([missing[0], 0, 0])[2]
    fault = f"of another {scan.odd_setting}" if scan.odd_setting else "unevenly spaced"
    return RefusedError(
        Cause.MISSING_SLICES,
        f"Slices are missing or {fault}{' within the heart' if heart else ''}: "
        f"{missing.size} from z = {z_mm:.1f} mm",
        remedy,
    )
