"""What the classical methods learn from: each scan as it is, and again with simulated calcium."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cacscore.anatomy.units import clipped_at_hu
from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.scan import AIR_HU, as_hu
from cacscore.scoring.convention import convention_for
from cacscore.scoring.regions import Regions
from cacscore.settings import Settings
from cacscore.simulation.calcium import random_calcium
from cacscore.simulation.painting import paint

logger = logging.getLogger(__name__)
_FULL_WINDOW_HU = (AIR_HU, 3071)


@dataclass(frozen=True, kw_only=True, eq=False)
class Version:
    """A scan with its labels. `added` marks the voxels that a simulation made brighter."""

    search: Search
    values: Array
    slices_read: Array
    added: Array | None = None

    def teaching(self, regions: Regions) -> Regions:
        """The candidates with known labels, less those that the real version already gave."""
        known = self.slices_read[regions.voxels[:, 0]] & (
            regions.read(self.values) != Label.HARDWARE
        )
        keep = regions.mean(known) > 0.5
        if self.added is not None:
            keep &= regions.mean(regions.read(self.added)) > 0.3
        return regions.select(keep)

    def labels_of(self, regions: Regions) -> Array:
        return regions.commonest(self.values)


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each candidate."""

    features: dict[str, Array]
    labels: Array
    patients: Array

    def rows(self, chosen: Array) -> Examples:
        features = {name: values[chosen] for name, values in self.features.items()}
        return Examples(features, self.labels[chosen], self.patients[chosen])

    def matrix(self, names: Sequence[str]) -> Array:
        return np.column_stack([self.features[name] for name in names])


def joined(parts: Sequence[Examples]) -> Examples:
    if not parts:
        raise RefusedError(
            Cause.BAD_DATASET, "The scans hold no candidates", "Give scans with calcium"
        )
    return Examples(
        {
            name: np.concatenate([part.features[name] for part in parts], dtype=np.float32)
            for name in parts[0].features
        },
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.patients for part in parts]),
    )


def common_window_hu(cases: Sequence[Case]) -> tuple[float, float]:
    """The range that every scan holds. A model must see no more in scoring than in training."""
    low_hu, high_hu = _FULL_WINDOW_HU
    for case in cases:
        scan = case.read_scan()
        if ceiling_hu := clipped_at_hu(scan):
            low_hu, high_hu = max(low_hu, int(scan.hu.min())), min(high_hu, ceiling_hu)
    return low_hu, high_hu


def real_version(case: Case) -> Version:
    scan = case.read_scan()
    return Version(
        search=Search(scan, convention_for(scan.acquisition, Settings())),
        values=case.read_labels(scan).values,
        slices_read=case.slices_read(scan.grid),
    )


def versions(
    rng: np.random.Generator, case: Case, real: Version, simulations: int
) -> Iterator[Version]:
    """Simulation needs traced arteries. Without them there is only the real version."""
    yield real
    tracing, scan = case.tracing(), real.search.scan
    for _ in range(simulations if tracing else 0):
        assert tracing
        hu, values = scan.hu.astype(np.float32), real.values.copy()
        for solid in [*random_calcium(rng, tracing), *random_calcium(rng, tracing)]:
            indices = scan.grid.map_patient_to_indices(solid.points_mm)
            paint(hu, values, solid, indices, scan.grid.spacing_mm, blur_mm=rng.uniform(0.5, 1.0))
        search = replace(real.search, scan=replace(scan, hu=as_hu(hu)))
        yield replace(real, search=search, values=values, added=hu > scan.hu + 20)


def with_progress(cases: Sequence[Case], doing: str) -> Iterator[Case]:
    for number, case in enumerate(cases, start=1):
        logger.info("%s, scan %d of %d", doing, number, len(cases))
        yield case
