"""Which series of a study is scored, where a mask or an option has a say."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK

import cacscore
from cacscore.job import parse_series
from cacscore.labels import Label
from cacscore.review.session import Session
from tests.support.data import refused, save_array, small_scan
from tests.support.dicom import save, slices_of
from tests.support.hearts import cropped


def add(folder, scan, number, phase):
    datasets = slices_of(scan, SeriesNumber=number, NominalPercentageOfCardiacPhase=phase)
    return save(datasets, folder / str(number))


@pytest.fixture(scope="module")
def phases(heart_scan, tmp_path_factory):
    """Series 7 ranks first. In series 8 the heart lies a pixel further on, on the same grid."""
    scan, folder = heart_scan[0], tmp_path_factory.mktemp("phases")
    add(folder, scan, 7, 75)
    add(folder, replace(scan, hu=np.roll(scan.hu, 1, axis=2)), 8, 40)
    return folder


@pytest.fixture(scope="module")
def mask_of_8(phases, tmp_path_factory):
    out = tmp_path_factory.mktemp("of-8")
    return out / "calcium.nii.gz", cacscore.score(phases, out, series=8)


def says(result, words):
    return any(words in warning for warning in result.warnings)


def test_a_gap_beyond_the_arteries_is_named(tmp_path, heart_scan):
    datasets = slices_of(heart_scan[0])
    result = cacscore.score(save(datasets[:-3] + datasets[-2:], tmp_path))
    assert says(result, "beyond the arteries")


def test_a_mask_does_not_hide_that_the_voxel_size_was_lost(tmp_path):
    image = SimpleITK.GetImageFromArray(hu := small_scan().hu)
    SimpleITK.WriteImage(image, tmp_path / "ct.nrrd")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.uint8(hu > 130)), tmp_path / "mask.nrrd")
    with refused("no-heart", "true voxel size"):
        cacscore.score(tmp_path / "ct.nrrd", mask=tmp_path / "mask.nrrd", mask_labels="binary")


def test_our_mask_finds_the_series_that_it_was_made_on(phases, mask_of_8):
    mask, first = mask_of_8
    again = cacscore.score(phases, mask=mask)
    assert (again.scan.series.name, again.total) == ("8", first.total)
    assert again.warnings == first.warnings


def test_our_mask_lies_on_another_series_only_if_that_is_named(
    tmp_path, phases, mask_of_8, heart_scan
):
    mask = mask_of_8[0]
    assert says(cacscore.score(phases, mask=mask, series=7), "made on another scan")
    add(tmp_path, heart_scan[0], 7, 75), add(tmp_path, heart_scan[0], 9, 40)
    with refused("misplaced-mask", "none of the series"):
        cacscore.score(tmp_path, mask=mask)


def test_a_users_mask_that_fits_two_series_must_name_one(tmp_path, phases, heart_scan):
    scan, labels = heart_scan
    mask = save_array(labels.values, scan.grid, tmp_path / "mask.nii")
    with refused("misplaced-mask", "series 7 and of 8.*--series"):
        cacscore.score(phases, mask=mask, mask_labels="cacscore")
    assert cacscore.score(phases, mask=mask, mask_labels="cacscore", series=7).total.agatston


def test_a_review_stays_on_its_series_when_an_equal_one_joins_it(tmp_path, heart_scan):
    (scan, labels), study, out = heart_scan, tmp_path / "study", tmp_path / "out"
    add(study, scan, 7, 75)
    options = {"mask": save_array(labels.values, scan.grid, tmp_path / "mask.nii")}
    options["mask_labels"] = "cacscore"
    first = cacscore.score(study, out, **options)
    Session(out).save("Tester")
    add(study, replace(scan, hu=np.roll(scan.hu, 1, axis=2)), 8, 75)
    again = cacscore.score(study, out, **options)
    assert (again.scan.series.name, again.total) == ("7", first.total)
    assert Session(out).scored.result.total == first.total
    assert says(cacscore.score(study), "Series 8 was scored, but by their headers 7 would do")


@pytest.mark.parametrize("options", [{"kvp": 70}, {"min_area_mm2": 6}])
def test_our_mask_is_not_scored_for_lesions_that_were_never_sought(tmp_path, heart_file, options):
    first, mask = cacscore.score(heart_file, tmp_path, **options), tmp_path / "calcium.nii.gz"
    assert cacscore.score(heart_file, tmp_path / "copy", mask=mask, **options).total == first.total
    for each in (mask, tmp_path / "copy" / mask.name):
        with refused("misplaced-mask", "fainter or smaller"):
            cacscore.score(heart_file, mask=each)


def test_a_reviewed_mask_keeps_the_limits_of_its_method(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path, kvp=70)
    session = Session(tmp_path)
    session.edit(np.argwhere(session.scored.labels.values == Label.RCA), 0, None, "Tester")
    session.save("Tester")
    with refused("misplaced-mask", "from 207 HU"):
        cacscore.score(heart_file, mask=tmp_path / "calcium.nii.gz")


def test_a_higher_threshold_leaves_the_mask_whole(tmp_path, heart_file, heart_result):
    cacscore.score(heart_file, tmp_path, threshold_hu=200)
    assert cacscore.score(heart_file, mask=tmp_path / "calcium.nii.gz").total == heart_result.total


def test_allow_rescues_a_study_but_never_displaces_a_sound_series(
    tmp_path, heart_scan, heart_result
):
    scan = heart_scan[0]
    add(tmp_path, cropped(scan, np.s_[len(scan.hu) // 3 :, :, :]), 6, 75)
    assert cacscore.score(tmp_path, allow="cut-off").overridden.keys() == {"cut-off"}
    sound = add(tmp_path, scan, 7, 40)
    result = cacscore.score(tmp_path, allow="cut-off")
    assert (result.scan.series.name, result.overridden) == ("7", {})
    assert result.total.agatston == pytest.approx(heart_result.total.agatston)
    assert "arteries" in result.scan.series.passed_over["6"]
    (sound / "020.dcm").unlink()
    assert cacscore.score(tmp_path, allow="cut-off").scan.series.name == "6"


def test_the_first_of_ten_phases_may_be_a_spreadsheets_tenth(tmp_path):
    for part in range(10):
        datasets = slices_of(small_scan(seed=part), SeriesNumber=7, SeriesInstanceUID=f"1.2.{part}")
        save(datasets, tmp_path / str(part))
    results = (cacscore.score(tmp_path, series=name, allow="no-heart") for name in (7.1, "7,2"))
    assert [says(each, "a spreadsheet writes 7.10") for each in results] == [True, False]
    assert [parse_series(text) for text in ("7,2", "7,0", "7.10")] == ["7.2", "7", "7.10"]
