"""Spots on the wall of a synthetic heart, far from the traced arteries."""

import numpy as np
import pytest

import cacscore
from cacscore.anatomy.locator import locate_heart
from cacscore.labels import Label
from cacscore.simulation.calcium import plaque
from cacscore.simulation.sites import Sites
from tests.support.data import save_scan
from tests.support.hearts import make_heart, template

# On the front of the right ventricle, and on the side of the left.
PLACES_MM = {"RCA": (35, -85, -215), "LCX": (90, -5, -210)}


@pytest.fixture(scope="module")
def wall_mm():
    scan, _ = make_heart(calcium=False)
    heart = locate_heart(scan)
    return Sites.of(template().tracing, (heart.mask, heart.grid), scan.hu, scan.grid).wall_mm


def nearest(wall_mm, point_mm, count=1):
    return wall_mm[np.linalg.norm(wall_mm - point_mm, axis=1).argsort()[:count]]


def score_with(folder, path_mm, density_hu, radius_mm=1.7):
    rng = np.random.default_rng(0)
    solid = plaque(rng, path_mm, Label.CORONARY, radius_mm=radius_mm, density_hu=density_hu)
    scan, truth = make_heart([solid], calcium=False)
    true_mm3 = np.count_nonzero(truth.values) * scan.grid.voxel_volume_mm3
    assert true_mm3 > 4
    return cacscore.score(save_scan(scan, folder / "ct.nii")), true_mm3


@pytest.mark.parametrize("vessel", PLACES_MM)
def test_a_dense_spot_is_counted_and_marked(tmp_path, wall_mm, vessel):
    result, true_mm3 = score_with(tmp_path, nearest(wall_mm, PLACES_MM[vessel]), 1100)
    (lesion,) = result.lesions
    assert (lesion.location, lesion.doubts) == (vessel, ("side branch",))
    assert result.total.volume_mm3 == pytest.approx(true_mm3, rel=0.05)
    assert not result.review.possible_lesions


@pytest.mark.parametrize(
    ("lumps", "density_hu"), [(1, 300), (1, 4000), (25, 500)], ids=["faint", "metal", "plate"]
)
def test_other_things_in_that_place_are_not(tmp_path, wall_mm, lumps, density_hu):
    result, _ = score_with(tmp_path, nearest(wall_mm, PLACES_MM["RCA"], lumps), density_hu)
    assert result.total.agatston == 0


def test_a_spot_in_a_chamber_is_not(tmp_path):
    result, _ = score_with(tmp_path, np.array([(60.0, -45, -215)]), 1100)
    assert result.total.agatston == 0
