"""Training samples for the calcium network.

Each is a small simulated scan, whose candidates and network input are made as in scoring.
"""

from dataclasses import dataclass, replace

import numpy as np

from cacscore.grid import Array
from cacscore.methods.network.crop import SPACING_MM, halved, resample_hu
from cacscore.scan import HU_WINDOW
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, Convention
from cacscore.scoring.regions import slice_regions
from cacscore.simulation.specimen import Specimen
from cacscore.training.networks.calcium_cases import UNKNOWN, UNREAD, CalciumCase
from cacscore.training.networks.hardships import degrade, draw_solids, fade, in_another_body
from cacscore.training.networks.views import RandomView

_FINE_PIXEL_MM = 0.55
# Resampling dims a faint lesion, so the network is also asked about what it sees as darker.
_LOWEST_THRESHOLD_HU = 108
_PIXELS_PER_REGION = 24
_BEYOND_HEART_WEIGHT = 0.3


@dataclass(frozen=True)
class CalciumSample:
    """`zones` and the `indices` of candidate pixels are on the grid of the network's output."""

    hu: Array
    zones: Array
    indices: Array
    allowed: Array
    weights: Array


def draw_sample(
    rng: np.random.Generator, case: CalciumCase, shape: tuple[int, ...]
) -> CalciumSample:
    view = _draw_view(rng, case, shape)
    crop = view.grid.centred(shape, SPACING_MM)
    output = halved(crop)

    (hu, excess_hu), inside = view.sample(case.layers, case.grid)
    specimen = Specimen(
        hu=np.where(inside, hu * rng.normal(1, 0.05) + rng.normal(0, 5), HU_WINDOW[0]),
        excess_hu=excess_hu * inside,
        grid=view.grid,
        points_mm=view.map_patient_to_view(case.points_mm),
        labels=case.labels,
    )
    specimen = fade(rng, in_another_body(rng, specimen, case.noise_hu))
    if case.sites and rng.random() < 0.75:
        solids = [
            replace(solid, points_mm=view.map_patient_to_view(solid.points_mm))
            for solid in draw_solids(rng, case.sites)
        ]
        specimen = specimen.with_solids(solids, blur_mm=rng.uniform(0.45, 1.0))
    specimen = degrade(rng, specimen, case)

    zones = view.sample(case.zones[None], case.zone_grid, "nearest", output)[0][0].astype(np.uint8)
    zones[~view.sample(case.layers[:1], case.grid, "nearest", output)[1]] = UNREAD
    threshold_hu = rng.uniform(_LOWEST_THRESHOLD_HU, STANDARD_THRESHOLD_HU)
    regions = slice_regions(specimen.hu >= threshold_hu, specimen.grid, Convention())
    labels, sizes = specimen.labels_of(regions), regions.sizes[regions.ids]
    indices = np.clip(
        specimen.grid.map_indices_onto(output, regions.voxels), 0, np.subtract(output.shape, 1)
    )
    zone = zones[*np.rint(indices).astype(int).T]
    # A region weighs the root of its area, so that specks count as well as volume.
    weights = np.sqrt(specimen.grid.pixel_area_mm2 / sizes)
    weights *= np.where((zone > 0) | (labels > 0), 1, _BEYOND_HEART_WEIGHT)
    share = np.minimum(_PIXELS_PER_REGION / sizes, 1)
    kept = (rng.random(len(sizes)) < share) & (zone != UNREAD)
    return CalciumSample(
        hu=resample_hu(specimen.hu, specimen.grid, crop).astype(np.float16),
        zones=np.minimum(zones, UNKNOWN),
        indices=indices[kept].astype(np.float32),
        allowed=case.allowed[labels[kept]],
        weights=(weights / share)[kept],
    )


def _draw_view(rng: np.random.Generator, case: CalciumCase, shape: tuple[int, ...]) -> RandomView:
    source, size_mm = case.grid, np.multiply(shape, SPACING_MM)
    # The smaller the crop, the further it must wander to show every part of the heart.
    wander = 1 - min(size_mm[1] / 190, 1)
    centre_mm = case.heart_mm.mean(axis=0)
    centre_mm += wander * (rng.choice(case.heart_mm) - centre_mm) + rng.normal(0, 10, 3)
    level = rng.random() < 0.5
    fine = source.spacing_mm[1] < 0.7 and rng.random() < 0.5
    pixel_mm = _FINE_PIXEL_MM if fine else SPACING_MM[1]
    spacing_mm = (source.increment_mm if level else SPACING_MM[0], pixel_mm, pixel_mm)
    own_shape = tuple(np.ceil(size_mm / spacing_mm - 1e-3).astype(int).tolist())
    if level:
        centre = source.map_patient_to_indices(centre_mm)
        centre[0] = np.floor(centre[0]) + (own_shape[0] - 1) / 2 % 1
        centre_mm = source.map_indices_to_patient(centre)
    return RandomView(
        rng,
        centre_mm=centre_mm,
        shape=own_shape,
        spacing_mm=spacing_mm,
        tilt_sd_degrees=9,
        level=level,
    )
