"""The DICOM objects of a result, in the source's study."""

import warnings
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import highdicom
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.valuerep import DA, TM

from cacscore import wording
from cacscore.errors import UsageError
from cacscore.report.capture import notice_picture, summary_picture
from cacscore.report.content import ReportContent
from cacscore.scored import Scored
from cacscore.writers.dicom.common import complete_headers, new_instance, to_bytes
from cacscore.writers.dicom.segmentation import make_segmentation
from cacscore.writers.dicom.structured_report import make_notice, make_report

_NOT_SCORED = "Calcium not scored"


def encode_objects(
    scored: Scored, content: ReportContent, pdf: bytes, earlier_sr: Path
) -> list[bytes]:
    """The SR, the SEG, the PDF and the summary picture."""
    result, source = scored.result, scored.scan.dicom
    if source is None:
        raise UsageError("--outputs dicom needs DICOM input, since it goes into the source's study")
    state = "reviewed" if result.review.reviewer else "unverified"
    description = f"Calcium score ({', '.join([*wording.qualifiers(result), state])})"
    with warnings.catch_warnings(action="ignore"):  # They quote the source's patient name.
        complete_headers(source.headers, result.provenance.input_hash)
        objects = [
            make_report(result, source.headers, description, earlier_sr),
            make_segmentation(scored, source, description),
            _encapsulated(pdf, source.headers[0], description, verified=state == "reviewed"),
            _capture(summary_picture(content), source.headers[0], description),
        ]
        return list(map(to_bytes, objects))


def encode_notice(
    sentences: Sequence[str], source: Dataset, seed: str, earlier_sr: Path
) -> list[bytes]:
    """An SR and a picture that say why a study has no score."""
    with warnings.catch_warnings(action="ignore"):
        complete_headers([source], seed)
        return [
            to_bytes(make_notice([_NOT_SCORED, *sentences], source, _NOT_SCORED, earlier_sr)),
            to_bytes(_capture(notice_picture(_NOT_SCORED, sentences), source, _NOT_SCORED)),
        ]


def _encapsulated(pdf: bytes, source: Dataset, description: str, *, verified: bool) -> Dataset:
    document = highdicom.base.SOPClass(
        study_instance_uid=source.StudyInstanceUID,
        sop_class_uid=uid.EncapsulatedPDFStorage,
        modality="DOC",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **new_instance(9003, f"{description} PDF"),
    )
    document.copy_patient_and_study_information(source)
    now = datetime.now()
    document.ContentDate, document.ContentTime = DA(now.date()), TM(now.time())
    document.AcquisitionDateTime = None
    document.ConversionType = "WSD"
    document.BurnedInAnnotation = "YES"
    document.DocumentTitle = description
    document.ConceptNameCodeSequence = []
    document.VerificationFlag = "VERIFIED" if verified else "UNVERIFIED"
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocumentLength = len(pdf)
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    return document


def _capture(picture: Image.Image, source: Dataset, description: str) -> Dataset:
    capture = highdicom.sc.SCImage(
        pixel_array=np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=source.StudyInstanceUID,
        patient_orientation=("L", "F"),
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **new_instance(9004, f"{description} summary"),
    )
    capture.copy_patient_and_study_information(source)
    capture.BurnedInAnnotation = "YES"
    capture.BodyPartExamined = "HEART"  # An unpaired part, which needs no laterality.
    return capture
