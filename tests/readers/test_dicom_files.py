"""However a series is filed, it reads as the same scan."""

import random
import shutil
import zipfile

import pytest
from pydicom import dcmwrite, uid
from pydicom.fileset import FileSet

from cacscore import limits
from tests.support.data import assert_same_scan, read, refused, small_scan
from tests.support.dicom import save, slices_of

SCAN = small_scan()
IDENTIFIERS = (
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "FrameOfReferenceUID",
    "StudyDate",
    "PatientID",
)


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.iterdir():
            archive.writestr(prefix + file.name, file.read_bytes())
    return path


@pytest.mark.parametrize(
    "name", ["{}", "IM{}.DCM", "1.2.{}", "{0}/deep/x.ima", "Müller 心臓 [é]/a {}.dcm"]
)
def test_any_names_order_and_nesting(tmp_path, name):
    datasets = slices_of(SCAN)
    random.Random(1).shuffle(datasets)
    for number, dataset in enumerate(datasets):
        dataset.InstanceNumber = number
    assert_same_scan(read(save(datasets, tmp_path, name)), SCAN)


def test_stray_files_and_a_loop_of_links_are_passed_over(tmp_path):
    save(slices_of(SCAN), tmp_path)
    save(slices_of(SCAN, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])[:1], tmp_path, "scout")
    for name, content in {
        "Thumbs.db": bytes(300),
        "._000.dcm": b"\0\5\26\7",
        "empty": b"",
        "a.txt": b"hi",
    }.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "broken").symlink_to(tmp_path / "nowhere")
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize("entry", ["", "DICOMDIR"])
def test_dicomdir(tmp_path, entry):
    files = FileSet()
    for dataset in slices_of(SCAN):
        files.add(dataset)
    files.write(tmp_path)
    assert_same_scan(read(tmp_path / entry), SCAN)


@pytest.mark.parametrize("prefix", ["", "study/series/", "../../", "/"])
def test_a_zip_is_read_in_place_whatever_its_member_names(tmp_path, prefix):
    archive = zipped(save(slices_of(SCAN), tmp_path / "a"), tmp_path / "Scan.ZIP", prefix)
    before = set(tmp_path.parent.rglob("*"))
    assert_same_scan(read(archive), SCAN)
    assert set(tmp_path.parent.rglob("*")) == before


def test_one_file_stands_for_its_own_series(tmp_path):
    save(slices_of(small_scan(seed=1), PatientID="other"), tmp_path, "a{}")
    save(slices_of(SCAN, ContrastBolusAgent="yes"), tmp_path, "b{}")
    assert_same_scan(read(tmp_path / "b3"), SCAN)


@pytest.mark.parametrize("character_set", ["ISO_IR 192", "GB18030", ["", "ISO 2022 IR 87"]])
def test_character_sets(tmp_path, character_set):
    datasets = slices_of(
        SCAN, SpecificCharacterSet=character_set, SeriesDescription="心臓", PatientName="山田"
    )
    found = read(save(datasets, tmp_path))
    assert_same_scan(found, SCAN)
    assert found.identity.description == "心臓"


@pytest.mark.parametrize("renewed", [False, True])
def test_instances_copied_twice_count_once(tmp_path, renewed):
    datasets = slices_of(SCAN)
    save(datasets, tmp_path)
    for dataset in datasets if renewed else []:
        dataset.SOPInstanceUID = uid.generate_uid()
    save(datasets[2:], tmp_path / "copy")
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize("value", [None, ""])
def test_anonymised_files_are_grouped_by_folder_and_geometry(tmp_path, value):
    anonymous = dict.fromkeys(IDENTIFIERS, value)
    save(slices_of(SCAN, **anonymous), tmp_path)
    save(slices_of(small_scan(spacing_mm=(5, 0.5, 0.5), seed=1), **anonymous), tmp_path, "thick{}")
    assert_same_scan(read(tmp_path), SCAN)


