"""Adds dense objects to a scan as a scanner would show them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from cacscore.grid import Array, Box
from cacscore.labels import Label
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU

BLUR_MM = 0.55
_LABELLED_FROM_HU = 25


@dataclass(frozen=True, kw_only=True)
class Solid:
    """A body of even density, as points that fill it evenly. Without a label it is a decoy."""

    points_mm: Array
    volume_mm3: float
    density_hu: float
    label: Label | None


def footprint(
    solid: Solid, indices: Array, shape: tuple[int, ...], spacing_mm: Array, blur_mm: float
) -> tuple[Box, Array]:
    """The HU that a solid whose points lie at `indices` adds to a box of an array."""
    sigma = blur_mm / np.asarray(spacing_mm)
    voxels = np.rint(indices).astype(int)
    reach = np.ceil(4 * sigma).astype(int)
    low = np.maximum(voxels.min(axis=0) - reach, 0)
    high = np.minimum(voxels.max(axis=0) + reach + 1, shape)
    if (high <= low).any():
        return (slice(0, 0),) * 3, np.zeros((0, 0, 0))
    counts, _ = np.histogramdd(voxels - low, bins=[np.arange(n + 1) - 0.5 for n in high - low])
    share = counts / len(voxels) * solid.volume_mm3 / np.prod(spacing_mm)
    added = gaussian_filter(share * solid.density_hu, sigma, mode="constant")
    return tuple(map(slice, low, high, strict=True)), added


def paint(
    hu: Array,
    values: Array,
    solid: Solid,
    indices: Array,
    spacing_mm: Array,
    blur_mm: float = BLUR_MM,
) -> None:
    """Adds a solid whose points lie at `indices` to float `hu`, and its label to `values`."""
    box, added = footprint(solid, indices, hu.shape, spacing_mm, blur_mm)
    hu[box] += added
    if solid.label:
        shows = (added >= _LABELLED_FROM_HU) & (hu[box] >= STANDARD_THRESHOLD_HU - 0.5)
        values[box][shows & (values[box] == 0)] = solid.label


def directions(rng: np.random.Generator, count: int) -> Array:
    vectors = rng.standard_normal((count, 3))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def points_on_line(rng: np.random.Generator, line_mm: Array, count: int) -> tuple[Array, Array]:
    """Points spread evenly along a line of even steps, and a unit vector across it at each."""
    place = rng.permutation(np.linspace(0, len(line_mm) - 1, count, endpoint=False))
    start = place.astype(int)
    along = line_mm[start + 1] - line_mm[start]
    across = np.cross(along, directions(rng, count))
    across /= np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-9)
    return line_mm[start] + along * (place - start)[:, None], across
