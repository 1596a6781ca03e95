"""What the U-Net, which sees the whole heart, makes of each candidate pixel."""

from itertools import product

import numpy as np

from cacscore.grid import Array, Box
from cacscore.inference import Network
from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.methods.network.crop import covered_box, crop_grid, halved, resample_hu
from cacscore.morphology import dilate

# The network's classes are label values up to the mitral annulus, with one class for the aorta.
VESSEL_CLASSES = slice(Label.LM, Label.RCA + 1)
OTHER_CALCIUM_CLASSES = slice(Label.ASCENDING_AORTA, None)
_SURE_LOGIT = 6


def first_look(network: Network, search: Search, box: Box, voxels: Array) -> Array:
    """`[n, class]` probabilities of the voxels `[n, 3]`, which lie in the box."""
    grid = search.scan.grid
    crop = crop_grid(grid, box, network.version)
    covered = covered_box(grid, crop)
    hu = resample_hu(search.standard_hu(covered), grid.cropped(covered), crop, network.version)
    (logits,) = network.run(["calcium"], hu=hu)
    places = zip(grid.indices_in(halved(crop)), logits.shape[1:], voxels.T, strict=True)
    return _sample_softmax(
        logits, np.array([np.clip(along, 0, size - 1)[own] for along, size, own in places])
    )


def _sample_softmax(logits: Array, indices: Array) -> Array:
    """`[n, class]` probabilities, interpolated linearly at fractional `indices [3, n]`."""
    by_class = logits.reshape(len(logits), -1)
    sampled = np.zeros((len(logits), indices.shape[1]), np.float32)
    # Nearly all candidates are bone, where every neighbour is surely of class 0.
    unsure = dilate(logits[1:].max(axis=0) > logits[0] - _SURE_LOGIT, 1)[*indices.astype(int)]
    sampled[0] = ~unsure
    above, low = np.modf(indices[:, unsure])
    shares, total = np.array([1 - above, above], np.float32), np.zeros((), np.float32)
    for z, y, x in product((0, 1), repeat=3):
        flat = np.ravel_multi_index(low.astype(int) + [[z], [y], [x]], logits.shape[1:], "clip")
        at_corner = by_class.take(flat, axis=1)
        odds = np.exp(at_corner - at_corner.max(axis=0))
        total = total + odds * (shares[z, 0] * shares[y, 1] * shares[x, 2] / odds.sum(axis=0))
    sampled[:, unsure] = total
    return sampled.T
