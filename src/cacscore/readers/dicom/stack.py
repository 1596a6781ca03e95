"""Lays frames out on a regular grid. Only their positions decide, never a stated spacing."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cacscore import limits
from cacscore.grid import Array, Grid
from cacscore.readers.damage import damaged
from cacscore.readers.dicom.frames import Frame

_SAME_POSITION_MM = 0.05
# How far a frame may lie from its place on the grid: along it in steps, and sideways.
_OFF_GRID_STEPS = 0.2
_SIDEWAYS_MM = 1.0


def slice_normal(frame: Frame) -> Array:
    return np.cross(frame.cosines[:3], frame.cosines[3:])


def frames_by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames at each position, in order along the normal."""
    heights_mm = _heights_mm(frames)
    order = np.argsort(heights_mm, kind="stable")
    starts = np.flatnonzero(np.diff(heights_mm[order]) > _SAME_POSITION_MM) + 1
    return [[frames[n] for n in same_place] for same_place in np.split(order, starts)]


def gaps_mm(frames: Sequence[Frame]) -> Array:
    return np.diff(np.sort(_heights_mm(frames)))


def is_evenly_spaced(frames: Sequence[Frame]) -> bool:
    gaps = gaps_mm(frames)
    return bool(gaps.size and np.ptp(gaps) <= _OFF_GRID_STEPS * np.median(gaps))


def _heights_mm(frames: Sequence[Frame]) -> Array:
    return np.asarray(np.array([frame.position_mm for frame in frames]) @ slice_normal(frames[0]))


def lay_out(frames: Sequence[Frame]) -> tuple[Grid, dict[Frame, int]]:
    """The grid, with axes (column, row, slice), and the slice of each frame that lies on it."""
    ordered = [same_place[0] for same_place in frames_by_position(frames)]
    first = ordered[0]
    positions_mm = np.array([frame.position_mm for frame in ordered])
    normal = slice_normal(first)
    start, end, steps = _longest_regular_run(positions_mm @ normal)
    step_mm = (positions_mm[end] - positions_mm[start]) / steps
    places = (positions_mm - positions_mm[start]) @ normal / (step_mm @ normal)
    sideways_mm = np.linalg.norm(
        positions_mm - positions_mm[start] - np.outer(places, step_mm), axis=1
    )
    if sideways_mm.max() > _SIDEWAYS_MM:
        stray = ordered[sideways_mm.argmax()]
        raise damaged(str(stray.file.name), "its position is out of line with the other slices")

    lowest, highest = round(places[0]), round(places[-1])
    shape = (*first.shape[::-1], highest - lowest + 1)
    limits.check_shape(shape)
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.cosines[:3], first.pixel_mm[1])
    affine[:3, 1] = np.multiply(first.cosines[3:], first.pixel_mm[0])
    affine[:3, 2] = step_mm
    affine[:3, 3] = positions_mm[start] + lowest * step_mm
    slices = {
        frame: round(place) - lowest
        for frame, place in zip(ordered, places, strict=True)
        if abs(place - round(place)) <= _OFF_GRID_STEPS
    }
    return Grid(shape, affine), slices


def _longest_regular_run(heights_mm: Array) -> tuple[int, int, int]:
    """The first and last frame of the longest run at the usual step, and the steps between them."""
    gaps = np.diff(heights_mm)
    gaps = gaps / np.quantile(gaps, 0.4, method="lower")
    steps = np.rint(gaps)
    breaks = np.flatnonzero((np.abs(gaps - steps) > _OFF_GRID_STEPS * 1.25) | (steps == 0))
    before, end = max(pairwise([-1, *breaks, len(gaps)]), key=lambda run: run[1] - run[0])
    return before + 1, end, int(steps[before + 1 : end].sum())
