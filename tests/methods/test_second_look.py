"""The close look at each candidate."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cacscore
from cacscore.inference import load_network
from cacscore.methods.candidates import Search
from cacscore.methods.network.close_ups import FINE_NOISE, MEASURES, measure_closely
from cacscore.methods.network.second_look import second_look
from cacscore.scoring.convention import Convention
from cacscore.simulation.acquisition import with_noise
from cacscore.simulation.specimen import Specimen
from tests.support.data import as_scan, axial_grid, save_array
from tests.support.hearts import make_heart


def candidates_of(hu, pixel_mm):
    search = Search(as_scan(hu, axial_grid(hu.shape, (3.0, pixel_mm, pixel_mm))), Convention())
    return search, search.candidates(search.scan.grid.box)


def measures_of(hu, pixel_mm=0.5):
    search, regions = candidates_of(hu, pixel_mm)
    return measure_closely(search, regions, *np.full((2, regions.count), 0.3))


@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 5), st.integers(6, 90), st.integers(6, 90)),
    pixel_mm=st.floats(0.25, 1.5),
    mean_hu=st.sampled_from([-1000, 60, 150, 3000]),
)
def test_any_region_anywhere_has_finite_measures(seed, shape, pixel_mm, mean_hu):
    hu = np.random.default_rng(seed).normal(mean_hu, 60, shape)
    hu[0, :5], hu[0, :, :5] = 400, 400  # An arc along two edges, whose centre is far from it.
    measures = measures_of(hu, pixel_mm=pixel_mm)
    assert measures.shape[1] == MEASURES
    assert np.isfinite(measures).all()


def test_measures_do_not_depend_on_the_side_or_on_distant_pixels():
    hu = np.random.default_rng(0).normal(30, 15, (5, 120, 120)).round()
    hu[2, 58:62, 50:55] = 300
    np.testing.assert_allclose(measures_of(hu[::-1, ::-1, ::-1]), measures_of(hu), atol=1e-4)
    np.testing.assert_allclose(measures_of(hu[1:, 20:, 20:]), measures_of(hu), atol=1e-4)
    quieter = np.where(hu < 300, 30 + (hu - 30) / 2, hu)
    assert measures_of(quieter)[0, FINE_NOISE] < measures_of(hu)[0, FINE_NOISE] - 0.2


def test_noise_is_turned_down_and_a_plaque_in_it_is_kept():
    hu = np.random.default_rng(0).normal(40, 62, (5, 80, 80))
    hu[2:4, 38:42, 38:42] += 350
    search, regions = candidates_of(hu, pixel_mm=0.9)
    first, other = np.full(regions.count, 0.9), np.zeros(regions.count)
    chances, _ = second_look(load_network("calcium").second_look, search, regions, first, other)
    plaque = regions.sizes >= 16
    assert (plaque.sum(), regions.count > 50) == (2, True)
    assert chances[plaque].min() > 0.7
    assert np.mean(chances[~plaque] > 0.5) < 0.05


@pytest.mark.parametrize("added_hu", [45, 50])
def test_a_noisy_heart_without_calcium_scores_zero(tmp_path, added_hu):
    scan, truth = make_heart(calcium=False)
    specimen = Specimen.of(scan.hu, truth.values, scan.grid)
    noisy = with_noise(np.random.default_rng(0), specimen, added_hu, (0.5, 0.5))
    result = cacscore.score(save_array(np.int16(noisy.hu), scan.grid, tmp_path / "ct.nii"))
    assert result.scan.noise_hu > added_hu
    assert result.total.agatston == 0


def test_many_regions_are_measured_as_each_would_be_alone():
    search, regions = candidates_of(np.random.default_rng(0).normal(40, 62, (3, 70, 70)), 1.0)
    chances = np.linspace(0.1, 0.9, regions.count)
    last = chances == chances[-1]
    together = measure_closely(search, regions, chances, chances)
    alone = measure_closely(search, regions.select(last), chances[last], chances[last])
    assert len(together) == regions.count > 600
    np.testing.assert_allclose(together[last], alone, atol=1e-4)


def test_in_quiet_surroundings_the_first_look_stands_but_for_the_confidence():
    hu = np.random.default_rng(0).normal(40, 8, (5, 80, 80))
    hu[2, 20:22, 20:22], hu[3, 50:56, 50:52] = 135, 400
    search, regions = candidates_of(hu, pixel_mm=0.7)
    first, network = np.array([0.55, 0.3]), load_network("calcium").second_look
    chances, confidence = second_look(network, search, regions, first, np.zeros(2))
    np.testing.assert_allclose(chances, first, atol=1e-6)
    assert confidence[0] < 0.3, "a speck at the threshold"


def test_amid_noise_a_region_is_less_sure_but_no_less_counted():
    search, regions = candidates_of(np.random.default_rng(0).normal(40, 62, (3, 30, 30)), 1.0)
    neutral = SimpleNamespace(run_batch=lambda measures: np.zeros(len(measures)))
    first = np.resize([0.9, 0.5, 0.2], regions.count)
    chances, confidence = second_look(neutral, search, regions, first, np.zeros(regions.count))
    np.testing.assert_allclose(confidence, chances, atol=1e-5)
    np.testing.assert_allclose(chances, np.resize([0.75, 0.5, 0.2], regions.count), atol=1e-5)
