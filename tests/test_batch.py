"""Cohorts, on real Dask."""

import csv
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import psutil
import pytest

import cacscore
from cacscore.cohort.discovery import discover, with_own_files
from cacscore.cohort.entries import batches_above
from cacscore.cohort.manifest import read_manifest
from cacscore.cohort.tables import refreshing_tables
from cacscore.datasets.reviewed import find_reviewed_cases
from cacscore.job import Job
from cacscore.labels import Label
from cacscore.outcomes import fingerprint
from cacscore.review.session import Session
from cacscore.settings import Settings
from cacscore.writers.folder import read_job
from tests.support.data import cli, read, refused, save_scan, small_scan
from tests.support.dicom import save, slices_of
from tests.support.hearts import make_heart
from tests.support.programs import free_port, running, wait_for

TEMPLATE = Job(path=Path())
QUICK = ("--outputs", "json")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    for seed in range(7):
        save_scan(make_heart(seed=seed)[0], root / f"{seed}.nii")
    save(slices_of(make_heart()[0], PatientID="=cmd|' /c calc'!A0"), root / "site" / "@dicom")
    (root / "broken.nii.gz").write_text("broken")
    return root


@pytest.fixture(scope="module")
def unbroken(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    done = cli("batch", cohort, "-o", out, *QUICK, "--parquet")
    assert (done.returncode, done.stdout.split(".")[0]) == (0, "8 scored, 1 refused, 0 failed")
    return out


def rows_of(out, name="scores.csv"):
    return list(csv.DictReader((out / name).read_text(encoding="utf-8").splitlines()))


def finished(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("scans/*/.outcome.json")}


def batch_process(*arguments):
    return running(
        sys.executable,
        "-m",
        "cacscore",
        "batch",
        *arguments,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def scorers(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # A short-lived child can end after it was listed.
            if "cacscore.isolation" in child.cmdline():
                found.append(child)
    return found


def test_the_tables(cohort, unbroken, heart_result):
    rows = {row["scan"]: row for row in rows_of(unbroken)}
    assert list(rows["0.nii"])[:7] == [
        "scan",
        "status",
        "reason",
        "agatston",
        "study_uid",
        "series_uid",
        "date",
    ]
    assert float(rows["0.nii"]["RCA_agatston"]) == pytest.approx(
        heart_result.vessels["RCA"].agatston, abs=1e-3
    )
    assert (rows["broken.nii.gz"]["status"], rows["broken.nii.gz"]["agatston"]) == ("refused", "")
    assert rows["site/@dicom"]["patient_id"].startswith("'=")
    assert sum(row["scan"] == "0.nii" for row in rows_of(unbroken, "lesions.csv")) == len(
        heart_result.lesions
    )
    assert "broken.nii.gz is truncated or corrupt" in (unbroken / "cohort.html").read_text()
    before = finished(unbroken)
    table = cacscore.batch(cohort, unbroken, outputs="json", parquet=True)
    assert finished(unbroken) == before
    pandas.testing.assert_frame_equal(table, pandas.read_parquet(unbroken / "scores.parquet"))
    assert table.agatston.dropna().tolist() == [
        float(row["agatston"]) for row in rows.values() if row["agatston"]
    ]


def test_a_killed_run_resumes_to_the_same_table(cohort, unbroken, tmp_path):
    for count, how in ((2, signal.SIGKILL), (4, signal.SIGINT)):
        with batch_process(cohort, "-o", tmp_path, *QUICK, "--workers", 1) as process:
            wait_for(lambda count=count: len(finished(tmp_path)) >= count)
            children = scorers(process)
            process.send_signal(how)
            process.wait(60)
        wait_for(
            lambda children=children: (
                not any(each.is_running() and each.status() != "zombie" for each in children)
            )
        )
        assert not (tmp_path / "scores.csv").exists()
    before = finished(tmp_path)
    assert cli("batch", cohort, "-o", tmp_path, *QUICK).returncode == 0
    assert before.items() <= finished(tmp_path).items()
    for name in ("scores.csv", "lesions.csv"):
        assert rows_of(tmp_path, name) == rows_of(unbroken, name)


@pytest.mark.parametrize(
    ("how", "reason"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stopped after")]
)
def test_a_scan_that_kills_or_hangs_its_worker_fails_alone_and_is_tried_again(
    cohort, tmp_path, how, reason
):
    (tmp_path / "list.csv").write_text(f"path\n{cohort}/0.nii\n{cohort}/1.nii\n")
    arguments = (tmp_path / "list.csv", "-o", tmp_path, *QUICK, "--workers", 1)
    with batch_process(*arguments, "--timeout", 12) as process:
        wait_for(lambda: scorers(process))[0].send_signal(how)
        assert process.wait(90) == 1
    failed, scored = sorted(rows_of(tmp_path), key=lambda row: row["status"])
    assert (failed["status"], scored["status"]) == ("failed", "scored")
    assert reason in failed["reason"]
    assert cli("batch", *arguments).returncode == 0


def test_a_separate_scheduler_that_loses_a_worker_gives_the_same_table(cohort, unbroken, tmp_path):
    address, quiet = (
        f"tcp://127.0.0.1:{free_port()}",
        {"stderr": subprocess.DEVNULL, "cwd": tmp_path},
    )
    dask, local = (
        [sys.executable, "-m", "dask"],
        ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    worker = [
        *dask,
        "worker",
        address,
        "--nthreads",
        1,
        "--no-nanny",
        "--host",
        "127.0.0.1",
        *local,
    ]
    with (
        running(*dask, "scheduler", "--host", address, *local, **quiet),
        running(*worker, **quiet) as doomed,
        running(*worker, **quiet),
        batch_process(cohort, "-o", tmp_path, *QUICK, "--scheduler", address) as process,
    ):
        wait_for(lambda: scorers(doomed) and finished(tmp_path))
        doomed.kill()
        assert process.wait(120) == 0
    assert rows_of(tmp_path) == rows_of(unbroken)


def test_changed_input_or_settings_are_scored_again(cohort, tmp_path):
    (root := tmp_path / "in").mkdir()
    for name in ("0.nii", "1.nii"):
        shutil.copy(cohort / name, root)
    out = root / "results"
    first, before = cacscore.batch(root, out, workers=1), finished(out)
    shutil.copy(cohort / "0.nii", root / "1.nii")
    assert cacscore.batch(root, out).agatston.tolist() == [first.agatston[0]] * 2
    assert len(before.items() & finished(out).items()) == 1
    assert cacscore.batch(root, out, workers=1, threshold_hu=200).threshold_hu.tolist() == [
        200,
        200,
    ]


def test_discovery_goes_by_study_and_not_by_folder(tmp_path):
    def study(number, **attributes):
        return slices_of(
            small_scan((4, 8, 8)),
            **{"StudyInstanceUID": f"1.2.{number}", "PatientID": str(number)} | attributes,
        )

    save(study(1), tmp_path / "flat", "a{}")
    save(study(2), tmp_path / "flat", "b{}")
    save(study(3), tmp_path / "spread", "{0}/image")
    for folder in ("x", "y"):
        save(study(4, StudyInstanceUID=None, PatientID=None), tmp_path / "anonymous" / folder)
    save(study(5), tmp_path / os.fsdecode(b"caf\xe9"))
    cut = save(study(6), tmp_path / "cut") / "000.dcm"
    cut.write_bytes(cut.read_bytes()[:300])
    for name in ("a.zip", "b.nii.gz", "notes.txt"):
        (tmp_path / name).touch()
    entries = discover(tmp_path, TEMPLATE, tmp_path / "out")
    assert {entry.name: len(entry.job.files or ()) for entry in entries} == {
        "a.zip": 0, "b.nii.gz": 0, "flat/a0": 4, "flat/b0": 4, "spread": 4,
        "anonymous/x": 4, "anonymous/y": 4, "caf\\xe9": 4, "cut": 4,
    }  # fmt: skip
    assert len({entry.folder for entry in entries}) == 9
    assert set(cacscore.batch(tmp_path, tmp_path / "out", workers=1).status) == {"refused"}


def patients(path):
    jobs = [entry.job for entry in read_manifest(path, TEMPLATE)]
    return [
        (
            job.path.relative_to(path.parent).as_posix(),
            job.settings.age,
            job.settings.sex,
            job.settings.risk_factors.smoker,
        )
        for job in jobs
    ]


PATIENTS = [("a/1", 61.5, "male", True), ("b.nii", None, "female", None)]


@pytest.mark.parametrize(
    "text",
    [
        "path,age,sex,smoker\na/1,61.5,male,yes\nb.nii,,female,\n",
        "\ufeffOur cohort\r\n\r\nPath;Age (years);GENDER;Smoker;\r\n"
        "a\\1;61,5;M;1\r\n;;;\r\n b.nii ;NA;f;\r\n",
        'note\tFile\tsex\tage\tsmoking\n"x\ty"\ta/1\tMale\t61.5\tTRUE\n\tb.nii\tF\n',
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    assert patients(tmp_path / "list.csv") == PATIENTS


def test_an_excel_manifest(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (
        ["Our cohort"],
        [],
        ["Path", "Age", "Sex", "Smoker"],
        ["a/1", 61.5, "M", True],
        [],
        ["b.nii", None, "F"],
    ):
        sheet.append(row)
    workbook.save(tmp_path / "list.xlsx")
    assert patients(tmp_path / "list.xlsx") == PATIENTS


def test_an_excel_id_keeps_the_zeros_that_it_shows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["id", "path", "age"], [7, "a", 61], [8, "b"]):
        workbook.active.append(row)
    workbook.active["A2"].number_format = "0000"
    workbook.save(tmp_path / "list.xlsx")
    assert [entry.name for entry in read_manifest(tmp_path / "list.xlsx", TEMPLATE)] == [
        "0007",
        "8",
    ]


def test_other_is_an_answer_that_gives_way_only_to_a_more_exact_one(tmp_path):
    rows = [
        "path,race,ethnicity",
        ",Other",
        "Asian,Chinese",
        "White,Other",
        "Other,White",
        "White,Asian",
    ]
    (tmp_path / "list.csv").write_text("\na,".join(rows))
    template = Job(path=tmp_path, settings=Settings(ethnicity="black"))
    *read, clash = read_manifest(tmp_path / "list.csv", template)
    assert [each.job.settings.ethnicity for each in read] == ["other", "chinese", "white", "white"]
    assert clash.refusal


def test_race_and_ethnicity_in_columns_of_their_own(tmp_path):
    rows = ["White,Hispanic or Latino", "Black,Not Hispanic or Latino", ",Chinese", "White,Black"]
    (tmp_path / "list.csv").write_text("\na,".join(["path,race,ethnicity", *rows]))
    *read, clash = read_manifest(tmp_path / "list.csv", TEMPLATE)
    assert [each.job.settings.ethnicity for each in read] == ["hispanic", "black", "chinese"]
    assert "says white, and the ethnicity is black" in str(clash.refusal)


def test_a_data_frame_is_no_manifest(tmp_path):
    with pytest.raises(cacscore.UsageError, match="Save a table as CSV"):
        cacscore.batch(pandas.DataFrame({"path": ["a"]}), tmp_path)


def test_a_bad_row_is_refused_alone_and_no_name_steers_a_path(tmp_path, heart_file):
    rows = [f"../../up,{heart_file},50,m", f"../../up,{heart_file},50,1", "=1+1,absent,,"]
    (tmp_path / "list.csv").write_text("\n".join(["id,path,age,sex", *rows]))
    table = cacscore.batch(tmp_path / "list.csv", tmp_path / "out", gated=True, kvp=120)
    assert table.status.tolist() == ["scored", "refused", "refused"]
    assert "line 3: column sex" in table.reason[1]
    assert table.hoff_band[0] == "75th to 90th"
    assert rows_of(tmp_path / "out")[2]["scan"] == "'=1+1"
    assert len(list((tmp_path / "out" / "scans").iterdir())) == 3


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"age\n4", "column named path"),
        (b"path\ncaf\xe9", "UTF-8"),
        (b"path,sex,gender\na,m,f", "both"),
        (b'path,note\na,"x\nb,y', "never closed"),
    ],
)
def test_a_manifest_that_cannot_be_understood(tmp_path, content, named):
    (tmp_path / "list.csv").write_bytes(content)
    with refused("bad-table", named):
        read_manifest(tmp_path / "list.csv", TEMPLATE)


def test_a_review_follows_its_study_when_the_layout_changes(tmp_path, heart_scan):
    root, out = tmp_path / "in", tmp_path / "out"
    save(slices_of(heart_scan[0]), root / "p1" / "a")
    Session(out / cacscore.batch(root, out).folder[0]).save("Tester")
    save(slices_of(small_scan(), ImageType=["LOCALIZER"])[:1], root / "p1" / "scout")
    table = cacscore.batch(root, out)
    assert (table.scan[0], table.review_state[0]) == ("p1", "reviewed")


def batch_of(folder, *lines):
    (folder / "list.csv").write_text("\n".join(lines))
    return cacscore.batch(folder / "list.csv", folder / "out", workers=1, outputs="json")


def remove_vessel(folder, label):
    session = Session(folder)
    session.edit(np.argwhere(session.scored.labels.values == label), 0, None, "Tester")
    session.save("Tester")
    return pytest.approx(session.scored.result.total.agatston, abs=1e-3)


def test_a_review_follows_its_voxels_however_the_row_is_spelt(tmp_path, cohort, caplog):
    shutil.copy(cohort / "0.nii", tmp_path)
    absolute = ("id,path", f"P1,{tmp_path}/0.nii")
    reviewed = remove_vessel(tmp_path / "out" / batch_of(tmp_path, *absolute).folder[0], Label.LAD)
    for lines in (("id,path", "P1,0.nii"), ("path,series", "0.nii,1"), absolute):
        table = batch_of(tmp_path, *lines)
        assert (table.agatston[0], table.review_state[0]) == (reviewed, "reviewed")
    assert "is kept" not in caplog.text
    assert batch_of(tmp_path, "id,path", f"P1,{cohort}/1.nii").review_state[0] == "unreviewed"
    assert "is kept" in caplog.text
    assert len(list(tmp_path.rglob("review.json"))) == 1


def test_two_reviews_of_one_scan_each_follow_their_own_row(tmp_path, heart_file):
    shutil.copy(heart_file, tmp_path / "ct.nii")
    table = batch_of(tmp_path, "id,path", f"A,{heart_file}", f"B,{heart_file}")
    a, b = map(remove_vessel, tmp_path / "out" / table.folder, (Label.LAD, Label.RCA), strict=True)
    table = batch_of(tmp_path, "id,path", "C,ct.nii", "B,ct.nii", "A,ct.nii")
    assert (table.review_state[0], *table.agatston[1:]) == ("unreviewed", b, a)


def test_a_folder_that_another_run_rewrote_is_scored_again(tmp_path, cohort):
    (tmp_path / "list.csv").write_text(f"Folder,/data\npath,age\n{cohort}/0.nii,999\n")
    first = cacscore.batch(tmp_path / "list.csv", tmp_path)
    cacscore.score(cohort / "0.nii", tmp_path / first.folder[0], threshold_hu=300)
    pandas.testing.assert_frame_equal(cacscore.batch(tmp_path / "list.csv", tmp_path), first)
    assert first.status.tolist() == ["scored"]


def test_the_users_own_table_is_not_overwritten(tmp_path):
    (tmp_path / "scores.csv").write_text("path\na\n")
    with pytest.raises(cacscore.UsageError, match="overwritten"):
        cacscore.batch(tmp_path / "scores.csv", tmp_path)
    assert (tmp_path / "scores.csv").read_text() == "path\na\n"


def test_the_users_own_parquet_table_outlives_a_later_run(tmp_path):
    batch_of(tmp_path, "path,sex", "a,1")
    (theirs := tmp_path / "out" / "scores.parquet").write_text("theirs")
    batch_of(tmp_path, "path,sex", "a,1")
    with pytest.raises(cacscore.UsageError, match="overwritten"):
        cacscore.batch(tmp_path / "list.csv", tmp_path / "out", parquet=True)
    assert theirs.read_text() == "theirs"


def test_the_api_reads_sex_and_ethnicity_as_score_does(tmp_path, heart_file):
    (tmp_path / "list.csv").write_text(f"path\n{heart_file}\n")
    table = cacscore.batch(
        tmp_path / "list.csv", tmp_path, gated=True, kvp=120, age=50, sex="M", ethnicity="White"
    )
    assert (table.status[0], table.sex[0], table.mesa_percentile[0]) == ("scored", "male", ">90")


def test_an_id_names_the_scan_also_where_the_paths_are_headed_scan(tmp_path, heart_file):
    (tmp_path / "list.csv").write_text(f"scan,id\n{heart_file},P1\n")
    table = cacscore.batch(tmp_path / "list.csv", tmp_path / "out", series=1, outputs="json")
    assert (table.scan[0], table.status[0]) == ("P1", "scored")


def test_patients_with_one_dummy_id_and_study_uid_each_get_a_row(tmp_path):
    scan = small_scan((4, 8, 8))
    save(slices_of(scan, PatientSex="M"), tmp_path / "a")
    save(slices_of(scan, PatientSex="F"), tmp_path / "b")
    save(slices_of(scan, PatientSex="F", StudyDate="20240202"), tmp_path / "c")
    for name, age in (("d", "071Y"), ("e", "048Y")):
        save(slices_of(scan, PatientAge=age, StudyInstanceUID=None), tmp_path / "flat", name + "{}")
    entries = discover(tmp_path, TEMPLATE, tmp_path / "out")
    assert {entry.name: len(entry.job.files) for entry in entries} == dict.fromkeys(
        ("a", "b", "c", "flat/d0", "flat/e0"), 4
    )
    assert len({entry.key for entry in entries}) == 5


def test_no_patient_goes_missing_unseen(tmp_path, caplog):
    root = tmp_path / "in"
    for name in ("a/1.dcm", "a/2.dcm", "b/ct.tar", "c/ct.hdr", "c/ct.img", "d/ct.npy", "notes.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    for name in ("e", "f.nii.gz"):
        (root / name).symlink_to(tmp_path / "unmounted")
    table = cacscore.batch(root, tmp_path / "out", workers=1)
    assert table.scan.tolist() == ["a", "b/ct.tar", "c/ct.hdr", "e", "f.nii.gz"]
    assert set(table.status) == {"refused"}
    assert [each for each in caplog.messages if "no row" in each] == [
        f"{root / 'd'} holds no scan that can be read, and has no row"
    ]


def test_with_an_id_no_table_shows_a_path(tmp_path):
    (tmp_path / "Smith").mkdir()
    cut = save(slices_of(small_scan()), tmp_path / "p", "Smith{}") / "Smith1"
    cut.write_bytes(cut.read_bytes()[:300])
    (tmp_path / "a.nhdr").write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 4 4 4\nendian: little\nencoding: raw\n"
        "data file: Smith.raw\n"
    )
    rows = ["1,v,Smith,", "2,v,a.nhdr,", "3,v,p,1.0", ",v,Smith-absent,"]
    (tmp_path / "list.csv").write_text("\n".join(["id,scan,path,series", *rows]))
    table = cacscore.batch(tmp_path / "list.csv", tmp_path / "out", workers=1)
    assert table.scan.tolist() == ["1", "2", "3", "line 5"]
    causes = [reason.partition(":")[0] for reason in table.reason]
    assert causes == ["no-images", "corrupt", "corrupt", "not-found"]
    for name in ("scores.csv", "cohort.html"):
        assert "Smith" not in (tmp_path / "out" / name).read_text()


def test_an_id_that_comes_later_renames_the_folder_even_after_a_kill(
    tmp_path, heart_file, monkeypatch
):
    out = tmp_path / "out"
    shutil.copy(heart_file, tmp_path / "Smith.nii")
    reviewed = remove_vessel(out / batch_of(tmp_path, "path", "Smith.nii").folder[0], Label.LAD)
    (written,) = finished(out).values()

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("cacscore.cohort.entries.write_atomically", killed)
        batch_of(tmp_path, "id,path", "P0,Smith.nii")
    assert len(find_reviewed_cases(out)) == 1
    table = batch_of(tmp_path, "id,path", "P1,Smith.nii")
    assert (table.agatston[0], *finished(out).values()) == (reviewed, written)
    assert [path.name[:3] for path in (out / "scans").iterdir()] == ["P1-"]
    assert "Smith" not in (out / "scores.csv").read_text()


def test_a_zipped_cohort_is_not_taken_for_a_manifest(tmp_path):
    (tmp_path / "all.zip").touch()
    with refused("no-images", "Unzip"):
        cacscore.batch(tmp_path / "all.zip", tmp_path / "out")


@pytest.mark.parametrize(
    "other",
    [
        {"PatientAge": "000Y", "PatientSex": "O"},
        {"PatientAge": "061Y", "StudyDate": "20200201"},
        {"StudyDate": "20200303", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
    ],
)
def test_one_study_with_untidy_facts_stays_one(tmp_path, other):
    save(slices_of(small_scan(), PatientAge="060Y", PatientSex="M"), tmp_path / "a")
    (alone,) = discover(tmp_path, TEMPLATE, tmp_path / "out")
    save(slices_of(small_scan(), SeriesNumber=2, SliceThickness=5, **other), tmp_path / "b")
    assert [entry.key for entry in discover(tmp_path, TEMPLATE, tmp_path / "out")] == [alone.key]
    assert read(tmp_path).identity.age == 60


def test_a_damaged_file_stays_with_its_study_when_patients_are_told_apart(tmp_path):
    save(slices_of(small_scan(), PatientSex="F"), tmp_path / "a")
    cut = save(slices_of(small_scan(), PatientSex="M"), tmp_path / "b") / "000.dcm"
    cut.write_bytes(cut.read_bytes()[:300])
    whole, damaged = discover(tmp_path, TEMPLATE, tmp_path / "out")
    assert whole.job.files == damaged.job.files


def test_excel_sheets_that_are_hidden_or_rivals(tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, age in ((workbook.active, 45), (workbook.create_sheet("Site B"), 70)):
        sheet.append(["path", "age"])
        sheet.append(["a", age])
    workbook.save(tmp_path / "list.xlsx")
    with refused("bad-table", "Sheet and Site B"):
        patients(tmp_path / "list.xlsx")
    workbook.active, workbook.worksheets[0].sheet_state = 1, "hidden"
    workbook.save(tmp_path / "list.xlsx")
    assert patients(tmp_path / "list.xlsx") == [("a", 70, None, None)]


def test_a_row_that_is_now_refused_keeps_no_result(tmp_path, heart_file):
    for sex, results in (("m", 1), ("1", 0)):
        (tmp_path / "list.csv").write_text(f"path,sex,series\n{heart_file},{sex},1")
        cacscore.batch(tmp_path / "list.csv", tmp_path / "out", workers=1)
        for name in ("result.json", "calcium.nii.gz"):
            assert len(list(tmp_path.rglob(name))) == results


@pytest.mark.parametrize("line", ["ElementDataFile = ", "data file: ", "data file: LIST\n"])
def test_voxels_in_a_file_of_another_name_are_part_of_the_input(tmp_path, line):
    (tmp_path / "a.mhd").write_text(f"NDims = 3\r\n{line}my voxels.raw\r\n")
    job, prints = Job(path=tmp_path / "a.mhd"), set()
    for content in ("1", "22"):
        (tmp_path / "my voxels.raw").write_text(content)
        prints.add(fingerprint(job, ""))
    assert len(prints) == 2


def test_a_review_through_a_link_reaches_the_tables(tmp_path, heart_file):
    (tmp_path / "list.csv").write_text(f"path\n{heart_file}")
    table = cacscore.batch(tmp_path / "list.csv", tmp_path / "out", workers=1)
    (link := tmp_path / "next").symlink_to(tmp_path / "out" / table.folder[0])
    with refreshing_tables(batches_above(link)):
        Session(link).save("Tester")
    assert "reviewed" in rows_of(tmp_path / "out")[0].values()


def test_a_row_that_names_one_dicom_file_reads_only_its_patients_files(tmp_path):
    scans = {"a": make_heart()[0], "b": make_heart(calcium=False)[0]}
    for name, scan in scans.items():
        save(slices_of(scan, PatientID=name), tmp_path / "flat", name + "{}.dcm")
    (tmp_path / "list.csv").write_text("path\nflat/a3.dcm\nflat/b0.dcm\nflat/c.dcm\n")
    table = cacscore.batch(tmp_path / "list.csv", tmp_path / "out", workers=1, outputs="json")
    assert table.status.tolist() == ["scored", "scored", "refused"]
    alone = cacscore.score(tmp_path / "flat" / "a3.dcm").total.agatston
    assert table.agatston[:2].tolist() == [pytest.approx(alone, abs=1e-3), 0]
    (tmp_path / "list.csv").write_text("path,series\nflat/a3.dcm,\nflat/b0.dcm,\nflat/b1.dcm,1\n")
    rows = with_own_files(read_manifest(tmp_path / "list.csv", Job(path=tmp_path)))
    assert [bool(row.job.files) for row in rows] == [True, True, False]
    files = read_job(tmp_path / "out" / table.folder[0]).files
    assert sorted(files) == sorted(Path(each.name) for each in tmp_path.glob("flat/a*"))


def test_the_tables_follow_a_score_into_a_scans_folder(tmp_path, cohort, unbroken):
    out = shutil.copytree(unbroken, tmp_path / "out")
    before = rows_of(out)[0]
    result = cacscore.score(cohort / before["scan"], out / before["folder"], threshold_hu=300)
    assert float(rows_of(out)[0]["agatston"]) == pytest.approx(result.total.agatston, abs=0.1)
    assert result.total.agatston < 0.95 * float(before["agatston"])
    with pytest.raises(cacscore.UsageError, match="another scan"):
        cacscore.score(cohort / "site", out / before["folder"])
    with refused("not-found"):
        cacscore.score(cohort / before["scan"], out / before["folder"], series=99)
    assert rows_of(out)[0]["agatston"] == ""
    (dicom,) = (row for row in rows_of(out) if "dicom" in row["scan"])
    assert cacscore.score(cohort / "site", out / dicom["folder"]).total.agatston


def test_a_folder_of_the_users_own_below_a_batch_takes_any_scan(tmp_path, cohort, unbroken):
    own = shutil.copytree(unbroken, tmp_path / "out") / "checks" / "latest"
    first, second = (cacscore.score(cohort / name, own) for name in ("0.nii", "1.nii"))
    assert cacscore.read_result(own) == second != first
