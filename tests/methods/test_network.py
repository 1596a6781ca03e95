"""How the network's probabilities become labels, with a stand-in for the network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.special import softmax

import cacscore
from cacscore.labels import Label
from cacscore.methods.network import method
from cacscore.model_files import MODELS
from cacscore.review.selection import Selection, selected_voxels
from cacscore.review.session import Session
from cacscore.review.view import describe
from tests.support.data import save_array


@given(seed=st.integers(0, 999))
def test_probabilities_are_interpolated_linearly_up_to_the_edges(seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 2, (8, 3, 5, 4)).astype(np.float32)
    last = np.array([[2], [4], [3]])
    indices = np.hstack([rng.random((3, 20)) * last, last, 0 * last])
    expected = [map_coordinates(each, indices, order=1) for each in softmax(logits, axis=0)]
    np.testing.assert_allclose(method._sample_softmax(logits, indices).T, expected, atol=1e-5)


def believe(monkeypatch, truth, **chances):
    by_label = np.tile(np.eye(8)[0], (len(Label) + 1, 1))
    for name, chance in chances.items():
        by_label[Label[name], [0, Label[name]]] = 1 - chance, chance
    monkeypatch.setattr(
        method, "_probabilities", lambda *given: by_label[truth.values[*given[-1].T]]
    )


@pytest.fixture
def unsure_of_the_rca(monkeypatch, heart_scan):
    believe(monkeypatch, heart_scan[1], RCA=0.4)


@pytest.mark.parametrize(("lad", "counted"), [(0.7, set()), (0.9, {"LAD", "RCA"})])
def test_faint_lesions_count_only_beside_a_sure_one(
    monkeypatch, heart_scan, heart_file, lad, counted
):
    believe(monkeypatch, heart_scan[1], LAD=lad, RCA=0.6)
    result = cacscore.score(heart_file)
    assert {lesion.location for lesion in result.lesions} == counted
    assert {each.location for each in result.review.possible_lesions} == {"LAD", "RCA"} - counted


@pytest.mark.usefixtures("unsure_of_the_rca")
def test_a_zero_with_near_misses_does_not_look_normal(tmp_path, heart_file, heart_result):
    result = cacscore.score(heart_file, tmp_path)
    possible, rca = result.review.possible_lesions, heart_result.vessels["RCA"]
    assert result.total.agatston == 0
    assert [(each.location, each.confidence) for each in possible] == [
        ("RCA", 0.4)
    ] * rca.lesion_count
    assert sum(each.volume_mm3 for each in possible) == pytest.approx(rca.volume_mm3, rel=0.05)
    assert "Possible lesions, not counted" in (tmp_path / "report.html").read_text()
    again = cacscore.score(heart_file, mask=tmp_path / "calcium.nii.gz")
    assert again.review.possible_lesions == possible


@pytest.mark.usefixtures("unsure_of_the_rca")
def test_a_reviewer_can_visit_and_count_a_possible_lesion(tmp_path, heart_file):
    first, *others = cacscore.score(heart_file, tmp_path).review.possible_lesions
    session = Session(tmp_path)
    z, *point = describe(session)["lesions"][0]["voxel"]
    voxels = selected_voxels(session.scored, Selection(slice=z, point=tuple(point)))
    session.edit(voxels, Label.RCA, None, "Tester")
    assert session.scored.result.total.volume_mm3 == pytest.approx(first.volume_mm3)
    assert list(session.scored.result.review.possible_lesions) == others
    session.save("Tester")
    assert "Possible" not in " ".join(cacscore.read_result(tmp_path / "result.json").warnings)


@pytest.mark.parametrize(("added_hu", "name"), [(0, "calcium"), (55, "calcium-noisy")])
def test_the_noise_in_the_blood_chooses_the_network(tmp_path, heart_scan, added_hu, name):
    scan = heart_scan[0]
    noise = np.random.default_rng(0).normal(0, added_hu, scan.hu.shape)
    path = save_array(np.int16(scan.hu + noise), scan.grid, tmp_path / "ct.nii")
    chosen = cacscore.score(path).lesions
    same = {
        each.stem
        for each in MODELS.glob("calcium*.onnx")
        if cacscore.score(path, model=each).lesions == chosen
    }
    assert same == {name}
