"""What training may replace."""

import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import safetensors.numpy

from cacscore import UsageError
from cacscore.model_files import MODELS
from cacscore.training.networks.fitting import save_weights
from cacscore.training.networks.unet import Locator
from cacscore.training.targets import check_targets

OWN_FILES = {
    "calcium.onnx": {"network", "second-look"},
    "calcium.safetensors": {"network", "second-look"},
    "locator.onnx": {"locator"},
    "locator.safetensors": {"locator"},
    "kurkure.safetensors": {"kurkure"},
    "shahzad.safetensors": {"shahzad"},
    "foreign.safetensors": set(),
    "foreign.onnx": set(),
}


@pytest.mark.parametrize("name", OWN_FILES)
@pytest.mark.parametrize("method", ["network", "second-look", "locator", "kurkure", "shahzad"])
def test_only_a_model_of_the_same_kind_is_replaced(tmp_path, method, name):
    there = (tmp_path / "model").with_suffix((MODELS / name).suffix)
    if name == "locator.safetensors":
        save_weights(Locator(), there)
    elif name.startswith("foreign"):
        safetensors.numpy.save_file({"weight": np.ones(3)}, there)
    else:
        shutil.copy(MODELS / name, there)
    out = there if method in ("kurkure", "shahzad") else there.with_suffix(".onnx")
    refusal = pytest.raises(UsageError, match="would replace")
    with nullcontext() if method in OWN_FILES[name] else refusal:
        check_targets(method, out)


def test_unfinished_weights_stand_only_in_the_way_of_the_training_that_writes_them(tmp_path):
    (tmp_path / "model.partial.safetensors").write_text("theirs")
    check_targets("locator", tmp_path / "model.onnx")
    with pytest.raises(UsageError, match="would replace"):
        check_targets("network", tmp_path / "model.onnx")


def test_names_that_would_share_their_weights_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"NAME\.onnx"):
        check_targets("network", tmp_path / "rate0.001")
