"""Builds atlases from scans with traced arteries, with or without contrast.

Each atlas has the shape of one scan and the mean picture of all, so it shows no individual.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import gaussian_filter, map_coordinates

from cacscore.datasets.cases import Case
from cacscore.datasets.tracing import Tracing
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.labels import VESSELS
from cacscore.methods.shahzad.atlas import Atlas
from cacscore.methods.shahzad.registration import (
    SHAPE,
    VOXEL_MM,
    HeartImage,
    Warp,
    cube_points_mm,
    heart_image,
    register,
    to_indices,
)
from cacscore.methods.template_match import match_average_heart

logger = logging.getLogger(__name__)
MIN_SCANS = 3
_DENSITY_SIGMA_MM = 3.0


@dataclass(frozen=True, eq=False)
class _Subject:
    """Points are in the millimetres of its own heart image."""

    image: HeartImage
    arteries_mm: list[Array]
    between_ostia_mm: Array


def build_atlases(cases: Sequence[Case], count: int, seed: int) -> tuple[Atlas, ...]:
    # Several scans of one patient would add up to a picture of them.
    traced = {
        case.patient: (case, tracing)
        for case in cases
        if (tracing := case.tracing()) and set(VESSELS) <= set(tracing.coronaries)
    }.values()
    if len(traced) < (needed := max(count, MIN_SCANS)):
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{len(traced)} patients have their arteries traced, and the atlases need {needed}",
            "Give more traced scans, or keep the shipped atlases with --atlases 0",
        )
    subjects = [_subject(case, tracing) for case, tracing in traced]
    averages = []
    for number, reference in enumerate(_representatives(subjects, count, seed), start=1):
        logger.info("atlas %d of %d", number, count)
        averages.append(_average_in(reference, subjects))
    # The standard space is the mean of each atlas's registrations to them all.
    images = [image for image, _, _ in averages]
    means = [
        Warp(np.mean([register(own, other).displacements_mm for other in images], axis=0))
        for own in images
    ]
    origin_mm = np.mean(
        [
            mean.apply(ostia_mm[None])[0]
            for mean, (_, _, ostia_mm) in zip(means, averages, strict=True)
        ],
        axis=0,
    )
    return tuple(
        Atlas(
            image=image,
            densities=densities,
            to_standard=Warp(
                (mean.displacements_mm - origin_mm[:, None, None, None]).astype(np.float32)
            ),
        )
        for (image, densities, _), mean in zip(averages, means, strict=True)
    )


def _subject(case: Case, tracing: Tracing) -> _Subject:
    scan = case.read_scan()
    match = match_average_heart(scan)
    lm, lad, lcx, rca = (
        match.offsets_mm(scan.grid.map_patient_to_indices(np.vstack(tracing.coronaries[vessel])))
        / match.scale
        for vessel in VESSELS
    )
    return _Subject(
        heart_image(scan, match), [np.vstack([lm, lad]), lcx, rca], (lm[0] + rca[0]) / 2
    )


def _representatives(subjects: list[_Subject], count: int, seed: int) -> list[_Subject]:
    """The scan nearest the middle of each cluster of artery positions, favouring complete ones."""
    shapes = np.array(
        [np.concatenate([line.mean(axis=0) for line in each.arteries_mm]) for each in subjects]
    )
    unseen = np.array([1 - each.image.known.mean() for each in subjects])
    chosen: list[int] = []
    for centre in kmeans2(shapes, count, minit="points", rng=seed)[0]:
        distances = np.linalg.norm(shapes - centre, axis=1) + 60 * unseen
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return [subjects[index] for index in chosen]


def _average_in(reference: _Subject, subjects: list[_Subject]) -> tuple[HeartImage, Array, Array]:
    """The mean image, the artery densities and the mean point between the ostia."""
    sums, counts, hits, ostia_mm = np.zeros(SHAPE), np.zeros(SHAPE), np.zeros((3, *SHAPE)), []
    edges = [np.arange(size + 1) - 0.5 for size in SHAPE]
    for subject in subjects:
        warp = register(reference.image, subject.image)
        indices = to_indices(warp.apply(cube_points_mm().reshape(-1, 3))).T
        known = map_coordinates(subject.image.known.astype(float), indices, order=1) > 0.99
        sums += (map_coordinates(subject.image.hu, indices, order=1) * known).reshape(SHAPE)
        counts += known.reshape(SHAPE)
        for artery, line_mm in zip(hits, subject.arteries_mm, strict=True):
            artery += np.histogramdd(to_indices(warp.undo(line_mm)), bins=edges)[0]
        ostia_mm.append(warp.undo(subject.between_ostia_mm[None])[0])
    averaged = counts >= MIN_SCANS
    hu = np.rint(sums / np.maximum(counts, 1) * averaged).astype(np.int16)
    densities = gaussian_filter(hits, _DENSITY_SIGMA_MM / VOXEL_MM, axes=(1, 2, 3))
    densities /= densities.max(axis=(1, 2, 3), keepdims=True)
    return HeartImage(hu, averaged), densities.astype(np.float16), np.mean(ostia_mm, axis=0)
