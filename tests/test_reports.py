"""The HTML report, the PDF and the DICOM objects."""

import re
import shutil
import subprocess
from contextlib import nullcontext
from dataclasses import replace

import highdicom
import nibabel
import numpy as np
import pytest
from PIL import ImageDraw
from pydicom import Dataset, dcmread, uid

import cacscore
from cacscore.readers.dicom.header import Header
from cacscore.scoring.convention import Convention
from cacscore.scoring.measure import scorable_regions
from cacscore.simulation.calcium import random_calcium
from tests.support.data import save_array
from tests.support.dicom import STUDY_UID, as_enhanced, save, slices_of
from tests.support.hearts import in_thin_slices, make_heart, template
from tests.support.pdf import pdf_pages, pdf_text
from tests.support.programs import program
from tests.test_released_formats import FOLDER as RELEASED

EVERYTHING = "json,mask,report,pdf,dicom"
HEADER = {
    "SpecificCharacterSet": "ISO_IR 100",
    "PatientName": "Müller^Secret",
    "PatientBirthDate": "19550612",
    "PatientSex": "F",
    "PatientID": "<b>&7",
    "AccessionNumber": "A123",
    "SeriesDescription": "<script>x</script>",
}


def scored(folder, datasets, **options):
    return folder, cacscore.score(
        save(datasets, folder / "scan"), folder, outputs=EVERYTHING, **options
    )


@pytest.fixture(
    scope="module", params=["zero", "small", "heavy, thin and anonymised", "enhanced", "real"]
)
def case(request, tmp_path_factory, heart_scan):
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    if request.param == "real":
        return folder, cacscore.score(
            request.getfixturevalue("philips"), folder, outputs=EVERYTHING
        )
    if request.param == "enhanced":
        return scored(folder, [as_enhanced(slices_of(heart_scan[0], **HEADER)[::-1])])
    if request.param.startswith("heavy"):
        heavy = make_heart(
            [each for _ in range(8) for each in random_calcium(rng, template().tracing)]
        )[0]
        anonymous = dict.fromkeys(
            ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "PatientID")
        )
        return scored(folder, slices_of(in_thin_slices(heavy, 2), **anonymous))
    return scored(folder, slices_of(make_heart(calcium=request.param == "small")[0], **HEADER))


def test_reports_show_the_score_and_every_lesion_and_need_no_network(case):
    folder, result = case
    page = (folder / "report.html").read_text()
    for text in (page, pdf_text(folder)):
        assert f"Agatston score {result.total.agatston:.1f}" in text
        assert "not a medical device" in text
        assert ("(estimate)" in text or "estimate)" in text) == result.estimate
    assert page.count('alt="Lesion ') == len(result.lesions)
    assert ("percentile curves" in page) == bool(result.risk.hoff_band)
    assert not re.search(r'(src|href)="(?!data:)|url\(|<script', page)
    assert len(pdf_pages(folder)) == (2 if result.lesions else 1)


def test_reports_identify_the_study_but_not_the_person(tmp_path, heart_scan):
    folder, _ = scored(tmp_path, slices_of(heart_scan[0], **HEADER))
    page, text = (folder / "report.html").read_text(), pdf_text(folder)
    assert "&lt;b&gt;&amp;7" in page
    assert ["<b>&7" in each for each in pdf_pages(folder)] == [True, True]
    for each in (page, text, (folder / "result.json").read_text()):
        assert "A123" in each
        assert "2020-01-31" in each
        assert "Secret" not in each
        assert "19550612" not in re.sub(r"data:\S+", "", each)
    assert dcmread(folder / "dicom" / "cacscore-seg.dcm").PatientName == "Müller^Secret"
    cacscore.score(folder / "scan", folder, show_name=True)
    assert "Müller" in (folder / "report.html").read_text(encoding="utf-8")


def test_dciodvfy_finds_no_error_and_dsrdump_reads_the_report(case):
    paths = sorted((case[0] / "dicom").glob("*.dcm"))
    assert len(paths) == 4
    assert {dcmread(path).StudyInstanceUID for path in paths} == {
        case[1].scan.study_uid or dcmread(paths[0]).StudyInstanceUID
    }
    for path in paths:
        findings = subprocess.run(
            [program("dciodvfy"), path], capture_output=True, text=True, errors="replace"
        ).stderr
        assert findings
        assert not re.findall(r"Error.*", findings)
    dump = subprocess.run(
        [program("dsrdump"), paths[2]], capture_output=True, text=True, check=True
    ).stdout
    assert f'"Coronary artery calcium score")="{round(case[1].total.agatston, 2)}"' in dump
    assert "UNVERIFIED" in dump


