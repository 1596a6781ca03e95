"""Training samples for the calcium network: real labels, simulated lesions and varied noise."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from cacscore.anatomy.locator_io import HU_WINDOW
from cacscore.datasets.cases import Case
from cacscore.datasets.tracing import Tracing, tube_membership
from cacscore.grid import Array, Grid
from cacscore.labels import Label
from cacscore.methods.network.crop import SPACING_MM, crop_grid, halved, resample_hu
from cacscore.morphology import dilate
from cacscore.resampling import average_onto
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.simulation.calcium import random_calcium
from cacscore.simulation.painting import paint
from cacscore.training.networks.labelled_scans import load_labelled_scan
from cacscore.training.networks.unet import CalciumNetwork
from cacscore.training.networks.views import RandomView

UNKNOWN = 255
HEART_ZONE, AORTA_ZONE, VALVE_ZONE, MITRAL_ZONE = 1, 6, 7, 8
_ZONE_RADIUS_MM, _VALVE_RADIUS_MM = 4.5, 10.0
_MARGIN_MM = 25.0
_MAX_NOISE_HU = 34.0


@dataclass(frozen=True, kw_only=True)
class CalciumCase:
    """`maps` are the labels and the zones. `allowed[label]` are the classes that count as right."""

    hu: Array
    maps: Array
    grid: Grid
    allowed: Array
    heart_mm: Array
    tracing: Tracing | None


@dataclass(frozen=True)
class CalciumSample:
    """All but `hu` are at the resolution of the network's output."""

    hu: Array
    zones: Array
    allowed: Array
    bright: Array


def prepare(case: Case) -> CalciumCase:
    labelled = load_labelled_scan(case)
    scan, heart, tracing = labelled.scan, labelled.heart, case.tracing()
    grid = crop_grid(scan.grid, heart.box(scan.grid, with_aorta=True, margin_mm=_MARGIN_MM))
    nearest = [
        np.clip(np.rint(indices), 0, size - 1).astype(int)
        for indices, size in zip(grid.indices_in(scan.grid), scan.grid.shape, strict=True)
    ]
    # Resampling moves a lesion's edge, so its label reaches a little further.
    reach = np.ceil((0, 0.8, 0.8) / scan.grid.spacing_mm)
    values = np.where(labelled.values > 0, labelled.values, dilate(labelled.values, reach))
    maps = np.array([values[np.ix_(*nearest)], _zones(case, grid)], np.uint8)
    maps[:, ~case.slices_read(grid)] = UNKNOWN
    return CalciumCase(
        hu=resample_hu(labelled.search.standard_hu(scan.grid.box), scan.grid, grid),
        maps=maps,
        grid=grid,
        allowed=allowed_classes(labelled.labels.assessed),
        heart_mm=heart.grid.map_indices_to_patient(np.argwhere(heart.mask)),
        tracing=tracing,
    )


def allowed_classes(assessed: frozenset[Label]) -> Array:
    """`[label, class]`. What a data set never labels may hide in its background."""
    classes: dict[Label, list[int]] = {label: [label] for label in Label if label < Label.HARDWARE}
    classes[Label.DESCENDING_AORTA] = [Label.ASCENDING_AORTA]
    classes[Label.LM_LAD] = [Label.LM, Label.LAD]
    classes[Label.CORONARY] = [Label.LM, Label.LAD, Label.LCX, Label.RCA]
    allowed = np.ones((UNKNOWN + 1, CalciumNetwork.CLASSES), bool)
    for label, own in classes.items():
        allowed[label] = np.isin(range(CalciumNetwork.CLASSES), own)
        if label in assessed:
            allowed[0, own] = False
    return allowed


def _zones(case: Case, grid: Grid) -> Array:
    tracing, heart = case.tracing(), case.extra("heart")
    if not tracing or not heart:
        return np.full(grid.shape, UNKNOWN)
    coarse = halved(grid)
    points_mm = coarse.points_mm()
    zones = np.where(average_onto(*heart, coarse) > 0.5, HEART_ZONE, 0)
    lines = [
        (AORTA_ZONE, np.vstack([tracing.ascending_aorta, tracing.descending_aorta])),
        (VALVE_ZONE, np.insert(tracing.aortic_valve, 3, _VALVE_RADIUS_MM, axis=1)),
        (MITRAL_ZONE, np.insert(tracing.mitral_annulus, 3, _ZONE_RADIUS_MM, axis=1)),
        *(
            (HEART_ZONE + vessel, np.insert(np.vstack(branches), 3, _ZONE_RADIUS_MM, axis=1))
            for vessel, branches in sorted(tracing.coronaries.items(), reverse=True)
        ),
    ]
    for zone, line in lines:
        zones[tube_membership(points_mm, line) > 0.5] = zone
    return zones.repeat(2, axis=1).repeat(2, axis=2)


def draw_sample(
    rng: np.random.Generator, case: CalciumCase, shape: tuple[int, ...]
) -> CalciumSample:
    # The smaller the crop, the further it must wander to show every part of the heart.
    wander = 1 - min(shape[1] * SPACING_MM[1] / 170, 1)
    centre_mm = case.heart_mm.mean(axis=0)
    centre_mm += wander * (rng.choice(case.heart_mm) - centre_mm) + rng.normal(0, 10, 3)
    view = RandomView(rng, centre_mm=centre_mm, shape=shape, spacing_mm=SPACING_MM)
    (hu,), inside = view.sample(case.hu[None], case.grid)
    values, zones = view.sample(case.maps, case.grid, "nearest")[0].astype(np.uint8)
    if case.tracing and rng.random() < 0.8:
        blur_mm = rng.uniform(0.5, 1.1)
        for solid in random_calcium(rng, case.tracing):
            indices = view.map_patient_to_indices(solid.points_mm)
            paint(hu, values, solid, indices, np.array(SPACING_MM), blur_mm)
    hu = np.where(inside, _degrade(rng, hu), HU_WINDOW[0])
    zones[~inside] = UNKNOWN

    def blocks(array: Array) -> Array:
        paired = array.reshape(shape[0], shape[1] // 2, 2, shape[2] // 2, 2)
        return np.asarray(paired.max(axis=(2, 4)))

    bright = hu >= STANDARD_THRESHOLD_HU
    allowed = np.moveaxis(case.allowed[blocks(values * bright)], -1, 0)
    return CalciumSample(hu, zones[:, ::2, ::2], allowed, blocks(bright))


def _degrade(rng: np.random.Generator, hu: Array) -> Array:
    if rng.random() < 0.2:
        hu = gaussian_filter(hu, (rng.uniform(0.35, 0.6), 0, 0))
    noise = rng.standard_normal(hu.shape, np.float32)
    if rng.random() < 0.6:
        noise = gaussian_filter(noise, (0, *[rng.uniform(0.4, 0.9)] * 2))
    noise *= _MAX_NOISE_HU * rng.random() ** 2 / noise.std()
    return np.asarray(hu * rng.normal(1, 0.05) + rng.normal(0, 5) + noise, np.float32)
