"""The multi-atlas estimate of where the arteries run, and the standardised space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from cacscore.grid import Array
from cacscore.labels import Label
from cacscore.methods.shahzad.registration import (
    HeartImage,
    Warp,
    heart_image,
    register,
    to_indices,
)
from cacscore.methods.template_match import Match, match_average_heart
from cacscore.scan import Scan

ARTERIES = (Label.LM_LAD, Label.LCX, Label.RCA)


@dataclass(frozen=True, kw_only=True, eq=False)
class Atlas:
    """An average of many scans, `[3, z, y, x]` densities of `ARTERIES`, and a warp."""

    image: HeartImage
    densities: np.ndarray
    to_standard: Warp


@dataclass(frozen=True, eq=False)
class Placement:
    """The atlases, registered to one scan."""

    match: Match
    atlases: Sequence[Atlas]
    warps: Sequence[Warp]

    def locate(self, voxels: Array) -> tuple[Array, Array]:
        """At voxels of the scan: the density of each artery, and the standardised position."""
        in_cube_mm = self.match.offsets_mm(voxels) / self.match.scale
        densities, positions_mm = [], []
        for atlas, warp in zip(self.atlases, self.warps, strict=True):
            points_mm = warp.undo(in_cube_mm)
            indices = to_indices(points_mm).T
            densities.append(
                [
                    map_coordinates(each.astype(np.float32), indices, order=1)
                    for each in atlas.densities
                ]
            )
            positions_mm.append(atlas.to_standard.apply(points_mm))
        return np.mean(densities, axis=0).T, np.mean(positions_mm, axis=0)


def place_atlases(scan: Scan, atlases: Sequence[Atlas]) -> Placement:
    match = match_average_heart(scan)
    image = heart_image(scan, match)
    return Placement(match, atlases, [register(atlas.image, image) for atlas in atlases])
