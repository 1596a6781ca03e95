from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops
from sklearn.metrics import mutual_info_score
from sklearn.svm import SVC

from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.methods.kurkure import texture
from cacscore.methods.kurkure.features import GROUPS, describe, find_candidates
from cacscore.methods.kurkure.heart_region import _cheapest_paths, find_heart_region
from cacscore.methods.kurkure.model import KurkureModel, Stage, Svm
from cacscore.methods.kurkure.shape import object_features
from cacscore.methods.kurkure.statistics import first_order, quantise
from cacscore.methods.stored import model_file
from cacscore.scan import as_hu
from cacscore.scoring.convention import Convention
from cacscore.scoring.regions import volume_regions
from cacscore.training.examples import Examples
from cacscore.training.kurkure.mrmr import mutual_information, rank_features
from cacscore.training.kurkure.train import CLASSIFIERS, Trainer
from tests.support.data import as_scan, axial_grid
from tests.support.hearts import template

RNG = np.random.default_rng(0)
IMAGE = RNG.normal(50, 90, (1, 30, 32)).astype(np.float32)


def pixels_of(mask):
    return texture.PixelSets(np.flatnonzero(mask), 1, mask.shape)


def block():
    mask = np.zeros(IMAGE.shape, bool)
    mask[0, 10:17, 11:20] = True
    return mask


def test_laws_energy_equals_filtering_the_whole_image():
    kernel = np.outer((1, 4, 6, 4, 1), (-1, -2, 0, 2, 1))
    response = sum(np.abs(ndimage.correlate(IMAGE[0], each)) for each in (kernel, kernel.T)) / 2
    expected = np.log1p(ndimage.uniform_filter(response, 3))[block()[0]]
    pixels = np.flatnonzero(block())
    np.testing.assert_allclose(
        texture.LawsEnergies(IMAGE, pixels).at(pixels)["LE"], expected, rtol=1e-4
    )


@pytest.mark.parametrize("angle", [0, 45, 90, 135])
def test_co_occurrence_equals_scikit_image(angle):
    levels = quantise(IMAGE[0, 10:17, 11:20], (-200, 200), 16).astype(np.uint8)
    matrix = graycomatrix(levels, [1], [np.radians(angle)], 16, symmetric=True, normed=True)
    found = texture.co_occurrence(IMAGE, pixels_of(block()), (-200, 200))
    for ours, theirs in {
        "contrast": "contrast",
        "correlation": "correlation",
        "energy": "ASM",
        "homogeneity": "homogeneity",
    }.items():
        assert found[f"{ours}{angle}"] == pytest.approx(graycoprops(matrix, theirs)[0])


def test_the_ribbon_surrounds_the_candidate():
    inside = pixels_of(block())
    ribbon = np.isin(np.arange(IMAGE.size), inside.grown(4).without(inside).keys).reshape(
        IMAGE.shape
    )
    distance = ndimage.distance_transform_edt(~block())
    assert ribbon[(distance > 0) & (distance <= 4)].all()
    assert not ribbon[(distance == 0) | (distance > 4.5)].any()


def test_first_order_statistics_equal_scipy():
    values = RNG.gamma(2, 1, 200)
    found = first_order(np.arange(200) % 2, values, 2, (0, 16))
    own = values[1::2]
    entropy = stats.entropy(np.bincount(own.astype(int)), base=2)
    expected = [own.mean(), own.std(), stats.skew(own), stats.kurtosis(own, fisher=False), entropy]
    assert [each[1] for each in found.values()] == pytest.approx(expected)


def test_shape_equals_scikit_image():
    y, x = np.mgrid[-20:21, -20:21]
    mask = ((x + y) / 22) ** 2 + ((x - y) / 10) ** 2 < 1
    regions = volume_regions(mask[None])
    found = object_features(
        regions, np.full(mask.sum(), 150.0), axial_grid((1, 41, 41), (3, 1, 1)), 200
    )
    (expected,) = regionprops(mask.astype(int))
    assert np.exp(found["major_axis"]) == pytest.approx(expected.axis_major_length, rel=0.01)
    assert found["eccentricity"] == pytest.approx(expected.eccentricity, rel=0.01)
    assert 2 * found["equivalent_radius"] == pytest.approx(expected.equivalent_diameter_area)


def test_dynamic_programming_finds_the_cheapest_path():
    costs = RNG.random((1, 6, 5))

    def cost(path):
        steps = np.abs(np.diff(path))
        return costs[0, path, range(5)].sum() + 0.1 * steps.sum() if steps.max() <= 2 else np.inf

    assert tuple(_cheapest_paths(costs)[0]) == min(product(range(6), repeat=5), key=cost)


