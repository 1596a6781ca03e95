"""Training samples for the locator: any field of view, contrast, flips and bodies with no heart."""

from dataclasses import dataclass

import numpy as np

from cacscore.anatomy.locator_io import LOCATOR_SPACING_MM, OFFSET_UNIT_MM, Output
from cacscore.datasets.cases import Case
from cacscore.datasets.tracing import tube_membership
from cacscore.grid import Array, Grid
from cacscore.resampling import average_onto
from cacscore.scan import HU_WINDOW
from cacscore.training.networks.views import RandomView, smooth_field

ARTERY_RADIUS_MM = 6.0
_AIR_HU = -1000.0


@dataclass(frozen=True)
class LocatorCase:
    """`channels` are HU, the four structures of `Output`, and where the aorta was traced."""

    channels: Array
    grid: Grid
    coronary_points_mm: Array
    whole_thorax: bool


@dataclass
class LocatorSample:
    hu: Array
    in_scan: Array
    targets: Array
    weights: Array


def prepare(case: Case) -> LocatorCase:
    tracing, heart = case.anatomy()
    if overview := case.extra("overview"):
        hu, grid = overview
    else:
        scan = case.read_scan()
        grid = scan.grid.with_spacing((3.0, 3.5, 3.5))
        hu = average_onto(scan.hu, scan.grid, grid)
    points_mm = grid.points_mm()
    arteries = np.insert(tracing.coronary_points, 3, ARTERY_RADIUS_MM, axis=1)
    low_mm, high_mm = tracing.read_z_mm
    channels = [
        hu,
        average_onto(*heart, grid),
        *(
            tube_membership(points_mm, line)
            for line in (arteries, tracing.ascending_aorta, tracing.descending_aorta)
        ),
        (points_mm[..., 2] >= low_mm) & (points_mm[..., 2] <= high_mm),
    ]
    return LocatorCase(
        np.array(channels, np.float32), grid, tracing.coronary_points, bool(overview)
    )


def draw_sample(
    rng: np.random.Generator, case: LocatorCase, shape: tuple[int, ...]
) -> LocatorSample:
    points_mm = case.coronary_points_mm
    centre_mm = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2 + rng.normal(0, 14, 3)
    if case.whole_thorax and rng.random() < 0.35:
        centre_mm += rng.normal(0, [60, 40, 90])
    view = RandomView(
        rng, centre_mm=centre_mm, shape=shape, spacing_mm=LOCATOR_SPACING_MM, tilt_sd_degrees=7
    )
    (hu, *structures, traced), in_scan = view.sample(case.channels, case.grid)
    heart = structures[Output.HEART]
    points = view.grid.map_patient_to_indices(view.map_patient_to_view(points_mm))
    hu = _vary_tissue(rng, hu, structures)
    hu, in_scan = _narrow_field(rng, hu, in_scan, points, structures)

    slices = np.arange(shape[0])[:, None, None]
    to_unit = LOCATOR_SPACING_MM[0] / OFFSET_UNIT_MM
    offsets = [(points[:, 0].max() - slices) * to_unit, (slices - points[:, 0].min()) * to_unit]
    targets = np.zeros((len(Output), *shape), np.float32)
    weights = np.zeros_like(targets)
    targets[: Output.TO_TOP] = structures
    weights[: Output.TO_TOP] = 1
    weights[Output.ASCENDING_AORTA : Output.TO_TOP] = np.maximum(traced, 0.02)
    for channel, offset in zip((Output.TO_TOP, Output.TO_BOTTOM), offsets, strict=True):
        targets[channel] = offset
        weights[channel] = heart / (1 + offset**2)  # The nearest voxels decide.
    weights[Output.UPSIDE_DOWN :] = heart
    sample = LocatorSample(hu, in_scan, targets, weights * in_scan)
    return _misorient(rng, sample) if rng.random() < 0.35 else sample


def _vary_tissue(rng: np.random.Generator, hu: Array, structures: list[Array]) -> Array:
    soft_tissue = np.clip((hu + 20) / 50, 0, 1)
    if rng.random() < 0.25:
        heart, _, ascending, descending = structures
        chambers = np.clip(3 * smooth_field(rng, hu.shape, 5) + rng.uniform(0, 2), 0, 1)
        organs = np.clip(3 * smooth_field(rng, hu.shape, 6) - 2, 0, 1)
        blood = np.maximum.reduce([heart**4 * chambers, ascending, descending, organs])
        uptake = rng.uniform(0, 60) * np.maximum(heart, rng.random())
        hu = hu + soft_tissue * (blood * rng.uniform(50, 400) + uptake)
    if rng.random() < 0.15:  # Effusion, consolidation or a mass takes the place of some lung.
        opaque = np.clip(4 * smooth_field(rng, hu.shape, 16) - 1.5, 0, 1) * (hu < -150)
        hu = hu + opaque * (rng.uniform(0, 40) - hu)
    noise = rng.standard_normal(hu.shape, dtype=np.float32) * rng.uniform(0, 10)
    return np.asarray(hu * rng.normal(1, 0.08) + rng.normal(0, 8) + noise)


