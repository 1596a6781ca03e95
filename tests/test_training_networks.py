"""The training code runs, learns, and writes models that scoring can use."""

import numpy as np
import pytest
from scipy.special import softmax

import cacscore
from cacscore.datasets.layouts import find_cases
from cacscore.inference import load_network
from cacscore.labels import VESSELS, Label
from cacscore.methods.network.close_ups import CORONARY_ODDS, MEASURES
from cacscore.methods.network.crop import crop_grid, resample_hu
from cacscore.methods.network.first_look import logits_at
from cacscore.model_files import MODELS
from tests.support.data import ROOT, as_scan, cli, refused
from tests.support.hearts import save_data_set

torch = pytest.importorskip("torch", reason="Needs the train extra")
FORMAT_2, FORMAT_3 = (ROOT / "tests" / "released" / n / "calcium.onnx" for n in "23")


@pytest.fixture(scope="module")
def one_scan(tmp_path_factory):
    return save_data_set(tmp_path_factory.mktemp("data"), 1)


@pytest.fixture(autouse=True)
def quick_exports(monkeypatch):
    """Measuring the 8-bit ranges on every crop is left to the test of the command."""
    monkeypatch.setattr("cacscore.training.networks.train._CALIBRATION_CROPS", 4)


def test_a_fine_tuned_network_scores_a_scan(tmp_path, one_scan, heart_file, heart_result):
    done = cli("train", one_scan, "-o", tmp_path / "model.onnx", "--steps", 2)
    assert done.returncode == 0, done.stderr
    assert "step 2 of 2" in done.stderr
    result = cacscore.score(heart_file, model=tmp_path / "model.onnx")
    assert result.provenance.model_hash != heart_result.provenance.model_hash
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.1)
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "model.safetensors"}
    assert b"cacscore/training" not in (tmp_path / "model.onnx").read_bytes()


def test_a_kept_share_of_the_starting_weights(tmp_path, one_scan, monkeypatch):
    from cacscore.training.networks import train

    for slow_export in ("_exported", "write_calcium_model"):
        monkeypatch.setattr(train, slow_export, lambda *given: None)
    changes = []
    for keep in (0, 0.25):
        out = tmp_path / f"{len(changes)}.onnx"
        train.train_network(find_cases(one_scan), out, steps=1, rate=1e-2, keep=keep)
        changes.append((first_look_of(out).head.weight - first_look_of().head.weight).detach())
    assert changes[0].abs().max() > 1e-3
    np.testing.assert_allclose(changes[1], 0.75 * changes[0], atol=1e-4)


def test_locator_training_is_seeded(tmp_path, one_scan):
    from cacscore.training.networks.train import train_heart_locator

    for name in "ab":
        train_heart_locator(find_cases(one_scan), tmp_path / f"{name}.onnx", steps=2, seed=3)
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert load_network("locator", tmp_path / "a.onnx").sha256 != load_network("locator").sha256


def first_look_of(model=None):
    from cacscore.training.networks.weights import load_looks

    return load_looks(model)[0]


def logits_of(network, hu):
    from cacscore.training.networks.calcium_network import CALCIUM_LOG_ODDS

    with torch.no_grad():
        logits = network(torch.from_numpy(hu)[None, None])[1][0].numpy()
    logits[0] -= CALCIUM_LOG_ODDS
    return logits


def exported_logits(model, hu):
    wanted = np.ones(hu[:, ::2, ::2].shape, bool)
    return logits_at(load_network("calcium", model), hu, wanted).T.reshape(-1, *wanted.shape)


def assert_8_bits_change_little(model, scan):
    hu = resample_hu(scan.hu, scan.grid, crop_grid(scan.grid, scan.grid.box))
    exact = softmax(logits_of(first_look_of(model), hu), axis=0)
    rounded = softmax(exported_logits(model, hu), axis=0)
    on_calcium = (exact[0] < 0.9) & (hu[:, ::2, ::2] >= 130)
    assert on_calcium.sum() > 20
    assert np.abs(exact - rounded)[:, on_calcium].max() < 0.08


