"""Finds the cases in a folder of labelled scans."""

import os
from dataclasses import replace
from pathlib import Path

from cacscore.datasets.cases import Case
from cacscore.datasets.coca import find_coca_cases
from cacscore.datasets.image_pairs import find_orcascore_cases, find_own_cases, find_paired_cases
from cacscore.datasets.reviewed import find_reviewed_cases
from cacscore.errors import Cause, RefusedError, UsageError
from cacscore.patient import parse_age, parse_sex, parse_yes_or_no
from cacscore.presence import exists, is_folder
from cacscore.tables import Row, read_table

INDEX_NAME = "index.csv"
SPLITS = ("train", "validation", "test")
EVERY_SPLIT = "all"


def find_cases(
    root: Path,
    split: str = EVERY_SPLIT,
    mask_labels: str | None = None,
    *,
    other_masks_labels: str | None = None,
) -> list[Case]:
    """A data set that names no splits gives all its cases, whichever split is asked for.

    `other_masks_labels` were stated for masks to compare with. They hold for pairs too, unless
    `mask_labels` are given.
    """
    if not is_folder(root):
        raise RefusedError(Cause.NOT_FOUND, f"There is no folder {root}", "Check the path")
    _check_access(root)
    cases = (
        find_own_cases(root, mask_labels, other_masks_labels)
        or find_reviewed_cases(root)
        or find_coca_cases(root)
        or find_orcascore_cases(root, mask_labels)
        or find_paired_cases(root, mask_labels or other_masks_labels)
    )
    if exists(root / INDEX_NAME):
        cases = _indexed(cases, root / INDEX_NAME)
    if split != EVERY_SPLIT and any("split" in case.facts for case in cases):
        cases = [case for case in cases if case.facts["split"] == split]
    if not cases:
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{root} holds no labelled scans" + f" in the split {split}" * (split != EVERY_SPLIT),
            "Give CASE/ct.nii.gz with CASE/calcium.nii.gz, images/ with masks/, COCA or orCaScore",
        )
    return cases


def _check_access(root: Path) -> None:
    """A search by pattern passes over a closed folder in silence, and so over its cases."""

    def refuse(error: OSError) -> None:
        raise error

    for _, folders, _ in os.walk(root, onerror=refuse):
        folders[:] = [name for name in folders if name[0] != "." and name != "lost+found"]


def named_cases(cases: list[Case], names: list[str]) -> list[Case]:
    if unknown := set(names) - {case.name for case in cases}:
        raise UsageError(f"There is no case {min(unknown)} in this split. See --split")
    return [case for case in cases if case.name in names]


def without_patients_of(cases: list[Case], names: list[str]) -> list[Case]:
    patients = {case.patient for case in named_cases(cases, names)}
    if not (kept := [case for case in cases if case.patient not in patients]):
        raise UsageError("--hold-out leaves no case to train on")
    return kept


def _check_splits_are_headed(rows: list[Row]) -> None:
    """Under another heading they would be ignored, and test scans would be trained on."""
    for column in rows[0].cells if rows and "split" not in rows[0].cells else ():
        if {"train", "test"} <= {row.cells[column].casefold() for row in rows}:
            raise rows[0].refusal(f"the column {column} holds splits", "Head it `split`")


def _indexed(cases: list[Case], index: Path) -> list[Case]:
    unlisted = {case.name.casefold(): case for case in cases}
    listed, split_of_patient = [], dict[str, str]()
    rows = read_table(index, ["case"])
    _check_splits_are_headed(rows)
    for row in rows:
        name = row.cells["case"]
        if name.casefold() not in unlisted:
            raise row.refusal(
                f"there is no case {name!r}, or it is listed twice", "Correct or remove the row"
            )
        facts = {column: cell.casefold() for column, cell in row.cells.items()}
        try:
            parse_age(facts.get("age", ""))
            parse_sex(facts.get("sex", ""))
            parse_yes_or_no(facts.get("gated", ""))
        except UsageError as error:
            raise row.refusal(str(error), "Correct it, or leave the cell empty") from error
        case = unlisted.pop(name.casefold())
        case = replace(case, facts=case.facts | facts)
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
