"""Scores each labelled scan as a user would, and keeps what the statistics need."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.anatomy.suitability import Anatomy, survey
from cacscore.anatomy.units import clipped_at_hu
from cacscore.datasets.arteries import of_every_artery
from cacscore.datasets.cases import Case
from cacscore.datasets.image_pairs import masks_by_case
from cacscore.errors import Cause, RefusedError
from cacscore.evaluation.comparison import (
    ARTERIES,
    Confusion,
    Overlap,
    confusion_by_category,
    counted_pixels,
    overlap,
    overlap_by_artery,
)
from cacscore.examination import with_stated_protocol
from cacscore.grid import Array, bounding_box
from cacscore.labels import CORONARY_LABELS, Label, Labels
from cacscore.methods.candidates import Search
from cacscore.patient import parse_age, parse_sex
from cacscore.pipeline import run
from cacscore.protocol import judge_protocol
from cacscore.readers.masks import read_mask
from cacscore.scan import Scan
from cacscore.scoring.convention import convention_for
from cacscore.scoring.measure import Score, measure, total
from cacscore.scoring.regions import volume_regions
from cacscore.settings import Settings
from cacscore.writers.outputs import MASK_NAME

TOTAL = "total"
_CRUX_SHARE_OF_HEIGHT, _CRUX_RIGHT_OF_CENTRE_MM = 0.25, 15.0


@dataclass(frozen=True, kw_only=True)
class CaseOutcome:
    """A refused scan has all its lesions missed, and no scores.

    Scores are by artery and in total. On a `clipped` scan only the volumes mean anything.
    """

    name: str
    patient: str
    groups: dict[str, str]
    age: float | None
    sex: str | None
    clipped: bool
    refusal: str | None
    overlap: Overlap
    overlap_by_artery: dict[str, Overlap]
    candidates: dict[str, Confusion]
    reference: dict[str, Score]
    found: dict[str, Score] | None
    second_reader: dict[str, Score] | None
    crux_lesions_mm3: tuple[float, ...]


class MaskFolder:
    """Masks named `CASE.nii.gz`, or `CASE/calcium.nii.gz` as `score -o FOLDER/CASE` writes them."""

    def __init__(self, folder: Path, scheme: str | None, cases: list[Case]) -> None:
        self._scheme = scheme
        nested = {path.parent.name: path for path in folder.glob(f"*/{MASK_NAME}")}
        self._paths = nested | masks_by_case(folder.glob("*"))
        if not self._paths:
            raise RefusedError(Cause.BAD_DATASET, f"{folder} holds no masks", "Check the path")
        self.lacking = [case.name for case in cases if case.name not in self._paths]
        if len(self.lacking) == len(cases):
            raise RefusedError(
                Cause.BAD_DATASET,
                f"No mask in {folder} is named after a case: it has {min(self._paths)}, but not "
                f"{cases[0].name}",
                f"Name them CASE.nii.gz or CASE/{MASK_NAME}",
            )

    def read(self, case: Case, scan: Scan) -> Labels | None:
        if not (path := self._paths.get(case.name)):
            return None
        return of_every_artery(read_mask(path, scan, self._scheme, in_a_set=True), path)


def evaluate_case(
    case: Case,
    settings: Settings,
    model: Path | None = None,
    *,
    masks: MaskFolder | None = None,
    second_reader: MaskFolder | None = None,
) -> CaseOutcome:
    scan, anatomy, labels, refusal = _attempt(case, settings, model, masks)
    heart, search = anatomy.heart, Search(scan, convention_for(scan.acquisition, settings))
    slices_read = case.slices_read(scan.grid)
    reference = case.read_labels(scan)
    second = second_reader.read(case, scan) if second_reader else None

    def pixels(of: Labels | None) -> Array:
        return counted_pixels(case, search, of.values) if of else np.zeros_like(reference.values)

    def scores(of: Labels, counted: Array) -> dict[str, Score]:
        lesions = measure(
            scan.hu, Labels(values=counted, assessed=of.assessed), scan.grid, search.convention
        )
        named = {} if Label.CORONARY in of.assessed else ARTERIES
        return {
            name: total(lesions, own) for name, own in {TOTAL: CORONARY_LABELS, **named}.items()
        }

    true_pixels, found_pixels = pixels(reference), pixels(labels)
    box = bounding_box(true_pixels | found_pixels)
    voxel_mm3 = scan.grid.voxel_volume_mm3
    candidates = search.candidates(
        heart.box(scan.grid) if heart and heart.convincing else scan.grid.box
    )
    candidates = candidates.select(candidates.mean(slices_read[candidates.voxels[:, 0]]) > 0.5)
    sex = parse_sex(case.facts.get("sex", "")) or scan.identity.sex
    named = not any(Label.CORONARY in each.assessed for each in (reference, labels) if each)
    protocol = judge_protocol(with_stated_protocol(scan, Settings(gated=case.gated)), anatomy)
    return CaseOutcome(
        name=case.name,
        patient=case.patient,
        groups={"protocol": protocol.status}
        | case.facts
        | {"gated": case.gating(scan), "sex": sex or ""},
        age=parse_age(case.facts.get("age", "")) or scan.identity.age,
        sex=sex,
        clipped=clipped_at_hu(scan) is not None,
        refusal=refusal,
        overlap=overlap(true_pixels[box], found_pixels[box], voxel_mm3),
        overlap_by_artery=overlap_by_artery(
            true_pixels[box] * named, found_pixels[box] * named, voxel_mm3
        ),
        candidates=confusion_by_category(candidates, reference.values, found_pixels),
        reference=scores(reference, true_pixels),
        found=scores(labels, found_pixels) if labels else None,
        second_reader=scores(second, pixels(second)) if second else None,
        crux_lesions_mm3=_crux_lesions_mm3(true_pixels, scan, heart) if heart else (),
    )


def _attempt(
    case: Case, settings: Settings, model: Path | None, masks: MaskFolder | None
) -> tuple[Scan, Anatomy, Labels | None, str | None]:
    if masks:
        scan = case.read_scan()
        labels = masks.read(case, scan)
        return scan, survey(scan), labels, None if labels else "There is no mask for this case."
    try:
        scored = run(
            replace(
                case.job,
                settings=replace(case.job.settings, method=settings.method, allow=settings.allow),
                model=model,
            )
        )
    except RefusedError as error:
        if error.cause == Cause.BAD_MODEL:
            raise
        scan = case.read_scan()
        return scan, survey(scan), None, str(error)
    case.check_unchanged(scored.examination.input_hash)
    return scored.scan, scored.examination.anatomy, scored.labels, None


def _crux_lesions_mm3(pixels: Array, scan: Scan, heart: Heart) -> tuple[float, ...]:
    """Lesions on the underside of the heart, which the RCA or the LCX supplies, by dominance."""
    lesions = volume_regions((pixels == Label.RCA.value) | (pixels == Label.LCX.value))
    z, _, x = lesions.mean(lesions.voxels).T
    low, high = heart.coronary_range(scan.grid)
    right_limit = (
        heart.indices(heart.mask, scan.grid)[:, 2].mean()
        - _CRUX_RIGHT_OF_CENTRE_MM / scan.grid.spacing_mm[2]
    )
    at_crux = (z < low + _CRUX_SHARE_OF_HEIGHT * (high - low)) & (x > right_limit)
    return tuple((lesions.sizes[at_crux] * scan.grid.voxel_volume_mm3).tolist())
