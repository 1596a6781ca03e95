"""The review page in a real browser, and what it leaves on disk."""

import http.client
import json
import shutil
from dataclasses import replace
from urllib.parse import urlsplit

import nibabel
import numpy as np
import pytest
from playwright.sync_api import expect
from pydicom import dcmread

import cacscore
from cacscore.datasets.layouts import find_cases
from cacscore.evaluation.outcomes import evaluate_case
from cacscore.labels import Hardware, HardwareKind, Label, Labels, as_point
from cacscore.methods.network import method
from cacscore.review.edits import Edit, apply_edits, to_runs
from cacscore.review.selection import Selection, selected_voxels
from cacscore.review.session import Session
from cacscore.scoring import convention
from cacscore.settings import Settings
from tests.support.browser import chromium, reviewing
from tests.support.data import as_scan, axial_grid, read, refused, save_array, save_scan
from tests.support.dicom import save, slices_of
from tests.support.hearts import in_thin_slices, make_heart, template
from tests.support.programs import serving

LAD, RCA, MISSED = (2, 13, 13), (4, 42, 12), (3, 22, 44)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def out(tmp_path):
    """The LAD scores 64 over two slices and the RCA 16. A missed lesion would score 9."""
    hu, values = np.full((6, 60, 60), -60), np.zeros((6, 60, 60), np.uint8)
    hu[1:3, 10:18, 10:18], values[1:3, 10:18, 10:18] = 250, Label.LAD
    hu[4, 40:44, 10:14], values[4, 40:44, 10:14] = 450, Label.RCA
    hu[3, 20:26, 40:46] = 150
    scan = as_scan(hu)
    save(slices_of(scan, PatientID="<img src=x>", PatientName="Secret^Name"), tmp_path / "scan")
    save_array(values, scan.grid, tmp_path / "mask.nii")
    score(tmp_path / "out")
    return tmp_path / "out"


def score(out, **options):
    return cacscore.score(
        out.parent / "scan",
        out,
        mask=out.parent / "mask.nii",
        mask_labels="cacscore",
        outputs="json,mask,report,dicom",
        **options,
    )


def edit(out, voxel, label, hardware=None):
    session = Session(out)
    voxels = selected_voxels(session.scored, Selection(slice=voxel[0], point=voxel[1:]))
    session.edit(voxels, label, hardware, "Tester")
    return session


def test_relabel_add_remove_split_undo_save_and_reload(browser, out):
    first_report = dcmread(out / "dicom" / "cacscore-sr.dcm")
    with reviewing(browser, out) as review:
        expect(review.page.locator("#identity")).to_contain_text("<img src=x>")
        review.shows(LAD=64, RCA=16, total=80)
        review.click(RCA)
        review.press("3")
        review.shows(RCA=0, LCX=16, total=80)
        review.click(MISSED)
        review.page.click("#choices >> text=Left main")
        review.shows(LM=9, total=89)
        review.click(RCA)
        review.press("Delete")
        review.shows(LCX=0, total=73)
        review.press("u")
        review.shows(LCX=16, total=89)
        review.draw(2, [(8, 8), (8, 11.5), (20, 11.5), (20, 8)])
        review.press("5")
        review.shows(LAD=56, ascending_aorta=8, total=81)
        review.page.check("#through")
        review.draw(2, [(8, 15.5), (8, 20), (20, 20), (20, 15.5)])
        review.press("1")
        review.shows(LAD=40, LM=25, total=81)
        assert cacscore.read_result(out / "result.json").total.agatston == pytest.approx(80)
        review.press("Control+s")
        expect(review.page.locator("#status")).to_contain_text("Reviewed by Tester")
        review.page.reload()
        review.shows(LM=25, LAD=40, LCX=16, RCA=0, total=81)

    result = cacscore.read_result(out / "result.json")
    assert (result.total.agatston, result.review.automatic_total.agatston) == pytest.approx(
        (81, 80)
    )
    assert (result.review.state, result.review.edit_count) == ("reviewed", 4)
    assert "Agatston score 81.0" in (out / "report.html").read_text()
    assert np.unique(nibabel.load(out / "calcium.nii.gz").dataobj).tolist() == [0, 1, 2, 3, 5]
    record = json.loads((out / "review.json").read_text())
    assert [each["action"] for each in record["log"]] == [
        "relabel",
        "add",
        "remove",
        "undo",
        "split",
        "split",
        "save",
    ]
    assert record["automatic"]["total"]["agatston"] == pytest.approx(80)
    assert "Secret" not in json.dumps(record)
    report = dcmread(out / "dicom" / "cacscore-sr.dcm")
    assert (first_report.VerificationFlag, report.VerificationFlag) == ("UNVERIFIED", "VERIFIED")
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "Tester"
    earlier = (
        report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    )
    assert earlier.ReferencedSOPInstanceUID == first_report.SOPInstanceUID


