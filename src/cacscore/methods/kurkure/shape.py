"""Kurkure's group F7: the size, shape and brightness of each candidate."""

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.methods.kurkure.statistics import first_order
from cacscore.scoring.regions import Regions


def object_features(regions: Regions, hu: Array, grid: Grid, ceiling_hu: float) -> dict[str, Array]:
    """`hu` holds one value for each voxel. Sizes are logarithms, since they span decades."""
    pixel_mm = grid.spacing_mm[1:]
    points_mm = regions.voxels[:, 1:] * pixel_mm
    y, x = (points_mm - regions.mean(points_mm)[regions.ids]).T
    area_mm2 = regions.sizes * grid.pixel_area_mm2
    # A pixel has a spread of its own, which keeps a line of pixels from having no width.
    yy, xx = (regions.mean(d * d) + size**2 / 12 for d, size in zip((y, x), pixel_mm, strict=True))
    yx = regions.mean(y * x)
    gap = np.hypot((yy - xx) / 2, yx)
    major, minor = (yy + xx) / 2 + gap, (yy + xx) / 2 - gap
    yyy, yyx, yxx, xxx = (regions.mean(y ** (3 - n) * x**n) / area_mm2**1.5 for n in range(4))
    radii_mm = np.hypot(y, x)
    statistics = first_order(regions.ids, hu, regions.count, (130, min(ceiling_hu, 1000)))
    return {
        "area": np.log(area_mm2),
        "moment1": (yy + xx) / area_mm2,
        "moment2": 2 * gap / area_mm2,
        "moment3": np.hypot(xxx - 3 * yyx, 3 * yxx - yyy),
        "moment4": np.hypot(xxx + yyx, yxx + yyy),
        "eccentricity": np.sqrt(1 - minor / major),
        "compactness": 4 * np.pi * area_mm2 / _perimeter_mm(regions, grid) ** 2,
        "anisotropy": np.log(major / minor),
        "inertia": np.log(area_mm2 * (yy + xx)),
        "major_axis": np.log(4 * np.sqrt(major)),
        "minor_axis": np.log(4 * np.sqrt(minor)),
        "equivalent_radius": np.sqrt(area_mm2 / np.pi),
        "mean_radial_length": regions.mean(radii_mm),
        "max_hu": hu[regions.argmax(hu)],
        "min_hu": hu[regions.argmax(-hu)],
        **{f"{name}_hu": values for name, values in statistics.items()},
    }


def _perimeter_mm(regions: Regions, grid: Grid) -> Array:
    width = grid.shape[2] + 1
    flat = np.ravel_multi_index(tuple(regions.voxels.T), (grid.shape[0], grid.shape[1] + 1, width))
    _, row_mm, column_mm = grid.spacing_mm
    open_right, open_below = ~np.isin(flat + 1, flat), ~np.isin(flat + width, flat)
    return np.asarray(2 * regions.sum(open_right * row_mm + open_below * column_mm))
