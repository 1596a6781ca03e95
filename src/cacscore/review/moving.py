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

    grid = scan.grid
    then, now = (
        Search(scan, record.automatic.provenance.convention).candidates(grid.box)
        for record in (earlier, later)
    )
    edited = np.zeros(grid.shape, bool)
    for edit in earlier.log:
        edited.flat[from_runs(edit.runs)] = True
    known = edited | (earlier.labels(grid, ()).values > 0)
    known[*then.voxels.T] = True
    wanted = later.labels(grid, ()).values > 0
    wanted[*now.select(now.sum(now.read(edited)) > 0).voxels.T] = True  # What was added by hand.
    lesions = volume_regions(wanted)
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
