"""The scores as a DICOM Structured Report, after TID 1500."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import highdicom
from highdicom import sr
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from cacscore import wording
from cacscore.labels import CORONARY_LABELS, Label
from cacscore.presence import exists
from cacscore.readers.damage import refusing_damage
from cacscore.result import Result
from cacscore.scoring.measure import Score
from cacscore.writers.dicom.common import MANUFACTURER, SITES, new_instance
from cacscore.writers.dicom.study import study_of

_CORONARY_SCORE = Code("450360000", "SCT", "Coronary artery calcium score")
_AGATSTON_METHOD = Code("112055", "DCM", "Agatston Scoring Method")
_AMOUNTS = {
    "volume_mm3": (
        Code("122660", "DCM", "Calcium Volume"),
        Code("mm3", "UCUM", "cubic millimeter"),
    ),
    "mass_mg": (Code("122661", "DCM", "Calcium Mass"), Code("mg", "UCUM", "mg")),
    "lesion_count": (
        Code("246206008", "SCT", "Number of Lesions"),
        Code("{lesions}", "UCUM", "lesions"),
    ),
}
_CT = Code("25045-6", "LN", "CT unspecified body region")


def make_report(
    result: Result, sources: Sequence[Dataset], description: str, earlier: Path
) -> Dataset:
    scores = wording.coronary_parts(result) | result.extracoronary
    labels = {label.key: label for label in Label}
    sentences = [
        wording.headline(result),
        wording.category(result),
        *result.warnings,
        wording.review_state(result),
    ]
    sentences += [f"{name}: {value}" for name, value in wording.interpretation(result).items()]
    total = _group("total", Label.CORONARY, result.total, sentences)
    groups = [
        total,
        *(_group(key, labels[key], score, []) for key, score in scores.items() if score),
    ]
    reviewer = result.review.reviewer
    verification = (
        {
            "is_verified": True,
            "is_final": True,
            "verifying_observer_name": _person(reviewer),
            "verifying_organization": sources[0].get("InstitutionName") or "Not stated",
        }
        if reviewer
        else {}
    )
    report = _document(groups, sources, description, earlier, is_complete=True, **verification)
    if reviewer and result.review.time:  # highdicom gives the present time.
        signed = datetime.fromisoformat(result.review.time)
        report.VerifyingObserverSequence[0].VerificationDateTime = f"{signed:%Y%m%d%H%M%S%z}"
    return report


def make_notice(
    sentences: Sequence[str], source: Dataset, description: str, earlier: Path
) -> Dataset:
    """A report with words and no numbers, since a scan that is not scored never gets a zero."""
    return _document(
        [_group("total", Label.CORONARY, None, sentences)],
        [source],
        description,
        earlier,
        is_complete=True,
    )


def _person(name: str) -> str:
    plain = name.translate(str.maketrans("\\=^", "   "))
    return plain.encode()[:62].decode(errors="ignore") + "^"


def _group(
    key: str, site: Label, score: Score | None, sentences: Sequence[str]
) -> sr.MeasurementsAndQualitativeEvaluations:
    measurements = []
    if score:
        name = _CORONARY_SCORE if site in CORONARY_LABELS else codes.DCM.CalciumScore
        measurements = [
            sr.Measurement(
                name, round(score.agatston, 2), codes.UCUM.NoUnits, method=_AGATSTON_METHOD
            )
        ]
        measurements += [
            sr.Measurement(name, round(getattr(score, field), 2), unit)
            for field, (name, unit) in _AMOUNTS.items()
        ]
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=highdicom.UID(), identifier=key),
        finding_type=codes.SCT.PathologicCalcification if score and score.lesion_count else None,
        finding_sites=[sr.FindingSite(SITES[site])],
        measurements=measurements,
    )
    for sentence in [*sentences, *([wording.NOT_A_DEVICE] if sentences else [])]:
        group[0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, sentence, "CONTAINS"))
    return group


def _document(
    groups: list[sr.MeasurementsAndQualitativeEvaluations],
    sources: Sequence[Dataset],
    description: str,
    earlier: Path,
    **options: Any,
) -> Dataset:
    previous = _previous_report(earlier, sources[0])
    if previous:
        note = (
            f"This report replaces that of {previous.ContentDate} {str(previous.ContentTime)[:6]}."
        )
        groups[0][0].ContentSequence.append(sr.TextContentItem(codes.DCM.Comment, note, "CONTAINS"))
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=uid.generate_uid(entropy_srcs=[MANUFACTURER]), name=MANUFACTURER
    )
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=_CT,
        imaging_measurements=groups,
    )
    document = sr.ComprehensiveSR(
        evidence=sources,
        content=content,
        previous_versions=[previous] if previous else None,
        **options,
        **new_instance(9001, description),
    )
    if previous:  # An archive may have missed the previous one and hold an older one.
        document.PredecessorDocumentsSequence.extend(
            previous.get("PredecessorDocumentsSequence", [])
        )
    return document


def _previous_report(path: Path, source: Dataset) -> Dataset | None:
    if not exists(path):
        return None
    with refusing_damage(str(path)):
        previous = dcmread(path)
        return previous if study_of(previous) == study_of(source) else None
