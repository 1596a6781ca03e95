"""What all methods promise."""

from dataclasses import replace

import numpy as np
import pytest

import cacscore
from cacscore import inference
from cacscore.methods.candidates import Search
from cacscore.methods.registry import load_method
from cacscore.scoring.convention import Convention
from tests.support.data import read, refused

CLASSICAL = ["kurkure", "shahzad"]


@pytest.mark.parametrize("method", CLASSICAL)
def test_an_unclipped_scan_is_labelled_as_the_clipped_training_scans_were(
    philips, method, monkeypatch
):
    monkeypatch.delattr(inference.Network, "run")  # No network may do their work.
    scan, labeller = read(philips), load_method(method)
    full, clipped = (
        labeller.label(Search(each, Convention()), None).values
        for each in (scan, replace(scan, hu=np.clip(scan.hu, -400, 200)))
    )
    assert np.count_nonzero(full != clipped) <= 0.05 * np.count_nonzero(full)
    assert np.count_nonzero(full) * scan.grid.voxel_volume_mm3 >= 0.95 * 123.1


@pytest.mark.parametrize("method", CLASSICAL)
def test_lesions_are_found_and_what_is_not_assessed_is_null(
    tmp_path, heart_file, heart_result, method
):
    result = cacscore.score(heart_file, tmp_path, method=method)
    assert result.vessels["RCA"].agatston == pytest.approx(
        heart_result.vessels["RCA"].agatston, rel=0.05
    )
    assert result.extracoronary["aortic_valve"] is None
    assert (result.vessels["LM"] is None) == (method == "shahzad")
    assert all(0.4 < lesion.confidence <= 1 for lesion in result.lesions)
    again = cacscore.score(heart_file, mask=tmp_path / "calcium.nii.gz")
    assert replace(again, provenance=result.provenance) == result


@pytest.mark.parametrize(
    ("method", "name"), [("kurkure", "shahzad.safetensors"), ("shahzad", "calcium.onnx")]
)
def test_another_methods_model_is_refused(heart_file, method, name):
    with refused("bad-model"):
        cacscore.score(heart_file, method=method, model=inference.MODELS / name)
