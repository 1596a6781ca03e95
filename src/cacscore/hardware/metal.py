"""Finds leads, clips, prosthetic valves and sternal wires by their density and shape."""

import numpy as np

from cacscore.anatomy.edges import RINGS_ABOVE_HU
from cacscore.anatomy.heart import Heart
from cacscore.grid import Array
from cacscore.hardware.findings import Finding
from cacscore.hardware.shape import Shape, measure_shape
from cacscore.labels import HardwareKind, Label, is_coronary
from cacscore.methods.candidates import Search
from cacscore.morphology import dilate, erode
from cacscore.scan import METAL_HU, at_least
from cacscore.scoring.convention import STANDARD_THRESHOLD_HU, bounds_for_voltage
from cacscore.scoring.regions import volume_regions

_METAL_ALL_ALONG_HU = 1700
_DENSE_HU = 400
# Thick slices dim a clip. No lesion of the training hearts is both this small and this bright.
_CLIP_HU, _MAX_CLIP_MM3, _MIN_CLIPS = 1300, 60, 3
_MIN_LEAD_MM, _MIN_BLURRED_LEAD_MM = 30, 45
_MAX_LEAD_SECTION_MM2 = 45
_EVEN_WITHIN = 1.7
_MAX_ANNULUS_MM = 65
_MAX_FUSED_MM3 = 20
_VALVE_RING_MM = (16, 48)
_STERNUM_REACH_MM = (40, 70, 45)
_MIN_COVER_MM = 7
_MIN_WIRE_SPREAD_MM = 14


def find_metal_in_heart(search: Search, heart: Heart, values: Array) -> list[Finding]:
    scan = search.scan
    box = heart.box(scan.grid)
    regions = volume_regions(scan.hu[box] >= _DENSE_HU, connectivity=26).moved_out_of(box)
    masks = np.array([dilate(heart.mask, 1), erode(heart.mask, 1), dilate(heart.arteries, 1)])
    inside, deep, on_arteries = map(regions.mean, heart.contains(masks, regions.voxels, scan.grid))
    # Bone beside the heart is neither in it nor metal.
    wanted = (inside > 0.5) & (deep > 0) | (regions.mean(regions.read(values) > 0) > 0.5)
    findings, clips, gain = [], [], _metal_gain(search)
    for region, rows in enumerate(regions.members()):
        if not wanted[region]:
            continue
        voxels = regions.voxels[rows]
        shape = measure_shape(voxels, scan.hu[*voxels.T].astype(np.float32), scan.grid)
        own = values[*voxels.T]
        # A method may take a lead for a calcified artery, so its word alone does not decide.
        coronary = is_coronary(own).mean() > 0.5 and on_arteries[region] > 0.5
        on_valve_or_wall = (
            np.mean((own > 0) & ~is_coronary(own)) > 0.5 and shape.length_mm < _MAX_ANNULUS_MM
        )
        in_chambers = deep[region] > 0.5 and on_arteries[region] <= 0.5 and not on_valve_or_wall
        if inside[region] > 0.5 and not on_valve_or_wall and _is_like_a_clip(shape, search):
            clips.append(voxels)
        elif finding := _judge(voxels, shape, gain, coronary, in_chambers):
            # Any lead to the right ventricle crosses the groove of the RCA.
            on_left = is_coronary(own) & (own != Label.RCA)
            on_artery = on_left & heart.contains(masks[2], voxels, scan.grid)
            in_doubt_mm3 = on_artery.sum() * scan.grid.voxel_volume_mm3
            if finding.certain and in_doubt_mm3 > _MAX_FUSED_MM3:
                # Plaque may have fused with it, and then the score lacks that plaque.
                finding = Finding(HardwareKind.UNSPECIFIED, voxels)
            findings.append(finding)
        elif shape.peak_profile_hu.max() == scan.saturates_at_hu and is_coronary(own).any():
            findings.append(Finding(HardwareKind.UNSPECIFIED, voxels, certain=False))
    certain = len(clips) >= _MIN_CLIPS
    return findings + [Finding(HardwareKind.UNSPECIFIED, each, certain) for each in clips]


