"""Simulated scanners and places keep the truth about the calcium."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from cacscore.anatomy.locator import locate_heart
from cacscore.labels import Label
from cacscore.scoring.convention import Convention
from cacscore.scoring.regions import slice_regions
from cacscore.simulation import acquisition, hardware, sites
from cacscore.simulation.specimen import Specimen
from tests.support.data import axial_grid
from tests.support.hearts import template

CHANGES = {
    "noise": lambda rng, each: acquisition.with_noise(rng, each, 45, (0.5, 0.5)),
    "sharp": lambda _, each: acquisition.sharpened(each, 1),
    "motion": lambda rng, each: acquisition.smeared(rng, each, 8),
    "thick": lambda _, each: acquisition.in_slices_of(each, 5),
    "tilt up": lambda _, each: acquisition.tilted(each, 15),
    "tilt down": lambda _, each: acquisition.tilted(each, -15),
}


def specimen(lesion_hu=640):
    """A lesion of the RCA, and a bone that is as bright."""
    hu, values = np.full((15, 80, 96), 40.0), np.zeros((15, 80, 96), np.uint8)
    hu[6:9, 20:26, 24:30], values[6:9, 20:26, 24:30] = lesion_hu, Label.RCA
    hu[6:9, 60:66, 70:76] = 640
    return Specimen.of(hu, values, axial_grid(hu.shape))


def labelled_points_mm(changed):
    candidates = slice_regions(changed.hu >= 130, changed.grid, Convention())
    labels = changed.labels_of(candidates)
    return changed.grid.map_indices_to_patient(candidates.voxels[labels == Label.RCA])


@pytest.mark.parametrize("name", CHANGES)
@given(seed=st.integers(0, 999))
def test_a_lesion_keeps_its_mass_and_its_place_and_lends_bone_no_label(name, seed):
    before = specimen()
    after = CHANGES[name](np.random.default_rng(seed), before)
    masses = [each.excess_hu.sum() * each.grid.voxel_volume_mm3 for each in (before, after)]
    assert masses[1] == pytest.approx(masses[0], rel=0.02)
    offsets_mm = labelled_points_mm(after) - before.points_mm.mean(axis=0)
    assert np.linalg.norm(offsets_mm.mean(axis=0)) < (4 if name == "motion" else 1)
    assert np.linalg.norm(offsets_mm, axis=1).max() < 12


def test_noise_has_the_stated_strength_and_tilt_the_stated_angle():
    before, rng = specimen(), np.random.default_rng(0)
    assert np.std(CHANGES["noise"](rng, before).hu - before.hu) == pytest.approx(45, rel=1e-3)
    assert CHANGES["tilt up"](rng, before).grid.tilt_degrees == pytest.approx(15)


def test_motion_leaves_the_dark_flanks_of_a_real_artefact():
    assert acquisition.smeared(np.random.default_rng(2), specimen(), 8).hu[:, :45].min() < -20


def test_noise_over_a_faded_lesion_is_no_lesion():
    noisy = acquisition.with_noise(np.random.default_rng(0), specimen(70), 80, (0.7, 0.7))
    assert (noisy.hu[6:9, 20:26, 24:30] >= 130).any()
    assert not len(labelled_points_mm(noisy))


@pytest.fixture(scope="module")
def places(heart_scan):
    scan = heart_scan[0]
    heart = locate_heart(scan)
    return sites.Sites.of(template().tracing, (heart.mask, heart.grid), scan.hu, scan.grid)


@pytest.mark.parametrize(
    ("draw", "least_mm", "most_mm"),
    [
        (sites.speck, 0, 3.5),
        (sites.heavy_disease, 0, 5.5),
        (hardware.stent, 0, 2.5),
        (sites.on_the_pericardium, 7, 99),
        (sites.in_a_node, 5, 150),
        (sites.in_a_side_branch, 7, 60),
        (sites.streak, 7, 99),
        (hardware.catheter, 3, 150),
    ],
)
@given(seed=st.integers(0, 999))
def test_each_thing_lies_on_the_arteries_or_clear_of_them(places, draw, least_mm, most_mm, seed):
    solids = draw(np.random.default_rng(seed), places)
    assert 1 <= len(solids) <= (3 if draw is sites.heavy_disease else 1)
    points_mm = np.vstack([solid.points_mm for solid in solids])
    distances_mm, _ = KDTree(places.tracing.coronary_points).query(points_mm[::20])
    assert least_mm <= distances_mm.min() <= distances_mm.max() <= most_mm


@given(seed=st.integers(0, 999))
def test_a_streak_is_a_flat_decoy_that_reaches_the_lung(heart_scan, places, seed):
    scan = heart_scan[0]
    (solid,) = sites.streak(np.random.default_rng(seed), places)
    z, y, x = np.rint(scan.grid.map_patient_to_indices(solid.points_mm)).astype(int).T
    around = scan.hu[z.min() : z.max() + 1, y.min() - 3 : y.max() + 4, x.min() - 3 : x.max() + 4]
    assert solid.label is None
    assert np.ptp(solid.points_mm[:, 2]) < 6
    assert around.min() < -300 < -200 < around.max()
