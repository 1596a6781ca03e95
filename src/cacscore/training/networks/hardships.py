"""What training adds to a scan, and how it spoils it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from cacscore.labels import Label
from cacscore.methods.candidates import SOFT_TISSUE_HU
from cacscore.scan import HU_WINDOW
from cacscore.simulation import acquisition, hardware, sites
from cacscore.simulation.calcium import random_calcium
from cacscore.simulation.painting import Solid
from cacscore.simulation.specimen import Specimen
from cacscore.training.networks.calcium_cases import CalciumCase
from cacscore.training.networks.views import smooth_field

_MEAN_COUNTS = {
    sites.speck: 5,
    sites.haze: 1.5,
    sites.heavy_disease: 0.3,
    sites.at_an_ostium: 0.8,
    sites.on_the_mitral_annulus: 0.4,
    sites.on_the_aortic_valve: 0.3,
    sites.on_the_pericardium: 0.8,
    sites.in_a_node: 0.8,
    sites.in_a_side_branch: 2,
    sites.streak: 6,
    hardware.stent: 0.1,
}
_MEAN_DECOYS = {hardware.lead: 0.08, hardware.catheter: 0.15}
_FAT_HU, _LUNG_BELOW_HU, _FLUID_HU = -100, -130, 15
_CLEAR_OF_WALL_MM = 8.0
_MAX_ADDED_NOISE_HU, _MAX_NOISE_HU = 52.0, 68.0


def in_another_body(rng: np.random.Generator, specimen: Specimen, noise_hu: float) -> Specimen:
    """By chance with little fat to outline the arteries, or with fluid in the place of lung."""
    hu, grid = specimen.hu, specimen.grid
    if rng.random() < 0.15:
        hu = hu + rng.uniform(20, 80) * (1 - np.abs(hu - _FAT_HU) / 130).clip(0)
    if rng.random() < 0.12:
        airless = smooth_field(rng, hu.shape, 90 / grid.spacing_mm) > rng.normal(0.2, 0.4)
        fluid = replace(specimen, hu=np.full_like(hu, _FLUID_HU))
        fluid = acquisition.with_noise(rng, fluid, min(noise_hu, 25), (0.5, 0.5))
        hu = np.where(airless & (hu < _LUNG_BELOW_HU), fluid.hu, hu)
    return replace(specimen, hu=hu)


def fade(rng: np.random.Generator, specimen: Specimen) -> Specimen:
    """Faint real lesions are the rarest samples, and the easiest to lose."""
    loss = rng.uniform(0, 0.45) * (rng.random() < 0.4)
    return replace(
        specimen,
        hu=specimen.hu - loss * np.maximum(specimen.hu - SOFT_TISSUE_HU, 0),
        excess_hu=specimen.excess_hu * (1 - loss),
    )


def draw_solids(rng: np.random.Generator, places: sites.Sites) -> list[Solid]:
    wall = KDTree(places.wall_mm)
    # A decoy where a side branch could run would teach the network to miss that branch.
    solids = [
        solid
        for solid in random_calcium(rng, places.tracing)
        if solid.label or wall.query(solid.points_mm[0])[0] > _CLEAR_OF_WALL_MM
    ]
    for draw, mean_count in (_MEAN_COUNTS | _MEAN_DECOYS).items():
        for _ in range(rng.poisson(mean_count)):
            solids += [
                replace(solid, label=None if draw in _MEAN_DECOYS else _named(solid, places))
                for solid in draw(rng, places)
            ]
    return solids


def _named(solid: Solid, places: sites.Sites) -> Label | None:
    """A branch takes the nearest artery's name. So does a stent, for the hardware rules to find."""
    if solid.label not in (Label.CORONARY, Label.HARDWARE):
        return solid.label
    centre_mm, coronaries = solid.points_mm.mean(axis=0), places.tracing.coronaries
    distances_mm = {
        vessel: np.linalg.norm(np.vstack(branches) - centre_mm, axis=1).min()
        for vessel, branches in coronaries.items()
    }
    return min(distances_mm, key=distances_mm.__getitem__)


def degrade(rng: np.random.Generator, specimen: Specimen, case: CalciumCase) -> Specimen:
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
