"""Files that a release wrote still open whole. They come from a drawn scan, and never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import cacscore
from cacscore.cohort.entries import read_index
from cacscore.outcomes import read_outcome
from cacscore.writers.folder import read_job
from tests.support.data import as_scan, save_scan

VERSION_1 = Path(__file__).parent / "released" / "1"
FOLDER = next(VERSION_1.glob("scans/*"), None)


def drawn_scan():
    hu = np.full((6, 60, 60), -60)
    hu[1:3, 10:18, 10:18], hu[4, 40:44, 10:14] = 250, 450
    return as_scan(hu)


def test_a_result_and_its_mask(tmp_path):
    result = cacscore.read_result(FOLDER / "result.json")
    assert (result.total.agatston, result.review.reviewer) == (pytest.approx(64), "Tester")
    again = cacscore.score(
        save_scan(drawn_scan(), tmp_path / "ct.nii"), mask=FOLDER / "calcium.nii.gz"
    )
    assert (again.vessels, again.hardware) == (result.vessels, result.hardware)
    assert again.provenance.input_hash == result.provenance.input_hash


def test_a_review(tmp_path):
    shutil.copy(FOLDER / "review.json", tmp_path)
    path = save_scan(drawn_scan(), tmp_path / "ct.nii")
    result = cacscore.score(path, tmp_path, mask=FOLDER / "calcium.nii.gz")
    assert (result.total.agatston, result.review.automatic_total.agatston) == pytest.approx(
        (64, 80)
    )
    assert result.vessels["RCA"].hardware == ("coronary stent",)


def test_the_state_of_a_batch():
    assert read_index(VERSION_1).scans == [("ct.nii", FOLDER.name)]
    assert read_outcome(FOLDER).status == "scored"
    assert read_job(FOLDER).settings.age == 60