def _narrow_field(
    rng: np.random.Generator, hu: Array, in_scan: Array, points: Array, structures: list[Array]
) -> tuple[Array, Array]:
    """End the scan near the arteries or through them, and blank what lies outside its circle."""
    indices = np.ogrid[tuple(slice(size) for size in hu.shape)]
    for axis, chance in enumerate((0.5, 0.25, 0.25)):
        low, high = points[:, axis].min(), points[:, axis].max()
        depths = np.where(rng.random(2) < 0.15, rng.uniform(0, 18, 2), rng.normal(-2, 3, 2))
        if rng.random() < chance:
            in_scan = in_scan & (indices[axis] >= low + depths[0])
        if rng.random() < chance:
            in_scan = in_scan & (indices[axis] <= high - depths[1])
    if rng.random() < 0.25:
        _, y, x = (points.min(axis=0) + points.max(axis=0)) / 2 + rng.normal(0, 3, 3)
        in_circle = np.hypot(indices[1] - y, indices[2] - x) < rng.uniform(15, 28)
        hu = np.where(in_circle, hu, _AIR_HU)
        for structure in structures:
            structure *= in_circle
    return hu, in_scan


def _misorient(rng: np.random.Generator, sample: LocatorSample) -> LocatorSample:
    flips = rng.random(3) < (0.35, 0.35, 0.55)
    transposed = rng.random() < 0.2
    sample.targets[Output.UPSIDE_DOWN :] = np.reshape([*flips, transposed], (4, 1, 1, 1))
    if flips[0]:
        sample.weights[[Output.TO_TOP, Output.TO_BOTTOM]] = 0
    if transposed:
        sample.weights[[Output.BACK_TO_FRONT, Output.LEFT_TO_RIGHT]] = 0

    def turn(array: Array) -> Array:
        array = np.flip(array, tuple(np.flatnonzero(flips) - 3))
        return array.swapaxes(-1, -2) if transposed else array

    return LocatorSample(*map(turn, (sample.hu, sample.in_scan, sample.targets, sample.weights)))


def draw_heartless_sample(
    rng: np.random.Generator, case: LocatorCase, shape: tuple[int, ...]
) -> LocatorSample:
    """A body part with no heart. The training scans hold little but chest, so these are made."""
    real = case.whole_thorax and rng.random() < 0.7
    hu = _abdomen_or_neck(rng, case, shape) if real else _made_up_body(rng, shape)
    nothing = np.zeros(shape, np.float32)
    weights = np.zeros((len(Output), *shape), np.float32)
    weights[: Output.ASCENDING_AORTA] = 1
    hu = _vary_tissue(rng, hu, [nothing] * 4)
    return LocatorSample(hu, np.ones(shape, bool), np.zeros_like(weights), weights)


def _abdomen_or_neck(rng: np.random.Generator, case: LocatorCase, shape: tuple[int, ...]) -> Array:
    heart_slices = np.flatnonzero(case.channels[1].any(axis=(1, 2)))
    below, above = case.channels[0, : heart_slices[0]], case.channels[0, heart_slices[-1] :][10:]
    part = below if rng.random() < 0.7 else above
    if len(part) < 4:
        return _made_up_body(rng, shape)
    lengthened = np.pad(part, ((30, 30), (0, 0), (0, 0)), mode="reflect")
    grid = Grid(lengthened.shape, case.grid.affine)
    centre_mm = grid.map_indices_to_patient(np.divide(grid.shape, 2)) + rng.normal(0, 30, 3)
    view = RandomView(rng, centre_mm=centre_mm, shape=shape, spacing_mm=LOCATOR_SPACING_MM)
    return np.asarray(view.sample(lengthened[None], grid)[0][0])


def _made_up_body(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """A head, limb, trunk or phantom: a skin of fat or bone round lumps of muscle, bone and gas."""
    centre = np.divide(shape, 2) + rng.normal(0, 5, 3)
    radii = rng.uniform((15, 10, 10), (120, 28, 36))
    radius = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii, axis=-1)
    radius += smooth_field(rng, shape, 10) * rng.uniform(0, 0.1)
    hu = np.full(shape, rng.uniform(0, 60))
    for tissue_hu, rarity in ((-100, rng.uniform(-0.3, 2)), (400, 1.2), (_AIR_HU, 1.4)):
        field = smooth_field(rng, shape, rng.uniform((2, 2, 2), (14, 8, 8)))
        hu += (tissue_hu - hu) * np.clip(4 * (field - rarity - rng.uniform(-0.3, 0.6)), 0, 1)
    skin_hu = rng.choice([-100, -100, HU_WINDOW[1] * 3])
    hu += (skin_hu - hu) * np.clip(20 * (radius - rng.uniform(0.7, 0.97)), 0, 1)
    return np.asarray(hu + (_AIR_HU - hu) * np.clip(20 * (radius - 1), 0, 1))
