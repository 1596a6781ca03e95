"""Whole runs on a synthetic heart."""

import json
from dataclasses import replace

import jsonschema
import nibabel
import numpy as np
import pandas
import pytest
import SimpleITK

import cacscore
from cacscore import RiskFactors
from cacscore.grid import Grid
from cacscore.labels import CORONARY_LABELS, Label
from cacscore.readers.inputs import files_behind
from cacscore.scoring.convention import Convention
from cacscore.scoring.measure import measure, total
from cacscore.simulation.calcium import plaque
from cacscore.writers import folder, result_json
from tests.support.data import as_scan, refused, save_array, save_scan
from tests.support.dicom import save, slices_of
from tests.support.hearts import cropped, make_heart, template


def score_dicom(scan, path, options=None, **attributes):
    return cacscore.score(save(slices_of(scan, **attributes), path), **options or {})


def with_contrast(scan):
    return replace(scan, hu=np.where(scan.hu > 15, scan.hu + 200, scan.hu))


def test_the_lesions_that_were_put_in_are_found(heart_scan, heart_result):
    scan, truth = heart_scan
    lesions = measure(scan.hu, truth, scan.grid, Convention())
    for vessel in (Label.LAD, Label.LCX, Label.RCA):
        expected = total(lesions, [vessel]).agatston
        assert heart_result.vessels[vessel.key].agatston == pytest.approx(expected, rel=0.02)
        assert expected > 20
    assert heart_result.scan.noise_hu == pytest.approx(15, abs=2)


def test_a_clean_heart_scores_exactly_zero(tmp_path):
    result = cacscore.score(save_scan(make_heart(calcium=False)[0], tmp_path / "ct.nii"), tmp_path)
    assert (result.total.agatston, result.total.lesion_count) == (0, 0)


@pytest.mark.parametrize(
    ("attributes", "status", "reasons"),
    [
        ({}, "standard", ()),
        ({"CardiacSynchronizationTechnique": "NONE"}, "non-standard", ("not ECG-gated",)),
        ({"ConvolutionKernel": ["I30f", "3"], "ContrastBolusAgent": "iohexol"}, "standard", ()),
        ({"ConvolutionKernel": "B70f"}, "non-standard", ("sharp kernel B70f",)),
        (
            {"SeriesDescription": "VMI 70 keV", "KVP": 80},
            "non-standard",
            ("80 kV", "virtual non-contrast or mono-energetic image"),
        ),
        (
            {"CardiacSynchronizationTechnique": None, "KVP": None},
            "unknown",
            ("ECG gating unknown", "tube voltage unknown"),
        ),
        (
            {"SliceThickness": 5, "LossyImageCompression": "01"},
            "non-standard",
            ("5 mm slices", "lossy compression"),
        ),
    ],
)
def test_the_score_is_an_estimate_unless_the_protocol_is_standard(
    tmp_path, heart_scan, heart_result, attributes, status, reasons
):
    result = score_dicom(heart_scan[0], tmp_path, **attributes)
    assert (result.scan.protocol.status, result.scan.protocol.reasons) == (status, reasons)
    assert result.estimate == (status != "standard")
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=1e-4)


def test_the_user_can_state_the_protocol(heart_file, heart_result):
    assert heart_result.estimate
    assert any("--thickness" in warning for warning in heart_result.warnings)
    stated = cacscore.score(heart_file, gated=True, kvp=120, thickness_mm=3)
    assert not stated.estimate
    assert not stated.scan.protocol.thickness_assumed


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_what_is_stated_against_the_header_is_named(tmp_path, heart_scan):
    header = {"PatientSex": "m", "PatientAge": "060Y", "PatientBirthDate": "19500304"}
    path = save(slices_of(heart_scan[0], KVP=100, **header), tmp_path)

    def doubts(**options):
        return [each for each in cacscore.score(path, **options).warnings if "header" in each]

    assert doubts(age=61, sex="male", kvp=100, gated=True, thickness_mm=3) == []
    assert ["dates give 69" in each for each in doubts()] == [True]
    against = doubts(age=45, sex="female", kvp=120, gated=False, thickness_mm=2.5)
    said = [each.rpartition("says ")[2] for each in against]
    assert said == ["male.", "gated.", "60.", "100.", "3."]


