"""Agatston score, volume and mass. Every figure is a sum over pixels, so the parts add up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cacscore.grid import Array, Grid, bounding_box
from cacscore.labels import CORONARY_LABELS, Label, Labels, Point, as_point
from cacscore.scan import at_least
from cacscore.scoring.convention import Convention
from cacscore.scoring.regions import Regions, slice_regions, volume_regions

REFERENCE_INCREMENT_MM = 3.0
DOUBTFUL_BELOW = 0.8

# All coronary labels form one structure, so a region shared by two vessels keeps one weight.
_STRUCTURE_OF_LABEL = np.arange(max(Label) + 1, dtype=np.uint8)
_STRUCTURE_OF_LABEL[list(CORONARY_LABELS)] = Label.CORONARY
_STRUCTURE_OF_LABEL[Label.HARDWARE] = 0


@dataclass(frozen=True, kw_only=True)
class Amount:
    agatston: float
    volume_mm3: float
    interpolated_volume_mm3: float
    mass_mg: float


@dataclass(frozen=True, kw_only=True)
class Score(Amount):
    lesion_count: int


@dataclass(frozen=True, kw_only=True)
class Lesion(Amount):
    """A 6-connected group of scorable pixels with one label. Points are LPS."""

    id: int
    label: int
    location: str
    peak_hu: int
    mean_hu: float
    centre_mm: Point
    peak_mm: Point
    confidence: float | None
    doubts: tuple[str, ...]


def scorable_regions(hu: Array, values: Array, grid: Grid, convention: Convention) -> Regions:
    box = bounding_box(values)
    structures = _STRUCTURE_OF_LABEL.take(values[box]) * at_least(hu[box], convention.threshold_hu)
    return slice_regions(structures, grid, convention).moved_out_of(box)


def scorable_labels(values: Array, regions: Regions) -> Array:
    kept = np.zeros(values.shape, np.uint8)
    kept[*regions.voxels.T] = regions.read(values)
    return kept


def measure(hu: Array, labels: Labels, grid: Grid, convention: Convention) -> list[Lesion]:
    """The lesions, by label and then from the head down."""
    regions = scorable_regions(hu, labels.values, grid, convention)
    scorable = scorable_labels(labels.values, regions)
    # Both list the same voxels in array order, so their rows match.
    lesions = volume_regions(scorable)
    pixel_hu = regions.read(hu)
    peak_hu = pixel_hu[regions.argmax(pixel_hu)]
    weights = 1 + np.searchsorted(convention.weight_bounds_hu, peak_hu, side="right")
    voxel_mm3 = grid.voxel_volume_mm3
    agatston = lesions.sum(weights[regions.ids]) * voxel_mm3 / REFERENCE_INCREMENT_MM
    heights = _interpolated_heights(hu, regions.voxels, convention.threshold_hu)
    interpolated_mm3 = lesions.sum(heights) * voxel_mm3
    volumes_mm3 = lesions.sizes * voxel_mm3
    mean_hu = lesions.mean(pixel_hu)
    peaks = lesions.argmax(pixel_hu)
    label = lesions.read(scorable)[peaks]
    centres_mm = grid.map_indices_to_patient(lesions.mean(lesions.voxels))
    confidences, doubts = _remarks(labels, lesions, grid)
    return [
        Lesion(
            id=number,
            label=int(label[n]),
            location=Label(label[n]).key,
            agatston=float(agatston[n]),
            volume_mm3=float(volumes_mm3[n]),
            interpolated_volume_mm3=float(interpolated_mm3[n]),
            mass_mg=float(convention.mass_factor * mean_hu[n] * volumes_mm3[n] / 1000),
            peak_hu=int(pixel_hu[peaks[n]]),
            mean_hu=float(mean_hu[n]),
            centre_mm=as_point(centres_mm[n]),
            peak_mm=as_point(grid.map_indices_to_patient(lesions.voxels[peaks[n]])),
            confidence=confidences.get(n),
            doubts=tuple(sorted(doubts[n])),
        )
        for number, n in enumerate(np.lexsort((-centres_mm[:, 2], label)), start=1)
    ]


def total(lesions: Iterable[Lesion], labels: Iterable[Label] = CORONARY_LABELS) -> Score:
    wanted = set(labels)
    chosen = [lesion for lesion in lesions if lesion.label in wanted]
    return Score(
        agatston=sum((lesion.agatston for lesion in chosen), 0.0),
        volume_mm3=sum((lesion.volume_mm3 for lesion in chosen), 0.0),
        interpolated_volume_mm3=sum((lesion.interpolated_volume_mm3 for lesion in chosen), 0.0),
        mass_mg=sum((lesion.mass_mg for lesion in chosen), 0.0),
        lesion_count=len(chosen),
    )


def _interpolated_heights(hu: Array, voxels: Array, threshold_hu: float) -> Array:
    """Callister's volume: how many slices high each pixel stands above the threshold.

    HU is interpolated linearly between slices, and the crossing is solved for exactly.
    """
    z, y, x = voxels.T
    own = hu[z, y, x].astype(float)
    heights = np.zeros(len(voxels))
    for step in (-1, 1):
        neighbour = hu[np.clip(z + step, 0, len(hu) - 1), y, x]
        crossing = (own - threshold_hu) / np.maximum(own - neighbour, 1e-9)
        heights += np.where(neighbour >= threshold_hu, 0.5, crossing)
    return heights


def _remarks(
    labels: Labels, lesions: Regions, grid: Grid
) -> tuple[dict[int, float], list[set[str]]]:
    """The confidence in each lesion, where the method gave one, and the reasons to doubt it."""

    def lesion_at(point_mm: Point) -> list[int]:
        number = lesions.id_at(grid.voxel_at(point_mm))
        return [] if number is None else [number]

    confidences = {n: each.value for each in labels.confidences for n in lesion_at(each.point_mm)}
    doubts = [
        {"low confidence"} if confidences.get(n, 1) < DOUBTFUL_BELOW else set()
        for n in range(lesions.count)
    ]
    for doubt in labels.doubts:
        for n in lesion_at(doubt.point_mm):
            doubts[n].add(doubt.reason)
    return confidences, doubts