def test_the_report_holds_every_vessels_figures(case):
    folder, result = case
    report = highdicom.sr.srread(folder / "dicom" / "cacscore-sr.dcm").content
    groups = {group.tracking_identifier: group for group in report.get_image_measurement_groups()}
    for name, score in {"total": result.total, **result.vessels}.items():
        if name != "LM_LAD":
            found = {each.name.value: each.value for each in groups[name].get_measurements()}
            expected = {
                "450360000": score.agatston,
                "122660": score.volume_mm3,
                "122661": score.mass_mg,
                "246206008": score.lesion_count,
            }
            assert found == pytest.approx(expected, abs=0.006)


def test_the_segmentation_read_back_equals_the_mask(case):
    segmentation, mask = (
        dcmread(case[0] / "dicom" / "cacscore-seg.dcm"),
        nibabel.load(case[0] / "calcium.nii.gz"),
    )
    labels = {label.key: label for label in cacscore.labels.Label}
    found = np.zeros(mask.shape, np.uint8)
    for pixels, frame in zip(
        segmentation.pixel_array, segmentation.PerFrameFunctionalGroupsSequence, strict=True
    ):
        position = np.multiply(frame.PlanePositionSequence[0].ImagePositionPatient, (-1, -1, 1))
        column, row, index = np.rint(
            nibabel.affines.apply_affine(np.linalg.inv(mask.affine), position)
        ).astype(int)
        group = (
            frame
            if "SegmentIdentificationSequence" in frame
            else segmentation.SharedFunctionalGroupsSequence[0]
        )
        segment = segmentation.SegmentSequence[
            group.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1
        ]
        assert column == row == 0
        found[..., index][pixels.T > 0] = labels[segment.SegmentLabel]
    np.testing.assert_array_equal(found, mask.dataobj)


def test_the_encapsulated_pdf_is_the_pdf(case):
    document = dcmread(case[0] / "dicom" / "cacscore-pdf.dcm")
    assert (
        document.EncapsulatedDocument[: document.EncapsulatedDocumentLength]
        == (case[0] / "report.pdf").read_bytes()
    )


def test_the_users_own_files_in_the_output_folder_are_left_alone(tmp_path, heart_scan):
    scan, truth = heart_scan
    save(slices_of(replace(scan)), tmp_path / "dicom")
    (tmp_path / "report.pdf").write_text("theirs")
    mask = save_array(truth.values, scan.grid, tmp_path / "mask.nii")
    for outputs in ("json,dicom", "json"):
        result = cacscore.score(
            tmp_path / "dicom", tmp_path, mask=mask, mask_labels="cacscore", outputs=outputs
        )
    assert result.scan.study_uid == STUDY_UID
    assert len(list((tmp_path / "dicom").iterdir())) == len(scan.hu)
    assert (tmp_path / "report.pdf").read_text() == "theirs"


@pytest.mark.parametrize(
    "name", ["result.json", "report.html", "report.pdf", "dicom/cacscore-seg.dcm"]
)
def test_the_users_own_file_under_an_outputs_name_is_never_replaced(tmp_path, heart_scan, name):
    folder, _ = scored(tmp_path, slices_of(heart_scan[0]))
    (theirs := folder / name).write_text("<title>Calcium score</title>")
    for outputs in (EVERYTHING, "mask", EVERYTHING):
        with pytest.raises(cacscore.UsageError, match=name) if outputs != "mask" else nullcontext():
            cacscore.score(folder / "scan", folder, outputs=outputs)
        assert theirs.read_text() == "<title>Calcium score</title>"


def test_our_own_outputs_are_known_without_their_job(tmp_path, heart_scan):
    scored(tmp_path, slices_of(heart_scan[0]))
    (tmp_path / ".job.json").unlink()
    (tmp_path / "report.html").write_text("")
    shutil.copy(RELEASED / "result.json", tmp_path)
    cacscore.score(tmp_path / "scan", tmp_path, outputs=EVERYTHING)
    # As if a run with fewer outputs were killed once it had written its job.
    (tmp_path / ".job.json").unlink()
    (tmp_path / "dicom" / "cacscore-seg.dcm").rename(tmp_path / "stale-cacscore-seg.dcm")
    cacscore.score(tmp_path / "scan", tmp_path)
    assert not list(tmp_path.glob("stale-*"))