def test_a_series_uid_for_each_file_is_as_good_as_none(tmp_path):
    datasets = slices_of(SCAN)
    for dataset in datasets:
        dataset.SeriesInstanceUID = uid.generate_uid()
    assert_same_scan(read(save(datasets, tmp_path)), SCAN)


def test_anonymised_series_in_two_folders_may_be_two_patients(tmp_path):
    for seed in (0, 1):
        save(slices_of(small_scan(seed=seed), **dict.fromkeys(IDENTIFIERS)), tmp_path / str(seed))
    with refused("several-studies", "batch"):
        read(tmp_path)


def test_files_without_a_preamble(tmp_path):
    for number, dataset in enumerate(slices_of(SCAN)):
        del dataset.file_meta
        dcmwrite(tmp_path / str(number), dataset, implicit_vr=True, little_endian=True)
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize("kept_bytes", [140, 400, 620, 900, -1])
@pytest.mark.parametrize("victim", ["000.dcm", "004.dcm"])
def test_a_truncated_file_of_the_series_is_named(tmp_path, victim, kept_bytes):
    path = save(slices_of(SCAN), tmp_path) / victim
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with refused("corrupt", victim):
        read(tmp_path)


def test_a_damaged_file_of_another_series_does_no_harm(tmp_path):
    save(slices_of(SCAN), tmp_path)
    save(slices_of(SCAN, ContrastBolusAgent="yes", PixelSpacing=None)[:1], tmp_path, "other")
    assert_same_scan(read(tmp_path), SCAN)


def test_a_damaged_zip(tmp_path):
    archive = zipped(save(slices_of(SCAN), tmp_path / "a"), tmp_path / "scan.zip")
    archive.write_bytes(archive.read_bytes()[:-200])
    with refused("corrupt", r"scan\.zip"):
        read(archive)


def test_a_zip_that_declares_too_much_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w") as archive:
        archive.writestr("a.dcm", b"x")
        archive.filelist[0].file_size = limits.MAX_UNPACKED_BYTES + 1
    with refused("too-large", "8 GiB"):
        read(tmp_path / "large.zip")


def test_a_deflated_file_is_measured_before_it_is_inflated(tmp_path, monkeypatch):
    datasets = slices_of(SCAN)
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 1000)
    with refused("too-large"):
        read(save(datasets, tmp_path))


def test_too_many_files(tmp_path, monkeypatch):
    folder = save(slices_of(SCAN), tmp_path / "a")
    monkeypatch.setattr(limits, "MAX_FILES", 7)
    for path in (folder, shutil.make_archive(tmp_path / "a", "zip", folder)):
        with refused("too-large", "more than 7"):
            read(tmp_path / path)


def test_a_header_that_declares_too_many_voxels(tmp_path):
    with refused("too-large", "voxels"):
        read(save(slices_of(SCAN, Rows=60000, Columns=60000), tmp_path))


def test_the_limits_lie_above_a_whole_body_scan():
    assert limits.MAX_VOXELS > 3000 * 512 * 512
    assert limits.MAX_EXTENT_MM[0] > 3000 * 0.7


def test_an_anonymised_series_beside_its_copy_a_protocol_page_and_a_binary_file(tmp_path):
    anonymous = dict.fromkeys(IDENTIFIERS)
    for folder in ("", "copy"):
        save(slices_of(SCAN, **anonymous), tmp_path / folder)
    page = slices_of(
        SCAN, **anonymous, ImageType=["DERIVED", "SECONDARY", "OTHER"], ImageOrientationPatient=None
    )[0]
    del page.ImagePositionPatient
    save([page], tmp_path, "page")
    (tmp_path / "cache").write_bytes(b"\2\0\0\0" + bytes(range(200)))
    assert_same_scan(read(tmp_path), SCAN)


def test_spacing_that_is_rounded_differently_from_slice_to_slice(tmp_path):
    scan = small_scan(spacing_mm=(3, 0.3515, 0.3515))
    datasets = slices_of(scan)
    for index, dataset in enumerate(datasets):
        dataset.PixelSpacing = [("0.35149", "0.35151")[index % 2]] * 2
    assert_same_scan(read(save(datasets, tmp_path)), scan)
