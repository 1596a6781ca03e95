"""The training code runs, learns, and writes models that scoring can use."""

import numpy as np
import pytest
from scipy.special import softmax

import cacscore
from cacscore.datasets.layouts import find_cases
from cacscore.inference import load_network
from cacscore.labels import VESSELS, Label
from cacscore.methods.network.crop import crop_grid, resample_hu
from cacscore.model_files import MODELS
from tests.support.data import cli, refused

torch = pytest.importorskip("torch", reason="Needs the train extra")


def test_a_fine_tuned_network_scores_a_scan(tmp_path, synthetic_data, heart_file, heart_result):
    done = cli("train", synthetic_data, "-o", tmp_path / "model.onnx", "--steps", 2)
    assert done.returncode == 0, done.stderr
    assert "step 2 of 2" in done.stderr
    result = cacscore.score(heart_file, model=tmp_path / "model.onnx")
    assert result.provenance.model_hash != heart_result.provenance.model_hash
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.1)
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "model.safetensors"}
    assert b"cacscore/training" not in (tmp_path / "model.onnx").read_bytes()


def test_locator_training_is_seeded(tmp_path, synthetic_data):
    from cacscore.training.networks.train import train_heart_locator

    for name in "ab":
        train_heart_locator(
            find_cases(synthetic_data)[:1], tmp_path / f"{name}.onnx", steps=2, seed=3
        )
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert load_network("locator", tmp_path / "a.onnx").sha256 != load_network("locator").sha256


def shipped_weights(name="calcium"):
    from cacscore.training.networks.train import load_weights
    from cacscore.training.networks.unet import CalciumNetwork

    network = CalciumNetwork().eval()
    load_weights(network, MODELS / f"{name}.safetensors")
    return network


def logits_of(network, hu):
    from cacscore.training.networks.export import CALCIUM_LOG_ODDS

    with torch.no_grad():
        logits = network(torch.from_numpy(hu)[None, None])[1][0].numpy()
    logits[0] -= CALCIUM_LOG_ODDS
    return logits


def test_the_exported_form_is_the_same_network_at_any_size():
    from cacscore.training.networks.export import CalciumForScoring

    hu = np.random.default_rng(0).normal(40, 150, (11, 44, 52)).astype(np.float32)
    with torch.no_grad():
        exported = CalciumForScoring(shipped_weights())(torch.from_numpy(hu)[None, None])[0]
    np.testing.assert_allclose(exported, logits_of(shipped_weights(), hu), atol=1e-3)


@pytest.mark.parametrize("name", ["calcium", "calcium-noisy"])
def test_a_shipped_network_has_its_weights_and_8_bits_change_little(heart_scan, name):
    scan = heart_scan[0]
    hu = resample_hu(scan.hu, scan.grid, crop_grid(scan.grid, scan.grid.box))
    exact = softmax(logits_of(shipped_weights(name), hu), axis=0)
    rounded = softmax(
        load_network("calcium", MODELS / f"{name}.onnx").run(["calcium"], hu=hu)[0], axis=0
    )
    on_calcium = (exact[0] < 0.9) & (hu[:, ::2, ::2] >= 130)
    assert on_calcium.sum() > 20
    assert np.abs(exact - rounded)[:, on_calcium].max() < 0.08


def test_models_of_format_1_still_score_and_train(shared, tmp_path, heart_file, heart_result):
    import onnx
    import safetensors.torch

    from cacscore.training.networks.export import CALCIUM_LOG_ODDS
    from cacscore.training.networks.train import load_weights

    model = onnx.load(shared / "starter" / "starter.onnx")
    onnx.helper.set_model_props(model, {"cacscore_format": "calcium/1"})
    onnx.save(model, tmp_path / "old.onnx")
    result = cacscore.score(heart_file, model=tmp_path / "old.onnx")
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.05)

    network, stem = shipped_weights(), "encoder.0.0.0.weight"
    weights = network.state_dict() | {stem: network.state_dict()[stem][:, :3].clone()}
    weights["head.bias"][network.ZONES] -= CALCIUM_LOG_ODDS
    safetensors.torch.save_file(weights, tmp_path / "old.safetensors")
    load_weights(network, tmp_path / "old.safetensors")
    hu = np.random.default_rng(0).normal(40, 150, (8, 32, 32)).astype(np.float32)
    np.testing.assert_allclose(
        logits_of(network, hu), logits_of(shipped_weights(), np.minimum(hu, 200)), atol=1e-4
    )


def test_samples_put_each_label_on_bright_pixels_and_in_its_zone(synthetic_data):
    from cacscore.training.networks.calcium_cases import HEART_ZONE, prepare
    from cacscore.training.networks.calcium_samples import draw_sample

    case, in_zone, pixels_hu = prepare(find_cases(synthetic_data)[0]), [], []
    for seed in range(6):
        sample = draw_sample(np.random.default_rng(seed), case, (32, 160, 160))
        for vessel in (Label.LAD, Label.RCA):
            indices = sample.indices[sample.allowed[:, vessel] & ~sample.allowed[:, 0]]
            in_zone += list(sample.zones[*np.rint(indices).astype(int).T] == HEART_ZONE + vessel)
            pixels_hu += list(
                sample.hu[*np.rint(indices * (1, 2, 2) + (0, 0.5, 0.5)).astype(int).T]
            )
    assert np.mean(in_zone) > 0.7
    assert np.percentile(pixels_hu, 10) > 115


def test_what_a_data_set_does_not_label_is_not_taught_as_background():
    from cacscore.training.networks.calcium_cases import allowed_classes

    allowed = allowed_classes(frozenset(VESSELS))
    assert np.flatnonzero(allowed[0]).tolist() == [0, 5, 6, 7]
    assert np.flatnonzero(allowed[Label.LM_LAD]).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["locator.onnx", "calcium.safetensors", "absent.onnx"])
def test_another_kind_of_file_is_not_a_model(heart_file, name):
    with refused("bad-model"):
        cacscore.score(heart_file, model=MODELS / name)


def test_no_steps_export_the_weights_as_they_are(
    tmp_path, synthetic_data, heart_file, heart_result
):
    from cacscore.training.networks.train import train_network

    out, cases = tmp_path / "same.onnx", find_cases(synthetic_data)[:1]
    train_network(cases, out, steps=0, rate=None, seed=0, start=None, from_scratch=False)
    weights = (path.with_suffix(".safetensors").read_bytes() for path in (out, MODELS / "calcium"))
    assert len(set(weights)) == 1
    assert cacscore.score(heart_file, model=out).vessels == heart_result.vessels