@pytest.mark.parametrize("shape", [(1, 4, 4), (8, 32, 32), (11, 44, 52), (37, 20, 68)])
@pytest.mark.parametrize("share", [0, 0.02, 1])
def test_decoding_only_the_wanted_cells_gives_the_numbers_of_the_whole(shape, share):
    rng = np.random.default_rng(0)
    hu = rng.normal(40, 150, shape).astype(np.float32)
    wanted = rng.random(hu[:, ::2, ::2].shape) < share
    wanted[-1, 0, -1] = True
    found, *whole = (
        logits_at(load_network("calcium", model), hu, wanted)
        for model in (None, FORMAT_2, FORMAT_3)
    )
    np.testing.assert_allclose([found, found], whole, atol=1e-4)


def test_the_exported_form_has_every_feature_and_layer(tmp_path):
    from cacscore.training.networks.export import write_calcium_model
    from cacscore.training.networks.scoring_form import measure_steps, scoring_form
    from cacscore.training.networks.weights import load_looks

    network, second_look = load_looks(None)
    with torch.no_grad():  # The shipped weights ignore the peak.
        network.encoder[0][0][0].weight[:, 3] = network.encoder[0][0][0].weight[:, 0]
    hu = np.random.default_rng(0).normal(40, 250, (11, 44, 52)).astype(np.float32)
    model = scoring_form(network, measure_steps(network, [hu]))
    write_calcium_model(model, second_look, tmp_path / "model.onnx")
    exact = logits_of(network, hu)
    rounding = np.abs(exported_logits(tmp_path / "model.onnx", hu) - exact).mean()
    assert rounding < 0.1 < np.abs(logits_of(first_look_of(), hu) - exact).mean() / 3


def test_a_model_of_format_3_scores_as_the_shipped_one(heart_file, heart_result):
    assert cacscore.score(heart_file, model=FORMAT_3).lesions == heart_result.lesions


def test_the_shipped_model_has_its_weights(heart_scan):
    from cacscore.training.networks.weights import load_looks

    assert_8_bits_change_little(None, heart_scan[0])
    measures = np.random.default_rng(0).normal(0, 1, (7, MEASURES)).astype(np.float32)
    with torch.no_grad():
        exact = load_looks(None)[1](torch.from_numpy(measures))
    exported = load_network("calcium").second_look.run_batch(measures=measures)
    np.testing.assert_allclose(exported, exact, rtol=1e-3, atol=1e-3)


def test_models_of_format_2_still_score_and_train(
    tmp_path, one_scan, heart_scan, heart_file, heart_result
):
    from cacscore.training.networks.train import train_network

    out = tmp_path / "tuned.onnx"
    train_network(find_cases(one_scan), out, steps=1, start=FORMAT_2)
    assert_8_bits_change_little(out, heart_scan[0])
    for model in (FORMAT_2, out):
        total = cacscore.score(heart_file, model=model).total
        assert total.agatston == pytest.approx(heart_result.total.agatston, rel=0.05)


def second_look_samples(coronary_share):
    from cacscore.training.networks.second_look_samples import SecondLookSamples

    rng = np.random.default_rng(0)
    measures = rng.normal(0, 1, (600, MEASURES)).astype(np.float32)
    truths = measures[:, -1] > np.quantile(measures[:, -1], 1 - coronary_share)
    return SecondLookSamples(measures, truths, np.ones(600))


def test_a_second_look_learns_what_the_first_did_not_know():
    from cacscore.training.networks.second_look import SecondLook, fit_second_look

    samples = second_look_samples(0.5)
    measures = torch.from_numpy(samples.measures)
    torch.manual_seed(0)
    assert not SecondLook().eval()(measures).any()
    log_odds = measures[:, CORONARY_ODDS] + fit_second_look([samples])(measures)
    assert np.mean((log_odds > 0).numpy() == samples.truths) > 0.95


@pytest.mark.parametrize("coronary_share", [0, 0.1, 0.9])
def test_a_second_look_needs_samples_of_both_kinds(coronary_share):
    from cacscore.training.networks.second_look import fit_second_look

    with refused("bad-dataset", "100 of each"):
        fit_second_look([second_look_samples(coronary_share)])


