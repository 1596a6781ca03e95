"""The ways in which the stress suite makes a labelled scan harder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cacscore.labels import VESSELS, Label
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.simulation import acquisition, hardware, sites
from cacscore.simulation.painting import BLUR_MM, Solid, footprint
from cacscore.simulation.sites import Sites
from cacscore.simulation.specimen import Specimen

_GRAIN_MM = (0.5, 0.5)
_SMALL_MARGIN_MM, _SMALL_PIXEL_MM = 12.0, 0.35
_LARGE_FIELD_MM, _LARGE_PIXELS = 600.0, 512
_TINY_MM2, _TINY_COUNT, _TINY_TRIES = (1.0, 3.0), 10, 200

Change = Callable[[np.random.Generator, Specimen, Sites], Specimen]
Draw = Callable[[np.random.Generator, Sites], list[Solid]]


@dataclass(frozen=True)
class Condition:
    """With `simulated`, the coronary lesions that it adds are measured in place of the real."""

    title: str
    change: Change
    simulated: bool = False


def _noise(sd_hu: float) -> Change:
    return lambda rng, specimen, _: acquisition.with_noise(rng, specimen, sd_hu, _GRAIN_MM)


def _adding(draw: Draw, count: int, only: tuple[Label, ...] | None = None) -> Change:
    def change(rng: np.random.Generator, specimen: Specimen, places: Sites) -> Specimen:
        solids = [solid for _ in range(count) for solid in draw(rng, places)]
        return specimen.with_solids([each for each in solids if not only or each.label in only])

    return change


def _small_field(_: np.random.Generator, specimen: Specimen, places: Sites) -> Specimen:
    grid = specimen.grid
    heart_mm = np.vstack([places.tracing.coronary_points, places.pericardium_mm])
    indices, margin = grid.map_patient_to_indices(heart_mm), _SMALL_MARGIN_MM / grid.spacing_mm
    low = np.maximum(indices.min(axis=0) - margin, 0)
    high = np.minimum(indices.max(axis=0) + margin, np.subtract(grid.shape, 1))
    step = _SMALL_PIXEL_MM / grid.spacing_mm
    low[0], high[0], step[0] = 0, grid.shape[0] - 1, 1
    return acquisition.on_grid(
        specimen, grid.regridded((high - low) / step + 1, first=low, step=step)
    )


def _large_field(_: np.random.Generator, specimen: Specimen, places: Sites) -> Specimen:
    grid, pixel_mm = specimen.grid, _LARGE_FIELD_MM / _LARGE_PIXELS
    shape = (grid.shape[0], _LARGE_PIXELS, _LARGE_PIXELS)
    return acquisition.on_grid(
        specimen, grid.centred(shape, (grid.increment_mm, pixel_mm, pixel_mm))
    )


def _tiny_lesions(rng: np.random.Generator, specimen: Specimen, places: Sites) -> Specimen:
    grid, solids = specimen.grid, []
    for _ in range(_TINY_TRIES):
        (solid,) = sites.speck(rng, places)
        indices = grid.map_patient_to_indices(solid.points_mm)
        box, added = footprint(solid, indices, grid.shape, grid.spacing_mm, BLUR_MM)
        bright = np.count_nonzero(specimen.hu[box] + added >= STANDARD_THRESHOLD_HU)
        if _TINY_MM2[0] <= bright * grid.pixel_area_mm2 <= _TINY_MM2[1]:
            solids.append(solid)
        if len(solids) == _TINY_COUNT:
            break
    return specimen.with_solids(solids)


def _tilt(rng: np.random.Generator, specimen: Specimen, _: Sites) -> Specimen:
    return acquisition.tilted(specimen, float(rng.choice([-15, 15])))


CONDITIONS = {
    "unchanged": Condition("Unchanged", lambda _, specimen, __: specimen),
    **{f"noise-{sd}": Condition(f"Added noise of {sd} HU", _noise(sd)) for sd in (15, 30, 45)},
    "sharp": Condition("Sharp kernel", lambda _, each, __: acquisition.sharpened(each, 1.0)),
    "thick": Condition("5 mm slices", lambda _, each, __: acquisition.in_slices_of(each, 5.0)),
    "motion": Condition("Motion smear", lambda rng, each, _: acquisition.smeared(rng, each, 5.0)),
    "small-field": Condition("Small field of view", _small_field),
    "large-field": Condition("Large field of view", _large_field),
    "tilt": Condition("Tilt of 15 degrees", _tilt),
    "aortic-wall": Condition(
        "Aortic wall beside the ostia", _adding(sites.at_an_ostium, 3, (Label.ASCENDING_AORTA,))
    ),
    "mitral": Condition("Mitral annulus", _adding(sites.on_the_mitral_annulus, 2)),
    "valve": Condition("Aortic valve", _adding(sites.on_the_aortic_valve, 1)),
    "pericardium": Condition("Pericardium", _adding(sites.on_the_pericardium, 2)),
    "nodes": Condition("Lymph nodes", _adding(sites.in_a_node, 3)),
    "stent": Condition("Stent", _adding(hardware.stent, 1)),
    "lead": Condition("Lead", _adding(hardware.lead, 1)),
    "clips": Condition("Dim clips", _adding(hardware.clip, 4)),
    "catheter": Condition("Faint catheter", _adding(hardware.catheter, 1)),
    "tiny": Condition("Lesions of 1 to 3 mm2", _tiny_lesions, simulated=True),
    "ostial": Condition(
        "Lesions in the ostia", _adding(sites.at_an_ostium, 3, VESSELS), simulated=True
    ),
    "branches": Condition(
        "Lesions in side branches", _adding(sites.in_a_side_branch, 4), simulated=True
    ),
}