def test_edits_survive_a_killed_server(browser, out):
    with reviewing(browser, out) as review:
        review.click(LAD)
        review.press("0")
        review.shows(total=16)
        review.server.kill()
    assert "Unsaved review edits" in score(out).warnings[-1]
    with reviewing(browser, out) as review:
        review.shows(total=16)
        expect(review.page.locator("#status")).to_contain_text("Unsaved")


def test_a_stale_window_cannot_edit_what_it_does_not_show(browser, out):
    with reviewing(browser, out) as review:
        edit(out, RCA, 0)
        review.click(LAD)
        expect(review.page.locator("#message")).to_contain_text("another window")
        review.shows(total=64)


def test_scrolling_zooming_windowing_and_the_overlay_change_the_picture(browser, out):
    with reviewing(browser, out) as review:
        page, pictures = review.page, set()
        review.go_to(2)
        page.hover("#image")
        for change in (
            lambda: None,
            lambda: review.press("o"),
            lambda: review.press("+"),
            lambda: page.select_option("#window", label="Metal"),
            lambda: (page.mouse.wheel(0, -100), page.wait_for_selector("#image[data-slice='3']")),
            lambda: review.press("b"),
        ):
            change()
            pictures.add(page.locator("#image").screenshot())
        assert len(pictures) == 6


def test_in_a_batch_the_most_doubtful_comes_first_and_a_key_steps_through(
    browser, tmp_path, heart_scan
):
    from cacscore.simulation.hardware import metal_tube

    tube = metal_tube(
        np.random.default_rng(0),
        template().tracing.coronaries[Label.RCA][0][50:62],
        diameter_mm=3,
        mean_hu=1100,
    )
    (tmp_path / "in").mkdir()
    save_scan(heart_scan[0], tmp_path / "in" / "a.nii")
    save_scan(make_heart([tube])[0], tmp_path / "in" / "b.nii")
    cacscore.batch(tmp_path / "in", tmp_path / "out", workers=1)
    with reviewing(browser, tmp_path / "out") as review:
        expect(review.page.locator("#scans option").first).to_contain_text("b-nii")
        review.press("n")
        expect(review.page.locator("#lesions [aria-current=true]")).to_contain_text(
            "possible stent"
        )
        review.press("8")
        expect(review.page.locator("#headline")).to_contain_text("incomplete")
        expect(review.page.locator("tr[data-key=RCA]")).to_contain_text("coronary stent")
        review.page.click("#save")
        expect(review.page.locator("#message")).to_have_text("Saved")
    assert ",reviewed," in (tmp_path / "out" / "scores.csv").read_text()
    table = cacscore.batch(tmp_path / "in", tmp_path / "out", workers=1, min_area_mm2=1.1)
    assert table.review_state.tolist() == ["unreviewed", "reviewed"]
    assert table.complete.tolist() == [True, False]


def test_a_later_run_keeps_the_review_and_takes_new_options(out):
    edit(out, RCA, 0).save("Tester")
    result = score(out, age=60, sex="male")
    assert (result.total.agatston, result.review.state, result.risk.age) == (
        pytest.approx(64),
        "reviewed",
        60,
    )