def test_a_late_contrast_phase_gets_no_standard_score(tmp_path, heart_scan):
    scan = heart_scan[0]
    late = replace(scan, hu=np.where(scan.hu > -20, scan.hu + 38, scan.hu))
    result = score_dicom(late, tmp_path / "a")
    assert result.scan.protocol.reasons == ("bright blood, as long after contrast",)
    with refused("contrast"):
        score_dicom(late, tmp_path / "b", ContrastBolusAgent="iohexol")


def test_streaks_in_a_few_slices_make_the_score_an_estimate(tmp_path, heart_scan):
    hu = heart_scan[0].hu.astype(float)
    hu[22:26] += np.random.default_rng(0).normal(0, 70, hu.shape[2])
    result = score_dicom(replace(heart_scan[0], hu=np.rint(hu.clip(-1024))), tmp_path)
    assert result.scan.protocol.reasons == ("streaks in some slices, as from metal",)


def test_three_millimetre_slices_every_one_and_a_half_do_not_double_the_score(
    tmp_path, heart_scan, heart_result
):
    scan = heart_scan[0]
    hu = scan.hu.repeat(2, axis=0)
    dense = as_scan(hu, scan.grid.regridded(hu.shape, first=0, step=(0.5, 1, 1)))
    result = score_dicom(dense, tmp_path, SliceThickness=3)
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.005)
    assert result.scan.protocol.status == "standard"


def test_at_80_kv_detection_and_weights_follow_the_adapted_threshold(
    tmp_path, heart_scan, heart_result
):
    scan = heart_scan[0]
    brighter = np.interp(
        scan.hu, (-1024, 50, 130, 200, 300, 400, 2000), (-1024, 50, 177, 271, 408, 544, 2720)
    )
    path = save(slices_of(replace(scan, hu=np.rint(brighter)), KVP=80), tmp_path / "scan")
    result = cacscore.score(path, tmp_path)
    assert result.provenance.convention.threshold_hu == 177
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.005)
    assert result.total_at_130_hu.volume_mm3 > 1.1 * result.total.volume_mm3
    again = cacscore.score(path, mask=tmp_path / "calcium.nii.gz")
    assert (again.total, again.total_at_130_hu) == (result.total, result.total_at_130_hu)


def test_a_tilted_gantry(tmp_path, heart_scan, heart_result):
    scan = heart_scan[0]
    affine, tilt = scan.grid.affine.copy(), np.radians(15)
    affine[1:3, 1] = affine[1, 1] * np.cos(tilt), affine[1, 1] * np.sin(tilt)
    result = score_dicom(as_scan(scan.hu, Grid(scan.hu.shape, affine)), tmp_path, SliceThickness=3)
    assert result.total.volume_mm3 == pytest.approx(
        heart_result.total.volume_mm3 * np.cos(tilt), rel=0.005
    )


def test_the_image_overrules_a_header_that_hides_contrast(tmp_path, heart_scan, heart_result):
    save(
        slices_of(with_contrast(heart_scan[0]), SeriesNumber=2, SeriesDescription="CaSc"),
        tmp_path / "a",
    )
    result = score_dicom(heart_scan[0], tmp_path, SeriesNumber=3, ConvolutionKernel="B70f")
    assert result.scan.series.name == "3"
    assert "contrast in the blood" in result.scan.series.passed_over["2"]
    assert "Series 2 came first by its header" in result.warnings[0]
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=1e-4)


def test_a_damaged_series_that_is_passed_over_leaves_no_path_in_the_result(tmp_path, heart_scan):
    save(slices_of(heart_scan[0]), tmp_path / "sound")
    other = save(slices_of(heart_scan[0], SeriesNumber=8)[:2], tmp_path / "Secret")
    (other / "001.dcm").write_bytes((other / "001.dcm").read_bytes()[:300])
    (why,) = cacscore.score(tmp_path).scan.series.passed_over.values()
    assert ("corrupt" in why, "Secret" in why) == (True, False)


def test_a_gap_in_the_best_series_is_not_hidden_by_the_second_best(tmp_path, heart_scan):
    save(slices_of(heart_scan[0], SeriesNumber=3, ConvolutionKernel="B70f"), tmp_path / "a")
    (save(slices_of(heart_scan[0]), tmp_path / "b") / "024.dcm").unlink()
    with refused("missing-slices"):
        cacscore.score(tmp_path)


