"""Simulated calcium where the real thing occurs. Sizes and densities are choices, not data."""

import numpy as np

from cacscore.datasets.tracing import Tracing
from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.simulation.painting import Solid, directions

_POINTS_PER_LUMP = 300
_WALL_MM = 1.9
_MEAN_COUNTS = {
    Label.ASCENDING_AORTA: 1.5,
    Label.DESCENDING_AORTA: 0.7,
    Label.AORTIC_VALVE: 0.5,
    Label.MITRAL_ANNULUS: 0.35,
}
_VESSEL_CHANCES = {Label.LM: 0.1, Label.LAD: 0.35, Label.LCX: 0.25, Label.RCA: 0.3}


def plaque(
    rng: np.random.Generator,
    path_mm: Array,
    label: Label | None,
    *,
    radius_mm: float,
    density_hu: float,
) -> Solid:
    """Lumps of uneven size, one at each point of a path."""
    radii_mm = radius_mm * rng.uniform(0.6, 1.15, len(path_mm))
    lumps = rng.choice(
        len(path_mm), _POINTS_PER_LUMP * len(path_mm), p=radii_mm**3 / sum(radii_mm**3)
    )
    offsets_mm = (
        directions(rng, len(lumps)) * (radii_mm[lumps] * rng.random(len(lumps)) ** (1 / 3))[:, None]
    )
    return Solid(
        points_mm=path_mm[lumps] + offsets_mm,
        volume_mm3=float(4 / 3 * np.pi * np.sum(radii_mm**3)),
        density_hu=density_hu,
        label=label,
    )


def random_plaque(rng: np.random.Generator, line_mm: Array, label: Label | None) -> Solid:
    """Somewhere beside a line whose points are a millimetre apart, more often near its start."""
    radius_mm = float(np.clip(rng.lognormal(0.35, 0.25), 0.9, 2.6))
    start = int(rng.beta(1, 1.6) * len(line_mm))
    path_mm = line_mm[start :: round(1.6 * radius_mm)][: rng.geometric(0.4)]
    sideways_mm = directions(rng, 1) * rng.uniform(0, _WALL_MM) + rng.normal(0, 0.4, path_mm.shape)
    density_hu = float(np.clip(rng.lognormal(6.3, 0.4), 250, 1300))
    return plaque(rng, path_mm + sideways_mm, label, radius_mm=radius_mm, density_hu=density_hu)


def random_artery(rng: np.random.Generator, tracing: Tracing) -> tuple[Label, Array]:
    """A vessel and one of its lines, most often the main one."""
    traced = [vessel for vessel in _VESSEL_CHANCES if vessel in tracing.coronaries]
    chances = np.array([_VESSEL_CHANCES[vessel] for vessel in traced])
    vessel = traced[rng.choice(len(traced), p=chances / chances.sum())]
    lines = tracing.coronaries[vessel]
    return vessel, lines[0 if rng.random() < 0.7 else rng.integers(len(lines))]


def random_calcium(rng: np.random.Generator, tracing: Tracing) -> list[Solid]:
    """Plaques in the arteries, the aorta and the valves, and decoys away from them all."""
    solids = []
    for _ in range(rng.integers(1, 12)):
        vessel, line = random_artery(rng, tracing)
        solids.append(random_plaque(rng, line, vessel))
    elsewhere = {
        Label.ASCENDING_AORTA: lambda: _round_the_wall(rng, tracing.ascending_aorta),
        Label.DESCENDING_AORTA: lambda: _round_the_wall(rng, tracing.descending_aorta),
        Label.AORTIC_VALVE: lambda: tracing.aortic_valve + _stroll(rng, (5, 5, 2)),
        Label.MITRAL_ANNULUS: lambda: tracing.mitral_annulus,
    }
    for label, draw_line in elsewhere.items():
        lines = [draw_line() for _ in range(rng.poisson(_MEAN_COUNTS[label]))]  # type: ignore[no-untyped-call]
        solids += [random_plaque(rng, line, label) for line in lines if len(line)]
    return solids + _decoys(rng, tracing)


def _round_the_wall(rng: np.random.Generator, aorta: Array) -> Array:
    if not len(aorta):
        return np.empty((0, 3))
    *centre_mm, radius_mm = aorta[rng.integers(len(aorta))]
    angles = rng.uniform(0, 2 * np.pi) + np.arange(20) / radius_mm
    return np.asarray(
        centre_mm + radius_mm * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    )


def _stroll(rng: np.random.Generator, start_sd_mm: tuple[float, float, float]) -> Array:
    return np.asarray(rng.normal(0, start_sd_mm) + np.arange(6)[:, None] * directions(rng, 1))


def _decoys(rng: np.random.Generator, tracing: Tracing) -> list[Solid]:
    """Stand-ins for nodes, granulomas and streaks."""
    arteries, aorta = (
        tracing.coronary_points,
        np.vstack([tracing.ascending_aorta, tracing.descending_aorta]),
    )
    decoys = []
    for _ in range(rng.poisson(4)):
        line = arteries.mean(axis=0) + _stroll(rng, (40, 40, 30))
        to_arteries = np.linalg.norm(
            np.vstack([arteries, tracing.mitral_annulus]) - line[0], axis=1
        )
        to_aorta = np.linalg.norm(aorta[:, :3] - line[0], axis=1) - aorta[:, 3]
        if to_arteries.min() > 20 and to_aorta.min() > 10:
            decoys.append(random_plaque(rng, line, None))
    return decoys
