"""Judges whether each slice of the heart follows on from the one before."""

from collections.abc import Iterator

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.morphology import erode
from cacscore.scan import HU_WINDOW, Scan

_MIN_POINTS, _MAX_SPIKE_HU, _BLANK_BELOW_HU = 40, 25, -700
_SAMPLE_MM, _AROUND_MM, _TILES = 3.0, 30.0, 4
_EDGE_HU, _MIN_CHANGES = 250, 4
# The training scans reach 1.7, but for one with a plain step between its slabs.
_JUMP_ABOVE_TIMES = 1.8


def check_repeats(scan: Scan, heart: Heart) -> RefusedError | None:
    hu, arteries = _round_the_heart(scan, heart)
    first_seen: dict[bytes, int] = {}
    repeats = [z for z, each in enumerate(hu) if first_seen.setdefault(each.tobytes(), z) != z]
    within = [z for z in repeats if z in range(len(hu))[arteries]]
    if not within or _are_resampled(repeats, len(hu)):
        return None
    return RefusedError(
        Cause.MISSING_SLICES,
        f"The slice at z = {_z_mm(scan, within[0]):.1f} mm is repeated from another",
        "Export or convert the series again",
    )


def _are_resampled(repeats: list[int], count: int) -> bool:
    """Resampling to the nearest slice repeats some at even steps, and keeps the volumes."""
    # The last slices may repeat because the new grid reaches past the old.
    inner = [z for number, z in enumerate(repeats) if count - z > len(repeats) - number]
    if len(repeats) < 3 or len(inner) < 2:
        return False
    steps, longer_end = np.diff(inner), max(repeats[0], count - repeats[-1])
    return bool(np.ptp(steps) <= 2 and longer_end <= steps.max() + 2)


def has_jump(scan: Scan, heart: Heart) -> bool:
    """Whether far more edges move between two slices than between those above and below.

    That must hold in most parts of the picture, since the diaphragm's dome comes at once too.
    """
    hu, arteries = _round_the_heart(scan, heart)
    moved = np.abs(np.diff(np.clip(hu[arteries], *HU_WINDOW), axis=0))
    counts = np.transpose(
        [
            (tile > _EDGE_HU).sum(axis=(1, 2))
            for band in np.array_split(moved, _TILES, axis=1)
            for tile in np.array_split(band, _TILES, axis=2)
        ]
    )
    return any(
        np.median(((own + 1) / (beside + 1))[busy]) > _JUMP_ABOVE_TIMES
        for own, beside in zip(counts[1:-1], np.maximum(counts[:-2], counts[2:]), strict=True)
        if (busy := np.maximum(own, beside) >= _MIN_CHANGES).mean() >= 0.5
    )


def _round_the_heart(scan: Scan, heart: Heart) -> tuple[Array, slice]:
    """A sample of each slice, and the slices of the arteries with one more at each end."""
    low, high = heart.coronary_range(scan.grid)
    _, rows, columns = heart.box(scan.grid, margin_mm=_AROUND_MM)
    step_y, step_x = np.ceil(_SAMPLE_MM / scan.grid.spacing_mm[1:]).astype(int)
    arteries = slice(max(int(low) - 1, 0), max(int(high) + 3, 0))
    return scan.hu[:, rows, columns][:, ::step_y, ::step_x], arteries


def _z_mm(scan: Scan, z: int) -> float:
    return float(scan.grid.map_indices_to_patient([z, 0, 0])[2])


def check_spikes(scan: Scan, heart: Heart) -> RefusedError | None:
    """Anatomy changes steadily, so a slice that stands out from both neighbours is spoilt."""
    for z, spike_hu in _spikes_hu(scan, heart):
        if spike_hu > _MAX_SPIKE_HU:
            z_mm = _z_mm(scan, z)
            finding = f"The slice at z = {z_mm:.1f} mm is blank or scaled wrongly within the heart"
            return RefusedError(Cause.NOT_HU, finding, "Copy or export the scan again")
    return None


def _spikes_hu(scan: Scan, heart: Heart) -> Iterator[tuple[int, float]]:
    voxels = np.rint(heart.indices(erode(heart.mask, (0, 2, 2)), scan.grid)).astype(int)
    voxels = np.clip(voxels, 0, np.subtract(scan.hu.shape, 1))
    levels, counts = np.unique(voxels[:, 0], return_counts=True)
    # Where the heart ends, a thick slice mixes it with fat and lung.
    levels = levels[counts >= max(_MIN_POINTS, counts.max(initial=0) / 5)]
    for z in range(
        max(levels.min(initial=len(scan.hu)), 1), min(levels.max(initial=0) + 1, len(scan.hu) - 1)
    ):
        _, y, x = voxels[voxels[:, 0] == levels[np.abs(levels - z).argmin()]].T
        below, own, above = scan.hu[z - 1 : z + 2, y, x].astype(int)
        steps = np.median([own - below, own - above], axis=1)
        # The median of noisy differences is itself a little noisy.
        chance_hu = 3 * np.median(np.abs(own - below - steps[0])) / np.sqrt(len(own))
        went_blank = np.mean((own < _BLANK_BELOW_HU) & (np.minimum(below, above) > 0)) > 0.15
        flat = not np.ptp(own) and np.ptp(below)
        yield z, np.inf if went_blank or flat else max(steps.min(), -steps.max()) - chance_hu
