"""Rims at the lung's edge, and what is counted in a scan that has them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cacscore
from cacscore.anatomy.edges import RINGS_ABOVE_HU, measure_overshoot_hu
from cacscore.anatomy.suitability import survey
from cacscore.datasets.layouts import find_cases, named_cases
from cacscore.methods.candidates import Search
from cacscore.methods.network.ringing import chance_if_softened
from cacscore.scan import as_hu
from cacscore.scoring.convention import Convention
from cacscore.simulation.acquisition import sharpened, with_noise
from cacscore.simulation.specimen import Specimen
from tests.support.data import as_scan, axial_grid, save_scan


@pytest.fixture(scope="module")
def chest(shared):
    (case,) = named_cases(find_cases(shared / "scans", "train"), ["chest-07"])
    scan = case.read_scan()
    return scan, Specimen.of(scan.hu, case.read_labels(scan).values, scan.grid)


def test_sharpening_makes_a_rim_and_noise_does_not(chest):
    scan, specimen = chest
    noisy = with_noise(np.random.default_rng(0), specimen, 45, (0.5, 0.5))
    plain, with_grain, half, full = (
        survey(replace(scan, hu=as_hu(each.hu))).overshoot_hu
        for each in (specimen, noisy, sharpened(specimen, 0.5), sharpened(specimen, 1))
    )
    assert max(plain, with_grain) < 20 < RINGS_ABOVE_HU < half < full


def test_an_unnamed_sharp_kernel_gives_an_estimate_and_few_false_lesions(tmp_path, chest):
    scan, specimen = chest
    plain, sharp = (
        cacscore.score(
            save_scan(replace(scan, hu=as_hu(each.hu)), tmp_path / "ct.nii"), gated=True, kvp=120
        )
        for each in (specimen, sharpened(specimen, 1))
    )
    assert (plain.estimate, sharp.estimate) == (False, True)
    assert sharp.scan.protocol.reasons == ("bright rims, as from a sharp kernel",)
    assert sharp.total.lesion_count <= plain.total.lesion_count + 4


@pytest.mark.parametrize("pixel_mm", [0.35, 0.7])
def test_only_what_outlasts_softening_is_likely(pixel_mm):
    hu, wide = np.full((2, 60, 60), 20), round(2.8 / pixel_mm)
    hu[0, :wide, :wide] = 220  # In a corner, where the blur has no room.
    hu[1, 30 : 30 + round(0.7 / pixel_mm), 20:40] = 220
    scan = as_scan(hu, axial_grid(hu.shape, (3, pixel_mm, pixel_mm)))
    search = Search(scan, Convention(), overshoot_hu=100)
    plaque, rim = chance_if_softened(search, search.candidates(scan.grid.box))
    assert rim < 0.05 < 0.95 < plaque


@given(pixel_mm=st.floats(0.3, 12), columns=st.integers(1, 60))
def test_a_plain_edge_has_no_overshoot_at_any_pixel_size(pixel_mm, columns):
    hu = np.where(np.indices((12, 200, columns))[2] < columns // 2, -800, 40)
    scan = as_scan(hu, axial_grid(hu.shape, (3, 4, pixel_mm)))
    whole = SimpleNamespace(box=lambda grid, **_: grid.box)
    assert measure_overshoot_hu(scan, whole) == 0
