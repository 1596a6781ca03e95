"""Training samples for the calcium network.

Each is a small simulated scan, whose candidates and network input are made as in scoring.
"""

from dataclasses import dataclass, replace

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.methods.network.crop import SPACING_MM, halved, resample_hu
from cacscore.scan import HU_WINDOW
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, Convention
from cacscore.scoring.regions import slice_regions
from cacscore.simulation import acquisition, sites
from cacscore.simulation.calcium import random_calcium
from cacscore.simulation.painting import Solid
from cacscore.simulation.specimen import Specimen
from cacscore.training.networks.calcium_cases import UNKNOWN, UNREAD, CalciumCase
from cacscore.training.networks.views import RandomView

_MEAN_COUNTS = {
    sites.speck: 6,
    sites.at_an_ostium: 0.6,
    sites.on_the_mitral_annulus: 0.4,
    sites.on_the_aortic_valve: 0.3,
    sites.on_the_pericardium: 0.4,
    sites.in_a_node: 0.8,
    sites.lead: 0.08,
}
_MAX_ADDED_NOISE_HU, _MAX_NOISE_HU = 52.0, 68.0
_FINE_PIXEL_MM = 0.55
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
    if case.sites and rng.random() < 0.75:
        solids = [
            replace(solid, points_mm=view.map_patient_to_view(solid.points_mm))
            for solid in _draw_solids(rng, case.sites)
        ]
        specimen = specimen.with_solids(solids, blur_mm=rng.uniform(0.45, 1.0))
    specimen = _degrade(rng, specimen, case)

    zones = view.sample(case.zones[None], case.zone_grid, "nearest", output)[0][0].astype(np.uint8)
    zones[~view.sample(case.layers[:1], case.grid, "nearest", output)[1]] = UNREAD
    regions = slice_regions(specimen.hu >= STANDARD_THRESHOLD_HU, specimen.grid, Convention())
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
        hu=resample_hu(specimen.hu, specimen.grid, crop),
        zones=np.minimum(zones, UNKNOWN),
        indices=indices[kept],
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


def _draw_solids(rng: np.random.Generator, places: sites.Sites) -> list[Solid]:
    solids = random_calcium(rng, places.tracing)
    for draw, mean_count in _MEAN_COUNTS.items():
        for _ in range(rng.poisson(mean_count)):
            solids += draw(rng, places)
    # A lead is taught as no calcium. A real stent stays untaught, for the hardware rules to find.
    return [
        replace(solid, label=None) if solid.label == Label.HARDWARE else solid for solid in solids
    ]


def _degrade(rng: np.random.Generator, specimen: Specimen, case: CalciumCase) -> Specimen:
    noise_hu = case.noise_hu
    if rng.random() < 0.4:
        specimen = acquisition.smeared(rng, specimen, rng.uniform(2, 12))
    if rng.random() < 0.15 and specimen.grid.increment_mm < 4:
        specimen = acquisition.in_slices_of(specimen, rng.uniform(4, 5.5))
    amount = rng.uniform(0.2, 1.5)
    if rng.random() < 0.3 and noise_hu * (1 + amount / 2) < _MAX_NOISE_HU:
        specimen, noise_hu = acquisition.sharpened(specimen, amount), noise_hu * (1 + amount / 2)
    if rng.random() < 0.55:
        grain_mm = rng.uniform(0.25, 0.75)
        streak_mm = grain_mm * (rng.uniform(1.2, 2.5) if rng.random() < 0.2 else 1)
        room_hu = np.sqrt(max(_MAX_NOISE_HU**2 - noise_hu**2, 0))
        sd_hu = min(room_hu, _MAX_ADDED_NOISE_HU) * rng.random()
        specimen = acquisition.with_noise(rng, specimen, sd_hu, (grain_mm, streak_mm))
    # The network must manage without the true peak, and must not learn that it is never there.
    if rng.random() < (0.6 if case.clipped else 0.1):
        specimen = replace(specimen, hu=np.minimum(specimen.hu, HU_WINDOW[1]))
    return specimen
