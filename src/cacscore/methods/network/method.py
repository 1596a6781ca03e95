"""Labels calcium with the calcium network."""

import hashlib
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from cacscore.anatomy.blood import measure_blood
from cacscore.anatomy.heart import Heart
from cacscore.grid import Array, Box, Grid
from cacscore.inference import Network, load_network
from cacscore.labels import EXTRACORONARY_LABELS, VESSELS, Label, Labels, PossibleLesion, as_point
from cacscore.methods.candidates import Search
from cacscore.methods.network.crop import covered_box, crop_grid, halved, resample_hu
from cacscore.methods.verdicts import make_labels
from cacscore.model_files import MODELS
from cacscore.morphology import dilate
from cacscore.scan import Scan
from cacscore.scoring.regions import Regions, joined_across_slices

# The network's classes are label values up to the mitral annulus, with one class for the aorta.
_VESSEL_CLASSES = slice(Label.LM, Label.RCA + 1)
_SURE_LOGIT = 6
_SHIPPED = ("calcium.onnx", "calcium-noisy.onnx")
# In held-out patients, the second made fewer errors of both count and volume from here on.
_NOISY_FROM_HU = 40.0
_POSSIBLE_ABOVE, _CORONARY_ABOVE = 0.2, 0.5
# By the version of the model's format. A faint spot that stands alone is far less often calcium.
_FIRST_LESION_ABOVE = {1: _CORONARY_ABOVE, 2: 0.8}


class NetworkMethod:
    """Two networks ship, one of them for noisy scans. A user's own serves for all."""

    def __init__(self, model: Path | None = None) -> None:
        if model:
            load_network("calcium", model)  # A bad file is refused before any scan is read.
        self._usual, self._noisy = (model or MODELS / name for name in _SHIPPED)
        files = dict.fromkeys((self._usual, self._noisy))
        self.model_sha256 = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()

    def label(self, search: Search, heart: Heart | None) -> Labels:
        noisy = heart and measure_blood(search.scan, heart).noise_hu >= _NOISY_FROM_HU
        network = load_network("calcium", self._noisy if noisy else self._usual)
        grid = search.scan.grid
        box = heart.box(grid, with_aorta=True) if heart else _middle(grid)
        regions = search.candidates(box)
        probabilities = _probabilities(network, search, box, regions.voxels)
        by_region = regions.mean(probabilities)
        coronary = by_region[:, _VESSEL_CLASSES].sum(axis=1)
        vessels = Label.LM + (probabilities + by_region[regions.ids])[:, _VESSEL_CLASSES].argmax(1)
        by_region[:, _VESSEL_CLASSES] = 0
        others = by_region.argmax(axis=1)
        if heart:
            others[(others == Label.ASCENDING_AORTA) & _descending(regions, heart, grid)] = (
                Label.DESCENDING_AORTA
            )
        any_is_sure = (coronary > _FIRST_LESION_ABOVE[network.version]).any()
        counted = (coronary > _CORONARY_ABOVE) & any_is_sure
        verdicts = np.where(counted[regions.ids], vessels, others[regions.ids])
        assessed = (*VESSELS, *EXTRACORONARY_LABELS)
        labels = make_labels(search.scan, regions.voxels, verdicts, coronary[regions.ids], assessed)
        return replace(labels, possible=_possible(search.scan, regions, vessels, coronary, counted))


def _probabilities(network: Network, search: Search, box: Box, voxels: Array) -> Array:
    grid = search.scan.grid
    crop = crop_grid(grid, box, network.version)
    covered = covered_box(grid, crop)
    hu = resample_hu(search.standard_hu(covered), grid.cropped(covered), crop, network.version)
    (logits,) = network.run(["calcium"], hu=hu)
    places = zip(grid.indices_in(halved(crop)), logits.shape[1:], voxels.T, strict=True)
    return _sample_softmax(
        logits, np.array([np.clip(along, 0, size - 1)[own] for along, size, own in places])
    )


def _possible(
    scan: Scan, regions: Regions, vessels: Array, coronary: Array, counted: Array
) -> tuple[PossibleLesion, ...]:
    """The near misses that touch no counted lesion."""
    rows = np.flatnonzero((coronary > _POSSIBLE_ABOVE)[regions.ids])
    objects = joined_across_slices(regions.select(coronary > _POSSIBLE_ABOVE))
    chances, vessels = coronary[regions.ids][rows], vessels[rows]
    peaks_mm = scan.grid.map_indices_to_patient(objects.peaks(scan.hu, scan.grid))
    return tuple(
        PossibleLesion(
            point_mm=as_point(peak_mm),
            location=Label(int(np.bincount(vessels[own]).argmax())).key,
            volume_mm3=len(own) * scan.grid.voxel_volume_mm3,
            confidence=round(float(chances[own].max()), 3),
        )
        for peak_mm, own in zip(peaks_mm, objects.members(), strict=True)
        if not counted[regions.ids[rows[own]]].any()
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
