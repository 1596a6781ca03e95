"""Tells stents from plaque. Both can be as bright, but only a stent is even along its length."""

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.hardware.findings import Finding
from cacscore.hardware.shape import along_axes, surroundings
from cacscore.labels import HardwareKind, is_coronary
from cacscore.scan import Scan
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.scoring.regions import coronary_regions

_LEAST_MM3, _LEAST_MASS_HU_MM2, _MOST_SPREAD_MM = 90, 2000, 2.8
_TISSUE_HU, _RIM_MM, _MM_PER_BEND, _PAST_ENDS_MM = 60, 1.0, 13, 4.0
_STEP_MM, _SMOOTHING_MM, _SCANNER_BLUR_MM = 0.5, 1.0, 0.8
# Lengths in mm, and the misfit allowed at each. Any blob fits a short tube.
_CERTAIN = ((7, 10, 20, 40), (0, 0.07, 0.17, 0.24))
_POSSIBLE = ((6, 13, 40), (0, 0.22, 0.32))


def find_stents(scan: Scan, values: Array) -> list[Finding]:
    grid, regions = scan.grid, coronary_regions(values, connectivity=26)
    regions = regions.select(regions.sizes * grid.voxel_volume_mm3 > _LEAST_MM3)
    findings = []
    for rows in regions.members():
        voxels = _with_rim(scan, regions.voxels[rows])
        masses = np.maximum(scan.hu[*voxels.T] - _TISSUE_HU, 0) * grid.voxel_volume_mm3
        places_mm, slice_mm, spread_mm = _along_centre_line(voxels, grid, masses)
        (start_mm, end_mm), mass, misfit = _fit_an_even_tube(places_mm, masses, slice_mm)
        length_mm = end_mm - start_mm
        certain, possible = (misfit < np.interp(length_mm, *rule) for rule in (_CERTAIN, _POSSIBLE))
        if possible and mass > _LEAST_MASS_HU_MM2:
            is_sure = bool(certain and spread_mm < _MOST_SPREAD_MM)
            # Plaque that runs on from a stent's end is calcium still.
            beyond_mm = np.maximum(start_mm - places_mm, places_mm - end_mm)
            own = is_coronary(values[*voxels.T]) & (beyond_mm < _PAST_ENDS_MM + slice_mm)
            findings.append(Finding(HardwareKind.STENT, voxels[own], is_sure))
    return findings


def _along_centre_line(voxels: Array, grid: Grid, masses: Array) -> tuple[Array, float, float]:
    """Each voxel's place along a line that bends with the object, in mm.

    Then how far one slice reaches along that line, and the spread round it.
    """
    points_mm, axes = along_axes(voxels, grid, masses)
    straight_mm = points_mm[:, 0]
    degree = int(np.clip(np.ptp(straight_mm) // _MM_PER_BEND, 1, 4))
    bends = np.polynomial.polynomial.polyfit(straight_mm, points_mm[:, 1:], degree, w=masses**0.5)
    stations_mm = np.arange(straight_mm.min(), straight_mm.max() + 2 * _STEP_MM, _STEP_MM)
    line_mm = np.column_stack([stations_mm, *np.polynomial.polynomial.polyval(stations_mm, bends)])
    steps_mm = np.gradient(line_mm, axis=0)
    lengths_mm = np.linalg.norm(steps_mm, axis=1)
    own = np.rint((straight_mm - stations_mm[0]) / _STEP_MM).astype(int)
    tangents, offsets_mm = (steps_mm / lengths_mm[:, None])[own], points_mm - line_mm[own]
    ahead_mm = (offsets_mm * tangents).sum(axis=1)
    slice_mm = tangents @ (grid.steps_mm[0] @ axes)
    aside_mm = np.linalg.norm(offsets_mm - tangents * ahead_mm[:, None], axis=1)
    typical_mm = np.average(np.square([slice_mm, aside_mm]), axis=1, weights=masses) ** 0.5
    return np.cumsum(lengths_mm)[own] + ahead_mm, *typical_mm


def _with_rim(scan: Scan, voxels: Array) -> Array:
    """Motion and thick slices move mass into the faint pixels round an object."""
    box, near = surroundings(scan.grid, voxels, _RIM_MM)
    corner = [side.start for side in box]
    near &= scan.hu[box] < STANDARD_THRESHOLD_HU
    near[*(voxels - corner).T] = True
    return np.asarray(np.argwhere(near) + corner)


def _fit_an_even_tube(
    places_mm: Array, masses: Array, slice_mm: float
) -> tuple[Array, float, float]:
    """Its two ends, its HU x mm2, and how far the masses are from it, as a share of it.

    `places_mm` lie along the object, and `slice_mm` is how far one slice reaches that way.
    """
    steps = np.rint((places_mm - places_mm.min()) / _STEP_MM).astype(int)
    smoothing_mm = np.hypot(_SMOOTHING_MM, slice_mm / 2)  # Enough to hide the slices' steps.
    smoothing = _bell(smoothing_mm)
    profile = np.convolve(np.bincount(steps, masses) / _STEP_MM, smoothing)
    first, last = np.flatnonzero(profile > 0.55 * (profile @ profile) / profile.sum())[[0, -1]]
    ends = np.zeros(len(profile))
    ends[first : last + 1] = 1
    bell = _bell(np.sqrt(smoothing_mm**2 + _SCANNER_BLUR_MM**2 + slice_mm**2 / 12))
    tube = np.convolve(ends, bell)[len(bell) // 2 :][: len(profile)]
    mass = tube @ profile / (tube @ tube)
    misfit = np.linalg.norm(profile - mass * tube) / np.linalg.norm(mass * tube)
    ends_mm = (np.array([first, last]) - len(smoothing) // 2) * _STEP_MM + places_mm.min()
    return ends_mm, float(mass), float(misfit)


def _bell(sigma_mm: float) -> Array:
    reach = int(4 * sigma_mm / _STEP_MM)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP_MM / sigma_mm) ** 2)
    return np.asarray(weights / weights.sum())
