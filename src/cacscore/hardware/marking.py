"""Takes implants out of a method's labels. What is unclear stays in, marked for review."""

from dataclasses import replace

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.hardware.findings import Finding
from cacscore.hardware.metal import find_metal_in_heart, find_sternal_wires
from cacscore.hardware.shape import surroundings
from cacscore.hardware.stents import find_stents
from cacscore.labels import (
    CORONARY_LABELS,
    Doubt,
    Hardware,
    HardwareKind,
    Label,
    Labels,
    as_point,
    central_point,
)
from cacscore.methods.candidates import Search
from cacscore.scan import at_least
from cacscore.scoring.regions import volume_regions

_BLOOMING_MM = 2.5
_STREAK_MM = 10.0


def mark_hardware(labels: Labels, search: Search, heart: Heart) -> Labels:
    scan, values = search.scan, labels.values.copy()
    hardware, doubts = [], list(labels.doubts)

    def mark(finding: Finding) -> None:
        own = values[*finding.voxels.T]
        if not finding.certain and own.any():
            reason = "possible stent" if finding.kind == HardwareKind.STENT else "possible hardware"
            own_hu = scan.hu[*finding.voxels.T]
            core = finding.voxels[own_hu >= own_hu.max() / 2]  # Not the specks that touch it.
            doubts.extend(_doubts(search, values, core, 0, reason))
            return
        is_stent = finding.kind == HardwareKind.STENT
        box, near = surroundings(scan.grid, finding.voxels, 0 if is_stent else _BLOOMING_MM)
        near &= at_least(scan.hu[box], search.convention.threshold_hu)
        covered = values[box][near]
        vessels = [label.key for label in CORONARY_LABELS if np.mean(covered == label) > 0.02]
        if finding.kind == HardwareKind.STERNAL_WIRES:
            values[*finding.voxels.T] = Label.HARDWARE  # What surrounds a wire is bone.
        else:
            values[box][near] = Label.HARDWARE
        centre_mm = central_point(finding.voxels, scan.grid)
        hardware.append(Hardware(kind=finding.kind, centre_mm=centre_mm, vessels=tuple(vessels)))
        doubts.extend(_doubts(search, values, finding.voxels, _STREAK_MM, "beside hardware"))

    for finding in find_sternal_wires(search, heart):
        mark(finding)
    metal = find_metal_in_heart(search, heart, values)
    for finding in metal:
        if finding.certain:
            mark(finding)
    for finding in [
        *find_stents(scan, values),
        *(finding for finding in metal if not finding.certain),
    ]:
        if (values[*finding.voxels.T] != Label.HARDWARE).mean() > 0.5:
            mark(finding)
    return replace(labels, values=values, hardware=tuple(hardware), doubts=tuple(doubts))


def with_hardware_of(found: Labels, given: Labels, search: Search) -> Labels:
    """Adds implants to a user's labels, which stand. One that they call calcium gets a doubt."""
    pieces = volume_regions(found.values == Label.HARDWARE.value, connectivity=26)
    own, values = pieces.read(given.values), given.values.copy()
    claimed = pieces.mean((own > 0) & (own != Label.HARDWARE)) > 0.5
    values[*pieces.voxels[(own == 0) & ~claimed[pieces.ids]].T] = Label.HARDWARE
    as_calcium, doubts = pieces.select(claimed), list(found.doubts)
    for rows in as_calcium.members():
        doubts += _doubts(search, values, as_calcium.voxels[rows], 0, "possible hardware")
    hardware = [
        item
        for item in found.hardware
        if as_calcium.id_at(search.scan.grid.voxel_at(item.centre_mm)) is None
    ]
    return replace(
        given, values=values, hardware=(*given.hardware, *hardware), doubts=tuple(doubts)
    )


def _doubts(
    search: Search, values: Array, voxels: Array, reach_mm: float, reason: str
) -> list[Doubt]:
    """One for each piece of calcium within reach."""
    box, near = surroundings(search.scan.grid, voxels, reach_mm)
    pieces = volume_regions(values[box] * (near & (values[box] != Label.HARDWARE))).moved_out_of(
        box
    )
    peaks = pieces.brightest(search.scan.hu)
    points_mm = search.scan.grid.map_indices_to_patient(peaks)
    return [Doubt(point_mm=as_point(point_mm), reason=reason) for point_mm in points_mm]
