"""How well the locator's box holds the arteries of the test chests: python -m benchmarks.locator"""

import numpy as np

from cacscore.anatomy.locator import locate_heart
from cacscore.datasets.layouts import find_cases
from tests.support.data import SHARED, as_scan
from tests.support.locating import random_view, spare_mm

VIEWS = 60


def main():
    rng, errors_mm = np.random.default_rng(1), []
    for case in find_cases(SHARED / "scans", "test"):
        scan, points_mm = case.read_scan(), case.tracing().coronary_points
        slices = scan.grid.map_patient_to_indices(points_mm)[:, 0]
        found = np.array(locate_heart(scan).coronary_range(scan.grid))
        errors_mm.append((found - (slices.min(), slices.max())) * scan.grid.increment_mm)
        if overview := case.extra("overview"):
            views = [
                as_scan(*overview),
                *(random_view(rng, *overview, points_mm) for _ in range(VIEWS)),
            ]
            spares_mm = np.array([spare_mm(view, points_mm) for view in views])
            print(
                case.name,
                f"{sum(spares_mm > 0)} of {len(views)} views,",
                f"{spares_mm.min():.1f} mm to spare",
            )
    for end, errors in zip(("bottom", "top"), np.abs(errors_mm).T, strict=True):
        print(
            f"{end} of the arteries: mean error {errors.mean():.1f} mm, worst {errors.max():.1f} mm"
        )


if __name__ == "__main__":
    main()
