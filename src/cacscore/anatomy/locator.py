"""Finds the heart in any field of view, from a heart-only scan to a whole body."""

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.anatomy.locator_io import (
    LOCATOR_SHAPE_MULTIPLE,
    LOCATOR_SPACING_MM,
    OFFSET_UNIT_MM,
    Output,
)
from cacscore.grid import Array, Grid, bounding_box
from cacscore.inference import Network, load_network, probability
from cacscore.morphology import dilate
from cacscore.resampling import average_onto
from cacscore.scan import HU_WINDOW, Scan
from cacscore.scoring.regions import volume_regions

_AORTA_REACH_VOXELS = (1, 12, 12)


def locate_heart(scan: Scan) -> Heart | None:
    """The likeliest heart, however small or unsure."""
    return locate_in_overview(*overview(scan))


def overview(scan: Scan) -> tuple[Array, Grid]:
    """The body at the locator's resolution."""
    grid = scan.grid.with_spacing(LOCATOR_SPACING_MM)
    hu = average_onto(scan.hu, scan.grid, grid)
    body = bounding_box(hu > HU_WINDOW[0], margin=2)
    return hu[body], grid.cropped(body)


def locate_in_overview(hu: Array, grid: Grid) -> Heart | None:
    if not hu.size:
        return None
    maps = _run(load_network("locator"), hu)
    regions = volume_regions(maps[Output.HEART] > 0)
    if not regions.count:
        return None
    voxels = regions.voxels[regions.ids == regions.sizes.argmax()]
    mask = np.zeros(hu.shape, bool)
    mask[*voxels.T] = True
    inside = maps[:, *voxels.T]
    beside = dilate(mask, 2)
    return Heart(
        grid=grid,
        mask=mask,
        arteries=(maps[Output.ARTERIES] > 0) & beside,
        log_odds=maps[Output.HEART].copy(),
        artery_log_odds=maps[Output.ARTERIES].copy(),
        ascending_aorta=(maps[Output.ASCENDING_AORTA] > 0) & beside,
        descending_aorta=(maps[Output.DESCENDING_AORTA] > 0) & dilate(mask, _AORTA_REACH_VOXELS),
        coronary_slices=(
            _vote(voxels[:, 0], -inside[Output.TO_BOTTOM]),
            _vote(voxels[:, 0], inside[Output.TO_TOP]),
        ),
        confidence=float(probability(float(np.median(inside[Output.HEART])))),
        misorientation=float(probability(inside[Output.UPSIDE_DOWN :].mean(axis=1).max())),
    )


def _run(network: Network, hu: Array) -> Array:
    extra = -np.array(hu.shape) % LOCATOR_SHAPE_MULTIPLE
    padding = np.column_stack([extra // 2, extra - extra // 2])
    (maps,) = network.run(
        ["maps"], hu=np.pad(hu, padding), in_scan=np.pad(np.ones_like(hu), padding)
    )
    return maps[
        :, *(slice(start, start + n) for start, n in zip(padding[:, 0], hu.shape, strict=True))
    ]


def _vote(slices: Array, offsets: Array) -> float:
    """Each heart voxel points at a slice. Those nearest to it see it best."""
    votes = slices + offsets * OFFSET_UNIT_MM / LOCATOR_SPACING_MM[0]
    return float(np.average(votes, weights=1 / (1 + offsets**2) ** 2))
