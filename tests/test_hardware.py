"""Simulated implants in a synthetic heart."""

from dataclasses import replace
from itertools import pairwise

import nibabel
import numpy as np
import pytest

import cacscore
from cacscore.labels import HardwareKind, Label, is_coronary
from cacscore.scan import METAL_HU
from cacscore.simulation.acquisition import in_slices_of
from cacscore.simulation.calcium import plaque
from cacscore.simulation.hardware import metal_tube
from cacscore.simulation.specimen import Specimen
from tests.support.data import save_array, save_scan
from tests.support.hearts import make_heart, template

TRACING = template().tracing
RCA = TRACING.coronaries[Label.RCA][0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ring(centre_mm, diameter_mm, normal):
    """A closed line, for a valve's ring or a sternal wire."""
    first = np.cross(normal, (1, 0.1, 0))
    axes = np.array([first, np.cross(normal, first)])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, int(np.pi * diameter_mm))
    return np.asarray(
        centre_mm + diameter_mm / 2 * np.column_stack([np.cos(angles), np.sin(angles)]) @ axes
    )


def score_with(solids, folder):
    scan, _ = make_heart(solids)
    return cacscore.score(save_scan(scan, folder / "ct.nii"), folder)


def kinds(result):
    return [item.kind for item in result.hardware]


@pytest.mark.parametrize("end", [66, 76, 110])
def test_a_stent_is_left_out_and_makes_the_score_incomplete(tmp_path, rng, heart_result, end):
    result = score_with([metal_tube(rng, RCA[50:end], diameter_mm=3, mean_hu=1100)], tmp_path)
    assert kinds(result) == [HardwareKind.STENT]
    assert result.vessels["RCA"].hardware == ("coronary stent",)
    assert result.vessels["LAD"].hardware == ()
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.02)
    assert "stent" in result.incomplete[0]
    mask = nibabel.load(tmp_path / "calcium.nii.gz")
    assert Label.HARDWARE in np.asarray(mask.dataobj)
    assert b"incomplete" in mask.header["descrip"].item()
    again = cacscore.score(tmp_path / "ct.nii", mask=tmp_path / "calcium.nii.gz")
    assert replace(again, provenance=result.provenance) == result


def test_a_stent_across_thick_slices_is_not_counted(tmp_path, rng):
    scan, truth = make_heart([metal_tube(rng, RCA[45:73], diameter_mm=3, mean_hu=1100)])
    thick = in_slices_of(Specimen.of(scan.hu, truth.values, scan.grid), 5.0)
    body = (slice(3, len(thick.hu)), *thick.grid.box[1:])  # The synthetic body ends abruptly.
    path = save_array(np.int16(thick.hu[body]), thick.grid.cropped(body), tmp_path / "ct.nii")
    assert kinds(cacscore.score(path)) == [HardwareKind.STENT]


def test_a_short_even_tube_is_counted_and_marked_for_review(tmp_path, rng, heart_result):
    result = score_with([metal_tube(rng, RCA[50:62], diameter_mm=3, mean_hu=1100)], tmp_path)
    assert not result.hardware
    assert result.total.agatston > heart_result.total.agatston + 100
    assert [lesion.doubts for lesion in result.lesions if lesion.doubts] == [("possible stent",)]


@pytest.mark.parametrize(("density_hu", "doubtful"), [(1500, False), (3200, True)])
def test_dense_native_calcium_is_never_dropped(tmp_path, rng, heart_result, density_hu, doubtful):
    dense = plaque(rng, RCA[55:60:4], Label.RCA, radius_mm=2.8, density_hu=density_hu)
    result = score_with([dense], tmp_path)
    assert not result.hardware
    assert not result.incomplete
    assert result.total.agatston > heart_result.total.agatston + 150
    assert bool(result.review.doubtful_lesions) == doubtful


@pytest.mark.parametrize("mean_hu", [1800, 9000], ids=["blurred", "sharp"])
def test_a_lead_is_named_and_the_score_stays_complete(tmp_path, rng, heart_result, mean_hu):
    (valve,) = TRACING.aortic_valve
    corners = valve + np.array([(-32, 12, 25), (-34, 8, -15), (-12, -18, -35), (18, -32, -40)])
    line = np.vstack([np.linspace(a, b, 35, endpoint=False) for a, b in pairwise(corners)])
    result = score_with([metal_tube(rng, line, diameter_mm=2, mean_hu=mean_hu)], tmp_path)
    assert set(kinds(result)) == {HardwareKind.LEAD}
    assert not result.incomplete
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.02)