def test_a_run_without_the_name_takes_it_out_of_the_review(out):
    score(out, show_name=True)
    session = Session(out)
    session.edit(np.array([RCA]), 0, None, "Tester")
    session.save("Tester")
    assert "Secret" in (out / "review.json").read_text()
    assert score(out).total == session.scored.result.total
    assert "Secret" not in (out / "review.json").read_text()
    assert Session(out).record.log == session.record.log


def test_another_scan_cannot_take_a_reviewed_folder(out, heart_file):
    edit(out, RCA, 0).save("Tester")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    with pytest.raises(cacscore.UsageError, match="another scan"):
        cacscore.score(heart_file, out)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_hardware_can_be_marked_and_unmarked(out):
    assert edit(out, LAD, Label.HARDWARE, HardwareKind.STENT).scored.result.incomplete
    result = edit(out, LAD, Label.LAD).scored.result
    assert (result.total.agatston, result.incomplete, result.hardware) == (
        pytest.approx(80),
        (),
        (),
    )


def test_only_saved_labels_are_training_data(out):
    edit(out, MISSED, Label.LCX).save("Tester")
    edit(out, LAD, 0)
    (case,) = find_cases(out.parent)
    values = case.read_labels(case.read_scan()).values
    assert [values[voxel] for voxel in (LAD, RCA, MISSED)] == [2, 4, 3]


def test_a_scan_that_has_moved(out):
    moved = shutil.move(out.parent / "scan", out.parent / "moved")
    with pytest.raises(cacscore.RefusedError, match="--input"):
        Session(out)
    assert Session(out, moved).scored.result.total.agatston == pytest.approx(80)


def test_the_server_wants_its_token_its_host_and_its_origin(out):
    with serving("review", out, "--no-browser") as (_, address):
        url = urlsplit(address)

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST" if body else "GET", path, body, headers)
            code = connection.getresponse().status
            connection.close()
            return code

        own, command = (
            f"http://{url.netloc}",
            json.dumps({"version": Session(out).version, "reviewer": "a"}),
        )
        assert url.hostname == "127.0.0.1"
        assert status(f"{url.path}scans/0") == 200
        assert status("/scans/0") == status("/wrong/scans/0") == 403
        assert status(f"{url.path}scans/0", Host="example.test") == 403
        assert status(f"{url.path}scans/0/save", command, Origin="http://example.test") == 403
        assert status(f"{url.path}scans/0/save", command) == 403
        assert status(f"{url.path}scans/0/edit", "{", Origin=own) == 400
        assert status(f"{url.path}scans/0/slices/99") == status(f"{url.path}scans/7") == 404
        assert not (out / "review.json").exists()
        assert status(f"{url.path}scans/0/save", command, Origin=own) == 200


def test_a_review_that_was_open_during_a_run_cannot_undo_that_run(browser, out):
    with reviewing(browser, out) as review:
        score(out, age=75)
        review.page.click("#save")
        expect(review.page.locator("#message")).to_contain_text("loaded afresh")
        review.page.click("#save")
        expect(review.page.locator("#message")).to_have_text("Saved")
    assert cacscore.read_result(out / "result.json").risk.age == 75


def test_a_stent_that_loses_its_middle_is_still_a_stent(out):
    session = edit(out, LAD, Label.HARDWARE, HardwareKind.STENT)
    middle = Selection(slice=2, outline=((12, 12), (12, 15), (15, 15), (15, 12)), all_slices=True)
    session.edit(selected_voxels(session.scored, middle), Label.LAD, None, "Tester")
    assert session.scored.result.vessels["LAD"].hardware == ("coronary stent",)
    assert session.scored.result.incomplete


