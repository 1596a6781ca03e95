"""Labels a scan that has passed its checks, by a method or from the user's mask."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cacscore.anatomy.coverage import check_calcium_at_ends
from cacscore.anatomy.places import with_doubts_by_place
from cacscore.examination import Examination
from cacscore.grid import Array, bounding_box
from cacscore.hardware.marking import mark_hardware, with_hardware_of
from cacscore.job import Job
from cacscore.labels import EXTRACORONARY_LABELS, Labels, Origin
from cacscore.mask_note import read_note
from cacscore.methods.candidates import Search
from cacscore.methods.registry import load_method
from cacscore.morphology import dilate
from cacscore.readers.mask_fit import check_mask_fits, check_mask_holds_all
from cacscore.readers.masks import is_foreign_scheme, read_mask
from cacscore.scan import at_least
from cacscore.scoring.convention import (
    STANDARD_THRESHOLD_HU,
    Convention,
    bounds_for_voltage,
    convention_for,
)

_RIM_MM = 1.5


def label(examination: Examination, job: Job) -> tuple[Labels, str | None]:
    """The labels, and the hash of the model that made them."""
    scan, heart = examination.scan, examination.anatomy.heart
    convention = convention_for(scan.acquisition, job.settings)
    if job.mask:
        return _from_mask(examination, job.mask, job.settings.mask_labels, convention), None
    method, search = load_method(job.settings.method, job.model), search_in(examination, convention)
    labels = method.label(search, heart)
    if heart:
        labels = mark_hardware(labels, search, heart)
        labels = with_doubts_by_place(labels, scan, heart)
        examination.gate.check(check_calcium_at_ends(scan, heart, labels))
    origin = Origin(
        input_hash=examination.input_hash,
        threshold_hu=search.convention.threshold_hu,
        min_area_mm2=search.convention.min_area_mm2,
    )
    labels = replace(labels, values=with_rims(labels.values, search), origin=origin)
    return labels, method.model_sha256


def _from_mask(
    examination: Examination, mask: Path, scheme: str | None, convention: Convention
) -> Labels:
    scan, heart = examination.scan, examination.anatomy.heart
    labels = read_mask(mask, scan, scheme)
    examination.gate.check(check_mask_fits(labels, scan, convention))
    if labels.origin:
        examination.gate.check(check_mask_holds_all(labels.origin, convention))
        origin = replace(labels.origin, input_hash=examination.input_hash)
    else:
        origin = Origin(input_hash=examination.input_hash)
    foreign = is_foreign_scheme(scheme)
    if heart and (foreign or not read_note(mask)):  # Our own masks hold their hardware already.
        # People leave a stent out of their mask, so only a method's labels can show it.
        search = search_in(examination, convention)
        found = mark_hardware(load_method("network", None).label(search, heart), search, heart)
        if not foreign:
            labels = _without_false_zeros(labels, found)
        labels = with_hardware_of(found, labels, search)
    return replace(labels, origin=origin)


def search_in(examination: Examination, convention: Convention) -> Search:
    """A user's higher threshold changes what is counted, not what calcium looks like."""
    scan, anatomy = examination.scan, examination.anatomy
    threshold_hu = min(convention.threshold_hu, bounds_for_voltage(scan.acquisition)[0])
    lowered = replace(convention, threshold_hu=threshold_hu)
    return Search(
        scan, lowered, anatomy.overshoot_hu, anatomy.blood.noise_hu if anatomy.blood else 0
    )


def with_rims(values: Array, search: Search) -> Array:
    """Adds the fainter pixels round each lesion, so that it can be scored at 130 HU too."""
    if search.convention.threshold_hu <= STANDARD_THRESHOLD_HU:
        return values
    steps = (0, *np.ceil(_RIM_MM / search.scan.grid.spacing_mm[1:]).astype(int))
    box, values = bounding_box(values, margin=steps), values.copy()
    inside, bright = values[box], at_least(search.scan.hu[box], STANDARD_THRESHOLD_HU)
    for _ in range(max(steps)):
        beside = np.maximum(dilate(inside, (0, 1, 0)), dilate(inside, (0, 0, 1)))
        np.copyto(inside, beside, where=bright & (inside == 0))
    return values


def _without_false_zeros(given: Labels, found: Labels) -> Labels:
    """A mask of the arteries alone has not assessed a valve or aorta that holds calcium."""
    own, others = (each.values[bounding_box(each.values)] for each in (given, found))
    if np.isin(EXTRACORONARY_LABELS, own[own > 0]).any():
        return given
    unlabelled = {each for each in EXTRACORONARY_LABELS if each.value in others}
    return replace(given, assessed=given.assessed - unlabelled)
