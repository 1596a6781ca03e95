"""Scores one labelled scan under each condition, with all of a user's checks."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cacscore.cores import one_blas_thread
from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.evaluation.comparison import Overlap, counted_pixels, overlap
from cacscore.evaluation.stress.conditions import CONDITIONS
from cacscore.examination import examine_scan
from cacscore.grid import Array, Grid, bounding_box
from cacscore.job import Job
from cacscore.labels import PossibleLesion
from cacscore.methods.candidates import Search
from cacscore.pipeline import score_examination
from cacscore.result import Result
from cacscore.scan import Scan, as_hu
from cacscore.scoring.convention import convention_for
from cacscore.scoring.measure import Lesion
from cacscore.scoring.regions import volume_regions
from cacscore.simulation.sites import Sites
from cacscore.simulation.specimen import Specimen
from cacscore.thin_slices import THIN_BELOW_MM

_ADDED_HU = 10


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A lesion that a result counts or lists as possible, or one that it missed in silence."""

    counted: bool
    marked: bool
    true: bool
    confidence: float | None = None

    @property
    def is_error(self) -> bool:
        return self.counted != self.true


@dataclass(frozen=True, kw_only=True)
class Trial:
    """`real_lesions` are those of the unchanged scan, of which a condition may fade some."""

    case: str
    patient: str
    condition: str
    refusal: str | None
    noise_hu: float | None
    real_lesions: int
    overlap: Overlap
    verdicts: tuple[Verdict, ...]


def run_trials(case: Case, conditions: Sequence[str], job: Job, seed: int) -> Iterator[Trial]:
    original = case.read_scan()
    values = case.read_labels(original).values
    specimen = Specimen.of(original.hu, values, original.grid)
    sites = Sites.of(*case.anatomy(), original.hu, original.grid)
    convention = convention_for(original.acquisition, job.settings)
    real = counted_pixels(case, Search(original, convention), values) > 0
    real_lesions = volume_regions(real).count
    for name in conditions:
        rng = np.random.default_rng([seed, zlib.crc32(f"{case.name} {name}".encode())])
        changed = CONDITIONS[name].change(rng, specimen, sites)
        search = Search(_as_scan(changed, original), convention)
        grid = changed.grid
        reference = values if changed is specimen else _reference(changed, search)
        result, found, refusal = _attempt(search.scan, job)
        true_pixels, found_pixels = (
            counted_pixels(case, search, each) for each in (reference, found)
        )
        possible = [
            each
            for each in (result.review.possible_lesions if result else ())
            if case.was_read(np.array([each.point_mm]), grid).all()
        ]
        if CONDITIONS[name].simulated:
            added = changed.hu > specimen.hu + _ADDED_HU
            for pixels in (true_pixels, found_pixels):
                _keep_simulated(pixels, added, real)
            possible = [each for each in possible if true_pixels[*grid.voxel_at(each.point_mm)]]
        box = bounding_box(true_pixels | found_pixels)
        verdicts = (
            _verdicts(grid, result.lesions, possible, true_pixels, found_pixels) if result else ()
        )
        yield Trial(
            case=case.name,
            patient=case.patient,
            condition=name,
            refusal=refusal,
            noise_hu=result.scan.noise_hu if result else None,
            real_lesions=real_lesions,
            overlap=overlap(true_pixels[box], found_pixels[box], grid.voxel_volume_mm3),
            verdicts=tuple(verdicts),
        )


def _as_scan(specimen: Specimen, original: Scan) -> Scan:
    grid = specimen.grid
    thickness_mm = max(original.thickness_mm, grid.increment_mm, THIN_BELOW_MM)
    acquisition = replace(original.acquisition, thickness_mm=thickness_mm)
    return Scan(hu=as_hu(specimen.hu), grid=grid, input_grid=grid, acquisition=acquisition)


def _reference(specimen: Specimen, search: Search) -> Array:
    candidates = search.candidates(bounding_box(specimen.excess_hu > 0, margin=(0, 12, 12)))
    values = np.zeros(specimen.grid.shape, np.uint8)
    values[*candidates.voxels.T] = specimen.labels_of(candidates)
    return values


def _attempt(scan: Scan, job: Job) -> tuple[Result | None, Array, str | None]:
    try:
        with one_blas_thread():
            scored = score_examination(examine_scan(scan, job), job)
    except RefusedError as error:
        if error.cause == Cause.BAD_MODEL:
            raise
        return None, np.zeros(scan.hu.shape, np.uint8), str(error)
    return scored.result, scored.labels.values, None


def _keep_simulated(pixels: Array, added: Array, real: Array) -> None:
    """Clears every lesion but those that the simulation made and that touch no real one."""
    lesions = volume_regions(pixels > 0)
    other = (lesions.sum(lesions.read(added)) == 0) | (lesions.sum(lesions.read(real)) > 0)
    pixels[*lesions.select(other).voxels.T] = 0


def _verdicts(
    grid: Grid,
    lesions: Sequence[Lesion],
    possible: Sequence[PossibleLesion],
    true_pixels: Array,
    found_pixels: Array,
) -> Iterator[Verdict]:
    true, found = volume_regions(true_pixels > 0), volume_regions(found_pixels > 0)
    places = [(lesion, found.id_at(grid.voxel_at(lesion.peak_mm))) for lesion in lesions]
    for number, shared in enumerate(found.sum(found.read(true_pixels))):
        parts = [lesion for lesion, place in places if place == number]
        yield Verdict(
            counted=True,
            marked=any(part.doubts for part in parts),
            true=bool(shared),
            confidence=next((part.confidence for part in parts if part.confidence), None),
        )
    missed = set(np.flatnonzero(true.sum(true.read(found_pixels)) == 0).tolist())
    for each in possible:
        place = true.id_at(grid.voxel_at(each.point_mm))
        yield Verdict(counted=False, marked=True, true=place in missed, confidence=each.confidence)
        missed.discard(place)
    yield from (Verdict(counted=False, marked=False, true=True) for _ in missed)
