"""Finds the cases in a folder of labelled scans."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.readers.masks import read_mask
from cacscore.tables import read_table

INDEX_NAME = "index.csv"
SPLITS = ("train", "validation", "test")
EVERY_SPLIT = "all"


def find_cases(root: Path, split: str = EVERY_SPLIT) -> list[Case]:
    """A data set that names no splits gives all its cases, whichever split is asked for."""
    if not root.is_dir():
        raise RefusedError(Cause.NOT_FOUND, f"There is no folder {root}", "Check the path")
    cases = _own_layout(root)
    if (root / INDEX_NAME).exists():
        cases = _indexed(cases, root / INDEX_NAME)
    if split != EVERY_SPLIT and any("split" in case.facts for case in cases):
        cases = [case for case in cases if case.facts["split"] == split]
    if not cases:
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{root} holds no labelled scans" + f" in the split {split}" * (split != EVERY_SPLIT),
            "Give a folder with CASE/ct.nii.gz and CASE/calcium.nii.gz, or choose another --split",
        )
    return cases


def without_patients_of(cases: list[Case], names: list[str]) -> list[Case]:
    if unknown := set(names) - {case.name for case in cases}:
        raise UsageError(f"There is no case {min(unknown)} to hold out")
    patients = {case.patient for case in cases if case.name in names}
    return [case for case in cases if case.patient not in patients]


def _own_layout(root: Path) -> list[Case]:
    return [
        Case(
            name=path.parent.name,
            scan_path=path,
            read_labels=partial(
                read_mask, path.with_name("calcium.nii.gz"), scheme_text="cacscore"
            ),
            folder=path.parent,
        )
        for path in sorted(root.glob("*/ct.nii.gz"))
    ]


def _indexed(cases: list[Case], index: Path) -> list[Case]:
    unlisted = {case.name.casefold(): case for case in cases}
    listed, split_of_patient = [], dict[str, str]()
    for row in read_table(index, ["case"]):
        name = row.cells["case"]
        if name.casefold() not in unlisted:
            raise row.refusal(
                f"there is no case {name!r}, or it is listed twice", "Correct or remove the row"
            )
        facts = {column: cell.casefold() for column, cell in row.cells.items()}
        case = replace(unlisted.pop(name.casefold()), facts=facts)
        split = facts.get("split", SPLITS[0])
        if split not in SPLITS:
            raise row.refusal(f"the split is {split!r}", f"Write one of {', '.join(SPLITS)}")
        if split_of_patient.setdefault(case.patient, split) != split:
            raise row.refusal(
                "this patient is also in another split", "Keep each patient's scans together"
            )
        listed.append(case)
    if unlisted:
        raise RefusedError(
            Cause.BAD_TABLE,
            f"{index.name} has no row for the case {next(iter(unlisted.values())).name}",
            "Add it, or move the case out of the folder",
        )
    return sorted(listed, key=lambda case: case.name)
