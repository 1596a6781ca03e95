"""Judges from the voxels alone whether they are Hounsfield units."""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.scan import AIR_HU, MOST_CALCIUM_HU, Scan

_REMEDY = "Convert it again from the DICOM files, with their rescale slope and intercept applied"
_FAT_BELOW_HU = -30
_MAX_SLICE_JUMP_HU = 40
_MIN_CEILING_HU = 200
# The training scans have air below -860 HU, and round the heart fat of -67 to -96.
_AIR_BELOW_HU, _STRONG_FAT_HU = -800, -105


def check_units(scan: Scan) -> RefusedError | None:
    if scan.wrong_rescale:
        return RefusedError(Cause.NOT_HU, scan.wrong_rescale, "Export the series again")
    sample = _sample(scan.hu)
    low, high = int(sample.min()), int(sample.max())
    # Every CT of a patient has fat or lung. Padding is negative even in unscaled data.
    has_fat = np.mean((sample > AIR_HU) & (sample < _FAT_BELOW_HU)) > 0.002
    unscaled = not has_fat and np.mean(sample > 700) > 0.08
    windowed = low >= 0 and high <= 255 and np.ptp(np.percentile(sample, (10, 90))) > 30
    normalised = low > _FAT_BELOW_HU and scan.hu.max() <= 20
    # With the intercept applied twice, muscle looks like air, and fat falls through the floor.
    sunken = (
        np.mean(sample == AIR_HU) > 0.1
        and np.mean((sample > AIR_HU) & (sample < -900)) > 0.03
        and np.mean(sample > -200) < 0.01
    )
    if (ceiling_hu := clipped_at_hu(scan)) and 0 < ceiling_hu < _MIN_CEILING_HU and has_fat:
        return RefusedError(Cause.NOT_HU, f"The values are clipped at {ceiling_hu} HU", _REMEDY)
    if unscaled or windowed or normalised or sunken:
        finding = f"The values run from {low} to {high}, which are not Hounsfield units"
        return RefusedError(Cause.NOT_HU, finding, _REMEDY)
    # Anatomy brightens some pixels and darkens others. Only a wrong rescale shifts them all.
    changes = np.diff(sample.astype(np.int32), axis=0)
    in_view = np.maximum(sample[1:], sample[:-1]) > AIR_HU
    for change, seen in zip(changes, in_view, strict=True):
        own = change[seen]
        shifted = max(np.count_nonzero(sign * own > _MAX_SLICE_JUMP_HU) for sign in (1, -1))
        if own.size > 500 and shifted > 0.75 * own.size:
            finding = f"All values jump by about {np.median(own):.0f} HU from one slice to the next"
            return RefusedError(Cause.NOT_HU, finding, _REMEDY)
    return None


def check_scale(scan: Scan, heart: Heart) -> RefusedError | None:
    """A wrong factor on all HU leaves the blood near zero, so lung and fat must both show it.

    Alone, either may be the work of disease, tube voltage or a display window.
    """
    whole, near = _sample(scan.hu), _sample(scan.hu[heart.box(scan.grid)])
    floor = whole.min()
    near = near[:, (near > floor).any(axis=0)].ravel()  # Padding is the same in every slice.
    if _is_stretched(near):
        finding = "Most of the lung is darker than air, so the scale is too large"
    elif _is_squeezed(near, whole[(whole > floor) & (whole < _FAT_BELOW_HU)]):
        finding = f"Not even air is below {_AIR_BELOW_HU}, so the scale is too small"
    else:
        return None
    return RefusedError(Cause.NOT_HU, f"{finding} for Hounsfield units", _REMEDY)


def _is_stretched(near: Array) -> bool:
    # However noisy it is, true lung has less than half its pixels below air. Masked lung has all.
    sunken, lung = np.count_nonzero(near == AIR_HU), np.count_nonzero(near < AIR_HU / 2)
    if not 0.55 * lung < sunken < 0.97 * lung:
        return False
    fat = near[(near > AIR_HU / 4) & (near < -20)]
    return bool(fat.size and np.median(fat) < _STRONG_FAT_HU)


def _is_squeezed(near: Array, dark: Array) -> bool:
    if np.count_nonzero(dark < _AIR_BELOW_HU) >= dark.size / 1000:
        return False
    if not (lung := near[near < np.percentile(dark, 1) / 2]).size:
        return False
    # On any scale fat lies at about a tenth of lung. A window raises lung alone, and flattens it.
    at_a_tenth, _, at_a_quarter = np.histogram(near / np.median(lung), (0.05, 0.15, 0.18, 0.28))[0]
    return bool(np.mean(lung == lung.min()) < 0.02 and at_a_tenth > 2.5 * at_a_quarter)


def clipped_at_hu(scan: Scan) -> int | None:
    """The ceiling of a scan that was saved through a display window, if it cuts into calcium."""
    sample = _sample(scan.hu)
    ceiling = int(sample.max())
    at_ceiling = np.mean(sample == ceiling)
    just_below = np.mean((sample < ceiling) & (sample >= ceiling - 20))
    return (
        ceiling
        if ceiling < MOST_CALCIUM_HU and at_ceiling > max(2 * just_below, 2e-4) and just_below
        else None
    )


def _sample(hu: Array) -> Array:
    stride = max(max(hu.shape[1:]) // 64, 1)
    return np.ascontiguousarray(hu[:, ::stride, ::stride])
