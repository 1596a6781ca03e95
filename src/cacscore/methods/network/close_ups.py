"""Measures of each candidate in the scan's own pixels, the same in training and in scoring.

They tell calcium from noise and from the ringing of a sharp kernel. A convolutional network on the
same views would learn a few dozen patients by heart.
"""

import numpy as np

from cacscore.grid import Array
from cacscore.inference import log_odds_of
from cacscore.methods.candidates import Search
from cacscore.resampling import gaussian_weights, overlap_weights
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.scoring.regions import Regions

MEASURES = 21
CORONARY_ODDS, OTHER_ODDS, AREA, FINE_NOISE = range(4)
_REGIONS_AT_ONCE = 256
_SIDE, _PIXEL_MM, _SLICE_MM = 32, 0.7, 3.0
_RADII_MM = np.hypot(*(np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2)) * _PIXEL_MM
_CORE, _RING = _RADII_MM < 3, (_RADII_MM >= 3) & (_RADII_MM < 5)
_FAT_HU, _FAT_BELOW_HU, _LUNG_BELOW_HU, _SOFT_HU = -100, -20, -250, (-130, 110)


def measure_closely(search: Search, regions: Regions, coronary: Array, other: Array) -> Array:
    """`[region, measure]`, given the first look's chances of coronary and of other calcium."""
    parts = np.arange(regions.count) // _REGIONS_AT_ONCE
    return np.concatenate(
        [
            _measure(search, regions.select(own), coronary[own], other[own])
            for own in parts == np.arange(parts.max(initial=0) + 1)[:, None]
        ]
    )


def _measure(search: Search, regions: Regions, coronary: Array, other: Array) -> Array:
    hu, own = _views(search, regions)
    # Lung would drown the faint things beside it.
    tissue = np.maximum(hu, _FAT_HU)
    smooth, smoother, with_lung = _blurred(tissue, 1), _blurred(tissue, 2), _blurred(hu, 2)
    soft = (with_lung > _SOFT_HU[0]) & (with_lung < _SOFT_HU[1])
    noise_hu = [
        0.3 + (np.abs(detail) * soft).sum((1, 2, 3)) / (1 + soft.sum((1, 2, 3)))
        for detail in (tissue - smooth, smooth - smoother)
    ]
    peak_hu = search.scan.hu[*regions.brightest(search.scan.hu).T]
    peak = search.standardised(peak_hu) / STANDARD_THRESHOLD_HU
    beside_hu = smooth[:, ::2, _CORE].max(axis=2)
    levels_hu = [beside_hu.min(axis=1), beside_hu.max(axis=1)]
    levels_hu += [
        each[:, 1].max((1, 2), where=own, initial=-1000) for each in (smooth, smoother, with_lung)
    ]
    shares = []
    for zone in (_CORE, _RING):
        raw, smoothed = hu[:, 1, zone], smooth[:, 1, zone]
        levels_hu += [raw.min(axis=1), smoothed.max(axis=1), smoothed.mean(axis=1)]
        shares += [(smoothed < _FAT_BELOW_HU).mean(axis=1), (raw < _LUNG_BELOW_HU).mean(axis=1)]
    area_mm2 = regions.sizes * search.scan.grid.pixel_area_mm2
    measures = [
        log_odds_of(np.array([coronary, other])),
        np.log([area_mm2, *noise_hu, peak]),
        np.arcsinh(np.subtract(levels_hu, 40) / 80),
        np.sqrt(shares),
    ]
    return np.asarray(np.vstack(measures).T, np.float32)


def _views(search: Search, regions: Regions) -> tuple[Array, Array]:
    """HU `[region, 3, y, x]` in and beside each region's slice, and its pixels `[region, y, x]`."""
    grid = search.scan.grid
    steps = _PIXEL_MM / grid.spacing_mm[1:]
    offsets = np.array([-1, 0, 1]) * max(round(_SLICE_MM / grid.increment_mm), 1)
    views = np.empty((regions.count, 4, _SIDE, _SIDE), np.float32)
    for view, rows in zip(views, regions.members(), strict=True):
        z, y, x = regions.voxels[rows].T
        slices = np.clip(z[0] + offsets, 0, grid.shape[0] - 1)
        # The centre of an arc lies outside it.
        middle = np.hypot(y - y.mean(), x - x.mean()).argmin()
        centre = np.clip((y.mean(), x.mean()), *np.add([[-1], [1]], (y[middle], x[middle])))
        (ys, along_y), (xs, along_x) = map(_window, centre, steps, grid.shape[1:], strict=True)
        hu = search.standard_hu((slice(slices[0], slices[-1] + 1), ys, xs))[slices - slices[0]]
        own = np.zeros((1, *grid.shape[1:]), bool)
        own[0, y, x] = True
        view[:] = along_y @ np.concatenate([hu, own[:, ys, xs]], dtype=np.float32) @ along_x.T
    shares = views[:, 3]
    return views[:, :3], shares >= shares.max((1, 2), keepdims=True) / 2


def _window(centre: float, step: float, size: int) -> tuple[slice, Array]:
    """The pixels of one axis that a view draws on, and their weights. The edge is carried on."""
    centres = np.clip(centre + (np.arange(_SIDE) - (_SIDE - 1) / 2) * step, 0, size - 1)
    width = max(step, 1)
    start, stop = max(int(centres[0] - width), 0), min(int(centres[-1] + width) + 1, size)
    return slice(start, stop), overlap_weights(centres - start, width, stop - start)


def _blurred(views: Array, sigma: float) -> Array:
    weights = gaussian_weights(sigma, _SIDE)
    return np.asarray(weights @ views @ weights.T)
