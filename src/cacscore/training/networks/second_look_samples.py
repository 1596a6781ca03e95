"""Training samples for the second look: what the U-Net finds in a simulated scan.

Scans keep their own pixels where they can, since a warp would smooth away the noise and ringing
that the second look must learn to tell from calcium.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.inference import load_network
from cacscore.labels import is_coronary
from cacscore.methods.candidates import Search
from cacscore.methods.network.close_ups import measure_closely
from cacscore.methods.network.first_look import OTHER_CALCIUM_CLASSES, VESSEL_CLASSES, first_look
from cacscore.methods.network.second_look import LOOK_ABOVE
from cacscore.scan import Scan, as_hu
from cacscore.scoring.convention import Convention
from cacscore.simulation import acquisition
from cacscore.simulation.specimen import Specimen
from cacscore.training.networks.calcium_cases import UNREAD, CalciumCase
from cacscore.training.networks.faint_calcium import UNTAUGHT
from cacscore.training.networks.hardships import degrade, draw_solids, fade

_CORONARY_FROM_SHARE = 0.25
_MOST_OF_A_KIND = 40
_FINEST_MM, _COARSEST_MM = 0.42, 1.2


@dataclass(frozen=True)
class SecondLookSamples:
    """A row for each region. `truths` are whether it is coronary."""

    measures: Array
    truths: Array
    weights: Array


def draw_samples(rng: np.random.Generator, case: CalciumCase, model: Path) -> SecondLookSamples:
    specimen = _draw_specimen(rng, case)
    grid = specimen.grid
    # The same pixels, in a larger or a smaller patient.
    stated = Grid(grid.shape, grid.affine @ np.diag([1, *[rng.uniform(0.88, 1.14)] * 2, 1]))
    search = Search(Scan(hu=as_hu(specimen.hu), grid=stated, input_grid=stated), Convention())
    regions = search.candidates(grid.box)
    network = load_network("calcium", model)
    chances = regions.mean(first_look(network, search, grid.box, regions.voxels))
    coronary, other = (chances[:, c].sum(axis=1) for c in (VESSEL_CLASSES, OTHER_CALCIUM_CLASSES))

    labels = specimen.labels_of(regions)
    in_artery = regions.mean(is_coronary(labels)) >= _CORONARY_FROM_SHARE
    centres = np.rint(grid.map_indices_onto(case.zone_grid, regions.mean(regions.voxels)))
    centres = np.clip(centres, 0, np.subtract(case.zones.shape, 1)).astype(int)
    known = (case.zones[*centres.T] != UNREAD) & (regions.sum(labels == UNTAUGHT) == 0)
    known &= in_artery | ~case.allowed[0, VESSEL_CLASSES].any()
    kept = known & (coronary > LOOK_ABOVE)
    share = np.ones(regions.count)
    for kind in (kept & in_artery, kept & ~in_artery):
        share[kind] = min(_MOST_OF_A_KIND / max(kind.sum(), 1), 1)
    kept &= rng.random(regions.count) < share
    return SecondLookSamples(
        measures=measure_closely(search, regions.select(kept), coronary[kept], other[kept]),
        truths=in_artery[kept],
        weights=np.sqrt(1 / share[kept]),
    )


def _draw_specimen(rng: np.random.Generator, case: CalciumCase) -> Specimen:
    hu, excess_hu = case.layers
    specimen = Specimen(
        hu=hu, excess_hu=excess_hu, grid=case.grid, points_mm=case.points_mm, labels=case.labels
    )
    specimen = fade(rng, acquisition.on_grid(specimen, _draw_grid(rng, case)))
    if case.sites and rng.random() < (0.5 if is_coronary(case.labels).any() else 0.9):
        specimen = specimen.with_solids(draw_solids(rng, case.sites), rng.uniform(0.4, 1.0))
    return degrade(rng, specimen, case)


def _draw_grid(rng: np.random.Generator, case: CalciumCase) -> Grid:
    """Round the heart, most often on the scan's own slices and, if they are not fine, pixels."""
    grid = case.grid
    heart = grid.map_patient_to_indices(case.heart_mm)
    low = np.floor(heart.min(axis=0) - rng.uniform(10, 18, 3) / grid.spacing_mm).clip(0)
    high = np.minimum(heart.max(axis=0) + rng.uniform(10, 25, 3) / grid.spacing_mm, grid.shape)
    pixel_mm, step = grid.spacing_mm[1], np.ones(3)
    if rng.random() < (0.8 if pixel_mm < _FINEST_MM else 0.25):
        step[1:] = np.exp(rng.uniform(*np.log([_FINEST_MM, _COARSEST_MM]))) / pixel_mm
    low[0] += rng.random() * (rng.random() < 0.25)
    return grid.regridded((high - 1 - low) / step + 1, first=low, step=step)
