import numpy as np
import pytest
from scipy import ndimage
from sklearn.neighbors import KNeighborsClassifier

import cacscore
from cacscore.datasets.layouts import find_cases
from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.methods.shahzad.atlas import place_atlases
from cacscore.methods.shahzad.derivatives import ORDERS, SCALE_UNIT_MM, derivatives_at
from cacscore.methods.shahzad.features import PAPER_FEATURES, describe, find_candidates
from cacscore.methods.shahzad.model import Classifier, ShahzadModel
from cacscore.methods.shahzad.registration import HeartImage, cube_points_mm, register, to_indices
from cacscore.methods.stored import model_file
from cacscore.scoring.convention import Convention
from cacscore.simulation.calcium import plaque
from cacscore.training.shahzad.selection import Designer
from cacscore.training.shahzad.train import train_shahzad
from tests.support.data import axial_grid, save_scan
from tests.support.hearts import make_heart, template

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    return model_file("shahzad").load(ShahzadModel)[0]


@pytest.fixture(scope="module")
def placement(heart_scan, model):
    return place_atlases(heart_scan[0], model.atlases)


@pytest.mark.parametrize("scale", [2, 4])
def test_derivatives_equal_filtering_the_whole_image(scale):
    grid = axial_grid((60, 70, 70), (1.5, 0.3, 0.3))
    hu = ndimage.gaussian_filter(RNG.normal(0, 9000, grid.shape), 4).astype(np.float32)
    voxels = RNG.integers(22, 38, (20, 3))
    for name, found in derivatives_at(hu, grid, voxels, scale).items():
        filtered = ndimage.gaussian_filter(
            hu, scale * SCALE_UNIT_MM / grid.spacing_mm, ORDERS[name], truncate=6
        )
        expected = filtered[*voxels.T] / np.prod(grid.spacing_mm ** ORDERS[name])
        np.testing.assert_allclose(found, expected, atol=0.15 * np.abs(expected).max())


def test_there_are_62_features_and_the_papers_21_are_among_them(heart_scan, placement):
    search = Search(heart_scan[0], Convention())
    features = describe(search, placement, find_candidates(search, placement).objects, (-400, 200))
    assert len(features) == 62
    assert len(set(PAPER_FEATURES) & set(features)) == 21


def test_the_atlas_knows_each_artery_and_puts_the_origin_between_the_ostia(heart_scan, placement):
    lines = {vessel: branches[0] for vessel, branches in template().tracing.coronaries.items()}
    to_voxels = heart_scan[0].grid.map_patient_to_indices
    for artery, vessel in enumerate((Label.LAD, Label.LCX, Label.RCA)):
        densities, _ = placement.locate(to_voxels(lines[vessel][15:]))
        assert np.mean(densities.argmax(axis=1) == artery) > 0.95
    _, position_mm = placement.locate(to_voxels((lines[Label.LM][:1] + lines[Label.RCA][:1]) / 2))
    assert np.linalg.norm(position_mm) < 6


def test_registration_recovers_a_warp_across_contrast(model):
    fixed, points_mm = model.atlases[0].image, cube_points_mm().reshape(-1, 3)

    def to_fixed(points_mm):
        return points_mm * 1.05 + (4, -5, 3) + 3 * np.sin(points_mm[:, ::-1] / 30)

    hu, known = (
        ndimage.map_coordinates(
            each.astype(float), to_indices(to_fixed(points_mm)).T, order=1
        ).reshape(fixed.hu.shape)
        for each in (fixed.hu, fixed.known)
    )
    warp = register(fixed, HeartImage(np.where(hu > 0, 4 * hu, hu), known > 0.99))
    on_arteries = points_mm[model.atlases[0].densities.max(axis=0).ravel() > 0.3]
    assert np.linalg.norm(to_fixed(warp.apply(on_arteries)) - on_arteries, axis=1).mean() < 2.5
    np.testing.assert_allclose(warp.undo(warp.apply(on_arteries)), on_arteries, atol=0.1)


def test_confidence_equals_scikit_learns_nearest_neighbours():
    rows, points = RNG.normal(size=(2, 200, 2)).astype(np.float32)
    coronary = rows[:, 0] > RNG.normal(size=200)
    classifier = Classifier(
        increment_mm=3,
        features=("a", "b"),
        neighbours=9,
        means=np.zeros(2),
        sds=np.ones(2),
        rows=rows,
        coronary=coronary,
    )
    expected = KNeighborsClassifier(9).fit(rows, coronary).predict_proba(points)[:, 1]
    assert classifier.confidence({"a": points[:, 0], "b": points[:, 1]}) == pytest.approx(expected)


def test_selection_finds_the_features_that_matter_in_both_directions():
    rows = RNG.normal(size=(400, 8))
    designer = Designer(rows, rows[:, 2] + rows[:, 5] > 0, np.arange(400) // 40)
    assert designer.forward() == designer.backward() == [2, 5]
    assert designer.design()[1] in range(1, 16, 2)


@pytest.mark.parametrize(("increment_mm", "expected"), [(1.5, 1.5), (2.0, 1.5), (2.5, 3), (5, 3)])
def test_the_classifier_follows_the_slice_spacing(model, increment_mm, expected):
    assert model.classifier_for(increment_mm).increment_mm == expected


def test_an_artery_above_the_size_limit_does_not_vanish(tmp_path):
    lad = template().tracing.coronaries[Label.LAD][0]
    radii = RNG.permutation([2.2, 3.6] * 7)
    lumps = [
        plaque(RNG, lad[[4 + 4 * n]], Label.LAD, radius_mm=radius + 0.5, density_hu=900)
        for n, radius in enumerate(radii)
    ]
    result = cacscore.score(save_scan(make_heart(lumps)[0], tmp_path / "ct.nii"), method="shahzad")
    largest = max(result.lesions, key=lambda lesion: lesion.volume_mm3)
    assert largest.volume_mm3 > 1500
    assert "part of an object above 1500 mm3" in largest.doubts


def test_training_builds_atlases_and_both_classifiers(
    tmp_path, synthetic_data, heart_file, heart_result
):
    train_shahzad(
        find_cases(synthetic_data), tmp_path / "model", features="paper", atlas_count=1, seed=0
    )
    trained, _ = model_file("shahzad", tmp_path / "model").load(ShahzadModel)
    assert len(trained.atlases) == 1
    assert [(each.increment_mm, each.neighbours) for each in trained.classifiers] == [
        (3, 9),
        (1.5, 9),
    ]
    result = cacscore.score(heart_file, method="shahzad", model=tmp_path / "model")
    assert result.vessels["RCA"] == heart_result.vessels["RCA"]
