"""Simulated calcium in the hard places. Sizes and densities are choices, not data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import binary_dilation, binary_fill_holes, gaussian_filter
from scipy.spatial import KDTree

from cacscore.datasets.tracing import Tracing
from cacscore.grid import Array, Grid
from cacscore.labels import Label
from cacscore.morphology import dilate, erode
from cacscore.resampling import average_onto
from cacscore.simulation.calcium import plaque, random_artery, random_plaque
from cacscore.simulation.painting import Solid, directions

_SURVEY_MM = (3.0, 2.0, 2.0)
# Any nearer, and it could as well lie in a branch that was not traced.
_CLEAR_OF_ARTERIES_MM = 12.0
_MUSCLE_FROM_HU, _TISSUE_FROM_HU, _LUNG_BELOW_HU = -15, -200, -300
_BRANCHES_BETWEEN = (0.15, 0.8)  # Of the way from the ventricles' base to their apex.


@dataclass(frozen=True, eq=False)
class Sites:
    """The traced lines of a heart, and points clear of them.

    These lie on its pericardium, in the fat round it, on the wall of its ventricles, and where it
    meets the lung.
    """

    tracing: Tracing
    pericardium_mm: Array
    mediastinum_mm: Array
    wall_mm: Array
    lung_edge_mm: Array

    @classmethod
    def of(cls, tracing: Tracing, heart: tuple[Array, Grid], hu: Array, grid: Grid) -> Self:
        survey = grid.with_spacing(_SURVEY_MM)
        inside = average_onto(*heart, survey) > 0.5
        survey_hu = average_onto(hu, grid, survey)
        soft = np.abs(survey_hu + 30) < 90
        arteries = KDTree(np.vstack([tracing.coronary_points, tracing.mitral_annulus]))
        aorta = np.vstack([tracing.ascending_aorta, tracing.descending_aorta])

        def clear_points(mask: Array) -> Array:
            points_mm = survey.map_indices_to_patient(np.argwhere(mask))
            to_aorta, nearest = KDTree(aorta[:, :3]).query(points_mm)
            clear = arteries.query(points_mm)[0] > _CLEAR_OF_ARTERIES_MM
            return np.asarray(points_mm[clear & (to_aorta > aorta[nearest, 3] + 8)])

        around = clear_points(dilate(inside, (6, 10, 10)) & ~dilate(inside, (1, 2, 2)) & soft)
        above_and_behind = (around[:, 1:] > tracing.aortic_valve[0, 1:]).all(axis=1)
        smooth_hu = gaussian_filter(survey_hu.clip(-100, 100), (0, 0.7, 0.7))
        # The opening takes away the vessels in the fat.
        muscle = binary_fill_holes(dilate(erode(inside & (smooth_hu > _MUSCLE_FROM_HU), 1), 1))
        surface_mm = clear_points(binary_dilation(muscle) & ~muscle & dilate(inside, (0, 1, 1)))
        by_lung = dilate(survey_hu < _LUNG_BELOW_HU, (0, 1, 1)) & (survey_hu > _TISSUE_FROM_HU)
        return cls(
            tracing,
            clear_points(inside & ~erode(inside, (0, 1, 1))),
            around[above_and_behind],
            _on_ventricles(surface_mm, tracing),
            clear_points(by_lung & dilate(inside, (0, 2, 2))),
        )


def _on_ventricles(points_mm: Array, tracing: Tracing) -> Array:
    if not {Label.LAD, Label.LCX, Label.RCA} <= set(tracing.coronaries):
        return points_mm[:0]
    lad, lcx, rca = (tracing.coronaries[each][0] for each in (Label.LAD, Label.LCX, Label.RCA))
    base_mm = (lcx.mean(axis=0) + rca.mean(axis=0)) / 2
    axis_mm = lad[np.linalg.norm(lad - base_mm, axis=1).argmax()] - base_mm
    shares = (points_mm - base_mm) @ axis_mm / (axis_mm @ axis_mm)
    between = (shares > _BRANCHES_BETWEEN[0]) & (shares < _BRANCHES_BETWEEN[1])
    # The pulmonary trunk rises beside the start of the LAD.
    return np.asarray(points_mm[between & (points_mm[:, 2] < lad[0, 2] - 10)])


def speck(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """A coronary lesion close to the least that can be scored."""
    vessel, line = random_artery(rng, sites.tracing)
    centre_mm = line[int(rng.beta(1, 1.3) * len(line))] + directions(rng, 1) * rng.uniform(0, 1.7)
    radius_mm, density_hu = rng.uniform(0.95, 1.35), rng.uniform(400, 700)
    return [plaque(rng, centre_mm, vessel, radius_mm=radius_mm, density_hu=density_hu)]


def haze(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """A broad, faint patch, as a fast beat leaves of a plaque."""
    vessel, line = random_artery(rng, sites.tracing)
    path_mm = line[int(rng.beta(1, 1.4) * len(line))] + directions(rng, 1) * rng.uniform(0, 2.5)
    path_mm = path_mm + np.cumsum(rng.normal(0, (1.4, 1.4, 0.7), (rng.integers(1, 5), 3)), axis=0)
    radius_mm, density_hu = rng.uniform(1.6, 2.8), rng.uniform(90, 240)
    return [plaque(rng, path_mm, vessel, radius_mm=radius_mm, density_hu=density_hu)]


def heavy_disease(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """A long stretch of dense plaque that winds round the wall, as bright as a stent but uneven."""
    vessel, line = random_artery(rng, sites.tracing)
    line = line[int(rng.beta(1, 3) * len(line)) :][: rng.integers(8, 45)]
    solids = []
    for _ in range(rng.integers(1, 4)):
        drift = directions(rng, 1) + np.cumsum(rng.normal(0, 0.3, line.shape), axis=0)
        wall_mm = line + drift / np.linalg.norm(drift, axis=1, keepdims=True) * rng.uniform(0.5, 2)
        radius_mm, density_hu = rng.uniform(1.1, 2.2), rng.uniform(300, 800)
        path_mm = wall_mm[rng.integers(len(line) // 2 + 1) :: 2][: rng.integers(3, 23)]
        solids.append(plaque(rng, path_mm, vessel, radius_mm=radius_mm, density_hu=density_hu))
    return solids


def in_a_side_branch(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """A short, slim plaque along the wall of a ventricle. Any artery could feed that place."""
    if not len(sites.wall_mm):
        return []
    start_mm = rng.choice(sites.wall_mm)
    near_mm = sites.wall_mm[np.linalg.norm(sites.wall_mm - start_mm, axis=1) < 10]
    end_mm, radius_mm = rng.choice(near_mm), rng.uniform(1.0, 1.7)
    path_mm = np.linspace(start_mm, end_mm, 4)[: rng.integers(1, 5)]
    return [_lumps(rng, path_mm, Label.CORONARY, radius_mm)]


def at_an_ostium(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """Plaque in the aortic wall beside the mouth of an artery, in the mouth, or in both."""
    tracing = sites.tracing
    vessel = (Label.LM, Label.RCA)[rng.integers(2)]
    if vessel not in tracing.coronaries or not len(aorta := tracing.ascending_aorta):
        return []
    line = tracing.coronaries[vessel][0]
    centre_mm = aorta[np.linalg.norm(aorta[:, :3] - line[0], axis=1).argmin(), :3]
    outwards = line[0] - centre_mm
    sideways = np.cross(outwards, directions(rng, 1))
    sideways *= np.linalg.norm(outwards) / np.linalg.norm(sideways)
    angles = (np.arange(4, 14) / np.linalg.norm(outwards))[:, None]
    wall_mm = centre_mm + 0.95 * (np.cos(angles) * outwards + np.sin(angles) * sideways)
    both = [random_plaque(rng, wall_mm, Label.ASCENDING_AORTA)]
    if len(line) > 4:
        both.append(random_plaque(rng, line[3:10], vessel))
    return [solid for solid in both if rng.random() < 0.7] or both


def on_the_mitral_annulus(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """From a grain to a thick bar, which is how annular calcium grows."""
    line, radius_mm = sites.tracing.mitral_annulus, rng.uniform(1.2, 3.5)
    if not len(line):
        return []
    path_mm = line[rng.integers(len(line)) :: round(1.4 * radius_mm)][: rng.integers(1, 9)]
    return [_lumps(rng, path_mm, Label.MITRAL_ANNULUS, radius_mm)]


def on_the_aortic_valve(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    path_mm = sites.tracing.aortic_valve + rng.normal(0, (4.5, 4.5, 2), (rng.integers(1, 7), 3))
    return [_lumps(rng, path_mm, Label.AORTIC_VALVE, rng.uniform(1.2, 2.8))]


def on_the_pericardium(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """A thin plate."""
    if not len(points_mm := sites.pericardium_mm):
        return []
    near = np.linalg.norm(points_mm - rng.choice(points_mm), axis=1) < rng.uniform(4, 14)
    return [_lumps(rng, points_mm[near], None, rng.uniform(1.1, 1.6))]


def in_a_node(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    if not len(sites.mediastinum_mm):
        return []
    path_mm = rng.choice(sites.mediastinum_mm) + rng.normal(0, 1.5, (rng.integers(1, 4), 3))
    return [_lumps(rng, path_mm, None, rng.uniform(1.5, 4))]


def streak(rng: np.random.Generator, sites: Sites) -> list[Solid]:
    """The bright patch that a beat leaves in one slice, where the heart meets the lung."""
    if not len(points_mm := sites.lung_edge_mm):
        return []
    offsets_mm = points_mm - rng.choice(points_mm)
    near = np.linalg.norm(offsets_mm * (1, 1, 10), axis=1) < rng.uniform(1, 7)
    radius_mm, density_hu = rng.uniform(1.4, 2.4), rng.uniform(130, 340)
    # The lumps overlap, and their densities add up.
    density_hu /= np.count_nonzero(near) ** 0.3
    return [plaque(rng, points_mm[near], None, radius_mm=radius_mm, density_hu=density_hu)]


def _lumps(
    rng: np.random.Generator, path_mm: Array, label: Label | None, radius_mm: float
) -> Solid:
    path_mm = path_mm + rng.normal(0, 0.6, path_mm.shape)
    return plaque(rng, path_mm, label, radius_mm=radius_mm, density_hu=rng.uniform(300, 900))