def test_a_prosthetic_valve_is_not_valve_calcium(tmp_path, rng, heart_result):
    line = ring(TRACING.aortic_valve[0], 23, np.array([-0.4, 0.2, 1]))
    result = score_with([metal_tube(rng, line, diameter_mm=2.5, mean_hu=7000)], tmp_path)
    assert kinds(result) == [HardwareKind.PROSTHETIC_VALVE]
    assert (
        result.extracoronary["aortic_valve"].agatston
        <= heart_result.extracoronary["aortic_valve"].agatston + 1
    )
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.02)


def wires(rng, count):
    front_mm = TRACING.coronary_points[:, 1].min()
    x, _, z = TRACING.aortic_valve[0]
    centres = [(x - 8, front_mm - 16, z + 10 - 22 * n) for n in range(count)]
    return [
        metal_tube(rng, ring(np.array(c), 14, np.array([0, 0, 1])), diameter_mm=0.9, mean_hu=30000)
        for c in centres
    ]


def test_sternal_wires_make_the_score_incomplete(tmp_path, rng, heart_result):
    result = score_with(wires(rng, 3), tmp_path)
    assert kinds(result) == [HardwareKind.STERNAL_WIRES]
    assert "bypass" in result.incomplete[0]
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.02)


def test_electrodes_on_the_skin_are_not_sternal_wires(tmp_path, heart_scan):
    scan = heart_scan[0]
    hu = scan.hu.copy()
    hu[:, :14] = -1000
    hu[[15, 25, 35], 11:15, 105:120] = 3071
    assert not cacscore.score(save_scan(replace(scan, hu=hu), tmp_path / "ct.nii")).hardware


def test_faint_plaque_that_runs_on_from_a_stent_is_still_counted(tmp_path, rng, heart_result):
    stent = metal_tube(rng, RCA[45:70], diameter_mm=3.5, mean_hu=1500)
    beyond = replace(metal_tube(rng, RCA[68:92], diameter_mm=3, mean_hu=480), label=Label.RCA)
    result = score_with([stent, beyond], tmp_path)
    assert kinds(result) == [HardwareKind.STENT]
    assert result.vessels["RCA"].volume_mm3 > heart_result.vessels["RCA"].volume_mm3 + 30
    assert "Hardware left out of the score: coronary stent (RCA)." in result.warnings


def score_with_coronary_mask(solids, folder, also=None):
    scan, truth = make_heart(solids)
    given = is_coronary(truth.values)
    if also:
        given[*np.argwhere(truth.values == also)[0]] = True
    path = save_scan(scan, folder / "ct.nii")
    mask = save_array(np.uint8(given), scan.grid, folder / "given.nii")
    result = cacscore.score(path, folder, mask=mask, mask_labels="binary")
    written = nibabel.load(folder / "calcium.nii.gz").get_fdata()
    assert np.array_equal(written == Label.CORONARY, nibabel.load(mask).get_fdata() == 1)
    again = cacscore.score(path, mask=folder / "calcium.nii.gz")
    assert replace(again, provenance=result.provenance) == result
    return result


def test_wires_are_found_beside_a_users_mask_even_if_it_touches_one(tmp_path, rng):
    result = score_with_coronary_mask(wires(rng, 3), tmp_path, also=Label.HARDWARE)
    assert (kinds(result), result.risk.category) == ([HardwareKind.STERNAL_WIRES], None)


@pytest.mark.parametrize("label", [Label.HARDWARE, Label.RCA], ids=["left out", "in the mask"])
def test_a_stent_under_a_users_mask_never_goes_unmentioned(tmp_path, rng, label):
    stent = replace(metal_tube(rng, RCA[50:76], diameter_mm=3, mean_hu=1100), label=label)
    result = score_with_coronary_mask([stent], tmp_path)
    assert kinds(result) == [HardwareKind.STENT] * (label == Label.HARDWARE)
    assert any("possible hardware" in each.doubts for each in result.lesions) == (
        label == Label.RCA
    )


