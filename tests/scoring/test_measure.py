from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cacscore.grid import Grid
from cacscore.labels import CORONARY_LABELS, Label, Labels
from cacscore.scan import Acquisition
from cacscore.scoring.convention import Convention, bounds_for_voltage
from cacscore.scoring.measure import measure, total
from tests.support.data import axial_grid

seeds = st.integers(0, 2**32 - 1)


def lesions_of(hu, values=None, grid=None, **convention):
    values = np.full(hu.shape, Label.LAD, np.uint8) if values is None else values
    labels = Labels(values=values, assessed=frozenset(Label))
    return measure(hu, labels, grid or axial_grid(hu.shape), Convention(**convention))


def blank():
    return np.zeros((4, 12, 12), np.int16)


def random_scene(seed):
    rng = np.random.default_rng(seed)
    hu = (ndimage.gaussian_filter(rng.normal(0, 900, (5, 16, 18)), (0.3, 1, 1)) + 60).astype(
        np.int16
    )
    return hu, rng.integers(0, 12, (5, 4, 3), np.uint8).repeat(4, 1).repeat(6, 2)


def test_each_slice_is_weighted_by_its_own_peak():
    hu = blank()
    hu[1, :3, :4], hu[2, :4, :5] = 140, 140
    hu[1, 0, 0], hu[2, 0, 0] = 250, 410
    (lesion,) = lesions_of(hu)
    assert lesion.agatston == pytest.approx(3 * 2 + 5 * 4)
    assert lesion.volume_mm3 == pytest.approx(24)
    assert lesion.mass_mg == pytest.approx(0.78 * (30 * 140 + 250 + 410) / 32 * 24 / 1000)
    assert lesion.peak_hu == 410


@pytest.mark.parametrize(
    ("peak_hu", "weight"),
    [(129, 0), (130, 1), (199, 1), (200, 2), (299, 2), (300, 3), (399, 3), (400, 4)],
)
def test_weights_begin_at_their_bounds_and_one_square_millimetre_counts(peak_hu, weight):
    hu = blank()
    hu[1, :2, :2] = peak_hu
    assert total(lesions_of(hu)).agatston == pytest.approx(weight)


def test_minimum_area_connectivity_and_threshold_are_settings():
    hu = blank()
    hu[1, range(4), range(4)] = 150
    assert lesions_of(hu) == []
    assert total(lesions_of(hu, connectivity=8)).agatston == pytest.approx(1)
    assert total(lesions_of(hu, min_area_mm2=0)).lesion_count == 4
    assert lesions_of(hu, min_area_mm2=0, threshold_hu=151) == []


def test_regions_do_not_join_across_slices():
    hu = blank()
    hu[1, -1, :2], hu[2, 0, :2] = 300, 300
    assert lesions_of(hu, connectivity=8) == []


def test_a_region_shared_by_two_vessels_keeps_one_weight():
    hu, values = blank(), blank().astype(np.uint8)
    hu[1, :2, :4], hu[1, 0, 3] = 150, 450
    values[1, :, :1], values[1, :, 1:] = Label.LM, Label.LAD
    assert [(each.location, each.agatston) for each in lesions_of(hu, values)] == [
        ("LM", pytest.approx(0.5 * 4)),
        ("LAD", pytest.approx(1.5 * 4)),
    ]


def test_the_aorta_and_hardware_lend_no_weight_to_an_artery():
    hu, values = blank(), blank().astype(np.uint8)
    hu[1, :2, :6] = [900, 900, 150, 150, 3000, 3000]
    values[1, :2, :6] = [5, 5, 4, 4, 8, 8]
    lesions = lesions_of(hu, values)
    assert total(lesions).agatston == pytest.approx(1)
    assert [lesion.location for lesion in lesions] == ["RCA", "ascending_aorta"]


