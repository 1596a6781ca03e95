"""Gaussian derivatives at single points, so that no image is ever filtered whole."""

from itertools import product

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.resampling import average_onto

SCALES = (1, 2, 4, 8, 16)
SCALE_UNIT_MM = np.array([1.5, 0.3, 0.3])
# The order of the derivative along z, y and x.
ORDERS = {
    "z" * z + "y" * y + "x" * x or "smooth": (z, y, x)
    for z, y, x in product(range(3), repeat=3)
    if z + y + x <= 2
}
_SAMPLES_PER_SIGMA = 1.2
_REACH_SIGMAS = 3
_POINTS_AT_ONCE = 2000


def derivatives_at(hu: Array, grid: Grid, voxels: Array, scale: int) -> dict[str, Array]:
    """Each of `ORDERS`, in HU per millimetre to that order."""
    sigma_mm = scale * SCALE_UNIT_MM
    coarse = grid.with_spacing(np.maximum(grid.spacing_mm, sigma_mm / _SAMPLES_PER_SIGMA))
    image = hu if coarse.shape == grid.shape else average_onto(hu, grid, coarse)
    spacing_mm = coarse.spacing_mm
    # Averaging has blurred a little already. Below half a voxel there is nothing to differentiate.
    blurred = (spacing_mm**2 - grid.spacing_mm**2) / 12
    sigmas = np.maximum(np.sqrt(sigma_mm**2 - blurred) / spacing_mm, 0.5)
    points = grid.map_indices_onto(coarse, voxels)
    parts = np.array_split(points, len(points) // _POINTS_AT_ONCE + 1)
    responses = np.concatenate([_responses(image, part, sigmas) for part in parts])
    return {
        name: responses[:, *order] / np.prod(spacing_mm**order) for name, order in ORDERS.items()
    }


def _responses(image: Array, points: Array, sigmas: Array) -> Array:
    """`[point, z order, y order, x order]`."""
    taps, kernels = [], []
    for axis, sigma in enumerate(sigmas):
        reach = int(np.ceil(_REACH_SIGMAS * sigma))
        indices = np.rint(points[:, axis, None]).astype(int) + np.arange(-reach, reach + 1)
        kernels.append(_kernels(indices - points[:, axis, None], sigma))
        taps.append(np.clip(indices, 0, image.shape[axis] - 1))
    z, y, x = taps
    patches = image[z[:, :, None, None], y[:, None, :, None], x[:, None, None, :]]
    along_x = patches @ kernels[2][:, None].swapaxes(-1, -2)
    return np.asarray(np.einsum("naz,nzbc->nabc", kernels[0], kernels[1][:, None] @ along_x))


def _kernels(offsets: Array, sigma: float) -> Array:
    """`[point, order, tap]`, made exact for polynomials, which merely sampling them is not."""
    gaussian = np.exp(-0.5 * (offsets / sigma) ** 2)
    gaussian /= gaussian.sum(axis=1, keepdims=True)

    def mean(values: Array) -> Array:
        return np.asarray((gaussian * values).sum(axis=1, keepdims=True))

    linear = offsets - mean(offsets)
    variance = mean(linear**2)
    quadratic = linear**2 - variance - linear * mean(linear**3) / variance
    orders = [np.ones_like(linear), linear / variance, 2 * quadratic / mean(quadratic**2)]
    return np.asarray(gaussian[:, None] * np.stack(orders, axis=1))