def test_a_second_look_is_trained_on_an_unchanged_first(
    tmp_path, one_scan, heart_file, heart_result
):
    out = tmp_path / "model.onnx"
    command = ["train", one_scan, "-o", out, "--method", "second-look", "--scans", 30]
    done = cli(*command)  # It would put the shipped U-Net in the place of the user's.
    assert (done.returncode, "needs --start" in done.stderr) == (2, True)
    done = cli(*command, "--start", MODELS / "calcium.onnx")
    assert done.returncode == 0, done.stderr
    assert torch.equal(first_look_of(out).head.weight, first_look_of().head.weight)
    hu = np.random.default_rng(0).normal(40, 150, (8, 32, 32)).astype(np.float32)
    np.testing.assert_array_equal(exported_logits(out, hu), exported_logits(None, hu))
    measures = np.zeros((1, MEASURES), np.float32)
    assert load_network("calcium", out).second_look.run_batch(measures=measures).any()
    total = cacscore.score(heart_file, model=out).total
    assert total.agatston == pytest.approx(heart_result.total.agatston, rel=0.1)


def test_a_broken_run_leaves_both_looks(tmp_path, one_scan, monkeypatch):
    from cacscore.training.networks import train
    from cacscore.training.networks.weights import load_looks

    monkeypatch.setattr(train, "_exported", lambda *given: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train.train_network(find_cases(one_scan), tmp_path / "model.onnx", steps=1)
    kept, shipped = map(load_looks, (tmp_path / "model.partial.safetensors", None))
    assert not torch.equal(kept[0].head.weight, shipped[0].head.weight)
    assert torch.equal(kept[1][-2].weight, shipped[1][-2].weight)


def test_models_of_format_1_still_score_and_train(
    shared, tmp_path, one_scan, heart_file, heart_result, monkeypatch
):
    import onnx
    import safetensors.torch

    from cacscore.training.networks import train
    from cacscore.training.networks.calcium_network import CALCIUM_LOG_ODDS, ZONES
    from cacscore.training.networks.weights import load_looks

    model = onnx.load(shared / "starter" / "starter.onnx")
    onnx.helper.set_model_props(model, {"cacscore_format": "calcium/1"})
    onnx.save(model, tmp_path / "old.onnx")
    result = cacscore.score(heart_file, model=tmp_path / "old.onnx")
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.05)

    network, stem = first_look_of(FORMAT_2), "encoder.0.0.0.weight"
    weights = network.state_dict() | {stem: network.state_dict()[stem][:, :3].clone()}
    weights["head.bias"][ZONES] -= CALCIUM_LOG_ODDS
    safetensors.torch.save_file(weights, tmp_path / "old.safetensors")
    old = first_look_of(tmp_path / "old.onnx")
    hu = np.random.default_rng(0).normal(40, 150, (8, 32, 32)).astype(np.float32)
    np.testing.assert_allclose(
        logits_of(old, hu), logits_of(first_look_of(FORMAT_2), np.minimum(hu, 200)), atol=1e-4
    )
    monkeypatch.setattr(train, "train_second_look", lambda *given, **options: load_looks(None)[1])
    train.train_only_second_look(
        find_cases(one_scan), tmp_path / "new.onnx", scans=1, seed=0, start=tmp_path / "old.onnx"
    )
    result = cacscore.score(heart_file, model=tmp_path / "new.onnx")
    assert result.total.agatston == pytest.approx(heart_result.total.agatston, rel=0.1)


def test_samples_put_each_label_on_bright_pixels_and_in_its_zone(one_scan):
    from cacscore.training.networks.calcium_cases import HEART_ZONE, prepare
    from cacscore.training.networks.calcium_samples import draw_sample

    case, in_zone, pixels_hu = prepare(find_cases(one_scan)[0]), [], []
    for seed in range(6):
        sample = draw_sample(np.random.default_rng(seed), case, (32, 160, 160))
        for vessel in (Label.LAD, Label.RCA):
            indices = sample.indices[sample.allowed[:, vessel] & ~sample.allowed[:, 0]]
            in_zone += list(sample.zones[*np.rint(indices).astype(int).T] == HEART_ZONE + vessel)
            pixels_hu += list(
                sample.hu[*np.rint(indices * (1, 2, 2) + (0, 0.5, 0.5)).astype(int).T]
            )
    assert np.mean(in_zone) > 0.7
    assert np.percentile(pixels_hu, 10) > 95  # Candidates begin at 108 HU, and blood has 40.


