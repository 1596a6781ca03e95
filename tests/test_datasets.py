"""Each layout, on generated files."""

import os
import plistlib
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import SimpleITK
from click.testing import CliRunner
from scipy import ndimage
from skimage.measure import find_contours

import cacscore
from cacscore.cli.app import app
from cacscore.datasets.image_pairs import masks_by_case
from cacscore.datasets.layouts import find_cases, without_patients_of
from cacscore.labels import Label
from cacscore.model_files import MODELS
from tests.support.data import cli, refused, save_array, save_scan, small_scan
from tests.support.dicom import save, slices_of

COCA_NAMES = {
    1: "Left Coronary Artery",
    2: "Left Anterior Descending Artery",
    3: "Left Circumflex Artery",
    4: "Right Coronary Artery",
}
ONLY_LAD = ",".join(f"{n}={'LAD' if n == 2 else 'ignore'}" for n in range(1, 10))
SCAN = small_scan()
VALUES = np.zeros(SCAN.hu.shape, np.uint8)
VALUES[1, 3:6, 7:12], VALUES[6, 20:24, 30:33] = 1, 3


def roi(scan, index, name, outline):
    """`outline` is (column, row). COCA's millimetres are half a pixel off, and so are these."""
    points_mm = scan.grid.map_indices_to_patient(
        [(index, row - 0.5, column - 0.5) for column, row in outline]
    )
    return {
        "Name": name,
        "Point_px": [f"({column:f}, {row:f})" for column, row in outline],
        "Point_mm": ["({:f}, {:f}, {:f})".format(*point) for point in points_mm],
    }


def save_coca(root, name, scan, rois):
    """File names and instance numbers run from the head down, against ImageIndex."""
    datasets = slices_of(scan)[::-1]
    for number, dataset in enumerate(datasets, start=1):
        dataset.InstanceNumber = number
    save(datasets, root / "Gated_release_final" / "patient" / name / "Pro_Gated_CS_3.0_I30f_3_70%")
    folder = root / "Gated_release_final" / "calcium_xml"
    folder.mkdir(exist_ok=True)
    empty = {"Name": COCA_NAMES[4], "Point_px": [], "Point_mm": []}
    if rois:
        images = [{"ImageIndex": index, "ROIs": [empty, each]} for index, each in rois]
        (folder / f"{name}.xml").write_bytes(plistlib.dumps({"Images": images}))


def labels_of(case):
    return case.read_labels(case.read_scan())


def test_coca_outlines_hold_the_pixels_inside_and_on_them(tmp_path):
    triangle, square = (
        [(7, 3), (11, 3), (7, 7)],
        [(29.6, 19.5), (32.4, 19.5), (32.4, 21.2), (29.6, 21.2)],
    )
    save_coca(
        tmp_path,
        "1",
        SCAN,
        [(1, roi(SCAN, 1, COCA_NAMES[1], triangle)), (6, roi(SCAN, 6, "555614876", square))],
    )
    save_coca(tmp_path, "2", SCAN, [])
    with_calcium, without = find_cases(tmp_path)
    expected = np.zeros_like(VALUES)
    expected[1, 3:8, 7:12] = np.add(*np.indices((5, 5))) <= 4
    expected[6, 20:22, 30:33] = Label.CORONARY
    np.testing.assert_array_equal(labels_of(with_calcium).values, expected)
    assert Label.CORONARY in labels_of(with_calcium).assessed - labels_of(without).assessed
    assert not labels_of(without).values.any()
    assert Label.AORTIC_VALVE not in labels_of(without).assessed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"Point_mm": ["(0, 0, 900)"]}, "bad-mask"),
        ({"Point_px": ["(10, 3)"]}, "bad-mask"),
        ({"Point_px": ["__import__('os')"]}, "corrupt"),
    ],
)
def test_a_coca_outline_off_the_scan_or_not_in_numbers(tmp_path, change, cause):
    save_coca(tmp_path, "1", SCAN, [(1, roi(SCAN, 1, COCA_NAMES[1], [(7, 3)]) | change)])
    with refused(cause):
        labels_of(find_cases(tmp_path)[0])


