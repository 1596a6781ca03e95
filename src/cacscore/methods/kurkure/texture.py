"""Laws energies and grey-level co-occurrence, computed only at the pixels that need them.

Pixels are flat indices into an image with a blank border, so that a neighbour is an offset.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from cacscore.grid import Array
from cacscore.methods.kurkure.statistics import quantise

_KERNELS = {
    "L": (1, 4, 6, 4, 1),
    "E": (-1, -2, 0, 2, 1),
    "S": (-1, 0, 2, 0, -1),
    "W": (-1, 2, 0, -2, 1),
    "R": (1, -4, 6, -4, 1),
}
# A kernel and its transpose make one measure. LL is brightness, not texture.
LAWS_MEASURES = tuple(map("".join, combinations_with_replacement(_KERNELS, 2)))[1:]
LOG_ENERGY_RANGE = (2.0, 10.0)
GLCM_LEVELS = 16
_GLCM_DIRECTIONS = {0: (0, 1), 45: (1, 1), 90: (1, 0), 135: (1, -1)}
RIBBON_PIXELS = 4
BORDER_PIXELS = RIBBON_PIXELS + 4


@dataclass(frozen=True, eq=False)
class PixelSets:
    """One set of pixels for each of `count` candidates, as sorted `id * image size + pixel`."""

    keys: Array
    count: int
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def split(self) -> tuple[Array, Array]:
        """The candidate and the pixel of each member."""
        return divmod(self.keys, self.size)

    def grown(self, steps: int) -> PixelSets:
        """By crosses and squares in turn, which makes an octagon."""
        keys = self.keys
        for step in range(steps):
            offsets = (
                _square(1, self.shape[2]) if step % 2 else [0, 1, -1, self.shape[2], -self.shape[2]]
            )
            keys = distinct(np.concatenate([keys + offset for offset in offsets]))
        return PixelSets(keys, self.count, self.shape)

    def without(self, other: PixelSets) -> PixelSets:
        return PixelSets(self.keys[~other.holds(self.keys)], self.count, self.shape)

    def holds(self, keys: Array) -> Array:
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.asarray(self.keys[nearest] == keys)


def distinct(values: Array) -> Array:
    """Sorted. On runs that are sorted already, this is many times faster than `np.unique`."""
    values = np.sort(values, kind="stable")
    return values[np.diff(values, prepend=-1) > 0]


class LawsEnergies:
    """The logarithm of each measure's mean absolute response in a 3 x 3 window."""

    def __init__(self, image: Array, pixels: Array) -> None:
        width = image.shape[2]
        wanted = distinct(pixels)
        window = _square(1, width)
        needed = distinct(np.concatenate([wanted + offset for offset in window]))
        kernels = np.array(
            [np.outer(_KERNELS[ab[0]], _KERNELS[ab[1]]).ravel() for ab in LAWS_MEASURES], np.float32
        )
        transposed = kernels.reshape(-1, 5, 5).transpose(0, 2, 1).reshape(-1, 25)
        patches = image.ravel()[np.add.outer(needed, np.array(_square(2, width)))]
        responses = (np.abs(patches @ kernels.T) + np.abs(patches @ transposed.T)) / 2
        self._row = np.zeros(image.size, np.int32)
        self._row[needed] = np.arange(len(needed))
        summed = np.zeros((len(wanted), len(LAWS_MEASURES)), np.float32)
        for offset in window:
            summed += responses[self._row[wanted + offset]]
        self._row[wanted] = np.arange(len(wanted))
        self._energies = np.ascontiguousarray(np.log1p(summed / len(window)).T)

    def at(self, pixels: Array) -> dict[str, Array]:
        rows = self._row[pixels]
        return {
            name: energies[rows]
            for name, energies in zip(LAWS_MEASURES, self._energies, strict=True)
        }


def co_occurrence(image: Array, sets: PixelSets, hu_range: tuple[float, float]) -> dict[str, Array]:
    """Haralick's contrast, correlation, energy and homogeneity, in four directions."""
    ids, pixels = sets.split()
    levels = quantise(image.ravel()[pixels], hu_range, GLCM_LEVELS)
    first, second = np.indices((GLCM_LEVELS, GLCM_LEVELS)).reshape(2, -1)
    features: dict[str, Array] = {}
    for angle, (down, across) in _GLCM_DIRECTIONS.items():
        neighbours = sets.keys + down * image.shape[2] + across
        rows = np.minimum(np.searchsorted(sets.keys, neighbours), len(neighbours) - 1)
        paired = sets.keys[rows] == neighbours
        cells = (ids[paired] * GLCM_LEVELS + levels[paired]) * GLCM_LEVELS + levels[rows[paired]]
        counts = np.bincount(cells, minlength=sets.count * GLCM_LEVELS**2).reshape(
            -1, GLCM_LEVELS, GLCM_LEVELS
        )
        shares = (counts + counts.transpose(0, 2, 1)).reshape(sets.count, -1).astype(float)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
        mean = shares @ first
        variance = shares @ first**2 - mean**2
        covariance = shares @ (first * second) - mean**2
        features |= {
            f"contrast{angle}": shares @ (first - second) ** 2,
            f"correlation{angle}": np.where(
                variance > 1e-9, covariance / np.maximum(variance, 1e-9), 1
            ),
            f"energy{angle}": np.sum(shares**2, axis=1),
            f"homogeneity{angle}": shares @ (1 / (1 + (first - second) ** 2)),
        }
    return features


def _square(radius: int, width: int) -> list[int]:
    steps = range(-radius, radius + 1)
    return [down * width + across for down in steps for across in steps]
