"""Simulated implants. Each is a thin metal wall, given as the HU it adds when blurred."""

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.simulation.painting import Solid, points_on_line

_POINTS_PER_MM = 400


def metal_tube(
    rng: np.random.Generator, line_mm: Array, *, diameter_mm: float, mean_hu: float
) -> Solid:
    """A stent, lead or wire along a line. `mean_hu` is its density averaged over its bore."""
    length_mm = float(np.linalg.norm(np.diff(line_mm, axis=0), axis=1).sum())
    centres_mm, across = points_on_line(rng, line_mm, int(length_mm * _POINTS_PER_MM))
    return Solid(
        points_mm=centres_mm + across * diameter_mm / 2,
        volume_mm3=length_mm * np.pi * diameter_mm**2 / 4,
        density_hu=mean_hu,
        label=Label.HARDWARE,
    )