def test_contrast_is_refused_with_a_mask_too(tmp_path, heart_scan):
    scan, truth = heart_scan
    mask = save_array(truth.values, scan.grid, tmp_path / "mask.nii")
    with refused("contrast"):
        cacscore.score(
            save_scan(with_contrast(scan), tmp_path / "ct.nii"), mask=mask, mask_labels="cacscore"
        )


def test_an_allowed_refusal_is_recorded_and_others_still_stand(tmp_path, heart_scan):
    path = save_scan(cropped(heart_scan[0], np.s_[18:, :, :]), tmp_path / "ct.nii")
    with refused("cut-off"):
        cacscore.score(path, allow="contrast")
    result = cacscore.score(path, allow=["cut-off"], gated=True, kvp=120)
    assert list(result.overridden) == ["cut-off"]
    assert result.incomplete
    assert result.estimate
    assert "--allow cut-off" in result.warnings[0]


def test_calcium_in_the_last_slice_may_be_cut_off(tmp_path):
    rca = template().tracing.coronaries[Label.RCA][0]
    lowest = rca[[rca[:, 2].argmin()]]
    scan, truth = make_heart(
        [plaque(np.random.default_rng(0), lowest, Label.RCA, radius_mm=3, density_hu=900)]
    )
    first = np.flatnonzero(np.isin(truth.values, CORONARY_LABELS).any(axis=(1, 2)))[0]
    with refused("cut-off"):
        cacscore.score(save_scan(cropped(scan, np.s_[first:, :, :]), tmp_path / "ct.nii"))


def test_the_json_follows_the_shipped_schema_and_reads_back(tmp_path, heart_scan):
    result = score_dicom(
        heart_scan[0],
        tmp_path / "scan",
        {"out": tmp_path},
        PatientName="Secret^Name",
        PatientBirthDate="19500101",
    )
    text = (tmp_path / "result.json").read_text()
    assert result_json.SCHEMA_PATH.read_bytes() == result_json.encode_schema()
    jsonschema.validate(json.loads(text), json.loads(result_json.SCHEMA_PATH.read_text()))
    assert cacscore.read_result(tmp_path / "result.json") == result
    assert "Secret" not in text
    assert "19500101" not in text


def names(path):
    return sorted(
        file.name for file in path.iterdir() if file.name not in (".job.json", ".result.lock")
    )


def test_a_refused_run_leaves_no_result_and_loses_none(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path)
    earlier = (tmp_path / "result.json").read_bytes()
    for _ in range(2):
        with refused("not-found"):
            cacscore.score(tmp_path / "typo", tmp_path)
    assert names(tmp_path) == ["stale-calcium.nii.gz", "stale-report.html", "stale-result.json"]
    assert (tmp_path / "stale-result.json").read_bytes() == earlier
    cacscore.score(heart_file, tmp_path, outputs="json")
    assert names(tmp_path) == ["result.json"]


def test_a_run_that_fails_while_writing_leaves_nothing_partial(tmp_path, heart_file, monkeypatch):
    write = folder.write_atomically

    def fail(path, content):
        if path.name == "result.json":
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(folder, "write_atomically", fail)
    with pytest.raises(KeyboardInterrupt):
        cacscore.score(heart_file, tmp_path)
    assert names(tmp_path) == []


def test_someone_elses_mask_is_never_overwritten(tmp_path, heart_scan, heart_file):
    theirs = save_array(heart_scan[1].values, heart_scan[0].grid, tmp_path / "calcium.nii.gz")
    content = theirs.read_bytes()
    with pytest.raises(cacscore.UsageError, match="not written by cacscore"):
        cacscore.score(heart_file, tmp_path)
    cacscore.score(heart_file, tmp_path, mask=theirs, mask_labels="cacscore")
    assert theirs.read_bytes() == content


def test_a_mask_of_ours_that_the_user_edited_is_not_overwritten(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path)
    mask = nibabel.load(tmp_path / "calcium.nii.gz")
    nibabel.save(
        nibabel.Nifti1Image(np.zeros(mask.shape, np.uint8), None, mask.header), mask.get_filename()
    )
    with pytest.raises(cacscore.UsageError, match="edited"):
        cacscore.score(heart_file, tmp_path)