def test_a_model_trained_on_a_coca_folder_scores_a_scan(
    tmp_path, synthetic_data, heart_file, heart_result
):
    for case in find_cases(synthetic_data):
        scan, rois = case.read_scan(), []
        values = case.read_labels(scan).values
        for index, vessel in np.ndindex(len(values), 5):
            contours = (
                find_contours(ndimage.binary_fill_holes(values[index] == vessel), 0.6)
                if vessel
                else []
            )
            rois += [
                (index, roi(scan, index, COCA_NAMES[vessel], each[:, ::-1])) for each in contours
            ]
        save_coca(tmp_path, case.name, scan, rois)
    done = cli("train", "--method", "kurkure", tmp_path, "-o", tmp_path / "model.safetensors")
    assert done.returncode == 0, done.stderr
    result = cacscore.score(heart_file, method="kurkure", model=tmp_path / "model.safetensors")
    assert result.total.agatston >= 0.9 * heart_result.total.agatston


def test_orcascore(tmp_path):
    for name, values in {
        "TRV1P1CTI": SCAN.hu,
        "TRV1P1CTAI": SCAN.hu + 300,
        "trv1p1r": VALUES,
        "TEV1P1CTI": SCAN.hu,
    }.items():
        image = SimpleITK.ReadImage(save_array(values, SCAN.grid, tmp_path / "a.nii"))
        SimpleITK.WriteImage(image, tmp_path / f"{name}.mhd")
    (case,) = find_cases(tmp_path)
    np.testing.assert_array_equal(case.read_scan().hu, SCAN.hu)
    np.testing.assert_array_equal(labels_of(case).values, np.array([0, 11, 3, 4])[VALUES])
    (case,) = find_cases(tmp_path, mask_labels="1=LAD,2=RCA,3=LCX")
    np.testing.assert_array_equal(labels_of(case).values, np.array([0, 2, 4, 3])[VALUES])
    (tmp_path / "observer 2").mkdir()
    shutil.copy(tmp_path / "trv1p1r.mhd", copy := tmp_path / "observer 2" / "TRV1P1R.mhd")
    assert masks_by_case([copy]) == {case.name: copy}
    with refused("bad-dataset", "observer 2.* of one case"):
        find_cases(tmp_path)
    copy.unlink()
    (tmp_path / "trv1p1r.mhd").unlink()
    with refused("bad-dataset", "TRV1P1R"):
        find_cases(tmp_path)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.nii", "masks/a.nii.gz"),
        ("imagesTr/a_0000.nii", "labelsTr/a.nii"),
        ("a.nii", "a_mask.nii"),
        ("a", "a.calcium.nii.gz"),
    ],
)
def test_image_and_mask_pairs(tmp_path, image, mask):
    for name in (image, mask):
        (tmp_path / name).parent.mkdir(exist_ok=True)
    save_scan(SCAN, tmp_path / image) if "." in image else save(slices_of(SCAN), tmp_path / image)
    save_array(VALUES, SCAN.grid, tmp_path / mask)
    (case,) = find_cases(tmp_path, mask_labels="cacscore")
    assert case.name == "a"
    np.testing.assert_array_equal(labels_of(case).values, VALUES)
    with refused("bad-mask", "--mask-labels"):
        labels_of(find_cases(tmp_path)[0])


@pytest.fixture
def indexed(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "ct.nii.gz").touch()

    def find(text, split="all"):
        (tmp_path / "index.csv").write_text(text, encoding="utf-8")
        return find_cases(tmp_path, split)

    return find


@pytest.mark.parametrize(
    "text",
    [
        "case,split\na,train\nb,test\nc,train\n",
        '\ufeffOur study\r\n\r\n Case ;SPLIT;\r\nA; Train\r\n;;\r\n"b";TEST\r\nc;train',
        "split\tcase\ntest\tb\ntrain\ta\nsplit\tcase\ntrain\tc\n",
    ],
)
def test_an_index_as_people_save_it(indexed, text):
    assert [case.name for case in indexed(text, "train")] == ["a", "c"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("case,split\na,train\nb,tset\nc,test", "line 3.*tset"),
        ("case,split,patient\na,train,p\nb,test,P\nc,test,", "another split"),
        ("case,split,Patient ID\na,train,p\nb,test,P\nc,test,", "another split"),
        ("case,set\na,Train\nb,test\nc,val", "column set holds splits"),
        ("case\na\nb", "no row for the case c"),
        ("case\na\nb\nc\na", "twice"),
        ("case,sex\na,1\nb,m\nc,f", "male or female"),
        ("name\na", "no column named case"),
    ],
)
def test_an_index_that_could_mislead_is_refused(indexed, text, named):
    with refused("bad-table", named):
        indexed(text)


