"""Kurkure's candidates, and the feature groups F1 to F7."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Grid
from cacscore.methods.candidates import Search
from cacscore.methods.kurkure import texture
from cacscore.methods.kurkure.heart_region import HeartRegion
from cacscore.methods.kurkure.shape import object_features
from cacscore.methods.kurkure.statistics import first_order
from cacscore.resampling import average_onto
from cacscore.scoring.regions import Regions, joined_across_slices

FEATURE_SETS = {
    "S1": ("F1",),
    "S2": ("F2",),
    "S3": ("F2", "F7"),
    "S4": ("F2", "F7", "F3"),
    "S5": ("F2", "F7", "F3", "F4", "F5", "F6"),
    "S6": ("F2", "F7", "F3", "F4"),
    "S7": ("F2", "F7", "F3", "F6"),
}
GROUPS = tuple(f"F{number}" for number in range(1, 8))
# Texture depends on the pixel size, so every scan is brought to the paper's.
TEXTURE_PIXEL_MM = 0.55
_GLCM_FLOOR_HU, _GLCM_CEILING_HU = -200, 600


@dataclass(frozen=True, eq=False)
class Described:
    """`features` maps names such as `F6.LE.mean` to one value for each region."""

    regions: Regions
    features: dict[str, Array]

    @property
    def unit_positions(self) -> Array:
        return np.column_stack([self.features[f"F2.{axis}"] for axis in "zyx"])


def find_candidates(search: Search, heart: HeartRegion) -> Regions:
    """A slice of bone can reach into the region, so the whole object must lie mostly within it."""
    regions = search.candidates(heart.box(search.scan))
    objects = joined_across_slices(regions)  # It lists the same voxels in the same order.
    held = heart.holds(regions.voxels, search.scan.grid)
    return regions.select(regions.mean(held & (objects.mean(held) > 0.7)[objects.ids]) > 0.5)


def describe(
    search: Search,
    heart: HeartRegion,
    regions: Regions,
    groups: Collection[str],
    window_hu: tuple[float, float],
) -> Described:
    """F2 is always included, because vessels are named from it."""
    scan, box = search.scan, heart.box(search.scan)
    hu = np.clip(search.standard_hu(box).astype(np.float32), *window_hu)
    in_box = Regions(regions.voxels - [side.start for side in box], regions.ids)
    centres = regions.mean(regions.voxels)
    by_group = {
        "F1": dict(zip("zyx", centres.T, strict=True)),
        "F2": dict(zip("zyx", heart.unit_position(centres).T, strict=True)),
    }
    if "F7" in groups:
        by_group["F7"] = object_features(regions, in_box.read(hu), scan.grid, window_hu[1])
    if {"F3", "F4", "F5", "F6"} & set(groups):
        by_group |= _texture_features(hu, scan.grid.cropped(box), in_box, groups, window_hu[1])
    features = {
        f"{group}.{name}": values for group, own in by_group.items() for name, values in own.items()
    }
    return Described(regions, features)


def _texture_features(
    hu: Array, grid: Grid, regions: Regions, groups: Collection[str], ceiling_hu: float
) -> dict[str, dict[str, Array]]:
    fine = grid.with_spacing((grid.increment_mm, TEXTURE_PIXEL_MM, TEXTURE_PIXEL_MM))
    border = texture.BORDER_PIXELS
    image = np.pad(
        average_onto(hu, grid, fine), ((0, 0), (border, border), (border, border)), "edge"
    )

    def pixels_at(voxels: Array) -> Array:
        indices = np.rint(grid.map_indices_onto(fine, voxels))
        inside = np.clip(indices, 0, np.subtract(fine.shape, 1)).astype(int) + (0, border, border)
        return np.asarray(np.ravel_multi_index(tuple(inside.T), image.shape))

    # Four points to a pixel, so that a coarse pixel covers all the fine ones under it.
    corners = [(0, y, x) for y in (-0.25, 0.25) for x in (-0.25, 0.25)]
    keys = [regions.ids * image.size + pixels_at(regions.voxels + corner) for corner in corners]
    inside = texture.PixelSets(texture.distinct(np.concatenate(keys)), regions.count, image.shape)
    both = inside.grown(texture.RIBBON_PIXELS)
    ribbon = both.without(inside)
    laws = texture.LawsEnergies(image, both.split()[1])

    def laws_statistics(sets: texture.PixelSets) -> dict[str, Array]:
        ids, pixels = sets.split()
        return {
            f"{measure}.{name}": values
            for measure, energies in laws.at(pixels).items()
            for name, values in first_order(
                ids, energies, sets.count, texture.LOG_ENERGY_RANGE
            ).items()
        }

    found = {"F3": laws.at(pixels_at(regions.peaks(hu, grid)))}
    glcm_range = (_GLCM_FLOOR_HU, min(ceiling_hu, _GLCM_CEILING_HU))
    for group, sets in {"F4": inside, "F5": ribbon, "F6": both}.items():
        found[group] = laws_statistics(sets)
        if group in groups:
            found[group] |= texture.co_occurrence(image, sets, glcm_range)
    for measure in texture.LAWS_MEASURES:
        means, sds = (
            [found[group][f"{measure}.{name}"] for group in ("F4", "F5")] for name in ("mean", "sd")
        )
        found["F6"][f"{measure}.difference"] = (means[0] - means[1]) / (sds[0] + sds[1] + 1e-3)
    return {group: features for group, features in found.items() if group in groups}
