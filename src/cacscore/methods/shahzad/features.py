"""Shahzad's candidates, and their 62 features."""

from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array
from cacscore.methods.candidates import Search
from cacscore.methods.shahzad.atlas import Placement
from cacscore.methods.shahzad.derivatives import SCALES, derivatives_at
from cacscore.scoring.regions import Regions, joined_across_slices

MIN_VOLUME_MM3, MAX_VOLUME_MM3 = 1.5, 1500.0
# The paper's scans had a field of view of about 180 mm.
REACH_MM = (70.0, 90.0, 90.0)
PAPER_FEATURES = (
    *("volume", "max_hu", "mean_hu", "image_z", "standard_z", "artery"),
    *(f"smooth{scale}" for scale in (1, 2, 4, 8)),
    *(f"z{scale}" for scale in (1, 8, 16)),
    *(f"{axes}{scale}" for axes in ("xx", "yy") for scale in (1, 2, 4)),
    *("zz1", "zz2"),
)
_SHAPE_SCALE = 2
_DENSITY_FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class Candidates:
    """`oversized` objects are bone in the paper. They are kept, as an artery can be that large."""

    objects: Regions
    oversized: Regions


def find_candidates(search: Search, placement: Placement) -> Candidates:
    scan = search.scan
    objects = joined_across_slices(search.candidates(placement.match.box(scan.hu.shape, REACH_MM)))
    volumes_mm3 = objects.sizes * scan.grid.voxel_volume_mm3
    fitting = (volumes_mm3 >= MIN_VOLUME_MM3) & (volumes_mm3 <= MAX_VOLUME_MM3)
    return Candidates(objects.select(fitting), objects.select(volumes_mm3 > MAX_VOLUME_MM3))


def describe(
    search: Search, placement: Placement, objects: Regions, window_hu: tuple[float, float]
) -> dict[str, Array]:
    box = placement.match.box(search.scan.hu.shape, REACH_MM)
    grid, corner = search.scan.grid.cropped(box), [side.start for side in box]
    hu = np.clip(search.standard_hu(box).astype(np.float32), *window_hu)
    in_box = Regions(objects.voxels - corner, objects.ids)
    peaks = in_box.peaks(hu, grid)
    densities, standard_mm = placement.locate(peaks + corner)
    features = {
        "volume": np.log(objects.sizes * grid.voxel_volume_mm3),
        "max_hu": hu[*peaks.T],
        "mean_hu": in_box.mean(in_box.read(hu)),
        "artery": np.log(densities.sum(axis=1) + _DENSITY_FLOOR),
    }
    for space, points_mm in {
        "image": placement.match.offsets_mm(peaks + corner),
        "standard": standard_mm,
    }.items():
        features |= {
            f"{space}_{axis}": values for axis, values in zip("zyx", points_mm.T, strict=True)
        }
    for scale in SCALES:
        derivatives = derivatives_at(hu, grid, peaks, scale)
        features |= {f"{name}{scale}": values for name, values in derivatives.items()}
        if scale == _SHAPE_SCALE:
            features |= _shape(derivatives)
    return features


def _shape(derivatives: dict[str, Array]) -> dict[str, Array]:
    """From the Hessian: a blob curves alike in three directions, and a plate in one alone."""
    names = [["zz", "zy", "zx"], ["zy", "yy", "yx"], ["zx", "yx", "xx"]]
    hessians = np.transpose([[derivatives[name] for name in row] for row in names], (2, 0, 1))
    least, middle, most = np.sort(np.abs(np.linalg.eigvalsh(hessians)), axis=1).T + 1e-6
    return {"blobness": least / np.sqrt(middle * most), "plateness": 1 - middle / most}
