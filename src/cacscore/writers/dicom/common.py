"""What all the DICOM objects that we write have in common."""

import io
from collections.abc import Sequence
from typing import Any

import highdicom
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import DA, TM

from cacscore import __version__
from cacscore.labels import Label
from cacscore.writers.dicom.study import made_up_uid

MANUFACTURER = "cacscore"
UTF_8 = "ISO_IR 192"
_REQUIRED_BUT_MAY_BE_EMPTY = """
    PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime
    ReferringPhysicianName PositionReferenceIndicator
"""
SITES: dict[Label, Code] = {
    Label.LM: codes.SCT.LeftMainCoronaryArtery,
    Label.LAD: codes.SCT.LeftAnteriorDescendingCoronaryArtery,
    Label.LCX: codes.SCT.CircumflexCoronaryArtery,
    Label.RCA: codes.SCT.RightCoronaryArtery,
    Label.LM_LAD: codes.SCT.LeftCoronaryArtery,
    Label.CORONARY: codes.SCT.CoronaryArtery,
    Label.ASCENDING_AORTA: codes.SCT.AscendingAorta,
    Label.DESCENDING_AORTA: codes.SCT.DescendingAorta,
    Label.AORTIC_VALVE: codes.SCT.AorticValve,
    Label.MITRAL_ANNULUS: codes.SCT.MitralAnnulus,
    Label.HARDWARE: codes.SCT.Heart,
}


def complete_headers(datasets: Sequence[Dataset], seed: str) -> None:
    """Fills in what an anonymiser removed. The same input always gets the same UIDs."""
    datasets[0].decode()  # Its text is about to be copied into objects in another character set.
    for number, dataset in enumerate(datasets):
        for keyword in _REQUIRED_BUT_MAY_BE_EMPTY.split():
            if keyword not in dataset:
                setattr(dataset, keyword, None)
        _blank_invalid_values(dataset)
        for keyword in (
            "StudyInstanceUID",
            "SeriesInstanceUID",
            "FrameOfReferenceUID",
            "SOPInstanceUID",
        ):
            if not dataset.get(keyword):
                own = str(number) if keyword == "SOPInstanceUID" else ""
                setattr(dataset, keyword, made_up_uid(seed, keyword, own))
        # highdicom finds the patient's attributes by the class, and knows only standard ones.
        if uid.UID(str(dataset.get("SOPClassUID"))).type != "SOP Class":
            dataset.SOPClassUID = uid.CTImageStorage


def _blank_invalid_values(dataset: Dataset) -> None:
    """Such as a sex of U, or a birth date of ANON."""
    sex = str(dataset.PatientSex).upper()
    dataset.PatientSex = sex if sex in ("M", "F", "O") else None
    for keyword in ("PatientName", "ReferringPhysicianName"):
        if dataset[keyword].VM > 1:  # A backslash parts values.
            setattr(dataset, keyword, dataset[keyword].value[0])
    for keyword, parse in (("PatientBirthDate", DA), ("StudyDate", DA), ("StudyTime", TM)):
        try:
            parse(dataset[keyword].value)
        except ValueError:
            setattr(dataset, keyword, None)


def new_instance(series_number: int, description: str) -> dict[str, Any]:
    """Arguments for a highdicom object in a series of its own."""
    return {
        "series_instance_uid": highdicom.UID(),
        "series_number": series_number,
        "sop_instance_uid": highdicom.UID(),
        "instance_number": 1,
        "manufacturer": MANUFACTURER,
        "manufacturer_model_name": MANUFACTURER,
        "software_versions": __version__,
        "series_description": description[:64],
        "specific_character_set": UTF_8,
    }


def to_bytes(dataset: Dataset) -> bytes:
    dataset.SpecificCharacterSet = UTF_8
    stream = io.BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()
