"""The training code runs, learns, and writes models that scoring can use."""

import numpy as np
import pytest

import cacscore
from cacscore.datasets.layouts import find_cases
from cacscore.inference import MODELS, load_network
from cacscore.labels import VESSELS, Label
from tests.support.data import cli, refused

torch = pytest.importorskip("torch", reason="Needs the train extra")


def test_a_fine_tuned_network_scores_a_scan(tmp_path, synthetic_data, heart_file, heart_result):
    done = cli("train", synthetic_data, "-o", tmp_path / "model.onnx", "--steps", 2)
    assert done.returncode == 0, done.stderr
    assert "step 2 of 2" in done.stderr
    result = cacscore.score(heart_file, model=tmp_path / "model.onnx")
    assert result.provenance.model_hash != heart_result.provenance.model_hash
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.1)
    assert b"cacscore/training" not in (tmp_path / "model.onnx").read_bytes()


def test_locator_training_is_seeded(tmp_path, synthetic_data):
    from cacscore.training.networks.train import train_heart_locator

    for name in "ab":
        train_heart_locator(
            find_cases(synthetic_data)[:1], tmp_path / f"{name}.onnx", steps=2, seed=3
        )
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert load_network("locator", tmp_path / "a.onnx").sha256 != load_network("locator").sha256


def test_the_shipped_weights_are_those_of_the_shipped_network():
    from cacscore.training.networks.fitting import load_weights
    from cacscore.training.networks.unet import CalciumNetwork

    network = CalciumNetwork().eval()
    load_weights(network, MODELS / "calcium.safetensors")
    hu = np.random.default_rng(0).normal(40, 90, (8, 32, 64)).astype(np.float32)
    with torch.no_grad():
        expected = network(torch.from_numpy(hu)[None, None])[1][0].numpy()
    np.testing.assert_allclose(
        load_network("calcium").run(["calcium"], hu=hu)[0], expected, atol=1e-3
    )


def test_samples_put_each_label_on_its_bright_voxels_and_in_its_zone(synthetic_data):
    from cacscore.training.networks.calcium_samples import HEART_ZONE, draw_sample, prepare

    case = prepare(find_cases(synthetic_data)[0])
    sample = draw_sample(np.random.default_rng(1), case, (48, 224, 224))
    for vessel in (Label.LAD, Label.RCA):
        labelled = sample.allowed[vessel] & (sample.allowed.sum(axis=0) == 1)
        assert sample.bright[labelled].all()
        assert np.mean(sample.zones[labelled] == HEART_ZONE + vessel) > 0.7


def test_what_a_data_set_does_not_label_is_not_taught_as_background():
    from cacscore.training.networks.calcium_samples import allowed_classes

    allowed = allowed_classes(frozenset(VESSELS))
    assert np.flatnonzero(allowed[0]).tolist() == [0, 5, 6, 7]
    assert np.flatnonzero(allowed[Label.LM_LAD]).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["locator.onnx", "calcium.safetensors", "absent.onnx"])
def test_another_kind_of_file_is_not_a_model(heart_file, name):
    with refused("bad-model"):
        cacscore.score(heart_file, model=MODELS / name)