def test_options_that_a_saved_review_cannot_honour_are_not_ignored_in_silence(out):
    edit(out, RCA, 0).save("Tester")
    with pytest.raises(cacscore.UsageError, match="fainter"):
        score(out, threshold_hu=90)
    assert "not applied" not in " ".join(score(out).warnings)
    mask = nibabel.load(out.parent / "mask.nii")
    nibabel.save(
        nibabel.Nifti1Image(np.zeros(mask.shape, np.uint8), mask.affine), out.parent / "mask.nii"
    )
    assert "not applied" in score(out).warnings[-1]


def test_an_interrupted_save_is_finished_when_the_review_opens(out, monkeypatch):
    session = edit(out, RCA, 0)
    with monkeypatch.context() as patch:
        patch.setattr("cacscore.writers.folder.encode_outputs", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            session.save("Tester")
    assert not (out / "result.json").exists()
    Session(out)
    assert cacscore.read_result(out / "result.json").total.agatston == pytest.approx(64)


def test_a_vessel_that_the_reviewer_names_in_a_binary_mask_is_reported(out):
    scan, binary = out.parent / "scan", out.parent / "binary"
    values = np.asarray(nibabel.load(out.parent / "mask.nii").dataobj).T
    mask = save_array(np.uint8(values > 0), as_scan(values).grid, out.parent / "binary.nii")
    cacscore.score(scan, binary, mask=mask, mask_labels="binary", outputs="json,dicom")
    edit(binary, RCA, Label.RCA).save("Tester")
    result = cacscore.read_result(binary / "result.json")
    assert (result.vessels["RCA"].agatston, result.unassigned.agatston) == pytest.approx((16, 64))
    assert result.vessels["LAD"] is None
    report = dcmread(binary / "dicom" / "cacscore-sr.dcm")
    texts = [each.value for each in report.iterall() if each.keyword == "TextValue"]
    assert {"RCA", "coronary"} <= set(texts)


def test_unsaved_edits_do_not_undo_a_later_run(out):
    edit(out, MISSED, Label.LCX)
    mask = nibabel.load(out.parent / "mask.nii")
    values = np.asarray(mask.dataobj)
    nibabel.save(
        nibabel.Nifti1Image(values * (values != Label.RCA), mask.affine), mask.get_filename()
    )
    assert score(out).total.agatston == pytest.approx(64)
    Session(out).save("Tester")
    result = cacscore.read_result(out / "result.json")
    assert (result.total.agatston, result.review.automatic_total.agatston) == pytest.approx(
        (73, 64)
    )


def test_unsaved_edits_do_not_undo_a_later_run_that_wrote_no_json(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path, outputs="mask")
    session = Session(tmp_path)
    session.edit(np.argwhere(session.scored.labels.values == Label.RCA), 0, None, "Tester")
    cacscore.score(heart_file, tmp_path, outputs="mask", method="kurkure")
    result = Session(tmp_path).scored.result
    assert (result.provenance.method, result.vessels["RCA"].agatston) == ("kurkure", 0)


@pytest.mark.parametrize("label", [0, Label.LCX])
def test_an_unsaved_edit_covers_a_lesion_that_grew_in_a_later_run(tmp_path, heart_file, label):
    cacscore.score(heart_file, tmp_path)
    session = Session(tmp_path)
    session.edit(np.argwhere(session.scored.labels.values == Label.LAD), label, None, "Tester")
    later = cacscore.score(heart_file, tmp_path, threshold_hu=100)
    assert later.vessels["LAD"].volume_mm3 > session.record.automatic.vessels["LAD"].volume_mm3
    vessels = Session(tmp_path).scored.result.vessels
    assert (vessels["LAD"].volume_mm3, vessels["RCA"]) == (0, later.vessels["RCA"])


def test_a_lesion_added_by_hand_grows_with_a_lower_threshold(tmp_path, heart_scan):
    hu, box = heart_scan[0].hu.copy(), np.s_[5, 20:26, 40:46]
    hu[5, 18:28, 38:48], hu[box], hu[5, 22:24, 42:44] = 0, 110, 250
    path = save_scan(replace(heart_scan[0], hu=hu), tmp_path / "scan.nii")
    cacscore.score(path, tmp_path)
    session = Session(tmp_path)
    session.edit(selected_voxels(session.scored, Selection(slice=5, point=(22, 42))), 1, None, "A")
    assert (session.scored.labels.values == Label.LM).sum() == 4
    cacscore.score(path, tmp_path, threshold_hu=100)
    values = Session(tmp_path).scored.labels.values
    assert (values == Label.LM).sum() == (values[box] == Label.LM).sum() == 36


def test_an_unsaved_edit_does_not_spread_over_calcium_that_was_left_alone(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path / "network")
    session = Session(tmp_path / "network")
    values, grid = session.scored.labels.values, session.scored.scan.grid
    mask = save_array(values * (values != Label.LAD), grid, tmp_path / "mask.nii")
    cacscore.score(heart_file, tmp_path, mask=mask, mask_labels="cacscore")
    session = Session(tmp_path)
    session.edit(np.argwhere(values == Label.LAD)[:8], Label.LM, None, "Tester")
    cacscore.score(heart_file, tmp_path)
    assert np.count_nonzero(Session(tmp_path).scored.labels.values == Label.LM) == 8


def test_an_sr_is_verified_at_the_time_of_the_review(out):
    edit(out, RCA, 0).save("Tester")
    record = json.loads((out / "review.json").read_text())
    record["log"][-1]["time"] = "2026-03-04T05:06:07+00:00"
    (out / "review.json").write_text(json.dumps(record))
    score(out)
    (observer,) = dcmread(out / "dicom" / "cacscore-sr.dcm").VerifyingObserverSequence
    assert observer.VerificationDateTime == "20260304050607+0000"


def test_the_folders_own_mask_can_be_scored_while_edits_are_unsaved(out):
    edit(out, RCA, 0)
    result = cacscore.score(out.parent / "scan", out, mask=out / "calcium.nii.gz")
    assert result.total.agatston == pytest.approx(80)


def test_a_mask_edited_in_place_is_neither_overwritten_nor_passed_off(tmp_path, heart_file):
    cacscore.score(heart_file, tmp_path)
    mask = nibabel.load(path := tmp_path / "calcium.nii.gz")
    values = np.asarray(mask.dataobj)
    nibabel.save(nibabel.Nifti1Image(values * (values != Label.RCA), None, mask.header), path)
    with pytest.raises(cacscore.UsageError, match="has been edited"):
        Session(tmp_path)
    cacscore.score(heart_file, tmp_path, mask=path)
    before, session = path.read_bytes(), Session(tmp_path)
    session.edit(np.argwhere(session.scored.labels.values == Label.LAD), 0, None, "Tester")
    session.save("Tester")
    assert path.read_bytes() == before
    assert "lacks the review's edits" in cacscore.read_result(tmp_path / "result.json").warnings[-1]


def test_another_scan_cannot_be_given_as_the_one_that_moved(heart_file, tmp_path):
    cacscore.score(heart_file, tmp_path / "other", outputs="json")
    other = save_scan(make_heart(seed=1)[0], tmp_path / "other.nii")
    with pytest.raises(cacscore.UsageError, match="not the one"):
        Session(tmp_path / "other", other)


def test_a_review_opens_though_its_scan_would_now_be_passed_over_or_refused(
    tmp_path, heart_scan, monkeypatch
):
    path, out = tmp_path / "scan", tmp_path / "out"
    save(slices_of(heart_scan[0], ConvolutionKernel="LUNG"), path / "a")
    cacscore.score(path, out)
    Session(out).save("Tester")
    save(slices_of(make_heart(calcium=False)[0], SeriesNumber=2), path / "b")
    assert cacscore.score(path, out).scan.series.name == "1"
    monkeypatch.setattr("cacscore.anatomy.suitability.MAX_AORTA_HU", 10)
    for result in (cacscore.score(path, out), Session(out).scored.result):
        assert (result.review.state, list(result.overridden)) == ("reviewed", ["contrast"])


def test_a_review_opens_though_its_threshold_would_now_be_lower(tmp_path, heart_scan):
    for kvp in (100, 120):
        save(slices_of(heart_scan[0], KVP=kvp), tmp_path / "scan")
        result = cacscore.score(tmp_path / "scan", tmp_path / "out")
        Session(tmp_path / "out").save("Tester")
    assert result.warnings[-1] == "The review saw only lesions that reach 145 HU."


def test_a_save_signs_the_score_that_was_shown(tmp_path, heart_file, monkeypatch):
    cacscore.score(heart_file, tmp_path, kvp=100)
    monkeypatch.setitem(convention._BOUNDS_HU_BY_KVP, 100, (160, 250, 350, 450))
    shown = (session := Session(tmp_path)).scored.result.total
    session.save("Tester")
    assert cacscore.read_result(tmp_path / "result.json").total == shown
    assert cacscore.score(heart_file, tmp_path, kvp=100).total == shown


def test_a_stated_threshold_applies_though_a_new_run_would_choose_it(
    tmp_path, heart_file, monkeypatch
):
    monkeypatch.setitem(convention._BOUNDS_HU_BY_KVP, 100, (120, 200, 300, 400))
    cacscore.score(heart_file, tmp_path, kvp=100)
    Session(tmp_path).save("Tester")
    monkeypatch.setitem(convention._BOUNDS_HU_BY_KVP, 100, (130, 200, 300, 400))
    later = cacscore.score(heart_file, tmp_path, kvp=100, threshold_hu=130)
    assert later.provenance.convention.threshold_hu == 130


def test_a_signed_score_does_not_move_with_the_rules(tmp_path, heart_file, monkeypatch):
    signed = cacscore.score(heart_file, tmp_path, kvp=100)
    Session(tmp_path).save("Tester")
    monkeypatch.setitem(convention._BOUNDS_HU_BY_KVP, 100, (160, 250, 350, 450))
    later = cacscore.score(heart_file, tmp_path, kvp=100, age=60)
    assert later.total == later.review.automatic_total == signed.total
    assert Session(tmp_path).scored.result.total == signed.total
    assert "keeps a threshold" in later.warnings[-1]
    assert cacscore.score(heart_file, kvp=100).total != signed.total


@pytest.mark.parametrize("options", [{"threshold_hu": 200}, {"kvp": 100}])
@pytest.mark.parametrize("how", [{"point": (22, 42)}, {"outline": ((9, 30), (9, 55), (45, 42))}])
def test_a_lesion_added_at_a_higher_threshold_is_whole_at_130_hu(out, options, how):
    hu = read(out.parent / "scan").hu.copy()
    hu[3, 20:26, 40:46], hu[3, 21:25, 41:45] = 135, 250
    save(slices_of(as_scan(hu)), out.parent / "scan")
    score(out, **options)
    session = Session(out)
    session.edit(selected_voxels(session.scored, Selection(slice=3, **how)), Label.LM, None, "A")
    assert session.scored.result.total_at_130_hu.agatston == pytest.approx(80 + 18)


def test_other_options_are_not_credited_to_the_reviewer(out):
    edit(out, RCA, 0).save("Tester")
    result = score(out, threshold_hu=300)
    assert (result.total.agatston, result.review.automatic_total.agatston) == pytest.approx((0, 16))


def test_edits_after_a_save_are_not_passed_over_in_silence(out):
    Session(out).save("Tester")
    assert "Unsaved" not in " ".join(score(out).warnings)
    edit(out, RCA, 0)
    assert "Unsaved" in " ".join(score(out).warnings)


@pytest.mark.parametrize("first", [LAD, RCA])
def test_a_stent_in_pieces_lasts_as_long_as_any_of_them(out, first):
    session = edit(out, MISSED, Label.HARDWARE, HardwareKind.LEAD)
    both = np.argwhere(np.isin(session.scored.labels.values, (Label.LAD, Label.RCA)))
    session.edit(both, Label.HARDWARE, HardwareKind.STENT, "Tester")
    assert edit(out, first, Label.LAD).scored.result.incomplete
    assert not edit(out, ({LAD, RCA} - {first}).pop(), Label.LAD).scored.result.incomplete


def test_the_review_shows_what_was_reported_though_the_users_mask_has_changed(out):
    mask, grid = out.parent / "mask.nii", read(out.parent / "scan").grid
    cacscore.score(
        out.parent / "scan", out / "bare", mask=mask, mask_labels="cacscore", outputs="json"
    )
    save_array(np.zeros(grid.shape, np.uint8), grid, mask)
    assert Session(out).scored.result.total.agatston == pytest.approx(80)
    with pytest.raises(cacscore.UsageError, match="has changed"):
        Session(out / "bare")


def test_a_review_does_not_override_what_a_new_option_brings_about(out):
    Session(out).save("Tester")
    with refused("missing-slices"):
        score(out, thickness_mm=1)


def test_a_review_is_no_reference_for_other_voxels(tmp_path, heart_scan):
    cacscore.score(save_scan(heart_scan[0], tmp_path / "ct.nii"), tmp_path / "out", gated=True)
    Session(tmp_path / "out").save("Tester")
    (case,) = find_cases(tmp_path / "out")
    assert evaluate_case(case, Settings()).groups["gated"] == "gated"
    save_scan(make_heart(seed=1)[0], tmp_path / "ct.nii")
    for use in (case.read_scan, lambda: evaluate_case(case, Settings())):
        with refused("bad-dataset", "has changed"):
            use()


def test_compare_says_if_only_one_side_was_corrected(out):
    before = cacscore.read_result(out / "result.json")
    edit(out, RCA, 0).save("Tester")
    after = cacscore.read_result(out / "result.json")
    assert "only one" in " ".join(cacscore.compare(before, after, years=1).warnings)
    assert "only one" not in " ".join(cacscore.compare(after, after, years=1).warnings)


def test_a_wire_beside_a_stent_does_not_keep_it_once_it_is_relabelled():
    grid, values = axial_grid((20, 9, 9)), np.zeros((20, 9, 9), np.uint8)
    values[(1, 3, 15), 4, 4] = Label.HARDWARE
    stent, wires = (
        Hardware(kind=kind, centre_mm=as_point(grid.map_indices_to_patient([z, 4, 4])))
        for kind, z in ((HardwareKind.STENT, 1), (HardwareKind.STERNAL_WIRES, 15))
    )
    labels = Labels(values=values, assessed=frozenset(), hardware=(stent, wires))
    runs = to_runs(grid.flat_indices(np.array([[1, 4, 4]])))
    relabel = Edit(action="relabel", reviewer="A", time="", label=Label.RCA, runs=runs)
    assert apply_edits(labels, [relabel], grid).hardware == (wires,)


def test_a_review_is_no_reference_for_slices_that_are_averaged_differently(tmp_path, heart_scan):
    thin = in_thin_slices(heart_scan[0], 2)
    cacscore.score(save(slices_of(thin, SliceThickness=1.5), tmp_path / "scan"), tmp_path / "out")
    Session(tmp_path / "out").save("Tester")
    save(slices_of(thin, SliceThickness=3), tmp_path / "scan")
    (case,) = find_cases(tmp_path / "out")
    with refused("bad-dataset", "slices have changed"):
        case.read_labels(case.read_scan())


def hold_back(page, pattern):
    """Such requests wait until the test lets them go."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def test_keys_pressed_while_a_scan_opens_do_nothing(browser, out):
    score(out, gated=False)
    for name in "ab":
        shutil.copytree(out, out.parent / "both" / name)
    with reviewing(browser, out.parent / "both") as review:
        review.click(RCA)
        review.press("0")
        expect(review.page.locator("#scans option").first).to_contain_text("estimate")
        expect(review.page.locator("#scans option").first).to_contain_text("unsaved")
        held = hold_back(review.page, "**/scans/1")
        with review.page.expect_request("**/scans/1"):
            review.page.select_option("#scans", "1")
        review.press("Control+s")
        expect(review.page.locator("#message")).to_have_text("Opening")
        held[0].continue_()
        review.shows(total=80)
        review.click(LAD)
        expect(review.page.locator("#message")).to_contain_text("LAD selected")
        expect(review.page.locator("#status")).to_contain_text("not reviewed")


def test_keys_meant_for_the_list_or_for_a_scan_that_fails_to_open_change_nothing(browser, out):
    for name in "ab":
        shutil.copytree(out, out.parent / "both" / name)
    with reviewing(browser, out.parent / "both") as review:
        review.click(RCA)
        expect(review.page.locator("#message")).to_contain_text("selected")
        review.page.focus("#scans")
        review.press("0")
        held = hold_back(review.page, "**/scans/1")
        with review.page.expect_request("**/scans/1"):
            review.page.select_option("#scans", "1")
        review.press("Control+s")
        held[0].fulfill(status=400, body="It has moved")
        expect(review.page.locator("#message")).to_contain_text("It has moved (Not saved.)")
    assert not list(out.parent.glob("both/*/review.json"))


def test_a_save_does_not_follow_an_edit_that_was_refused(browser, out):
    with reviewing(browser, out) as review:
        review.click(LAD)
        expect(review.page.locator("#message")).to_contain_text("selected")
        edit(out, RCA, Label.RCA)
        held = hold_back(review.page, "**/edit")
        with review.page.expect_request("**/edit"):
            review.press("Delete")
        review.press("Control+s")
        held[0].continue_()
        expect(review.page.locator("#message")).to_contain_text("(Not saved.)")
        review.click(LAD)
        expect(review.page.locator("#message")).to_contain_text("selected")
    assert not Session(out).record.saved


def test_no_key_changes_what_is_out_of_view_or_confirms_a_mixture(browser, out):
    session = Session(out)
    session.edit(np.array([[2, 10, 10]]), Label.ASCENDING_AORTA, None, "Tester")
    with reviewing(browser, out, size=(600, 600)) as review:
        message = review.page.locator("#message")
        review.click(RCA)
        expect(review.page.locator("#lesions [aria-current=true]")).to_contain_text("RCA")
        review.go_to(0)
        review.press("Delete")
        expect(message).to_contain_text("on this slice")
        expect(review.page.locator("#image")).to_have_attribute("data-slice", "4")
        review.draw(2, [(8, 8), (8, 20), (20, 20), (20, 8)])
        expect(message).to_contain_text("LAD and ")
        review.press("Enter")
        expect(message).to_contain_text("several labels")
    assert Session(out).record.log == session.record.log


def test_the_next_doubtful_lesion_follows_the_one_that_was_dealt_with(
    browser, tmp_path, heart_file, monkeypatch
):
    monkeypatch.setattr(method, "second_look", lambda *given: given[-2] * [[1], [0.6]])
    first, second, third, *_ = cacscore.score(heart_file, tmp_path).lesions
    with reviewing(browser, tmp_path) as review:
        for keys, lesion in ((["n"], first), (["n"], second), (["Enter", "n"], third)):
            for key in keys:
                review.press(key)
            current = review.page.locator("#lesions [aria-current=true]")
            expect(current).to_contain_text(f"{lesion.id}. ")


def test_the_list_of_scans_follows_edits_and_saves(out):
    from cacscore.review.listing import line_of

    before, session = line_of(out), Session(out)
    assert line_of(out) is before
    session.edit(np.argwhere(session.scored.labels.values == Label.LAD), 0, None, "A")
    assert (line_of(out).name, line_of(out).unsaved) == (before.name, True)
    session.save("A")
    assert line_of(out).name.endswith("reviewed")
    assert not line_of(out).unsaved