def test_batches_come_from_the_latest_samples_and_repeat_none():
    from cacscore.training.networks.calcium import replayed

    batches = replayed(iter(range(1000)), size=4, fresh=1, kept=10, seed=0)
    for step, batch in zip(range(50), batches, strict=False):
        assert len(set(batch)) == 4
        assert set(batch) <= set(range(step + 4 - 10, step + 4))
    afresh = replayed(iter(range(6)), size=2, fresh=2, kept=2, seed=0)
    assert [sorted(next(afresh)) for _ in range(3)] == [[0, 1], [2, 3], [4, 5]]


def test_the_faint_rim_of_a_lesion_is_not_taught_as_background():
    from cacscore.training.networks.faint_calcium import with_faint_calcium

    hu = np.full((3, 60, 60), 40)
    hu[1, 10:18, 10:18] = hu[1, 40:48, 40:48] = 120
    hu[1, 13:15, 13:15] = 300
    scan, values = as_scan(hu), (hu > 130) * np.uint8(Label.LAD)
    grown = with_faint_calcium(values, scan.hu, scan.grid, 15, None)
    assert (grown[1, 11:17, 11:17] == Label.LAD).all()
    assert not grown[:, 20:].any()
    in_noise = with_faint_calcium(values, scan.hu, scan.grid, 60, None)
    assert in_noise[1, 11, 11] == 0


def test_every_simulated_branch_and_stent_is_taught_as_one_artery(one_scan):
    from cacscore.training.networks.calcium_cases import prepare
    from cacscore.training.networks.hardships import draw_solids

    sites, rng = prepare(find_cases(one_scan)[0]).sites, np.random.default_rng(0)
    labels = {solid.label for _ in range(40) for solid in draw_solids(rng, sites)}
    assert labels >= {None, Label.LAD, Label.RCA}
    assert not labels & {Label.CORONARY, Label.HARDWARE}


def test_what_a_data_set_does_not_label_is_not_taught_as_background():
    from cacscore.training.networks.calcium_cases import allowed_classes

    allowed = allowed_classes(frozenset(VESSELS))
    assert np.flatnonzero(allowed[0]).tolist() == [0, 5, 6, 7]
    assert np.flatnonzero(allowed[Label.LM_LAD]).tolist() == [1, 2]


@pytest.mark.parametrize("name", ["locator.onnx", "calcium.safetensors", "absent.onnx"])
def test_another_kind_of_file_is_not_a_model(heart_file, name):
    with refused("bad-model"):
        cacscore.score(heart_file, model=MODELS / name)


def test_no_steps_export_the_weights_as_they_are(tmp_path, one_scan, heart_file, heart_result):
    from cacscore.training.networks.train import train_network

    out, cases = tmp_path / "same.onnx", find_cases(one_scan)
    train_network(cases, out, steps=0)
    weights = (path.with_suffix(".safetensors").read_bytes() for path in (out, MODELS / "calcium"))
    assert len(set(weights)) == 1
    assert cacscore.score(heart_file, model=out).vessels == heart_result.vessels


def test_a_run_that_diverges_says_so():
    from cacscore.training.networks.fitting import fit

    layer = torch.nn.Linear(1, 1)
    with pytest.raises(cacscore.UsageError, match="diverged by step 3"):
        fit(layer, lambda: layer.bias.sum() / 0, steps=3, rate=1)


@pytest.mark.parametrize(
    ("version", "shape", "peak_hu"), [(1, (8, 32, 32), 200), (2, (8, 28, 32), 900)]
)
def test_a_model_of_format_1_gets_the_crop_and_window_that_it_learnt(version, shape, peak_hu):
    scan = as_scan(np.full((8, 40, 48), 900))
    hu = resample_hu(scan.hu, scan.grid, crop_grid(scan.grid, scan.grid.box, version), version)
    assert (hu.shape, hu.max()) == (shape, pytest.approx(peak_hu))
