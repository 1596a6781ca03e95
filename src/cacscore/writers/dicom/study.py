"""Which study a DICOM object goes into. This needs no extra."""

import warnings
from contextlib import suppress
from pathlib import Path

from pydicom import Dataset, dcmread, uid

from cacscore.errors import RefusedError
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.header import Header, Parsed
from cacscore.result import Result


def made_up_uid(seed: str, keyword: str, number: str = "") -> uid.UID:
    return uid.generate_uid(entropy_srcs=[seed, keyword, number])


def study_of(dataset: Dataset) -> tuple[str | None, str | None]:
    """An anonymiser may give everyone one study UID, so the patient ID must agree too."""
    text = Header(dataset, Parsed()).text
    return text("StudyInstanceUID"), text("PatientID")


def is_in_study_of(result: Result, path: Path) -> bool:
    scan = result.scan
    study_uid = scan.study_uid or made_up_uid(result.provenance.input_hash, "StudyInstanceUID")
    with (
        suppress(RefusedError),
        refusing_damage(path.name),
        warnings.catch_warnings(action="ignore"),
    ):
        return study_of(dcmread(path)) == (study_uid, scan.patient_id)
    return False
