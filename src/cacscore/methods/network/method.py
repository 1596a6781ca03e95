"""Labels calcium with the calcium network."""

from itertools import product
from pathlib import Path

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array, Box, Grid
from cacscore.inference import load_network
from cacscore.labels import EXTRACORONARY_LABELS, VESSELS, Label, Labels
from cacscore.methods.candidates import Search
from cacscore.methods.network.crop import covered_box, crop_grid, halved, resample_hu
from cacscore.methods.verdicts import make_labels
from cacscore.morphology import dilate
from cacscore.scoring.regions import Regions

# The network's classes are label values up to the mitral annulus, with one class for the aorta.
_VESSEL_CLASSES = slice(Label.LM, Label.RCA + 1)
_SURE_LOGIT = 6


class NetworkMethod:
    def __init__(self, model: Path | None = None) -> None:
        self._network = load_network("calcium", model)
        self.model_sha256 = self._network.sha256

    def label(self, search: Search, heart: Heart | None) -> Labels:
        grid = search.scan.grid
        box = heart.box(grid, with_aorta=True) if heart else _middle(grid)
        regions = search.candidates(box)
        probabilities = self._probabilities(search, box, regions.voxels)
        by_region = regions.mean(probabilities)
        coronary = by_region[:, _VESSEL_CLASSES].sum(axis=1)
        vessels = Label.LM + (probabilities + by_region[regions.ids])[:, _VESSEL_CLASSES].argmax(1)
        by_region[:, _VESSEL_CLASSES] = 0
        others = by_region.argmax(axis=1)
        if heart:
            others[(others == Label.ASCENDING_AORTA) & _descending(regions, heart, grid)] = (
                Label.DESCENDING_AORTA
            )
        verdicts = np.where((coronary > 0.5)[regions.ids], vessels, others[regions.ids])
        assessed = (*VESSELS, *EXTRACORONARY_LABELS)
        return make_labels(search.scan, regions.voxels, verdicts, coronary[regions.ids], assessed)

    def _probabilities(self, search: Search, box: Box, voxels: Array) -> Array:
        grid = search.scan.grid
        crop = crop_grid(grid, box)
        covered = covered_box(grid, crop)
        hu = resample_hu(search.standard_hu(covered), grid.cropped(covered), crop)
        (logits,) = self._network.run(["calcium"], hu=hu)
        return _sample_softmax(logits, grid.map_indices_onto(halved(crop), voxels))


def _sample_softmax(logits: Array, indices: Array) -> Array:
    """`[n, class]` probabilities, interpolated linearly at fractional `indices`."""
    indices = np.clip(indices, 0, np.subtract(logits.shape[1:], 1 + 1e-3))
    sampled = np.zeros((len(indices), len(logits)), np.float32)
    # Nearly all candidates are bone, where every neighbour is surely of class 0.
    unsure = dilate(logits[1:].max(axis=0) - logits[0] > -_SURE_LOGIT, 1)[*indices.astype(int).T]
    sampled[~unsure, 0] = 1
    indices = indices[unsure]
    low = indices.astype(int)
    for corner in product((0, 1), repeat=3):
        weights = np.prod(1 - np.abs(low + corner - indices), axis=1)
        at_corner = logits[:, *(low + corner).T]
        odds = np.exp(at_corner - at_corner.max(axis=0))
        sampled[unsure] += (odds * (weights / odds.sum(axis=0))).T
    return sampled


def _descending(regions: Regions, heart: Heart, grid: Grid) -> Array:
    """Whether each region lies behind the midpoint between the two parts of the aorta."""
    heart_rows = heart.indices(heart.mask, grid)[:, 1]
    front = heart.indices(heart.ascending_aorta, grid)[:, 1]
    back = heart.indices(heart.descending_aorta, grid)[:, 1]
    front_row = np.median(front if front.size else heart_rows)
    back_row = np.median(back) if back.size else heart_rows.max() + 10 / grid.spacing_mm[1]
    return np.asarray(regions.mean(regions.voxels)[:, 1] > (front_row + back_row) / 2)


def _middle(grid: Grid) -> Box:
    """Where to look when the user insists on a scan in which no heart was found."""
    reach = np.minimum(np.divide(grid.shape, 2), np.divide((120, 130, 130), grid.spacing_mm))
    return tuple(
        slice(int(n / 2 - r), int(n / 2 + r)) for n, r in zip(grid.shape, reach, strict=True)
    )
