"""What the U-Net, which sees the whole heart, makes of each candidate pixel."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from cacscore.grid import Array, Box
from cacscore.inference import Network
from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.methods.network.crop import covered_box, crop_grid, halved, resample_hu

# The network's classes are label values up to the mitral annulus, with one class for the aorta.
VESSEL_CLASSES = slice(Label.LM, Label.RCA + 1)
OTHER_CALCIUM_CLASSES = slice(Label.ASCENDING_AORTA, None)
_SURE_LOGIT = 6
_SPARSE_FROM_VERSION = 4


def first_look(network: Network, search: Search, box: Box, voxels: Array) -> Array:
    """`[n, class]` probabilities of the voxels `[n, 3]`, which lie in the box."""
    grid = search.scan.grid
    crop = crop_grid(grid, box, network.version)
    covered, output = covered_box(grid, crop), halved(crop)
    hu = resample_hu(search.standard_hu(covered), grid.cropped(covered), crop, network.version)
    places = [
        np.clip(along, 0, size - 1).round(4)
        for along, size in zip(grid.indices_in(output), output.shape, strict=True)
    ]
    return _sample_softmax(partial(logits_at, network, hu), output.shape, places, voxels)


def logits_at(network: Network, hu: Array, wanted: Array) -> Array:
    """`[n, class]` for a mask of the output's cells, in array order."""
    if network.version < _SPARSE_FROM_VERSION:
        return np.asarray(network.run(["calcium"], hu=hu)[0][:, wanted].T)
    return network.run_batch(hu=hu[None, None], wanted=wanted[None, None])


def _sample_softmax(
    logits_of: Callable[[Array], Array], shape: tuple[int, ...], places: list[Array], voxels: Array
) -> Array:
    """Probabilities, interpolated linearly. `places[axis][index]` is a voxel's fractional cell."""
    sampled = np.zeros((Label.MITRAL_ANNULUS + 1, len(voxels)), np.float32)
    if not len(voxels):
        return sampled.T
    shares, lows = zip(*map(np.modf, places), strict=True)
    steps = np.array(list(product(*(range(1 + each.any()) for each in shares))))
    strides = (shape[1] * shape[2], shape[2], 1)
    z, y, x = (
        (low.astype(int) * stride)[own]
        for low, stride, own in zip(lows, strides, voxels.T, strict=True)
    )
    cells, owners = _distinct(z + y + x, shape)
    around = np.array(np.unravel_index(np.flatnonzero(cells), shape))[:, None] + steps.T[..., None]
    wanted, corners = _distinct(np.ravel_multi_index(around, shape, "clip"), shape)
    logits = np.ascontiguousarray(logits_of(wanted).T)

    # Nearly all candidates are bone, where every corner is surely of class 0.
    unsure = (logits[1:].max(axis=0) > logits[0] - _SURE_LOGIT)[corners].any(axis=0)[owners]
    above = np.array([share[own] for share, own in zip(shares, voxels[unsure].T, strict=True)])
    total = np.zeros((), np.float32)
    for step, rows in zip(steps, corners[:, owners[unsure]], strict=True):
        at_corner, share = logits[:, rows], np.abs(1 - step[:, None] - above).prod(axis=0)
        odds = np.exp(at_corner - at_corner.max(axis=0))
        total = total + odds * (share / odds.sum(axis=0))
    sampled[0], sampled[:, unsure] = 1, total
    return sampled.T


def _distinct(flat: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """A mask of these cells, and the rank of each in it. `np.unique` would sort them."""
    mask, ranks = np.zeros(shape, bool), np.empty(shape, np.int32).ravel()
    mask.ravel()[flat] = True
    own = np.flatnonzero(mask)
    ranks[own] = np.arange(len(own))
    return mask, ranks[flat]
