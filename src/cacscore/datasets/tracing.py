"""The arteries and valves traced in a labelled scan (`anatomy.json`)."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.readers.damage import refusing_damage

POINT_SPACING_MM = 1.0


@dataclass(frozen=True)
class Tracing:
    """Lines as `[n, 3]` points a millimetre apart, in LPS millimetres.

    Each coronary is its main vessel and then its branches, all proximal first.
    Aortic lines have the radius as a fourth column. A line that is out of view has no rows.
    """

    coronaries: dict[Label, list[Array]]
    ascending_aorta: Array
    descending_aorta: Array
    aortic_valve: Array
    mitral_annulus: Array
    read_z_mm: tuple[float, float]

    @property
    def coronary_points(self) -> Array:
        return np.concatenate([line for lines in self.coronaries.values() for line in lines])


def read_tracing(path: Path) -> Tracing:
    with refusing_damage(str(path)):
        traced = json.loads(path.read_bytes())
        low_mm, high_mm = sorted(traced["read_z_mm"])
        return Tracing(
            coronaries={
                Label[name]: list(map(_points_along, lines))
                for name, lines in traced["coronaries"].items()
                if lines
            },
            ascending_aorta=_points_along(traced["aorta"]["ascending"], columns=4),
            descending_aorta=_points_along(traced["aorta"].get("descending") or [], columns=4),
            aortic_valve=np.array([traced["aortic_valve"]], float),
            mitral_annulus=_points_along(traced["mitral_annulus"]),
            read_z_mm=(float(low_mm), float(high_mm)),
        )


def _points_along(line: list[list[float]], columns: int = 3) -> Array:
    corners = np.array(line, float).reshape(-1, columns)
    points = []
    for start, end in pairwise(corners):
        count = int(np.ceil(np.linalg.norm((end - start)[:3]) / POINT_SPACING_MM))
        points.append(np.linspace(start, end, count, endpoint=False))
    return np.concatenate([*points, corners[-1:]])


def tube_membership(points_mm: Array, line: Array) -> Array:
    """From 0 to 1 over 4 mm at the wall of a tube, whose rows are x, y, z and radius."""
    from scipy.spatial import KDTree

    reach_mm = line[:, 3].max(initial=0) + 2
    distance_mm, nearest = KDTree(line[:, :3]).query(points_mm, distance_upper_bound=reach_mm)
    radius_mm = np.append(line[:, 3], 0)[nearest]
    return np.asarray(np.clip((radius_mm - distance_mm) / 4 + 0.5, 0, 1))