@pytest.mark.parametrize("study_uid", [STUDY_UID, None])
@pytest.mark.parametrize("other", [{"PatientID": "2"}, {"StudyInstanceUID": "1.2.3"}])
def test_an_earlier_sr_is_kept_only_for_its_own_study(tmp_path, heart_scan, study_uid, other):
    header, out = HEADER | {"StudyInstanceUID": study_uid}, tmp_path / "out"
    first = save(slices_of(heart_scan[0], **header), tmp_path / "first")
    for outputs in ("dicom", "json", "json"):
        cacscore.score(first, out, outputs=outputs)
    assert dcmread(out / "stale-cacscore-sr.dcm").PatientName == "Müller^Secret"
    cacscore.score(save(slices_of(heart_scan[0], **header | other), tmp_path / "other"), out)
    assert not list(out.rglob("*.dcm"))


def test_an_sr_replaces_none_of_another_patient_with_the_same_study_uid(tmp_path, heart_scan):
    for patient in "AB":
        scan = save(slices_of(heart_scan[0], PatientID=patient), tmp_path / patient)
        cacscore.score(scan, tmp_path / "out", outputs="dicom")
    assert "PredecessorDocumentsSequence" not in dcmread(tmp_path / "out/dicom/cacscore-sr.dcm")


def test_the_seg_has_the_reported_volumes_at_a_raised_threshold(tmp_path, heart_scan):
    scan = heart_scan[0]
    _, result = scored(tmp_path, slices_of(scan, KVP=80))
    assert result.total_at_130_hu.volume_mm3 > result.total.volume_mm3
    pixels = dcmread(tmp_path / "dicom/cacscore-seg.dcm").pixel_array
    reported_mm3 = sum(lesion.volume_mm3 for lesion in result.lesions)
    assert pixels.sum() * scan.grid.voxel_volume_mm3 == pytest.approx(reported_mm3, rel=1e-3)


@pytest.mark.parametrize(("edited", "given"), [(True, False), (True, True), (False, True)])
def test_a_stale_mask_that_is_edited_or_in_use_is_kept(tmp_path, heart_file, edited, given):
    cacscore.score(heart_file, tmp_path)
    with pytest.raises(cacscore.RefusedError):
        cacscore.score(tmp_path / "mistyped", tmp_path)
    stale = tmp_path / "stale-calcium.nii.gz"
    if edited:
        mask = nibabel.load(stale)
        values = np.asarray(mask.dataobj)
        nibabel.save(nibabel.Nifti1Image(values * (values != 4), None, mask.header), stale)
    content, mask = stale.read_bytes(), stale if given else None
    cacscore.score(heart_file, tmp_path, mask=mask)
    with pytest.raises(cacscore.UsageError, match="in use or edited"):
        cacscore.score(heart_file, tmp_path, mask=mask)
    assert stale.read_bytes() == content
    assert (tmp_path / "result.json").exists()


def test_dicom_output_needs_dicom_input(tmp_path, heart_file):
    with pytest.raises(cacscore.UsageError, match="needs DICOM input"):
        cacscore.score(heart_file, tmp_path, outputs="json,dicom")


def each_with_its_own(keyword):
    def untidy(datasets):
        for dataset in datasets:
            setattr(dataset, keyword, uid.generate_uid())
        return datasets

    return untidy


def without_thickness(datasets):
    for dataset in datasets:
        del dataset.SliceThickness
    return datasets


def with_rounded_cosines(datasets):
    for dataset in datasets[::2]:
        dataset.ImageOrientationPatient[5] += 1e-4
    return datasets


def in_two_phases(datasets):
    enhanced = as_enhanced(datasets * 2)
    for number, group in enumerate(enhanced.PerFrameFunctionalGroupsSequence):
        group.CardiacSynchronizationSequence = [phase := Dataset()]
        phase.NominalPercentageOfCardiacPhase = 40 if number < len(datasets) else 75
    return [enhanced]


def with_all_groups_per_frame(datasets):
    enhanced = as_enhanced(datasets)
    for group in enhanced.PerFrameFunctionalGroupsSequence:
        group.update(enhanced.SharedFunctionalGroupsSequence[0])
    del enhanced.SharedFunctionalGroupsSequence
    return [enhanced]


