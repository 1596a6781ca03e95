"""Real scans from patients that the locator was not trained on, made unsuitable in one way."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from cacscore import RefusedError
from cacscore.anatomy.suitability import Gate, examine
from cacscore.datasets.layouts import find_cases
from cacscore.grid import Grid
from cacscore.morphology import erode
from cacscore.protocol import judge_protocol
from cacscore.scan import as_hu
from tests.support.data import as_scan, read, refused
from tests.support.hearts import cropped


@pytest.fixture(scope="module", params=["gated-12", "chest-21"])
def case(request, shared):
    case = next(case for case in find_cases(shared / "scans") if case.name == request.param)
    scan = case.read_scan()
    return scan, scan.grid.map_patient_to_indices(case.tracing().coronary_points), case


def check(scan, hu=None):
    return examine(scan if hu is None else replace(scan, hu=as_hu(hu)), Gate())


@pytest.mark.parametrize(
    ("axes", "named"),
    [
        (0, "upside down"),
        (1, "front to back"),
        (2, "left to right"),
        ((1, 2), "back and flipped left"),
    ],
)
def test_anatomy_that_contradicts_the_header(case, axes, named):
    with refused("orientation", named):
        check(case[0], np.flip(case[0].hu, axes))


def test_rows_and_columns_swapped(case):
    with refused("orientation", "swapped"):
        check(case[0], case[0].hu.swapaxes(1, 2))


def test_a_scan_that_just_holds_the_arteries_is_accepted(case):
    scan, points, _ = case
    low, high = int(points[:, 0].min()) - 2, int(points[:, 0].max()) + 4
    assert check(cropped(scan, np.s_[low:high, :, :])).heart


@pytest.mark.parametrize("depth_mm", [12, 30])
@pytest.mark.parametrize(("axis", "end"), list(np.ndindex(3, 2)))
def test_arteries_cut_off_on_any_side(case, axis, end, depth_mm):
    scan, points, _ = case
    depth = depth_mm / scan.grid.spacing_mm[axis]
    box = [slice(None)] * 3
    box[axis] = (
        slice(int(points[:, axis].max() - depth))
        if end
        else slice(int(points[:, axis].min() + depth), None)
    )
    with refused("cut-off"):
        check(cropped(scan, box))


def test_arteries_outside_the_reconstruction_circle(case):
    scan, points, _ = case
    _, y, x = np.indices((1, *scan.hu.shape[1:])) - points.mean(axis=0)[:, None, None, None]
    with refused("cut-off", "field of view"):
        check(scan, np.where(np.hypot(y, x) * scan.grid.spacing_mm[1] < 48, scan.hu, -1024))


@pytest.mark.parametrize("added_hu", [90, 350])
def test_contrast(case, added_hu):
    scan, _, source = case
    blood = erode(source.extra("heart")[0] > 0, np.round(6 / scan.grid.spacing_mm)) & (
        scan.hu > -20
    )
    with refused("contrast"):
        check(scan, scan.hu + added_hu * blood)


@pytest.mark.parametrize(
    "convert",
    [
        lambda hu: hu + 1024,
        lambda hu: hu - 1024,
        lambda hu: np.where(hu < -390, -2000, hu + 1024),
        lambda hu: np.interp(hu, (-160, 240), (0, 255)),
        lambda hu: (hu - hu.mean()) / hu.std(),
        lambda hu: hu - 45,
        lambda hu: hu + 200 * (np.arange(len(hu)) == 20)[:, None, None],
    ],
    ids=["no intercept", "intercept twice", "padded", "8 bit", "normalised", "offset", "one slice"],
)
def test_values_that_are_not_hu(case, convert):
    with refused("not-hu"):
        check(case[0], convert(case[0].hu))


@pytest.fixture(scope="module")
def unclipped(philips):
    return read(philips)


@pytest.mark.parametrize(
    ("slope", "named"), [(0.5, "too small"), (0.7, "too small"), (1.6, "too large")]
)
def test_a_wrong_slope_that_leaves_the_blood_plausible(unclipped, slope, named):
    with refused("not-hu", named):
        check(unclipped, unclipped.hu * slope)


@pytest.mark.parametrize("floor_hu", [-700, -400, -200])
def test_a_window_with_padding_round_it_is_no_wrong_slope(unclipped, floor_hu):
    padding = (unclipped.hu < -1020).all(axis=0)
    assert check(unclipped, np.where(padding, -1024, unclipped.hu.clip(floor_hu))).heart


@pytest.mark.parametrize("name", ["chest-01", "chest-03", "chest-12"])
def test_lungs_that_were_floored_or_masked_are_no_wrong_slope(shared, name):
    scan = next(case for case in find_cases(shared / "scans") if case.name == name).read_scan()
    assert check(scan, scan.hu.clip(-800)).heart
    assert check(scan, np.where(scan.hu < -600, -1024, scan.hu)).heart


def test_noise_on_a_window_is_no_wrong_slope(case):
    hu = case[0].hu.clip(-400)
    assert check(case[0], hu + np.random.default_rng(0).normal(0, 20, hu.shape)).heart


def test_a_gap_matters_only_within_the_heart(case):
    scan, points, _ = case
    with refused("missing-slices", "within the heart"):
        check(replace(scan, missing_slices=(int(points[:, 0].mean()),)))
    assert check(replace(scan, missing_slices=(len(scan.hu) - 2,))).heart


def test_slices_with_gaps_between_them(case):
    with refused("missing-slices", "1 mm lie 3 mm apart"):
        check(replace(case[0], acquisition=replace(case[0].acquisition, thickness_mm=1)))


def test_coarse_pixels(case):
    scan = case[0]
    step = int(np.ceil(2 / scan.grid.spacing_mm[1]))
    hu = scan.hu[:, ::step]
    with refused("coarse"):
        check(as_scan(hu, scan.grid.regridded(hu.shape, first=0, step=(1, step, 1))))


def test_abdomen_and_neck_have_no_heart(shared):
    for case in find_cases(shared / "scans", "test"):
        if overview := case.extra("overview"):
            hu, grid = overview
            z = grid.map_patient_to_indices(case.tracing().coronary_points)[:, 0]
            for part in (hu[: max(int(z.min()) - 6, 2)], hu[int(z.max()) + 12 :]):
                with refused("no-heart"):
                    check(as_scan(part, Grid(part.shape, grid.affine)))


@pytest.mark.parametrize(
    "spoil", [lambda hu: 0 * hu, lambda hu: 0 * hu - 1024, lambda hu: (hu + 1024) * 1.05 - 1024]
)
def test_one_spoilt_slice_in_a_large_field_of_air(case, spoil):
    scan, points, _ = case
    hu, middle = scan.hu.copy(), int(points[:, 0].mean())
    hu[middle] = spoil(hu[middle])
    hu = np.pad(hu, ((0, 0), (0, 200), (0, 200)), constant_values=-1020)
    with pytest.raises(RefusedError) as caught:
        check(as_scan(hu, Grid(hu.shape, scan.grid.affine)))
    assert caught.value.cause in ("not-hu", "no-heart")  # A slice of air can cut the heart in two.


@pytest.mark.parametrize(
    "taken", [(0, 0), (0, 0, 0, 0, 0, 0), (0, 1, 0, 1), (0, 0, 2, 2), (0, *range(11), 12, 12)]
)
def test_repeated_slices(case, taken):
    scan, points, _ = case
    hu, middle = scan.hu.copy(), int(points[:, 0].mean()) - len(taken) // 2
    hu[middle : middle + len(taken)] = hu[np.add(middle, taken)]
    with refused("missing-slices", "repeated"):
        check(scan, hu)


def test_repeats_at_uneven_steps_are_no_resampling(case):
    hu = case[0].hu.copy()
    places = (len(hu) * np.array([0.15, 0.25, 0.5, 0.6, 0.85])).astype(int)
    hu[places] = hu[places - 1]
    with refused("missing-slices", "repeated"):
        check(case[0], hu)


@pytest.mark.parametrize("rounded", [np.rint, np.floor, lambda z: np.floor(z + 0.5)])
def test_every_way_to_take_the_nearest_slice_is_known(rounded):
    from cacscore.anatomy.continuity import _are_resampled

    for count, step in product(range(36, 70), (0.5, 0.6, 2 / 3, 0.75, 0.8, 5 / 6, 0.9)):
        taken = np.minimum(rounded(np.arange(0, count, step)), count - 1)
        repeats = (np.flatnonzero(np.diff(taken) == 0) + 1).tolist()
        assert _are_resampled(repeats, len(taken)), (count, step)


@pytest.mark.parametrize("step", [0.92, 0.83, 0.7])
def test_resampling_to_the_nearest_slice_is_no_damage(case, step):
    hu = case[0].hu[np.arange(0.3, len(case[0].hu), step).astype(int)]
    assert check(as_scan(hu, case[0].grid.regridded(hu.shape, first=0, step=(step, 1, 1)))).heart


def test_slices_that_were_lost_unseen_make_an_estimate(case):
    scan, points, _ = case
    hu = np.delete(scan.hu, int(points[:, 0].mean()) + np.arange(3), axis=0)
    shorter = as_scan(hu, Grid(hu.shape, scan.grid.affine))
    assert "jump" not in " ".join(judge_protocol(scan, check(scan)).reasons)
    assert "jump" in " ".join(judge_protocol(shorter, check(shorter)).reasons)
