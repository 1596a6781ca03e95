"""Kurkure et al. 2010: two stages of SVM ensembles on texture, shape and position."""

from pathlib import Path

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.labels import Labels
from cacscore.methods.candidates import Search
from cacscore.methods.kurkure.features import FEATURE_SETS, describe, find_candidates
from cacscore.methods.kurkure.heart_region import find_heart_region
from cacscore.methods.kurkure.model import KurkureModel
from cacscore.methods.stored import model_file
from cacscore.methods.verdicts import make_labels


class KurkureMethod:
    def __init__(self, model: Path | None = None) -> None:
        self._model, self.model_sha256 = model_file("kurkure", model).load(KurkureModel)

    def label(self, search: Search, heart: Heart | None) -> Labels:
        """The locator's `heart` goes unused: the method finds its own."""
        model = self._model
        region = find_heart_region(search)
        regions = find_candidates(search, region)
        verdicts, confidence = np.zeros(regions.count, np.uint8), np.zeros(regions.count)
        if regions.count:
            described = describe(
                search, region, regions, FEATURE_SETS[model.feature_set], model.window_hu
            )
            coronary, confidence = model.decide(described.features)
            verdicts[coronary] = model.name_vessels(described.unit_positions[coronary])
        assessed = np.unique(model.vessel_labels).tolist()
        return make_labels(
            search.scan, regions.voxels, verdicts[regions.ids], confidence[regions.ids], assessed
        )