@given(seeds)
def test_agatston_equals_a_plain_loop_over_slices(seed):
    hu, values = random_scene(seed)
    expected = 0
    for pixels, labels in zip(hu, values, strict=True):
        regions, count = ndimage.label((pixels >= 130) & np.isin(labels, CORONARY_LABELS))
        for region in (pixels[regions == n + 1] for n in range(count)):
            expected += (region.size >= 4) * region.size * 0.25 * min(region.max() // 100, 4)
    assert total(lesions_of(hu, values)).agatston == pytest.approx(expected)


@given(seeds)
def test_vessels_add_up_to_the_total(seed):
    lesions = lesions_of(*random_scene(seed))
    for field, whole in vars(total(lesions)).items():
        parts = [getattr(total(lesions, [label]), field) for label in CORONARY_LABELS]
        assert sum(parts) == pytest.approx(whole)


@given(seeds, st.permutations(range(3)), st.lists(st.booleans(), min_size=3, max_size=3))
def test_the_score_does_not_change_with_orientation_or_slice_order(seed, order, flips):
    hu, values = random_scene(seed)
    grid = axial_grid(hu.shape, (3, 0.5, 0.7))
    flipped = grid.regridded(
        hu.shape, first=np.where(flips, np.subtract(hu.shape, 1), 0), step=np.where(flips, -1, 1)
    )
    stored = Grid(tuple(np.take(hu.shape, order)), flipped.affine[:, [*order, 3]])
    arrays = [np.flip(each, np.flatnonzero(flips)).transpose(order) for each in (hu, values)]
    found = lesions_of(*map(stored.to_canonical, arrays), stored.canonical())
    assert vars(total(found)) == pytest.approx(vars(total(lesions_of(hu, values, grid))))
    np.testing.assert_array_equal(stored.from_canonical(hu), arrays[0])


@given(seeds)
def test_overlapping_slices_do_not_double_the_score(seed):
    hu, values = random_scene(seed)
    dense = axial_grid((10, *hu.shape[1:]), (1.5, 0.5, 0.5))
    overlapping = total(lesions_of(hu.repeat(2, 0), values.repeat(2, 0), dense))
    contiguous = total(lesions_of(hu, values))
    assert overlapping.agatston == pytest.approx(contiguous.agatston)
    assert overlapping.mass_mg == pytest.approx(contiguous.mass_mg)


def test_gantry_tilt_counts_the_distance_along_the_normal():
    hu = blank()
    hu[1, :2, :2] = 150
    affine = axial_grid(hu.shape).affine.copy()
    affine[1:3, 1] = 0.5 * np.cos(np.radians(20)), 0.5 * np.sin(np.radians(20))
    (lesion,) = lesions_of(hu, grid=Grid(hu.shape, affine))
    assert lesion.volume_mm3 == pytest.approx(3 * np.cos(np.radians(20)))


@given(seeds)
def test_interpolated_volume_equals_thresholding_after_fine_interpolation(seed):
    hu = np.pad(random_scene(seed)[0], ((1, 1), (0, 0), (0, 0)))
    fine = ndimage.zoom(hu.astype(float), (601 / len(hu), 1, 1), order=1)
    expected_mm3 = np.sum(fine >= 130) * 0.25 * 3 / 100
    found_mm3 = total(lesions_of(hu, min_area_mm2=0)).interpolated_volume_mm3
    assert found_mm3 == pytest.approx(expected_mm3, rel=0.005)


@pytest.mark.parametrize(
    ("acquisition", "bounds"),
    [
        (Acquisition(), (130, 200, 300, 400)),
        (Acquisition(kvp=140), (130, 200, 300, 400)),
        (Acquisition(kvp=100), (145, 222, 334, 446)),
        (Acquisition(kvp=90), (161, 246.5, 371, 495)),
        (Acquisition(kvp=70), (207, 318, 477, 636)),
        (Acquisition(kvp=100, tin_filter=True), (130, 200, 300, 400)),
        (replace(Acquisition(kvp=80), kernel="Sa36f 3"), (130, 200, 300, 400)),
    ],
)
def test_thresholds_follow_the_tube_voltage(acquisition, bounds):
    assert bounds_for_voltage(acquisition) == bounds
