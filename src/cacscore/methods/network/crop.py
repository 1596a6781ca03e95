"""The calcium network's view of a scan, the same in training and in scoring."""

import numpy as np

from cacscore.grid import Array, Box, Grid
from cacscore.inference import FORMAT_VERSIONS
from cacscore.resampling import apply_weights, gaussian_weights, overlap_weights
from cacscore.scan import HU_WINDOW

SPACING_MM = (3.0, 0.8, 0.8)
_NEWEST = FORMAT_VERSIONS["calcium"]
_BLUR_BELOW_PIXEL_MM, _BLUR_SIGMA_MM = 0.6, 0.22


def crop_grid(grid: Grid, box: Box, version: int = _NEWEST) -> Grid:
    """The network's grid, centred on a box of the scan."""
    step = np.divide(SPACING_MM, grid.spacing_mm)
    low, high = np.array([(side.start, side.stop - 1) for side in box]).T
    multiple = (8, 32, 32) if version == 1 else (1, 4, 4)
    shape = np.ceil((high - low + 1) / step / multiple - 1e-3) * multiple
    first = (low + high - (shape - 1) * step) / 2
    # Landing on the scan's own slices spares 3 mm scans a blur between them.
    first[0] = np.floor(first[0] + 0.25)
    return grid.regridded(shape, first=first, step=step)


def halved(crop: Grid) -> Grid:
    """The grid of the network's output."""
    return crop.regridded(
        np.floor_divide(crop.shape, (1, 2, 2)), first=(0, 0.5, 0.5), step=(1, 2, 2)
    )


def covered_box(grid: Grid, crop: Grid) -> Box:
    """The voxels of the scan that the crop draws on."""
    return tuple(
        slice(max(int(indices[0]) - 2, 0), min(int(indices[-1]) + 4, size))
        for indices, size in zip(crop.indices_in(grid), grid.shape, strict=True)
    )


def resample_hu(hu: Array, grid: Grid, crop: Grid, version: int = _NEWEST) -> Array:
    """Clipped, blurred and interpolated. What lies outside the scan is the window's floor."""
    weights = []
    for axis, (centres, size) in enumerate(zip(crop.indices_in(grid), grid.shape, strict=True)):
        along = overlap_weights(centres, 1, size)
        if axis and grid.spacing_mm[axis] < _BLUR_BELOW_PIXEL_MM:
            along = along @ gaussian_weights(_BLUR_SIGMA_MM / grid.spacing_mm[axis], size)
        weights.append(along)
    floor, ceiling = HU_WINDOW[0], HU_WINDOW[1] if version == 1 else 1000.0

    def above_floor(pixels: Array) -> Array:
        return np.asarray(
            np.subtract(np.clip(pixels, floor, ceiling, out=pixels), floor, out=pixels)
        )

    return apply_weights(hu, weights, above_floor) + np.float32(floor)
