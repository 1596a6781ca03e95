"""The trained model: atlases, and a nearest-neighbour classifier for each slice spacing."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array
from cacscore.methods.neighbours import nearest, standardise
from cacscore.methods.shahzad.atlas import Atlas


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    """`rows` are the training candidates' standardised features."""

    increment_mm: float
    features: tuple[str, ...]
    neighbours: int
    means: np.ndarray
    sds: np.ndarray
    rows: np.ndarray
    coronary: np.ndarray

    def confidence(self, features: dict[str, Array]) -> Array:
        """The share of each candidate's nearest neighbours that are coronary calcium."""
        rows = standardise(
            np.column_stack([features[name] for name in self.features]), self.means, self.sds
        )
        return np.asarray(
            self.coronary[nearest(rows, self.rows.astype(np.float32), self.neighbours)].mean(axis=1)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ShahzadModel:
    """`window_hu` is the range that the training scans held, to which every scan is clipped."""

    window_hu: tuple[float, float]
    atlases: tuple[Atlas, ...]
    classifiers: tuple[Classifier, ...]

    def classifier_for(self, increment_mm: float) -> Classifier:
        return min(self.classifiers, key=lambda each: abs(each.increment_mm - increment_mm))