def _is_like_a_clip(shape: Shape, search: Search) -> bool:
    """A sharp kernel makes small calcium as bright, and then only a metal's peak tells."""
    is_sharp = search.scan.acquisition.sharp_kernel or search.overshoot_hu > RINGS_ABOVE_HU
    least_hu = (METAL_HU if is_sharp else _CLIP_HU) * _metal_gain(search)
    is_small = shape.volume_mm3 < _MAX_CLIP_MM3 and shape.length_mm < _VALVE_RING_MM[0]
    return bool(is_small and shape.peak_profile_hu.max() >= least_hu)


def _judge(
    voxels: Array, shape: Shape, gain: float, coronary: bool, in_chambers: bool
) -> Finding | None:
    _, width_mm, length_mm = np.sort(shape.extents_mm)
    thin = shape.cross_section_mm2 <= _MAX_LEAD_SECTION_MM2
    if np.median(shape.peak_profile_hu) >= _METAL_ALL_ALONG_HU * gain:
        if _VALVE_RING_MM[0] <= width_mm <= length_mm <= min(_VALVE_RING_MM[1], 1.5 * width_mm):
            return Finding(HardwareKind.PROSTHETIC_VALVE, voxels)
        if length_mm >= _MIN_LEAD_MM and not (coronary and length_mm < _MIN_BLURRED_LEAD_MM):
            # A long metal line on an artery is a lead in the vein beside it, or a row of stents.
            return Finding(HardwareKind.UNSPECIFIED if coronary else HardwareKind.LEAD, voxels)
    low_hu, high_hu = np.percentile(shape.peak_profile_hu, (20, 80))
    if (
        in_chambers
        and thin
        and high_hu < _EVEN_WITHIN * low_hu
        and length_mm >= _MIN_BLURRED_LEAD_MM
    ):
        return Finding(HardwareKind.LEAD, voxels)
    if shape.peak_profile_hu.max() >= METAL_HU * gain:
        return Finding(HardwareKind.UNSPECIFIED, voxels, certain=False)
    return None


def find_sternal_wires(search: Search, heart: Heart) -> list[Finding]:
    """Metal at several levels in front of the heart, under the skin where no electrode lies."""
    scan, spacing_mm = search.scan, search.scan.grid.spacing_mm
    inside = heart.indices(heart.mask, scan.grid)
    aorta = heart.indices(heart.ascending_aorta, scan.grid)
    middle = (aorta if aorta.size else inside)[:, 2].mean()
    above, in_front, aside = _STERNUM_REACH_MM / spacing_mm
    front = inside[:, 1].min()
    low = np.maximum((inside[:, 0].min(), front - in_front, middle - aside), 0)
    high = (inside[:, 0].max() + above, front + in_front / 3, middle + aside)
    box = tuple(slice(int(start), int(stop) + 1) for start, stop in zip(low, high, strict=True))
    metal = at_least(scan.hu[box], METAL_HU * _metal_gain(search))
    regions = volume_regions(metal, connectivity=26).moved_out_of(box)
    z, y, x = regions.voxels.T[:, :, None]
    rows_in_front = np.maximum(y - np.arange(round(_MIN_COVER_MM / spacing_mm[1]) + 1), 0)
    covered = (scan.hu[z, rows_in_front, x] > -500).all(axis=1)
    outside_heart = ~heart.contains(erode(heart.mask, 1), regions.voxels, scan.grid)
    wires = regions.select(regions.mean(covered & outside_heart) > 0.25)
    if (
        wires.count < 2
        or np.ptp(wires.mean(wires.voxels)[:, 0]) * spacing_mm[0] < _MIN_WIRE_SPREAD_MM
    ):
        return []
    return [Finding(HardwareKind.STERNAL_WIRES, wires.voxels)]


def _metal_gain(search: Search) -> float:
    """Calcium is brighter at a low voltage, while metal stays at the scanner's ceiling of 3,071."""
    return min(bounds_for_voltage(search.scan.acquisition)[0] / STANDARD_THRESHOLD_HU, 1.36)
