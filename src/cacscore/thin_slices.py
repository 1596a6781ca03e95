"""Averages thin slices to the 3 mm for which the score is defined, and maps labels both ways."""

from dataclasses import replace

import numpy as np

from cacscore.cores import in_parallel
from cacscore.grid import Array
from cacscore.resampling import overlap_weights
from cacscore.scan import Scan, as_hu

THIN_BELOW_MM = 2.0
SLAB_MM = 3.0


def average_thin_slices(scan: Scan) -> Scan:
    """Slices of 2 mm or more stay as they are, even where they overlap."""
    width = SLAB_MM / scan.grid.increment_mm
    count = len(scan.hu)
    slab_count = int(_slab_of_each_slice(count, width)[-1]) + 1
    if round(scan.thickness_mm, 2) >= THIN_BELOW_MM or slab_count >= count:
        return scan
    grid = scan.grid.regridded(
        (slab_count, *scan.grid.shape[1:]), first=((width - 1) / 2, 0, 0), step=(width, 1, 1)
    )
    # A last slab that overhangs the scan is the mean of the last 3 mm.
    centres = np.minimum(grid.indices_in(scan.grid)[0], count - (min(width, count) + 1) / 2)
    weights = overlap_weights(centres, width, count)
    hu = np.empty(grid.shape, np.int16)

    def average(slab: int) -> None:
        used = np.flatnonzero(weights[slab])
        members = scan.hu[used[0] : used[-1] + 1].astype(np.float32)
        hu[slab] = as_hu(np.tensordot(weights[slab, used], members, axes=1))

    list(in_parallel(average, range(slab_count)))
    missing = np.flatnonzero(weights[:, list(scan.missing_slices)].any(axis=1))
    return replace(scan, hu=hu, grid=grid, missing_slices=tuple(missing.tolist()))


def map_labels_to_input(values: Array, scan: Scan) -> Array:
    """Labels on the scan's grid, as they lie in the input file."""
    return scan.input_grid.from_canonical(values[_slabs(scan)] if scan.averaged else values)


def map_labels_to_slabs(values: Array, scan: Scan) -> Array:
    """Labels on the input's canonical grid to the scan's. The commonest label in a slab wins."""
    if not scan.averaged:
        return values
    slabs = _slabs(scan)
    merged = np.zeros(scan.grid.shape, np.uint8)
    for slab, pixels in enumerate(merged):
        members = values[slabs == slab]
        labelled = members.any(axis=0)
        columns = members[:, labelled]
        votes = (columns[:, None] == columns).sum(axis=1) * (columns > 0)
        pixels[labelled] = np.take_along_axis(columns, votes.argmax(axis=0)[None], axis=0)[0]
    return merged


def _slabs(scan: Scan) -> Array:
    thin = scan.input_grid.canonical()
    return _slab_of_each_slice(thin.shape[0], SLAB_MM / thin.increment_mm)


def _slab_of_each_slice(count: int, width: float) -> Array:
    return ((np.arange(count) + 0.5) / width + 1e-3).astype(int)
