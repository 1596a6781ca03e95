"""Which voxels a click or a drawn outline means."""

from dataclasses import dataclass

import numpy as np

from cacscore.errors import UsageError
from cacscore.grid import Array
from cacscore.labelling import search_in, with_rims
from cacscore.labels import Label
from cacscore.methods.candidates import Search
from cacscore.polygons import pixels_within
from cacscore.scan import at_least
from cacscore.scored import Scored
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU
from cacscore.scoring.regions import Regions, joined_across_slices, slice_regions, volume_regions

_SNAP_MM = 2.0
_REACH_MM = 40.0
# Past this a bright object is more likely bone, so only the clicked slice of it is taken.
_MAX_ADDED_MM3, _MAX_ADDED_MM2 = 1500, 400


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A `point` (row, column) or an `outline` of such points, on one slice."""

    slice: int
    point: tuple[float, float] | None = None
    outline: tuple[tuple[float, float], ...] = ()
    all_slices: bool = False


def selected_voxels(scored: Scored, selection: Selection) -> Array:
    """`[n, 3]`: the lesion or the unlabelled calcium at a point, or what an outline holds."""
    if not 0 <= selection.slice < len(scored.scan.hu):
        raise UsageError("There is no such slice")
    if selection.point:
        return _at_point(scored, np.array([selection.slice, *selection.point]))
    if len(selection.outline) < 3:
        raise UsageError("Click a lesion first")
    return _within_outline(scored, selection)


def _at_point(scored: Scored, point: Array) -> Array:
    scan, convention = scored.scan, scored.result.provenance.convention
    reach = _REACH_MM / scan.grid.spacing_mm
    point[1:] = np.clip(point[1:], 0, np.subtract(scan.hu.shape[1:], 1))
    box = tuple(
        slice(int(max(at - n, 0)), int(at + n) + 1) for at, n in zip(point, reach, strict=True)
    )
    # What is added must reach as low as a method's labels, since it may be scored again.
    search = search_in(scored.examination, convention)
    unlabelled = at_least(scan.hu[box], search.convention.threshold_hu)
    unlabelled &= scored.labels.values[box] == 0
    bright = slice_regions(unlabelled, scan.grid, convention).moved_out_of(box)
    labelled = volume_regions(scored.labels.values, connectivity=26)
    (to_label, lesion), (to_bright, region) = (
        _nearest(each, point, scan.grid.spacing_mm) for each in (labelled, bright)
    )
    if min(to_label, to_bright) > _SNAP_MM:
        raise UsageError(
            f"Nothing here reaches {search.convention.threshold_hu:g} HU over "
            f"{convention.min_area_mm2:g} mm2"
        )
    if to_label <= to_bright:
        # Only hardware runs obliquely from slice to slice. A lesion is 6-connected.
        is_hardware = scored.labels.values[*labelled.voxels[lesion]] == Label.HARDWARE
        pieces = labelled if is_hardware else volume_regions(scored.labels.values)
        in_lesion: Array = pieces.ids == pieces.ids[lesion]
        return pieces.voxels[in_lesion]
    objects = joined_across_slices(bright)
    whole = objects.voxels[objects.ids == objects.ids[region]]
    if len(whole) * scan.grid.voxel_volume_mm3 <= _MAX_ADDED_MM3:
        return _with_rim(whole, scored, search)
    in_slice = bright.voxels[bright.ids == bright.ids[region]]
    if len(in_slice) * scan.grid.pixel_area_mm2 > _MAX_ADDED_MM2:
        raise UsageError("This looks like bone. Draw round the part that is calcium")
    return _with_rim(in_slice, scored, search)


def _with_rim(voxels: Array, scored: Scored, search: Search) -> Array:
    added = np.zeros(scored.scan.hu.shape, np.uint8)
    added[*voxels.T] = 1
    grown = volume_regions(with_rims(added, search))
    return np.asarray(grown.voxels[grown.read(scored.labels.values) == 0])


def _nearest(regions: Regions, point: Array, spacing_mm: Array) -> tuple[float, int]:
    """The distance to the nearest voxel in the same slice, and its row."""
    distances_mm = np.linalg.norm((regions.voxels - point) * spacing_mm, axis=1)
    distances_mm[regions.voxels[:, 0] != point[0]] = np.inf
    return (float(distances_mm.min()), int(distances_mm.argmin())) if regions.count else (np.inf, 0)


def _within_outline(scored: Scored, selection: Selection) -> Array:
    """Labelled pixels if it holds any, and else bright ones."""
    scan, values = scored.scan, scored.labels.values
    inside = np.zeros(scan.hu.shape[1:], bool)
    inside[*pixels_within(np.array(selection.outline), inside.shape).T] = True
    lesions = volume_regions(values)
    held, here = inside[*lesions.voxels[:, 1:].T], lesions.voxels[:, 0] == selection.slice
    if (held & here).any():
        same_lesions = np.isin(lesions.ids, lesions.ids[held & here])
        return np.asarray(lesions.voxels[held & (same_lesions if selection.all_slices else here)])
    threshold_hu = min(scored.result.provenance.convention.threshold_hu, STANDARD_THRESHOLD_HU)
    bright = np.argwhere(inside & at_least(scan.hu[selection.slice], threshold_hu))
    if not len(bright):
        raise UsageError("The outline holds no calcium")
    return np.insert(bright, 0, selection.slice, axis=1)