def test_a_dense_valve_that_a_mask_leaves_out_is_no_hardware(tmp_path, rng):
    valve = plaque(rng, TRACING.aortic_valve[:1], Label.AORTIC_VALVE, radius_mm=4, density_hu=2600)
    result = score_with_coronary_mask([valve], tmp_path)
    assert (result.hardware, result.incomplete) == ((), ())


def test_a_lead_that_may_have_swallowed_plaque_makes_the_score_incomplete(tmp_path, rng):
    artery = TRACING.coronaries[Label.LCX][0]
    beside = np.linspace(artery[25] + (0, 4, 0), artery[25] + (-70, 20, -25), 75)
    dense = plaque(rng, artery[18:32], Label.LCX, radius_mm=2, density_hu=900)
    lead = metal_tube(rng, beside, diameter_mm=2, mean_hu=9000)
    assert score_with([dense, lead], tmp_path).incomplete


@pytest.mark.parametrize("count", [1, 4])
def test_several_clips_make_the_score_incomplete_and_one_is_a_doubt(tmp_path, rng, count):
    clips = [
        metal_tube(rng, RCA[start] + np.outer(range(4), (1, 0, 0)), diameter_mm=1, mean_hu=14500)
        for start in range(45, 45 + 14 * count, 14)
    ]
    result = score_with(clips, tmp_path)
    assert make_heart(clips)[0].hu.max() < METAL_HU
    assert bool(result.incomplete) == (count > 1)
    assert any("possible hardware" in each.doubts for each in result.lesions) == (count == 1)


@pytest.mark.parametrize("ceiling_hu", [1000, 1024, 1200])
def test_clips_under_a_ceiling_do_not_pass_for_plain_calcium(tmp_path, rng, ceiling_hu):
    clips = [
        metal_tube(rng, RCA[start] + np.outer(range(4), (1, 0, 0)), diameter_mm=1, mean_hu=14500)
        for start in range(45, 100, 14)
    ]
    scan = make_heart(clips)[0]
    assert scan.saturates_at_hu is None
    path = save_scan(replace(scan, hu=scan.hu.clip(max=ceiling_hu)), tmp_path / "ct.nii")
    result = cacscore.score(path, gated=True, kvp=120)
    assert result.scan.protocol.reasons == (
        f"values clipped at {ceiling_hu} HU, so metal may pass for calcium",
    )
    assert sum("possible hardware" in each.doubts for each in result.lesions) >= 3


def test_a_stated_threshold_does_not_move_the_limits_for_metal(tmp_path, rng):
    clip = metal_tube(rng, RCA[45] + np.outer(range(4), (1, 0, 0)), diameter_mm=1, mean_hu=14500)
    scan = make_heart([clip])[0]
    dimmed = np.interp(scan.hu, (-1024, 1000, scan.hu.max()), (-1024, 1000, 1500))
    path = save_scan(replace(scan, hu=dimmed.astype(np.int16)), tmp_path / "ct.nii")
    for kvp, doubted in ((120, True), (80, False)):
        lesions = cacscore.score(path, kvp=kvp, threshold_hu=130).lesions
        assert any("possible hardware" in each.doubts for each in lesions) == doubted


def test_small_dense_plaques_in_the_aorta_are_no_clips(tmp_path, heart_scan):
    scan, aorta = heart_scan[0], TRACING.descending_aorta
    hu = scan.hu.copy()
    low_mm, high_mm = np.percentile(TRACING.coronary_points[:, 2], (0, 100))
    for z_mm in np.linspace(low_mm, high_mm, 7)[1:-1]:
        *centre_mm, radius_mm = aorta[np.abs(aorta[:, 2] - z_mm).argmin()]
        z, y, x = scan.grid.voxel_at(np.add(centre_mm, (0, 1 - radius_mm, 0)))
        for reach, peak_hu in ((2, 250), (1, 800), (0, 1400)):
            hu[z, y - reach : y + reach + 1, x - reach - 1 : x + reach + 2] = peak_hu
    result = cacscore.score(save_scan(replace(scan, hu=hu), tmp_path / "ct.nii"))
    assert not result.hardware
    assert result.extracoronary["descending_aorta"].agatston > 100
