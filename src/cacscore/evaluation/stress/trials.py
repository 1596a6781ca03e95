"""Scores one labelled scan under each condition, with all of a user's checks."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.evaluation.comparison import Overlap, overlap
from cacscore.evaluation.stress.conditions import CONDITIONS
from cacscore.examination import examine_scan
from cacscore.grid import Array, bounding_box
from cacscore.job import Job
from cacscore.labels import Point, is_coronary
from cacscore.methods.candidates import Search
from cacscore.pipeline import score_examination
from cacscore.result import Result
from cacscore.scan import Scan, as_hu
from cacscore.scoring.measure import scorable_regions
from cacscore.scoring.regions import Regions, volume_regions
from cacscore.simulation.sites import Sites
from cacscore.simulation.specimen import Specimen
from cacscore.summary import convention_for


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
    case: str
    patient: str
    condition: str
    refusal: str | None
    overlap: Overlap
    verdicts: tuple[Verdict, ...]


def run_trials(case: Case, conditions: Sequence[str], job: Job, seed: int) -> Iterator[Trial]:
    original = case.read_scan()
    values = case.read_labels(original).values
    specimen = Specimen.of(original.hu, values, original.grid)
    sites = Sites.of(*case.anatomy(), original.hu, original.grid)
    for name in conditions:
        rng = np.random.default_rng([seed, zlib.crc32(f"{case.name} {name}".encode())])
        changed = CONDITIONS[name].change(rng, specimen, sites)
        scan = _as_scan(changed, original)
        convention = convention_for(scan.acquisition, job.settings)
        reference = values if changed is specimen else _reference(changed, Search(scan, convention))
        try:
            scored = score_examination(examine_scan(scan, job), job)
            result, found, refusal = scored.result, scored.labels.values, None
        except RefusedError as error:
            if error.cause == Cause.BAD_MODEL:
                raise
            result, found, refusal = None, np.zeros_like(reference), str(error)

        # One kind of lesion is measured at a time, so what touches the other kind is left out.
        left_out = is_coronary(values) if CONDITIONS[name].simulated else None
        true_pixels, found_pixels = (
            _counted(
                case, scan, each, scorable_regions(scan.hu, each, scan.grid, convention), left_out
            )
            for each in (reference, found)
        )
        box = bounding_box(true_pixels | found_pixels)
        yield Trial(
            case=case.name,
            patient=case.patient,
            condition=name,
            refusal=refusal,
            overlap=overlap(true_pixels[box], found_pixels[box], scan.grid.voxel_volume_mm3),
            verdicts=tuple(_verdicts(case, scan, result, true_pixels, found_pixels))
            if result
            else (),
        )


def _as_scan(specimen: Specimen, original: Scan) -> Scan:
    grid = specimen.grid
    acquisition = replace(original.acquisition, thickness_mm=grid.increment_mm)
    return Scan(hu=as_hu(specimen.hu), grid=grid, input_grid=grid, acquisition=acquisition)


def _reference(specimen: Specimen, search: Search) -> Array:
    candidates = search.candidates(bounding_box(specimen.excess_hu > 0, margin=(0, 12, 12)))
    values = np.zeros(specimen.grid.shape, np.uint8)
    values[*candidates.voxels.T] = specimen.labels_of(candidates)
    return values


def _counted(
    case: Case, scan: Scan, values: Array, scorable: Regions, left_out: Array | None
) -> Array:
    """The labels of the scorable coronary pixels, within the range that was read."""
    own = scorable.read(values)
    was_read = case.was_read(scan.grid.map_indices_to_patient(scorable.voxels), scan.grid)
    pixels = np.zeros_like(values)
    pixels[*scorable.voxels.T] = own * (is_coronary(own) & was_read)
    if left_out is not None:
        lesions = volume_regions(pixels > 0)
        pixels[*lesions.select(lesions.sum(lesions.read(left_out)) > 0).voxels.T] = 0
    return pixels


def _verdicts(
    case: Case, scan: Scan, result: Result, true_pixels: Array, found_pixels: Array
) -> Iterator[Verdict]:
    true, found = volume_regions(true_pixels > 0), volume_regions(found_pixels > 0)

    def lesion_at(point_mm: Point, lesions: Regions) -> int | None:
        ids = lesions.ids[(lesions.voxels == scan.grid.voxel_at(point_mm)).all(axis=1)]
        return int(ids[0]) if ids.size else None

    places = [(lesion, lesion_at(lesion.peak_mm, found)) for lesion in result.lesions]
    for number, shared in enumerate(found.sum(found.read(true_pixels))):
        parts = [lesion for lesion, place in places if place == number]
        yield Verdict(
            counted=True,
            marked=any(part.doubts for part in parts),
            true=bool(shared),
            confidence=next((part.confidence for part in parts if part.confidence), None),
        )
    missed = set(np.flatnonzero(true.sum(true.read(found_pixels)) == 0).tolist())
    for each in result.review.possible_lesions:
        if case.was_read(np.array([each.point_mm]), scan.grid).all():
            place = lesion_at(each.point_mm, true)
            yield Verdict(
                counted=False, marked=True, true=place in missed, confidence=each.confidence
            )
            missed.discard(place)
    yield from (Verdict(counted=False, marked=False, true=True) for _ in missed)
