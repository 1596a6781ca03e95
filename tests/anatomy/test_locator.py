import numpy as np

from cacscore.datasets.layouts import find_cases
from tests.support.data import as_scan
from tests.support.locating import random_view, spare_mm


def overviews(shared):
    for case in find_cases(shared / "scans", "test"):
        if overview := case.extra("overview"):
            yield *overview, case.tracing().coronary_points


def test_the_box_holds_every_coronary_point_after_random_crops_and_shifts(shared):
    rng, spares_mm = np.random.default_rng(0), []
    for hu, grid, points_mm in overviews(shared):
        views = [as_scan(hu, grid), *(random_view(rng, hu, grid, points_mm) for _ in range(10))]
        spares_mm += [spare_mm(view, points_mm) for view in views]
    assert len(spares_mm) == 55
    assert min(spares_mm) > 0


def test_the_heart_is_found_in_a_whole_body(shared):
    hu, grid, points_mm = next(overviews(shared))
    below = np.pad(hu[:12], ((240, 0), (0, 0), (0, 0)), mode="reflect")[:240]
    body = np.concatenate(
        [below, hu, np.pad(hu[-12:], ((0, 60), (0, 0), (0, 0)), mode="reflect")[12:]]
    )
    assert (
        spare_mm(as_scan(body, grid.regridded(body.shape, first=(-240, 0, 0), step=1)), points_mm)
        > 0
    )
