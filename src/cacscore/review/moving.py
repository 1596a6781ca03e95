"""Carries unsaved edits over to the labels of a later run."""

from dataclasses import replace

import numpy as np

from cacscore.methods.candidates import Search
from cacscore.review.edits import from_runs, to_runs
from cacscore.review.record import Record
from cacscore.scan import Scan
from cacscore.scoring.regions import volume_regions


def moved_onto(later: Record, earlier: Record, scan: Scan) -> Record:
    """A voxel that could not be scored before shares the fate of the nearest that could."""
    from scipy.spatial import KDTree  # Slow to import, and few reviews get here.

    grid, convention = scan.grid, earlier.automatic.provenance.convention
    known = earlier.labels(grid, ()).values > 0
    known[*Search(scan, convention).candidates(grid.box).voxels.T] = True
    for edit in earlier.log:
        known.flat[from_runs(edit.runs)] = True
    lesions = volume_regions(later.labels(grid, ()).values > 0)
    flat, points_mm = grid.flat_indices(lesions.voxels), lesions.voxels * grid.spacing_mm
    leaders, is_old = flat.copy(), lesions.read(known)
    for rows in lesions.members():
        if len(old := rows[is_old[rows]]):
            leaders[rows] = flat[old[KDTree(points_mm[old]).query(points_mm[rows])[1]]]
    log = []
    for edit in earlier.log:
        own = from_runs(edit.runs)
        log.append(replace(edit, runs=to_runs(np.union1d(own, flat[np.isin(leaders, own)]))))
    return replace(later, log=tuple(log))