def test_holding_out_a_case_holds_out_its_patient(indexed):
    cases = indexed("case,patient\na,p\nb,q\nc,p")
    assert [case.name for case in without_patients_of(cases, ["a"])] == ["b"]


def test_a_reference_saved_upside_down_is_refused(tmp_path):
    hu = np.where(VALUES > 0, 300, 30).astype(np.int16)
    (tmp_path / "a").mkdir()
    save_array(hu, SCAN.grid, tmp_path / "a" / "ct.nii.gz")
    save_array(VALUES[:, ::-1], SCAN.grid, tmp_path / "a" / "calcium.nii.gz")
    (case,) = find_cases(tmp_path, mask_labels="cacscore")
    with refused("bad-dataset", "flipped"):
        labels_of(case)
    save_array(np.full_like(hu, 30), SCAN.grid, tmp_path / "a" / "ct.nii.gz")
    assert labels_of(case).values.any(), "an outline with nothing to score"


def test_coca_outlines_are_found_whatever_the_leading_zeros(tmp_path):
    save_coca(tmp_path, "007", SCAN, [(1, roi(SCAN, 1, COCA_NAMES[2], [(7, 3), (11, 3), (7, 7)]))])
    (folder,) = tmp_path.glob("*/patient/007")
    folder.rename(folder.with_name("7"))
    assert Label.LAD in labels_of(find_cases(tmp_path)[0]).values


def test_a_closed_folder_is_not_passed_over(indexed, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # The tests may run as root, to whom nothing is closed.
        if os.fspath(path) == str(tmp_path / "b"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    assert len(indexed("case\na\nb\nc")) == 3
    monkeypatch.setattr(os, "scandir", scandir)
    error = CliRunner().invoke(app, ["evaluate", str(tmp_path)]).exception
    assert str(error).startswith(f"{tmp_path / 'b'} has no permission to be read")


@pytest.mark.parametrize(
    ("options", "status", "named"),
    [
        (["--hold-out", "case-0,case-1,case-2"], 2, "leaves no case"),
        (["--from-scratch", "--start", MODELS / "calcium.onnx"], 2, "not both"),
        (["--method", "shahzad", "--mask-labels", ONLY_LAD], 3, "do not cover the LCX and RCA"),
    ],
)
def test_training_that_cannot_work_stops_at_once(tmp_path, synthetic_data, options, status, named):
    done = cli("train", synthetic_data, "-o", tmp_path / "model", *options)
    assert (done.returncode, named in done.stderr) == (status, True), done.stderr


def test_a_networks_weights_never_replace_another_methods_model(tmp_path, synthetic_data):
    shutil.copy(MODELS / "kurkure.safetensors", tmp_path / "model.safetensors")
    done = cli("train", synthetic_data, "-o", tmp_path / "model.onnx", "--steps", 0)
    assert (done.returncode, "would replace" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["calcium_xml/1.xml"], None),
        (["01.XML", "2.xml"], None),
        (["1.xml", "old/1.xml", "1 (1).xml"], None),
        (["1 (1).xml"], "named after"),
        (["1001.xml", "1002.xml"], "no patient's folder"),
        (["1/outlines.xml"], "named after"),
        (["1.xml", "01.xml"], "one ID"),
        (["old/1.xml", "new/1.xml"], "one ID"),
    ],
)
def test_coca_outlines_that_went_astray_are_not_taken_for_no_calcium(tmp_path, names, cause):
    save_coca(tmp_path, "1", SCAN, [(1, roi(SCAN, 1, COCA_NAMES[1], [(7, 3)]))])
    (path,) = tmp_path.rglob("1.xml")
    for name in names[1:]:
        (path.parent / name).parent.mkdir(exist_ok=True)
        (path.parent / name).touch()
    (path.parent / names[0]).parent.mkdir(exist_ok=True)
    path.rename(path.parent / names[0])
    with refused("bad-dataset", cause) if cause else nullcontext():
        assert labels_of(find_cases(tmp_path)[0]).values.any()


def test_an_unreadable_scan_is_named_by_its_case(indexed):
    with refused("corrupt", "case b"):
        indexed("case\na\nb\nc")[1].read_scan()
