"""A labelled scan as the calcium network's training keeps it in memory."""

from dataclasses import dataclass

import numpy as np

from cacscore.anatomy.blood import measure_blood
from cacscore.anatomy.units import clipped_at_hu
from cacscore.datasets.cases import Case
from cacscore.datasets.tracing import tube_membership
from cacscore.grid import Array, Grid
from cacscore.labels import Label
from cacscore.methods.network.crop import crop_grid, halved
from cacscore.resampling import average_onto
from cacscore.simulation.sites import Sites
from cacscore.simulation.specimen import Specimen
from cacscore.training.networks.calcium_network import CLASSES
from cacscore.training.networks.faint_calcium import with_faint_calcium
from cacscore.training.networks.labelled_scans import load_labelled_scan

UNKNOWN, UNREAD = 254, 255
HEART_ZONE, AORTA_ZONE, VALVE_ZONE, MITRAL_ZONE = 1, 6, 7, 8
_ZONE_RADIUS_MM, _VALVE_RADIUS_MM = 4.5, 10.0
_MARGIN_MM = 25.0


@dataclass(frozen=True, kw_only=True)
class CalciumCase:
    """`layers` are a Specimen's HU and excess HU. `allowed[label]` are a label's right classes."""

    layers: Array
    grid: Grid
    points_mm: Array
    labels: Array
    noise_hu: float
    clipped: bool
    zones: Array
    zone_grid: Grid
    allowed: Array
    heart_mm: Array
    sites: Sites | None


def prepare(case: Case) -> CalciumCase:
    labelled = load_labelled_scan(case)
    scan, heart = labelled.scan, labelled.heart
    box = heart.box(scan.grid, with_aorta=True, margin_mm=_MARGIN_MM)
    hu, grid = labelled.search.standard_hu(box), scan.grid.cropped(box)
    tracing, mask = case.tracing(), case.extra("heart")
    noise_hu = measure_blood(scan, heart).noise_hu
    values = with_faint_calcium(labelled.values[box], hu, grid, noise_hu, tracing)
    whole = Specimen.of(hu, values, grid)
    zone_grid = halved(crop_grid(scan.grid, box))
    zones = _zones(case, zone_grid)
    zones[~case.slices_read(zone_grid)] = UNREAD
    return CalciumCase(
        layers=np.array([whole.hu, whole.excess_hu]),
        grid=whole.grid,
        points_mm=whole.points_mm,
        labels=whole.labels,
        noise_hu=noise_hu,
        clipped=clipped_at_hu(scan) is not None,
        zones=zones,
        zone_grid=zone_grid,
        allowed=allowed_classes(labelled.labels.assessed),
        heart_mm=heart.grid.map_indices_to_patient(np.argwhere(heart.mask)),
        sites=Sites.of(tracing, mask, scan.hu, scan.grid) if tracing and mask else None,
    )


def allowed_classes(assessed: frozenset[Label]) -> Array:
    """`[label, class]`. What a data set never labels may hide in its background."""
    classes: dict[Label, list[int]] = {label: [label] for label in Label if label < Label.HARDWARE}
    classes[Label.DESCENDING_AORTA] = [Label.ASCENDING_AORTA]
    classes[Label.LM_LAD] = [Label.LM, Label.LAD]
    classes[Label.CORONARY] = [Label.LM, Label.LAD, Label.LCX, Label.RCA]
    allowed = np.ones((max(Label) + 1, CLASSES), bool)
    for label, own in classes.items():
        allowed[label] = np.isin(range(CLASSES), own)
        if label in assessed:
            allowed[0, own] = False
    return allowed


def _zones(case: Case, grid: Grid) -> Array:
    tracing, heart = case.tracing(), case.extra("heart")
    if not tracing or not heart:
        return np.full(grid.shape, UNKNOWN, np.uint8)
    points_mm = grid.points_mm()
    zones = np.where(average_onto(*heart, grid) > 0.5, HEART_ZONE, 0).astype(np.uint8)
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
    return zones
