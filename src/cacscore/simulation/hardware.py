"""Simulated implants. Each is a thin metal wall, given as the HU it adds when blurred."""

from itertools import pairwise

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.simulation.painting import Solid, directions, points_on_line
from cacscore.simulation.sites import Sites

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


def stent(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    length_mm = int(rng.integers(12, 34))
    lines = [own[0] for own in sites.tracing.coronaries.values() if len(own[0]) > length_mm + 5]
    if not lines:
        return []
    line = lines[rng.integers(len(lines))]
    start = rng.integers(5, min(len(line) - length_mm, 60))
    diameter_mm, mean_hu = rng.uniform(2.5, 4), rng.uniform(700, 1600)
    segment_mm = line[start : start + length_mm]
    return [metal_tube(rng, segment_mm, diameter_mm=diameter_mm, mean_hu=mean_hu)]


def clip(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """On the wall of a ventricle, and so small that thick slices dim it to calcium."""
    if not len(sites.wall_mm):
        return []
    line_mm = rng.choice(sites.wall_mm) + np.outer(np.linspace(-2, 2, 5), directions(rng, 1))
    return [metal_tube(rng, line_mm, diameter_mm=0.9, mean_hu=rng.uniform(4000, 7000))]


def lead(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    return [
        metal_tube(rng, _joined(corners_mm), diameter_mm=2, mean_hu=rng.uniform(1800, 9000))
        for corners_mm in _way_through_the_right_heart(rng, sites)
    ]


def catheter(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """As faint as calcium, and ending in the vena cava or the right atrium."""
    solids = []
    for corners_mm in _way_through_the_right_heart(rng, sites):
        line_mm = _joined(np.vstack([corners_mm[0] + (0, 0, 40), corners_mm[:2]]))
        line_mm = line_mm[: int(len(line_mm) * rng.uniform(0.6, 1))]
        diameter_mm, mean_hu = rng.uniform(2, 3.5), rng.uniform(300, 1200)
        solids.append(metal_tube(rng, line_mm, diameter_mm=diameter_mm, mean_hu=mean_hu))
    return solids


def _way_through_the_right_heart(rng: np.random.Generator, sites: Sites) -> list[Array]:
    """Vena cava, atrium, the ring of the RCA and the ventricle's tip, if enough is traced."""
    tracing = sites.tracing
    if not ({Label.RCA, Label.LAD} <= set(tracing.coronaries) and len(tracing.ascending_aorta)):
        return []
    *top_mm, radius_mm = tracing.ascending_aorta[tracing.ascending_aorta[:, 2].argmax()]
    cava_mm = top_mm + (radius_mm + 6) * np.array([-0.7, 0.7, 0])
    tricuspid_mm = tracing.coronaries[Label.RCA][0].mean(axis=0) + (8, 8, 0)
    tip_mm = 0.65 * tracing.coronaries[Label.LAD][0][-1] + 0.35 * tricuspid_mm
    atrium_mm = (*cava_mm[:2], tricuspid_mm[2] + 10)
    return [np.array([cava_mm, atrium_mm, tricuspid_mm, tip_mm]) + rng.normal(0, 2, (4, 3))]


def _joined(corners_mm: Array) -> Array:
    return np.vstack(
        [
            np.linspace(start, end, int(np.linalg.norm(end - start)) + 1, endpoint=False)
            for start, end in pairwise(corners_mm)
        ]
    )
