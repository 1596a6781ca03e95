"""A scan as a worse scanner, a worse protocol or a moving heart would have left it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from cacscore.grid import Array, Grid
from cacscore.resampling import average_onto
from cacscore.scan import AIR_HU
from cacscore.simulation.specimen import Specimen

_SHARPENED_BELOW_MM = 1.0
_MOVING_HU = (-150, 100)


def with_noise(
    rng: np.random.Generator, specimen: Specimen, sd_hu: float, grain_mm: tuple[float, float]
) -> Specimen:
    """`grain_mm` is the noise's blur along y and x. Unequal grains make streaks."""
    noise = rng.standard_normal(specimen.hu.shape, np.float32)
    noise = ndimage.gaussian_filter(noise, (0, *grain_mm) / specimen.grid.spacing_mm, truncate=3)
    return replace(specimen, hu=specimen.hu + noise * (sd_hu / noise.std()))


def sharpened(specimen: Specimen, amount: float) -> Specimen:
    """A sharp kernel lifts fine detail and noise, and rings at edges. A negative amount softens."""
    sigma = (0, _SHARPENED_BELOW_MM, _SHARPENED_BELOW_MM) / specimen.grid.spacing_mm
    return _filtered(
        specimen, lambda hu: hu + amount * (hu - ndimage.gaussian_filter(hu, sigma, truncate=3))
    )


def smeared(rng: np.random.Generator, specimen: Specimen, reach_mm: float) -> Specimen:
    """The arcs and three-pointed stars of a heart that moves up to this far in one rotation.

    Each projection gives one line of the slice's spectrum, so each line gets the shift that the
    heart had at its moment. Bone and lung stay still.
    """
    _, rows, columns = specimen.hu.shape
    _, row_mm, column_mm = specimen.grid.spacing_mm
    along_y = fft.fftfreq(rows, row_mm).astype(np.float32)[:, None]
    along_x = fft.rfftfreq(columns, column_mm).astype(np.float32)
    half_turns = np.arctan2(along_y, along_x) / np.float32(np.pi)
    # Ungated scans use a whole turn, in which each direction is seen twice.
    views = int(rng.integers(1, 3))
    heading, start = rng.uniform(0, 2 * np.pi), rng.random()
    tissue_hu = np.clip(specimen.hu - specimen.excess_hu, *_MOVING_HU)
    layers = np.array([tissue_hu + specimen.excess_hu, specimen.excess_hu], np.float32)
    moved = np.empty_like(layers)
    for z in range(len(specimen.hu)):
        heading, start = heading + rng.normal(0, 0.3), start + rng.normal(0, 0.15)
        speed_mm, bend_mm = reach_mm * rng.uniform(0.4, 1), reach_mm * rng.normal(0, 0.5)
        ahead = along_y * math.sin(heading) + along_x * math.cos(heading)
        aside = along_y * math.cos(heading) - along_x * math.sin(heading)
        moments = [((half_turns - start) % 1 + view) / views - 0.5 for view in range(views)]
        phases = (
            2 * np.pi * np.array([ahead * speed_mm * t + aside * bend_mm * t**2 for t in moments])
        )
        transfer = np.cos(phases).mean(axis=0) - 1j * np.sin(phases).mean(axis=0)
        moved[:, z] = fft.irfft2(fft.rfft2(layers[:, z]) * transfer, (rows, columns))
    return replace(specimen, hu=specimen.hu + moved[0] - layers[0], excess_hu=moved[1])


def on_grid(specimen: Specimen, grid: Grid) -> Specimen:
    """Other slices, pixels or field of view, parallel to the present ones. Outside them is air."""
    return replace(
        specimen,
        hu=average_onto(specimen.hu - AIR_HU, specimen.grid, grid) + AIR_HU,
        excess_hu=average_onto(specimen.excess_hu, specimen.grid, grid),
        grid=grid,
    )


def in_slices_of(specimen: Specimen, thickness_mm: float) -> Specimen:
    grid = specimen.grid
    return on_grid(specimen, grid.with_spacing((thickness_mm, *grid.spacing_mm[1:])))


def tilted(specimen: Specimen, degrees: float) -> Specimen:
    """As from a tilted gantry, on enough slices to hold it all. The end slices are carried on."""
    grid = specimen.grid
    slices, rows, columns = grid.shape
    rise = np.tan(np.radians(degrees)) * grid.spacing_mm[1] / grid.spacing_mm[0]
    sweep = round(abs(rise) * rows)
    shear = np.eye(4)
    shear[0, 1], shear[0, 3] = rise, -sweep * (rise > 0)
    sheared = Grid((slices + sweep, rows, columns), grid.affine @ shear)

    def resliced(volume: Array) -> Array:
        y = np.arange(rows)
        z = np.clip(np.arange(slices + sweep)[:, None] + shear[0, 3] + rise * y, 0, slices - 1.001)
        below, share = z.astype(int), (z % 1).astype(np.float32)[..., None]
        return np.asarray(volume[below, y] * (1 - share) + volume[below + 1, y] * share)

    return replace(_filtered(specimen, resliced), grid=sheared)


def _filtered(specimen: Specimen, linear: Callable[[Array], Array]) -> Specimen:
    return replace(specimen, hu=linear(specimen.hu), excess_hu=linear(specimen.excess_hu))
