"""How the network's probabilities become labels, with a stand-in for the network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.special import softmax

import cacscore
from cacscore.anatomy.locator import locate_heart
from cacscore.labels import Label
from cacscore.methods.network import method
from cacscore.methods.network.first_look import _sample_softmax
from cacscore.methods.network.fused import with_coronary_parts_apart
from cacscore.morphology import erode
from cacscore.review.selection import Selection, selected_voxels
from cacscore.review.session import Session
from cacscore.review.view import describe
from cacscore.scoring.regions import Regions
from cacscore.simulation.calcium import plaque
from tests.support.data import axial_grid, save_scan
from tests.support.hearts import make_heart, template
from tests.support.pdf import pdf_text


@given(seed=st.integers(0, 999), on_slices=st.booleans(), count=st.integers(0, 40))
def test_probabilities_are_interpolated_linearly_up_to_the_edges(seed, on_slices, count):
    rng, shape = np.random.default_rng(seed), (3, 5, 4)
    logits = rng.normal(0, 2, (8, *shape)).astype(np.float32)
    logits[0, :, :3] += 30
    places = [np.array([0, *rng.uniform(0, size - 1, 4), size - 1]) for size in shape]
    places[0] = places[0].round(0 if on_slices else 4)
    voxels = rng.integers(0, 6, (count, 3))
    indices = [along[own] for along, own in zip(places, voxels.T, strict=True)]
    expected = [map_coordinates(each, indices, order=1) for each in softmax(logits, axis=0)]
    sampled = _sample_softmax(lambda wanted: logits[:, wanted].T, shape, places, voxels)
    np.testing.assert_allclose(sampled.T, expected, atol=1e-5)


def both(chances):
    return np.array([chances, chances])


def ignore_spots(monkeypatch):
    monkeypatch.setattr(method, "dense_in_heart", lambda *given: np.zeros(given[-1].count, bool))


def believe(monkeypatch, truth, spots=False, **chances):
    if not spots:
        ignore_spots(monkeypatch)
    by_label = np.tile(np.eye(8)[0], (len(Label) + 1, 1))
    for name, chance in chances.items():
        by_label[Label[name], [0, Label[name]]] = 1 - chance, chance
    monkeypatch.setattr(method, "first_look", lambda *given: by_label[truth.values[*given[-1].T]])
    monkeypatch.setattr(method, "second_look", lambda *given: both(given[-2]))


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


@pytest.mark.parametrize(
    ("rca", "doubtful", "possible"), [(0.82, 0, 0), (0.78, 1, 0), (0.32, 0, 1), (0.28, 0, 0)]
)
def test_which_lesions_are_marked(monkeypatch, heart_scan, heart_file, rca, doubtful, possible):
    believe(monkeypatch, heart_scan[1], LAD=0.99, RCA=rca)
    result = cacscore.score(heart_file)
    assert any("low confidence" in each.doubts for each in result.lesions) == doubtful
    assert bool(result.review.possible_lesions) == possible


@pytest.mark.usefixtures("unsure_of_the_rca")
def test_a_zero_with_near_misses_does_not_look_normal(tmp_path, heart_file, heart_result):
    result = cacscore.score(heart_file, tmp_path, outputs="mask,report,pdf")
    possible, rca = result.review.possible_lesions, heart_result.vessels["RCA"]
    assert result.total.agatston == 0
    assert [(each.location, each.confidence) for each in possible] == [
        ("RCA", 0.4)
    ] * rca.lesion_count
    assert sum(each.volume_mm3 for each in possible) == pytest.approx(rca.volume_mm3, rel=0.05)
    for report in ((tmp_path / "report.html").read_text(), pdf_text(tmp_path)):
        assert "Possible lesions, not counted" in report
        assert all(f"z = {each.point_mm[2]:.1f} mm" in report for each in possible)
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


def test_a_plaque_that_runs_from_the_aorta_into_an_artery_is_divided(
    monkeypatch, heart_scan, heart_file
):
    in_lad = heart_scan[1].values == Label.LAD
    columns = np.argwhere(in_lad)[:, 2]
    divide = np.percentile(columns, 15)

    def first_look(*given):
        voxels = given[-1]
        classes = np.where(voxels[:, 2] <= divide, Label.ASCENDING_AORTA, Label.LAD)
        return np.eye(8)[classes * in_lad[*voxels.T]]

    monkeypatch.setattr(method, "first_look", first_look)
    monkeypatch.setattr(method, "second_look", lambda *given: both(np.sign(given[-2])))
    expected_mm3 = np.sum(columns > divide) * heart_scan[0].grid.voxel_volume_mm3
    assert cacscore.score(heart_file).total.volume_mm3 == pytest.approx(expected_mm3, rel=0.05)


def test_what_the_second_look_turns_down_is_not_called_other_calcium(
    monkeypatch, heart_scan, heart_file
):
    chances = np.array([np.eye(8)[0], [0, 0, 0.99, 0, 0, 0, 0, 0.01]])
    in_lad = (heart_scan[1].values == Label.LAD).astype(int)
    monkeypatch.setattr(method, "first_look", lambda *given: chances[in_lad[*given[-1].T]])
    monkeypatch.setattr(method, "second_look", lambda *given: both(0 * given[-2]))
    assert not cacscore.score(heart_file).lesions


def test_a_region_with_no_pixel_in_an_artery_stays_possible(monkeypatch, heart_scan, heart_file):
    ignore_spots(monkeypatch)
    chances = np.array([np.eye(8)[0], [0, 0, 0.4, 0, 0, 0.6, 0, 0]])
    in_lad = (heart_scan[1].values == Label.LAD).astype(int)
    monkeypatch.setattr(method, "first_look", lambda *given: chances[in_lad[*given[-1].T]])
    monkeypatch.setattr(method, "second_look", lambda *given: both(0.95 * np.sign(given[-2])))
    result = cacscore.score(heart_file)
    assert result.total.agatston == 0
    assert {each.confidence for each in result.review.possible_lesions} == {0.4}


@pytest.mark.parametrize(
    ("place", "radius_mm", "counted"),
    [("surface", 3.0, False), ("surface", 1.6, True), ("deep", 3.0, True), ("artery", 3.0, True)],
)
def test_a_large_object_on_the_surface_and_off_the_arteries_is_only_possible(
    monkeypatch, tmp_path, heart_scan, place, radius_mm, counted
):
    heart, arteries_mm = locate_heart(heart_scan[0]), template().tracing.coronary_points
    masks = {"surface": heart.mask & ~erode(heart.mask, (0, 1, 1)), "deep": erode(heart.mask, 4)}
    if place == "artery":
        centre_mm = template().tracing.coronaries[Label.RCA][0][50]
    else:
        points_mm = heart.grid.map_indices_to_patient(np.argwhere(masks[place]))
        points_mm = points_mm[np.abs(points_mm[:, 2] - arteries_mm[:, 2].mean()) < 10]
        distances_mm = np.linalg.norm(points_mm[:, None] - arteries_mm, axis=2).min(axis=1)
        centre_mm = points_mm[distances_mm.argmax()]
    rng = np.random.default_rng(0)
    solid = plaque(rng, centre_mm[None], Label.RCA, radius_mm=radius_mm, density_hu=900)
    scan, truth = make_heart([solid], calcium=False)
    believe(monkeypatch, truth, RCA=0.9)
    result = cacscore.score(save_scan(scan, tmp_path / "ct.nii"))
    assert (len(result.lesions), len(result.review.possible_lesions)) == (counted, not counted)


def test_a_lesion_is_counted_by_one_chance_and_marked_by_the_other(
    monkeypatch, heart_scan, heart_file
):
    believe(monkeypatch, heart_scan[1], RCA=0.9)
    monkeypatch.setattr(method, "second_look", lambda *given: given[-2] * [[1], [0.5]])
    lesions = cacscore.score(heart_file).lesions
    assert {(each.location, each.doubts) for each in lesions} == {("RCA", ("low confidence",))}


@pytest.mark.parametrize(
    ("pixels", "chance", "sizes"),
    [(24, 0.9, [76, 24]), (24, 0.7, [100]), (16, 0.9, [100]), (70, 0.9, [100])],
    ids=["freed", "unsure", "small", "counted whole"],
)
def test_a_sure_coronary_part_of_an_aortic_plaque_is_a_region(pixels, chance, sizes):
    plaque = Regions(np.argwhere(np.ones((1, 10, 10))), np.zeros(100, int))
    by_pixel = np.tile(np.eye(8)[Label.ASCENDING_AORTA], (100, 1))
    by_pixel[:pixels, [Label.RCA, Label.ASCENDING_AORTA]] = chance, 1 - chance
    regions = with_coronary_parts_apart(plaque, by_pixel, axial_grid((1, 10, 10)))
    assert regions.sizes.tolist() == sizes


def test_a_real_ostial_lesion_fused_with_the_aortic_wall_is_counted_and_marked(shared):
    result = cacscore.score(shared / "scans" / "chest-01" / "ct.nii.gz")
    assert result.vessels["RCA"].volume_mm3 == pytest.approx(106, rel=0.2)
    assert any("at an ostium" in each.doubts for each in result.lesions if each.location == "RCA")


@pytest.mark.parametrize(("shape", "counted"), [("sheet", False), ("line", True), ("fork", True)])
def test_a_broad_sheet_deep_in_the_heart_and_off_the_arteries_is_only_possible(
    monkeypatch, tmp_path, shape, counted
):
    scan, truth = make_heart(calcium=False)
    heart = locate_heart(scan)
    z, y, x = heart.indices(erode(heart.mask, 4), scan.grid).mean(axis=0).astype(int)
    line, across = np.s_[z - 4 : z + 4, y : y + 3, x : x + 3], np.s_[z, y : y + 34, x : x + 3]
    sheet = np.s_[z - 3 : z + 3, y - 17 : y + 17, x : x + 4]
    for part in {"sheet": [sheet], "line": [line], "fork": [line, across]}[shape]:
        scan.hu[part], truth.values[part] = 200, Label.LAD
    believe(monkeypatch, truth, LAD=0.999)
    result = cacscore.score(save_scan(scan, tmp_path / "ct.nii"))
    assert (len(result.lesions), len(result.review.possible_lesions)) == (counted, not counted)


@pytest.mark.parametrize(("peak_hu", "listed"), [(400, ["coronary"]), (220, [])])
def test_dense_calcium_in_the_heart_that_the_network_ignores_is_possible(
    monkeypatch, tmp_path, peak_hu, listed
):
    scan, truth = make_heart(calcium=False)
    heart = locate_heart(scan)
    z, y, x = heart.indices(erode(heart.mask, 4), scan.grid).mean(axis=0).astype(int)
    scan.hu[z, y : y + 4, x : x + 4] = peak_hu
    believe(monkeypatch, truth, spots=True)
    result = cacscore.score(save_scan(scan, tmp_path / "ct.nii"))
    assert [each.location for each in result.review.possible_lesions] == listed
    assert result.total.agatston == 0


@pytest.mark.parametrize(("side", "listed"), [(4, 1), (2, 0)])
def test_a_sizeable_near_miss_is_listed_though_it_touches_a_counted_lesion(
    monkeypatch, tmp_path, side, listed
):
    scan, truth = make_heart(calcium=False)
    z, y, x = scan.grid.voxel_at(template().tracing.coronaries[Label.LAD][0][20])
    for level, label in ((z, Label.LAD), (z + 1, Label.LCX)):
        part = np.s_[level, y : y + side, x : x + side]
        scan.hu[part], truth.values[part] = 200, label
    believe(monkeypatch, truth, LAD=0.99, LCX=0.4)
    result = cacscore.score(save_scan(scan, tmp_path / "ct.nii"))
    assert (len(result.lesions), len(result.review.possible_lesions)) == (1, listed)
