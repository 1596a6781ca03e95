"""Judges whether the anatomy lies the way the header says."""

from itertools import product

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.anatomy.locator import locate_in_overview, overview
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Grid
from cacscore.scan import Scan

_FAULTS = ("upside down", "flipped front to back", "flipped left to right")
_SURELY_RIGHT_BELOW = 0.1


def check_orientation(scan: Scan, heart: Heart | None) -> RefusedError | None:
    """Without a heart it also looks, since a heart that is upside down can go unrecognised."""
    if heart and heart.misorientation < _SURELY_RIGHT_BELOW:
        return None
    fault = _find_fault(scan)
    if not fault and not (heart and heart.misorientation > 0.5):
        return None
    return RefusedError(
        Cause.ORIENTATION,
        f"The anatomy contradicts the stated orientation: it looks {fault or 'flipped'}, so "
        "vessels would be swapped",
        "Convert the scan again from its DICOM files, with a converter that keeps the orientation",
    )


def _find_fault(scan: Scan) -> str | None:
    """Tries each way of turning the array until one shows a heart that lies right."""
    hu, grid = overview(scan)
    for transposed, *flips in list(product((False, True), repeat=4))[1:]:
        turned = np.flip(hu.swapaxes(1, 2) if transposed else hu, tuple(np.flatnonzero(flips)))
        heart = locate_in_overview(turned, Grid(turned.shape, grid.affine))
        if heart and heart.convincing and heart.misorientation < _SURELY_RIGHT_BELOW:
            faults = [fault for fault, flipped in zip(_FAULTS, flips, strict=True) if flipped]
            return "stored with rows and columns swapped" if transposed else " and ".join(faults)
    return None
