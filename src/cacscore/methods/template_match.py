"""Finds the heart without a network, by sliding the average heart over the scan."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from cacscore.grid import Array, Box
from cacscore.resampling import average_onto
from cacscore.scan import Scan
from cacscore.simulation.template import load_template

_SPACING_MM = 5.0
_SCALES = (0.84, 0.92, 1.0, 1.08, 1.17)
_REACH_MM = 82.0
_MIN_OVERLAP = 0.55


@dataclass(frozen=True)
class Match:
    """The middle of the coronary tree in the scan's indices, and the heart's relative size."""

    centre: Array
    scale: float
    spacing_mm: Array

    def box(self, shape: tuple[int, ...], reach_mm: tuple[float, ...]) -> Box:
        reach = np.multiply(reach_mm, self.scale) / self.spacing_mm
        low = np.clip(np.floor(self.centre - reach), 0, np.subtract(shape, 2))
        high = np.clip(np.ceil(self.centre + reach) + 1, low + 2, shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def offsets_mm(self, indices: Array) -> Array:
        """From the centre, along the scan's own axes (z, y, x)."""
        return np.asarray((indices - self.centre) * self.spacing_mm)


def match_average_heart(scan: Scan) -> Match:
    """Minimises the squared difference over the part of the template that lies in the scan."""
    grid = scan.grid.with_spacing((_SPACING_MM,) * 3)
    image = _tissue(average_onto(scan.hu, scan.grid, grid))
    side = len(_template(1.0)[0])
    shape = [fft.next_fast_len(size + side // 2 + 1, real=True) for size in image.shape]
    powers = [fft.rfftn(image**power, shape) for power in (0, 1, 2)]
    within = tuple(slice(side // 2, side // 2 + size) for size in image.shape)
    best = []
    for scale in _SCALES:
        template, weights = _template(scale)
        terms = [fft.rfftn(np.flip(weights * template**power), shape) for power in (0, 1, 2)]
        overlap = fft.irfftn(powers[0] * terms[0], shape)[within]
        squares = powers[2] * terms[0] - 2 * powers[1] * terms[1] + powers[0] * terms[2]
        costs = fft.irfftn(squares, shape)[within] / np.maximum(overlap, 1e-6)
        costs[overlap < min(_MIN_OVERLAP * weights.sum(), 0.9 * overlap.max())] = np.inf
        best.append((costs.min(), scale, np.unravel_index(costs.argmin(), costs.shape)))
    _, scale, voxel = min(best)
    centre = grid.map_indices_onto(scan.grid, voxel)
    return Match(centre, scale, scan.grid.spacing_mm)


def _tissue(hu: Array) -> Array:
    """Lung 0, fat 0.55 and muscle 1, which is all that the scans have in common."""
    return np.interp(hu, (-500, -110, 30), (0, 0.55, 1)).astype(np.float32)


@cache
def _template(scale: float) -> tuple[Array, Array]:
    """The average heart at one size, in a cube centred on its arteries, and where it counts."""
    template = load_template()
    points = template.grid.map_patient_to_indices(template.tracing.coronary_points)
    half = int(_REACH_MM * max(_SCALES) / _SPACING_MM)
    step = _SPACING_MM / scale / template.grid.spacing_mm
    first = (points.min(axis=0) + points.max(axis=0)) / 2 - half * step
    cube = template.grid.regridded((2 * half + 1,) * 3, first=first, step=step)
    known = average_onto(np.ones_like(template.hu), template.grid, cube) > 0.5
    offsets = np.moveaxis(np.indices(cube.shape), 0, -1) - half
    near = np.linalg.norm(offsets / (0.8, 1, 1), axis=-1) * _SPACING_MM < _REACH_MM * scale
    return _tissue(average_onto(template.hu, template.grid, cube)), (known & near).astype(
        np.float32
    )
