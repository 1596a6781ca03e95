"""Measures labels and puts the figures together with all that qualifies them."""

from dataclasses import asdict, replace
from typing import Literal

import numpy as np

from cacscore import __version__
from cacscore.anatomy.coverage import check_coverage
from cacscore.errors import Cause
from cacscore.examination import Examination
from cacscore.grid import Grid
from cacscore.inference import load_network
from cacscore.labels import (
    CORONARY_LABELS,
    EXTRACORONARY_LABELS,
    LEFT_MAIN_AND_LAD,
    VESSELS,
    HardwareKind,
    Label,
    Labels,
    PossibleLesion,
)
from cacscore.protocol import judge_protocol
from cacscore.result import Geometry, Provenance, Result, Review, Risk, ScanFacts, VesselScore
from cacscore.result_warnings import warnings_of
from cacscore.risk.interpret import interpret
from cacscore.scan import Acquisition
from cacscore.scoring.convention import (
    Convention,
    convention_for,
)
from cacscore.scoring.measure import Lesion, measure, total
from cacscore.settings import Settings

_WHY_INCOMPLETE = {
    HardwareKind.STENT: "a coronary stent hides the calcium in its segment",
    HardwareKind.STERNAL_WIRES: "sternal wires suggest bypass surgery",
    HardwareKind.UNSPECIFIED: "hardware of unknown kind may be a stent or a bypass clip",
}


def summarise(
    examination: Examination,
    labels: Labels,
    settings: Settings,
    model_hash: str | None,
    convention: Convention | None = None,
) -> Result:
    """`model_hash` is None where the labels are the user's own."""
    scan = examination.scan
    convention = convention or convention_for(scan.acquisition, settings)
    lesions = measure(scan.hu, labels, scan.grid, convention)
    standard = Convention()
    plain = replace(
        convention, threshold_hu=standard.threshold_hu, weight_bounds_hu=standard.weight_bounds_hu
    )
    facts = _scan_facts(examination, settings)
    overridden = labels.overridden | examination.gate.overridden
    factor_source = _mass_factor_source(convention, settings, scan.acquisition)
    result = Result(
        schema=1,
        total=total(lesions),
        estimate=facts.protocol.status != "standard"
        or bool(overridden)
        or plain != convention
        or convention.drops_small_lesions,
        incomplete=_why_incomplete(
            examination, labels, overridden, labelled_by_user=model_hash is None
        ),
        overridden=overridden,
        mass_calibrated=factor_source != "default",
        vessels=_vessel_scores(lesions, labels),
        unassigned=unassigned
        if (unassigned := total(lesions, [Label.CORONARY])).lesion_count
        else None,
        extracoronary={
            label.key: total(lesions, [label]) if label in labels.assessed else None
            for label in EXTRACORONARY_LABELS
        },
        total_at_130_hu=None
        if plain == convention
        else total(measure(scan.hu, labels, scan.grid, plain)),
        hardware=labels.hardware,
        lesions=tuple(lesions),
        risk=Risk(),
        scan=facts,
        review=Review(
            state="unreviewed",
            doubtful_lesions=tuple(lesion.id for lesion in lesions if lesion.doubts),
            possible_lesions=_still_possible(labels, scan.grid),
        ),
        warnings=(),
        provenance=Provenance(
            version=__version__,
            method=settings.method if model_hash else "mask",
            model_hash=model_hash,
            locator_hash=load_network("locator").sha256,
            input_hash=examination.input_hash,
            mask_hash=None if model_hash else labels.sha256,
            settings=settings,
            convention=convention,
            mass_factor_source=factor_source,
        ),
    )
    warnings = (*examination.contradictions, *warnings_of(result))
    return replace(result, risk=interpret(result), warnings=warnings)


def _still_possible(labels: Labels, grid: Grid) -> tuple[PossibleLesion, ...]:
    """Less those that have since been counted, or named as hardware."""
    return tuple(
        each
        for each in labels.possible
        if not np.isin(
            labels.values[*np.clip(grid.voxel_at(each.point_mm), 0, np.subtract(grid.shape, 1))],
            (*CORONARY_LABELS, Label.HARDWARE),
        )
    )


def _vessel_scores(lesions: list[Lesion], labels: Labels) -> dict[str, VesselScore | None]:
    present = {lesion.label for lesion in lesions}
    known = set(labels.assessed) | present
    if {Label.LM, Label.LAD} <= known:
        known.add(Label.LM_LAD)
    if Label.LM_LAD in present:
        known -= {Label.LM, Label.LAD}
    if Label.CORONARY in present:  # It could lie in any vessel, so no vessel is known to be clear.
        known &= present

    def vessel_score(parts: tuple[Label, ...]) -> VesselScore:
        keys = {part.key for part in parts}
        kinds = {item.kind.value for item in labels.hardware if keys & set(item.vessels)}
        return VesselScore(**asdict(total(lesions, parts)), hardware=tuple(sorted(kinds)))

    parts = {vessel: (vessel,) for vessel in VESSELS} | {Label.LM_LAD: LEFT_MAIN_AND_LAD}
    return {
        label.key: vessel_score(own) if label in known else None for label, own in parts.items()
    }


def _mass_factor_source(
    convention: Convention, settings: Settings, acquisition: Acquisition
) -> Literal["user", "header", "default"]:
    if settings.mass_factor:
        return "user"
    return "header" if convention.mass_factor == acquisition.mass_factor else "default"


def _why_incomplete(
    examination: Examination, labels: Labels, causes: dict[str, str], *, labelled_by_user: bool
) -> tuple[str, ...]:
    kinds = {item.kind for item in labels.hardware}
    reasons = [reason for kind, reason in _WHY_INCOMPLETE.items() if kind in kinds]
    heart, is_part = examination.anatomy.heart, examination.anatomy.is_part
    if Cause.CUT_OFF in causes or (
        labelled_by_user and (is_part or (heart and check_coverage(examination.scan, heart)))
    ):
        reasons.append("part of the coronary arteries lies outside the scan")
    if unread := labels.unread_arteries:
        reasons.append(f"the labels do not cover the {' and '.join(unread)}")
    if Cause.MISSING_SLICES in causes:
        reasons.append("slices are missing")
    return tuple(reasons)


def _scan_facts(examination: Examination, settings: Settings) -> ScanFacts:
    scan, blood = examination.scan, examination.anatomy.blood
    named = scan.dicom if settings.show_name else None
    return ScanFacts(
        **asdict(scan.identity),
        patient_name=named.patient_name if named else None,
        birth_date=named.birth_date if named else None,
        manufacturer=scan.acquisition.manufacturer,
        scanner_model=scan.acquisition.scanner_model,
        series=examination.choice,
        geometry=Geometry(
            shape=scan.grid.shape,
            spacing_mm=tuple(np.round(scan.grid.spacing_mm, 5).tolist()),
            tilt_degrees=round(scan.grid.tilt_degrees, 2),
            input_slice_count=scan.input_grid.canonical().shape[0],
        ),
        protocol=judge_protocol(scan, examination.anatomy),
        noise_hu=round(blood.noise_hu, 1) if blood else None,
        blood_hu=round(blood.aorta_hu, 1) if blood else None,
    )