def test_a_full_disk_does_not_bring_back_the_earlier_result(tmp_path, heart_file, monkeypatch):
    cacscore.score(heart_file, tmp_path)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(cacscore.UsageError, match="No space"):
        cacscore.score(heart_file, tmp_path)
    assert not (tmp_path / "result.json").exists()


def test_an_override_stays_with_the_mask(tmp_path, heart_scan):
    path = save_scan(replace(heart_scan[0], hu=heart_scan[0].hu[..., ::-1]), tmp_path / "ct.nii")
    cacscore.score(path, tmp_path, allow="orientation")
    again = cacscore.score(path, mask=tmp_path / "calcium.nii.gz", gated=True, kvp=120)
    assert (list(again.overridden), again.estimate) == (["orientation"], True)


@pytest.mark.parametrize("name", ["gap.nrrd", "gap.mha"])
def test_a_series_that_itk_converted_across_a_gap_is_refused(tmp_path, heart_scan, name):
    slices = slices_of(heart_scan[0])
    folder = save(slices[:25] + slices[26:], tmp_path / "scan")
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    SimpleITK.WriteImage(SimpleITK.ReadImage(files), tmp_path / name)
    with refused("missing-slices", "ITK noted"):
        cacscore.score(tmp_path / name)
    assert "missing" in cacscore.score(tmp_path / name, allow="missing-slices").incomplete[0]


@pytest.mark.parametrize(
    "names", [("a.b.nii.gz", "a.b_Eq_1.nii.gz"), ("b_Tilt_1.nii.gz", "b_Tilt_Eq_1.nii")]
)
def test_both_files_that_dcm2niix_writes_for_uneven_slices_are_refused(tmp_path, heart_scan, names):
    plain, equalised, other = (
        save_scan(heart_scan[0], tmp_path / name) for name in (*names, "a.nii.gz")
    )
    for path in (plain, equalised):
        with refused("missing-slices", "dcm2niix"):
            cacscore.score(path)
    assert not cacscore.score(other).incomplete
    assert files_behind(plain) == [plain, equalised], "a resumed batch notices either"


def test_options_from_a_data_frame_give_the_result_of_plain_ones(tmp_path, heart_file):
    plain = cacscore.score(
        heart_file, age=60, gated=True, connectivity=8, risk_factors=RiskFactors(smoker=False)
    )
    cacscore.score(
        heart_file,
        tmp_path,
        age=np.int64(60),
        gated=1,
        connectivity=8.0,
        sex=np.nan,
        kvp=pandas.NA,
        show_name="no",
        risk_factors=RiskFactors(smoker=np.False_, diabetes=np.nan, hdl_mg_dl=np.float32("nan")),
    )
    assert cacscore.read_result(tmp_path / "result.json") == plain
    stored = (tmp_path / "result.json").read_text()
    assert '"smoker": false' in stored
    (tmp_path / "result.json").write_text(stored.replace('"smoker": false', '"smoker": 0'))
    assert cacscore.read_result(tmp_path / "result.json") == plain


def test_a_flag_that_is_neither_yes_nor_no_is_wrong_usage(heart_file):
    with pytest.raises(cacscore.UsageError, match="smoker"):
        RiskFactors(smoker=2)
    assert cacscore.score(heart_file, show_name=np.nan).provenance.settings.show_name is False
    with pytest.raises(cacscore.UsageError, match="show_name"):
        cacscore.score(heart_file, show_name="maybe")


@pytest.mark.parametrize(
    ("offset_hu", "noise_hu", "reason"), [(-32, 0, "dark blood"), (0, 45, "heavy noise")]
)
def test_an_image_unlike_a_scoring_scan_gives_an_estimate(
    tmp_path, heart_scan, offset_hu, noise_hu, reason
):
    scan = heart_scan[0]
    hu = np.int16(scan.hu + np.random.default_rng(0).normal(offset_hu, noise_hu, scan.hu.shape))
    result = cacscore.score(
        save_scan(replace(scan, hu=hu), tmp_path / "a.nii"), gated=True, kvp=120
    )
    assert result.estimate
    assert [each.startswith(reason) for each in result.scan.protocol.reasons] == [True]
