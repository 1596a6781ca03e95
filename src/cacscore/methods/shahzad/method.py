"""Shahzad et al. 2013: nearest neighbours on image features and an atlas of the arteries."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.labels import Doubt, Labels
from cacscore.methods.candidates import Search
from cacscore.methods.shahzad.atlas import ARTERIES, Placement, place_atlases
from cacscore.methods.shahzad.features import MAX_VOLUME_MM3, describe, find_candidates
from cacscore.methods.shahzad.model import ShahzadModel
from cacscore.methods.stored import model_file
from cacscore.methods.verdicts import make_labels
from cacscore.scoring.regions import Regions

# Densities reach 1 where an artery is likeliest.
_ON_ARTERY_DENSITY = 0.1
_MIN_SHARE_ON_ARTERY = 0.3
_SAMPLED_VOXELS = 200


class ShahzadMethod:
    def __init__(self, model: Path | None = None) -> None:
        self._model, self.model_sha256 = model_file("shahzad", model).load(ShahzadModel)

    def label(self, search: Search, heart: Heart | None) -> Labels:
        """The locator's `heart` goes unused: the atlases find their own."""
        scan, model = search.scan, self._model
        placement = place_atlases(scan, model.atlases)
        candidates = find_candidates(search, placement)
        objects, confidence = candidates.objects, np.empty(0)
        if objects.count:
            features = describe(search, placement, objects, model.window_hu)
            confidence = model.classifier_for(scan.grid.increment_mm).confidence(features)
        found = objects.select(confidence > 0.5)
        vessels = _likeliest(found.sum(placement.locate(found.voxels)[0]))
        heavy_voxels, heavy_vessels = _heavy_arteries(candidates.oversized, placement)
        labels = make_labels(
            scan,
            np.vstack([found.voxels, heavy_voxels]),
            np.concatenate([vessels[found.ids], heavy_vessels]),
            np.concatenate(
                [confidence[confidence > 0.5][found.ids], np.full(len(heavy_voxels), 0.5)]
            ),
            ARTERIES,
        )
        reason = f"part of an object above {MAX_VOLUME_MM3:g} mm3"
        # Only the voxels of such objects have a confidence of one half.
        doubts = [
            Doubt(point_mm=each.point_mm, reason=reason)
            for each in labels.confidences
            if each.value == 0.5
        ]
        return replace(labels, doubts=tuple(doubts))


def _likeliest(densities: Array) -> Array:
    return np.asarray(np.array(ARTERIES, np.uint8)[densities.argmax(axis=1)])


def _heavy_arteries(oversized: Regions, placement: Placement) -> tuple[Array, Array]:
    """The voxels and vessels of objects that are too large for a candidate but follow an artery."""
    voxels, vessels = [np.empty((0, 3), int)], [np.empty(0, np.uint8)]
    for rows in oversized.members():
        own = oversized.voxels[rows]
        sampled = placement.locate(own[:: len(own) // _SAMPLED_VOXELS + 1])[0].sum(axis=1)
        if np.mean(sampled >= _ON_ARTERY_DENSITY) >= _MIN_SHARE_ON_ARTERY:
            densities = placement.locate(own)[0]
            near = densities.sum(axis=1) >= _ON_ARTERY_DENSITY / 4
            voxels.append(own[near])
            vessels.append(_likeliest(densities[near]))
    return np.vstack(voxels), np.concatenate(vessels)
