"""What a header says of the patient and the examination."""

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from cacscore.readers.dicom.header import Header
from cacscore.scan import Identity

# Where an anonymiser gives everyone one ID and one study UID, these may still differ.
STUDY_FACTS = ("PatientSex", "PatientBirthDate", "PatientAge", "StudyDate")


def read_identity(header: Header) -> Identity:
    day = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", header.text("StudyDate") or "")
    return Identity(
        patient_id=header.text("PatientID"),
        accession_number=header.text("AccessionNumber"),
        study_uid=header.text("StudyInstanceUID"),
        series_uid=header.text("SeriesInstanceUID"),
        date="-".join(day.groups()) if day else None,
        description=header.text("SeriesDescription"),
        age=_age(header),
        sex=_sex(header),
    )


def comparable_name(name: str | None) -> str | None:
    """Empty parts at the end of a name may be left out (PS3.5 6.2.1), and archives change case."""
    return re.sub(r"[\^ ]+(?==)|[\^ =]+$", "", (name or "").upper()) or None


def differing_facts(one: Header, other: Header) -> list[str]:
    """Those that show two images to be of two studies. One study can pass midnight."""

    def apart(read: Callable[[Header], float | None]) -> bool:
        first, second = read(one), read(other)
        return first is not None and second is not None and abs(first - second) > 1

    differs = {
        "sex": {_sex(one), _sex(other)} == {"male", "female"},
        "birth date": apart(partial(_days, keyword="PatientBirthDate")),
        "age": apart(_age),
        "date": apart(partial(_days, keyword="StudyDate")),
    }
    return [name for name, holds in differs.items() if holds]


def age_by_dates(header: Header) -> float | None:
    """Anonymisers leave the first of January in place of a date."""
    born, scanned = (header.text(keyword) or "" for keyword in ("PatientBirthDate", "StudyDate"))
    if not re.fullmatch(r"\d{16}", born + scanned) or "0101" in (born[4:], scanned[4:]):
        return None
    return _if_plausible((int(scanned) - int(born)) // 10_000)


def _age(header: Header) -> float | None:
    """Anonymisers leave 000Y in place of the truth."""
    stated = re.fullmatch(r"(\d{1,3})Y", header.text("PatientAge") or "")
    return _if_plausible(int(stated[1])) if stated else age_by_dates(header)


def _if_plausible(age: int) -> float | None:
    return float(age) if 0 < age <= 120 else None


def _sex(header: Header) -> str | None:
    return {"M": "male", "F": "female"}.get((header.text("PatientSex") or "").upper())


def _days(header: Header, keyword: str) -> int | None:
    try:
        return date.fromisoformat(header.text(keyword) or "").toordinal()
    except ValueError:
        return None