def test_the_heart_region_holds_the_arteries_in_a_small_and_a_large_field(heart_scan):
    scan = heart_scan[0]
    wide = np.pad(scan.hu, ((20, 9), (90, 30), (40, 120)), constant_values=-1000)
    for view in (
        scan,
        as_scan(wide, scan.grid.regridded(wide.shape, first=(-20, -90, -40), step=1)),
    ):
        points = view.grid.map_patient_to_indices(template().tracing.coronary_points)
        region = find_heart_region(Search(view, Convention()))
        assert region.holds(points, view.grid).all()
        assert np.abs(region.unit_position(points) - 0.5).max() < 0.55


def test_every_feature_group_is_computed(heart_scan):
    search = Search(heart_scan[0], Convention())
    region = find_heart_region(search)
    features = describe(
        search, region, find_candidates(search, region), GROUPS, (-400, 200)
    ).features
    sizes = [sum(name.startswith(group) for name in features) for group in GROUPS]
    assert sizes == [3, 3, 14, 86, 86, 100, 20]
    assert all(np.isfinite(values).all() for values in features.values())


def test_mutual_information_equals_scikit_learn():
    binned = RNG.integers(8, size=(300, 3))
    other = (binned[:, 0] + RNG.integers(2, size=300)) % 8
    expected = [mutual_info_score(column, other) for column in binned.T]
    assert mutual_information(binned, other) == pytest.approx(expected)


def test_mrmr_passes_over_a_copy_of_the_best_feature():
    strong, weak, noise = RNG.normal(size=(3, 3000))
    rows = np.column_stack([noise, strong, strong + 0.01 * noise, weak])
    ranked = rank_features(rows, strong + 0.6 * weak > 0, 2)
    assert ranked in ([1, 3], [2, 3])


def test_a_stored_svm_decides_as_scikit_learn_does():
    rows = RNG.normal(size=(80, 3))
    fitted = SVC(gamma=0.4).fit(rows, rows[:, 0] > rows[:, 1] ** 2)
    svm = Svm(
        support_vectors=fitted.support_vectors_,
        coefficients=fitted.dual_coef_[0],
        intercept=fitted.intercept_[0],
        gamma=0.4,
        weight=1,
    )
    assert svm.margins(rows) == pytest.approx(fitted.decision_function(rows))


@pytest.mark.parametrize(
    ("margins", "weights", "passes"),
    [
        ((1, 1, 1, -9), (1, 1, 1, 1), True),
        ((1, 1, 1, -9), (1, 1, 1, 4), False),
        ((2, 2, -1, -1), (1, 1, 1, 1), True),
    ],
)
def test_voting(margins, weights, passes):
    members = [
        Svm(
            support_vectors=np.zeros((1, 1)),
            coefficients=np.zeros(1),
            intercept=margin,
            gamma=1,
            weight=weight,
        )
        for margin, weight in zip(margins, weights, strict=True)
    ]
    stage = Stage(features=("a",), means=np.zeros(1), sds=np.ones(1), members=tuple(members))
    assert stage.decide({"a": np.zeros(1)})[0] == passes


def test_all_of_l1_to_l8_train_and_survive_their_file(tmp_path):
    labels = np.tile([0, 0, 0, Label.LAD, Label.RCA, Label.ASCENDING_AORTA], 30)
    features = {
        f"F2.{axis}": RNG.normal(4.0 * (labels == label), 0.5)
        for axis, label in zip("zyx", (2, 4, 5), strict=True)
    }
    trainer = Trainer(Examples(features, labels, np.arange(180) // 30), "S2", (-400, 200), 0)
    for name, design in CLASSIFIERS.items():
        stored = model_file("kurkure", tmp_path / name)
        stored.save(trainer.train(name))
        model, _ = stored.load(KurkureModel)
        assert [len(stage.members) for stage in model.stages] == [design.members] * (
            1 + design.two_stages
        )
        assert (model.stages[0].members[0].weight != 1) == design.weighted
        assert np.mean(model.decide(features)[0] == np.isin(labels, (2, 4))) > 0.97
    assert model.name_vessels(np.array([[4.0, 0, 0], [0, 4, 0]])).tolist() == [Label.LAD, Label.RCA]


def test_the_heart_region_is_the_same_at_a_lower_voltage(heart_scan):
    scan = heart_scan[0]
    brighter = replace(scan, hu=as_hu(scan.hu + np.maximum(scan.hu - 50, 0) * 0.6))
    at_120, at_80 = (
        find_heart_region(Search(each, Convention(threshold_hu=hu))).bones.sum()
        for each, hu in ((scan, 130), (brighter, 178))
    )
    assert at_80 == pytest.approx(at_120, rel=0.02)