UNTIDY = {
    "no thickness": without_thickness,
    "rounded cosines": with_rounded_cosines,
    "series UIDs": each_with_its_own("SeriesInstanceUID"),
    "study UIDs": each_with_its_own("StudyInstanceUID"),
    "frames of reference": each_with_its_own("FrameOfReferenceUID"),
    "two phases": in_two_phases,
    "two enhanced files": lambda datasets: [as_enhanced(datasets[:20]), as_enhanced(datasets[20:])],
    "no shared groups": with_all_groups_per_frame,
}


@pytest.mark.parametrize("fault", UNTIDY)
def test_the_segmentation_of_an_untidy_series_refers_to_its_true_frames(
    tmp_path, heart_scan, fault
):
    scan, truth = heart_scan
    datasets = UNTIDY[fault](slices_of(scan)[::-1])
    mask = save_array(truth.values, scan.grid, tmp_path / "mask.nii")
    cacscore.score(
        save(datasets, tmp_path / "in"),
        tmp_path,
        mask=mask,
        mask_labels="cacscore",
        outputs="dicom",
        series="1.2" if fault == "two phases" else None,
    )
    path = tmp_path / "dicom" / "cacscore-seg.dcm"
    findings = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True).stderr
    assert not re.findall(r"Error.*", findings)
    segmentation = highdicom.seg.segread(path)
    assert {tuple(uids) for uids in segmentation.get_source_image_uids()} == {
        (each.StudyInstanceUID, each.SeriesInstanceUID, each.SOPInstanceUID) for each in datasets
    }
    sources, found = {each.SOPInstanceUID: each for each in datasets}, np.zeros(scan.hu.shape, bool)
    for pixels, group in zip(
        segmentation.pixel_array, segmentation.PerFrameFunctionalGroupsSequence, strict=True
    ):
        (reference,) = group.DerivationImageSequence[0].SourceImageSequence
        source = sources[reference.ReferencedSOPInstanceUID]
        assert reference.ReferencedSOPClassUID == source.SOPClassUID
        frame = Header(source, {}, reference.get("ReferencedFrameNumber", 1) - 1)
        assert frame.number("NominalPercentageOfCardiacPhase") in (None, 75)
        position = frame.values("ImagePositionPatient")
        assert group.PlanePositionSequence[0].ImagePositionPatient == position
        found[scan.grid.voxel_at(position)[0]] |= pixels > 0
    scorable = scorable_regions(scan.hu, truth.values, scan.grid, Convention())
    np.testing.assert_array_equal(np.argwhere(found), scorable.voxels)


def test_a_private_sop_class_does_not_stop_dicom_output(tmp_path, heart_scan):
    path = save(slices_of(heart_scan[0], SOPClassUID="1.2.3.4"), tmp_path / "in")
    cacscore.score(path, tmp_path, outputs="dicom")
    assert dcmread(tmp_path / "dicom" / "cacscore-seg.dcm").PatientID == "patient-1"


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("junk", ["ANON", "00000000", "1950-03-04"])
def test_an_anonymisers_invalid_values_do_not_stop_dicom_output(tmp_path, heart_scan, junk):
    keywords = "PatientSex PatientBirthDate PatientBirthTime PatientAge StudyDate StudyTime"
    attributes = dict.fromkeys(f"{keywords} SeriesDate ContentDate ContentTime".split(), junk)
    attributes["PatientName"] = [junk, "A^B"]
    path = save(slices_of(heart_scan[0], **attributes), tmp_path / "in")
    cacscore.score(path, tmp_path, outputs="dicom")
    written = [dcmread(each) for each in (tmp_path / "dicom").glob("*.dcm")]
    assert [(each.PatientSex, each.PatientBirthDate) for each in written] == [("", "")] * 4


def test_wide_letters_stay_within_the_summary_picture():
    from cacscore.report.capture import notice_picture

    assert not np.asarray(notice_picture("Title", ["WM" * 32]))[:, -30:].any()


def test_the_summary_picture_sets_other_calcium_apart(tmp_path, philips, monkeypatch):
    drawn = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda *given, **_: drawn.append(given[2]))
    cacscore.score(philips, tmp_path, outputs="dicom")
    assert (
        drawn.index("Total coronary")
        < drawn.index("Not in the total")
        < drawn.index("Aortic valve")
    )


def test_the_summary_picture_draws_accented_letters():
    from cacscore.report.capture import notice_picture

    plain, accented, other = (
        np.asarray(notice_picture("Title", [name])) for name in ("Muller", "Müller", "Möller")
    )
    assert 0 < (plain != accented).sum() < (plain != other).sum()
    assert (plain != accented).any(axis=(0, 2)).sum() < 12
