"""Counts the calcium of side branches, which the U-Net never learnt.

It is a small, dense spot that lies by itself between the muscle of a ventricle and its fat.
Pericardial calcium is broad or scattered, and the streaks that motion leaves are faint.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.datasets.tracing import read_tracing
from cacscore.grid import Array, Grid
from cacscore.hardware.shape import along_axes, box_round
from cacscore.labels import VESSELS, Doubt, Label, Labels, as_point
from cacscore.methods.candidates import Search
from cacscore.methods.network.possible import least_dense_hu
from cacscore.model_files import AVERAGE_TRACING
from cacscore.resampling import interpolate_at
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.scoring.regions import Regions, joined_across_slices

_LEAST_MM3, _MOST_MM3, _MOST_SPREAD_MM = 4, 120, 1.3
_METAL_FROM_HU = 1200
_ON_SURFACE = (-0.5, 5.0)  # The locator's log odds of lying in the heart.
# The ventricles lie below this share of the arteries' height, and left of the right atrium.
_VENTRICLES_UP_TO, _ATRIUM_FROM_MM = 0.8, 45
_RIM_MM, _NEAR_MM, _FAR_MM, _VIEW_MM = 2.0, 4.5, 9.0, 16.0
_LUNG_BELOW_HU, _FAT_BELOW_HU, _MUSCLE_FROM_HU = -250, -40, 0
_LEAST_FAT, _LEAST_MUSCLE, _MOST_BRIGHT = 0.05, 0.25, 0.015
_STREAK_HU = 120


def with_side_branches(labels: Labels, search: Search, heart: Heart, candidates: Regions) -> Labels:
    """Each gets a doubt, since neither its nature nor its vessel is sure."""
    grid = search.scan.grid
    for seed in _dense_on_ventricles(search, heart, candidates):
        if labels.values[*seed] or (voxels := _branch_at(search, seed)) is None:
            continue
        if labels.values[*voxels.T].any():
            continue
        values, point_mm = labels.values.copy(), as_point(grid.map_indices_to_patient(seed))
        values[*voxels.T] = _nearest_artery(heart, grid, voxels.mean(axis=0))
        labels = replace(
            labels,
            values=values,
            doubts=(*labels.doubts, Doubt(point_mm=point_mm, reason="side branch")),
            possible=tuple(
                each
                for each in labels.possible
                if not (voxels == grid.voxel_at(each.point_mm)).all(axis=1).any()
            ),
        )
    return labels


def _dense_on_ventricles(search: Search, heart: Heart, candidates: Regions) -> Array:
    """The brightest voxel `[n, 3]` of each in-slice region that could be part of one."""
    scan, grid = search.scan, search.scan.grid
    small = candidates.select(candidates.sizes * grid.voxel_volume_mm3 < _MOST_MM3)
    dense = small.sum(search.standardised(small.read(scan.hu)) >= least_dense_hu(search)) > 0
    seeds = small.select(dense).brightest(scan.hu)
    in_heart = interpolate_at(heart.log_odds, grid.map_indices_onto(heart.grid, seeds))
    low, high = heart.coronary_range(grid)
    middle = heart.indices(heart.mask, grid).mean(axis=0)
    rightwards_mm = (middle[2] - seeds[:, 2]) * grid.spacing_mm[2]
    on_surface = (in_heart > _ON_SURFACE[0]) & (in_heart < _ON_SURFACE[1])
    below_atria = seeds[:, 0] < low + _VENTRICLES_UP_TO * (high - low)
    return np.asarray(seeds[on_surface & below_atria & (rightwards_mm < _ATRIUM_FROM_MM)])


def _branch_at(search: Search, seed: Array) -> Array | None:
    """The voxels of the object round a seed, if it looks and lies like a branch's plaque."""
    grid = search.scan.grid
    box = box_round(grid, seed[None], _VIEW_MM)
    objects = joined_across_slices(search.candidates(box))
    voxels = objects.voxels[objects.ids == objects.id_at(seed)]
    if not _LEAST_MM3 <= len(voxels) * grid.voxel_volume_mm3 < _MOST_MM3:
        return None
    if along_axes(voxels, grid, np.ones(len(voxels)))[0][:, 1].std() > _MOST_SPREAD_MM:
        return None
    box = box_round(grid, voxels, _FAR_MM)
    hu = search.standard_hu(box)
    gaps_mm = _distances_mm(voxels - [side.start for side in box], hu.shape, grid.spacing_mm)
    near, far = (
        hu[(gaps_mm >= low) & (gaps_mm < high)]
        for low, high in pairwise((_RIM_MM, _NEAR_MM, _FAR_MM))
    )
    least_hu = least_dense_hu(search)
    if (hu[gaps_mm < _RIM_MM] < _LUNG_BELOW_HU).any():
        least_hu += _STREAK_HU + max(search.overshoot_hu, 0)
    fits = (
        least_hu <= hu[gaps_mm == 0].max() < _METAL_FROM_HU
        and np.mean((near > _LUNG_BELOW_HU) & (near < _FAT_BELOW_HU)) > _LEAST_FAT
        and np.mean(near > _MUSCLE_FROM_HU) > _LEAST_MUSCLE
        and np.mean(far >= STANDARD_THRESHOLD_HU) < _MOST_BRIGHT
    )
    return voxels if fits else None


def _distances_mm(voxels: Array, shape: tuple[int, ...], spacing_mm: Array) -> Array:
    """From each place in an array to the nearest voxel. Importing SciPy would take far longer."""
    squares = np.full(shape, np.inf)
    z, y, x = map(np.multiply, np.indices(shape, sparse=True), spacing_mm, strict=True)
    for at_z, at_y, at_x in voxels * spacing_mm:
        np.minimum(squares, (z - at_z) ** 2 + (y - at_y) ** 2 + (x - at_x) ** 2, out=squares)
    return np.asarray(np.sqrt(squares))


def _nearest_artery(heart: Heart, grid: Grid, index: Array) -> Label:
    """In the average heart, shifted to where the locator sees this one's arteries."""
    average = read_tracing(AVERAGE_TRACING)
    own_mm = heart.grid.map_indices_to_patient(np.argwhere(heart.arteries))
    point_mm = grid.map_indices_to_patient(index) - own_mm.mean(axis=0)
    point_mm += average.coronary_points.mean(axis=0)
    lines_mm = [np.vstack(average.coronaries[vessel]) - point_mm for vessel in VESSELS[1:]]
    return VESSELS[1:][np.argmin([np.linalg.norm(line, axis=1).min() for line in lines_mm])]
