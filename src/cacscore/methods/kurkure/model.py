"""The trained classifier: stages of voting SVMs, and a map from position to vessel."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array
from cacscore.methods.neighbours import nearest, squared_distances, standardise

_VESSEL_NEIGHBOURS = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Svm:
    """An RBF SVM, with the weight of its vote."""

    support_vectors: np.ndarray
    coefficients: np.ndarray
    intercept: float
    gamma: float
    weight: float

    def margins(self, rows: Array) -> Array:
        kernel = np.exp(-self.gamma * squared_distances(rows, self.support_vectors))
        return np.asarray(kernel @ self.coefficients + self.intercept)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    features: tuple[str, ...]
    means: np.ndarray
    sds: np.ndarray
    members: tuple[Svm, ...]

    def decide(self, features: dict[str, Array]) -> tuple[Array, Array]:
        """Whether each candidate passes, and the members' mean margin, which settles a tie."""
        rows = standardise(
            np.column_stack([features[name] for name in self.features]), self.means, self.sds
        )
        margins = np.array([member.margins(rows) for member in self.members])
        votes = np.array([member.weight for member in self.members]) @ np.sign(margins)
        mean_margin = margins.mean(axis=0)
        return np.where(np.abs(votes) < 1e-9, mean_margin, votes) > 0, mean_margin


@dataclass(frozen=True, kw_only=True, eq=False)
class KurkureModel:
    """`window_hu` is the range that the training scans held, to which every scan is clipped."""

    classifier: str
    feature_set: str
    window_hu: tuple[float, float]
    stages: tuple[Stage, ...]
    vessel_positions: np.ndarray
    vessel_labels: np.ndarray

    def decide(self, features: dict[str, Array]) -> tuple[Array, Array]:
        """The paper's equation 2, and a confidence from the narrowest margin."""
        passed, margins = zip(*(stage.decide(features) for stage in self.stages), strict=True)
        return np.all(passed, axis=0), 0.5 + 0.5 * np.tanh(np.min(margins, axis=0))

    def name_vessels(self, unit_positions: Array) -> Array:
        neighbours = self.vessel_labels[
            nearest(unit_positions, self.vessel_positions, _VESSEL_NEIGHBOURS)
        ]
        return np.array([np.bincount(labels).argmax() for labels in neighbours], np.uint8)
