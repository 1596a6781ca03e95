"""Scoring the user's own labels, and our own mask again."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

import cacscore
from cacscore.scan import Acquisition
from cacscore.thin_slices import average_thin_slices, map_labels_to_input, map_labels_to_slabs
from cacscore.writers.nifti import encode_nifti
from tests.support.data import as_scan, axial_grid, read, refused, save_array, save_scan, small_scan
from tests.support.dicom import save, slices_of
from tests.support.hearts import in_thin_slices


@pytest.fixture
def scene(tmp_path):
    """Three 4 mm2 lesions that score 4, 8 and 12, with mask values 1, 2 and 3."""
    hu, values = np.full((5, 30, 30), -50), np.zeros((5, 30, 30), np.uint8)
    for value in (1, 2, 3):
        hu[value, 5:9, 6 * value :][:, :4] = 50 + 100 * value
        values[value, 4:10, 6 * value - 1 :][:, :6] = value
    scan = as_scan(hu)
    save_scan(scan, tmp_path / "ct.nii")
    save_array(values, scan.grid, tmp_path / "mask.nii")
    return scan, values


def score(folder, labels, mask="mask.nii", out=None, **options):
    return cacscore.score(folder / "ct.nii", out, mask=folder / mask, mask_labels=labels, **options)


def agatston(scores):
    return {name: each and pytest.approx(each.agatston) for name, each in scores.items()}


@pytest.mark.parametrize(
    ("labels", "vessels"),
    [
        ("cacscore", {"LM": 4, "LAD": 8, "LCX": 12, "RCA": 0, "LM_LAD": 12}),
        ("orcascore", {"LM": None, "LAD": None, "LCX": 8, "RCA": 12, "LM_LAD": 4}),
        ("1=lad, 2=RCA,3=RCA", {"LM": None, "LAD": 4, "LCX": None, "RCA": 20, "LM_LAD": None}),
    ],
)
@pytest.mark.usefixtures("scene")
def test_what_a_scheme_does_not_cover_is_null(tmp_path, labels, vessels):
    result = score(tmp_path, labels, out=tmp_path / "out")
    assert agatston(result.vessels) == vessels
    assert result.total.agatston == pytest.approx(24)
    assert bool(result.incomplete) == labels.startswith("1=")
    assert (result.extracoronary["aortic_valve"] is None) == (labels != "cacscore")
    again = score(tmp_path, None, "out/calcium.nii.gz")
    assert (again.vessels, again.extracoronary) == (result.vessels, result.extracoronary)


@pytest.mark.parametrize("value", [1, 255])
def test_a_binary_mask_gives_only_a_total(tmp_path, scene, value):
    save_array(np.uint8(value) * (scene[1] > 0), scene[0].grid, tmp_path / "mask.nii")
    result = score(tmp_path, "binary")
    assert result.total == result.unassigned
    assert result.total.agatston == pytest.approx(24)
    assert not any(result.vessels.values())


@pytest.mark.parametrize("labels", [None, "binary", "1=LAD,2=RCA"])
@pytest.mark.usefixtures("scene")
def test_the_meaning_of_a_value_is_never_guessed(tmp_path, labels):
    with refused("bad-mask", "--mask-labels"):
        score(tmp_path, labels)


@pytest.mark.parametrize("labels", ["coca", "1=LAD,1=RCA", "0=LAD", "1=aorta", "²=LAD", ""])
@pytest.mark.usefixtures("scene")
def test_a_malformed_scheme_is_wrong_usage(tmp_path, labels):
    with pytest.raises(cacscore.UsageError):
        score(tmp_path, labels)


def test_probabilities_are_not_labels(tmp_path, scene):
    save_array(scene[1] * np.float32(0.3), scene[0].grid, tmp_path / "mask.nii")
    with refused("bad-mask", "whole numbers"):
        score(tmp_path, "binary")


@pytest.mark.parametrize("change", [{"origin_mm": (0, 0, 0)}, {"spacing_mm": (2.5, 0.5, 0.5)}])
def test_a_mask_from_another_grid(tmp_path, scene, change):
    save_array(scene[1], axial_grid(scene[1].shape, **change), tmp_path / "mask.nii")
    with refused("bad-mask", "grid"):
        score(tmp_path, "cacscore")


@pytest.mark.usefixtures("scene")
def test_a_cropped_and_reoriented_nrrd_mask(tmp_path):
    crop = SimpleITK.ReadImage(tmp_path / "mask.nii")[3:27, 2:12, 1:4]
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(crop, "ARI"), tmp_path / "mask.seg.nrrd")
    assert (
        score(tmp_path, "cacscore", "mask.seg.nrrd").lesions == score(tmp_path, "cacscore").lesions
    )


@pytest.mark.usefixtures("scene")
def test_hardware_in_a_users_mask_is_left_out_and_makes_the_score_incomplete(tmp_path):
    result = score(tmp_path, "1=LAD,2=hardware,3=ignore,4=LCX,5=RCA")
    assert result.total.agatston == pytest.approx(4)
    assert result.incomplete


def test_the_mass_factor_is_the_users_then_the_headers_then_the_default(tmp_path, scene):
    def mass(name, factor=None, **header):
        folder = save(slices_of(scene[0], **header), tmp_path / name)
        result = cacscore.score(
            folder, mask=tmp_path / "mask.nii", mask_labels="cacscore", mass_factor=factor
        )
        return pytest.approx(result.total.mass_mg / 9), result.mass_calibrated

    device = {"CalciumScoringMassFactorDevice": [0.743, 0.779, 0.812]}
    assert mass("a") == (0.78, False)
    assert mass("b", **device) == (0.779, True)
    assert mass("c", CalciumScoringMassFactorPatient=0.7, **device) == (0.7, True)
    assert mass("d", 0.9, **device) == (0.9, True)


@pytest.mark.parametrize("parts", [1, 4])
def test_our_own_mask_lies_on_the_input_grid_and_scores_the_same(
    tmp_path, heart_scan, heart_result, parts
):
    path = save_scan(in_thin_slices(heart_scan[0], parts), tmp_path / "ct.nii")
    stored = nibabel.load(path).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(stored, path := tmp_path / "turned.nii")
    first = cacscore.score(path, tmp_path)
    mask = nibabel.load(tmp_path / "calcium.nii.gz")
    assert mask.shape == stored.shape
    np.testing.assert_allclose(mask.affine, stored.affine, atol=1e-4)
    assert stored.get_fdata()[mask.get_fdata() > 0].min() >= 130
    assert first.total.agatston == pytest.approx(heart_result.total.agatston, rel=1e-4)
    again = cacscore.score(path, tmp_path, mask=tmp_path / "calcium.nii.gz")
    assert replace(again, provenance=first.provenance) == first


@given(st.floats(0.4, 1.95), st.integers(4, 40))
def test_labels_survive_the_trip_through_thin_slices(increment_mm, count):
    scan = average_thin_slices(small_scan((count, 4, 4), (increment_mm, 1, 1)))
    values = np.random.default_rng(count).integers(0, 5, scan.hu.shape, np.uint8)
    on_input = scan.input_grid.to_canonical(map_labels_to_input(values, scan))
    np.testing.assert_array_equal(map_labels_to_slabs(on_input, scan), values)


def test_thin_slices_are_averaged_by_their_share_of_each_slab():
    hu = np.array([0, 300, 600, 0, 0]).reshape(5, 1, 1)
    scan = average_thin_slices(as_scan(hu, axial_grid(hu.shape, (1.2, 1, 1))))
    assert scan.hu.ravel().tolist() == [240, 120]
    assert scan.grid.increment_mm == pytest.approx(3)


def test_thick_slices_that_overlap_are_not_averaged():
    scan = replace(small_scan(spacing_mm=(1.5, 1, 1)), acquisition=Acquisition(thickness_mm=3))
    assert average_thin_slices(scan) is scan


def test_a_mask_saved_upside_down_does_not_score_zero(tmp_path, scene):
    save_array(scene[1][:, ::-1], scene[0].grid, tmp_path / "mask.nii")
    with refused("misplaced-mask"):
        score(tmp_path, "cacscore")
    assert score(tmp_path, "cacscore", allow="misplaced-mask").estimate


def test_noise_under_a_misplaced_mask_does_not_hide_it(tmp_path, heart_scan):
    scan, truth = heart_scan
    values, hu = np.zeros_like(truth.values), scan.hu.copy()
    values[25, 100:110, 100:110], hu[25, 100:110, 100:110] = 2, 40
    hu[25, 104, 104] = 140
    save_scan(replace(scan, hu=hu), tmp_path / "ct.nii")
    save_array(values, scan.grid, tmp_path / "mask.nii")
    with refused("misplaced-mask"):
        score(tmp_path, "cacscore")


def test_an_empty_mask_or_one_of_a_clean_artery_scores_zero(tmp_path, scene):
    values = np.zeros_like(scene[1])
    for rows in (slice(0, 0), slice(14, 30)):
        values[:, rows] = 2
        save_array(values, scene[0].grid, tmp_path / "mask.nii")
        assert score(tmp_path, "cacscore").total.agatston == 0


@pytest.mark.usefixtures("scene")
def test_a_masks_stale_pixdim_does_not_matter(tmp_path):
    mask = nibabel.load(tmp_path / "mask.nii")
    mask.header["pixdim"][1:4] = 2
    nibabel.save(mask, tmp_path / "stale.nii")
    assert score(tmp_path, "cacscore", "stale.nii").total.agatston == pytest.approx(24)


def test_a_mask_with_swapped_axes_is_refused_though_it_touches_something_bright(tmp_path):
    hu, values = np.full((3, 40, 40), 30), np.zeros((3, 40, 40), np.uint8)
    hu[1, 4:10, 20:30], values[1, 4:10, 20:30] = 300, 2
    hu[1, 20:22, 4:7] = 200
    grid = as_scan(hu).grid
    save_array(np.int16(hu), grid, tmp_path / "ct.nii")
    save_array(values.swapaxes(1, 2), grid, tmp_path / "mask.nii")
    with refused("misplaced-mask", "swapped"):
        score(tmp_path, "cacscore")


def test_a_generous_outline_is_not_misplaced_because_its_mirror_image_lies_in_bone(tmp_path):
    hu, values = np.full((3, 40, 40), 30), np.zeros((3, 40, 40), np.uint8)
    hu[1, 6:8, 18:22], values[1, 3:12, 14:26], hu[:, 24:, 8:32] = 150, 2, 400
    grid = as_scan(hu).grid
    save_array(np.int16(hu), grid, tmp_path / "ct.nii")
    save_array(values, grid, tmp_path / "mask.nii")
    assert score(tmp_path, "cacscore").total.agatston == pytest.approx(2)


def test_a_mask_in_layers_is_named_as_the_cause(tmp_path, scene):
    save_array(np.stack([scene[1].T] * 2, axis=-1).T, scene[0].grid, tmp_path / "mask.nii")
    with refused("bad-mask", "single 3-D label map"):
        score(tmp_path, "cacscore")


@pytest.mark.usefixtures("scene")
def test_a_large_least_area_gives_no_standard_zero(tmp_path):
    usual, large = (
        score(tmp_path, "cacscore", gated=True, kvp=120, min_area_mm2=area) for area in (1.03, 5)
    )
    assert (usual.estimate, large.estimate, large.total.agatston) == (False, True, 0)
    assert "not excluded" in large.risk.severity
    assert any("under 5 mm2" in warning for warning in large.warnings)


@pytest.mark.parametrize(("kvp", "published"), [(80, (0.51, 0.59)), (120, (0.70, 0.83))])
@pytest.mark.usefixtures("scene")
def test_the_default_mass_factor_lies_among_the_published_ones(tmp_path, kvp, published):
    factor = score(tmp_path, "cacscore", kvp=kvp).provenance.convention.mass_factor
    assert published[0] <= factor <= published[1]


def test_the_mask_of_a_tilted_series_has_the_grid_that_itk_gives_the_series(tmp_path):
    scan, turn = small_scan(), np.radians(15)
    affine = scan.grid.affine.copy()
    affine[:3, 1] = 0.5 * np.array([0, np.cos(turn), np.sin(turn)])
    scan = as_scan(scan.hu, replace(scan.grid, affine=affine))
    folder = save(slices_of(scan), tmp_path / "scan")
    series = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    path = tmp_path / "mask.nii.gz"
    path.write_bytes(encode_nifti(np.zeros(series.GetSize(), np.uint8), read(folder).input_grid))
    mask = SimpleITK.ReadImage(path)
    for part in ("GetOrigin", "GetDirection", "GetSpacing"):
        assert getattr(mask, part)() == pytest.approx(getattr(series, part)(), abs=1e-3)


def test_coarse_pixels_are_refused_with_a_mask_too(tmp_path, scene):
    grid = axial_grid(scene[1].shape, (3, 2, 2))
    save_array(scene[0].hu, grid, tmp_path / "ct.nii")
    save_array(scene[1], grid, tmp_path / "mask.nii")
    with refused("coarse"):
        score(tmp_path, "cacscore")


@pytest.mark.parametrize("series", [1.0, np.nan])
def test_a_series_from_a_data_frame(tmp_path, scene, series):
    assert score(tmp_path, "cacscore", series=series).total.agatston == pytest.approx(24)
