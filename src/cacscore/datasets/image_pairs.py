"""Layouts in which each scan has a mask file: ours, orCaScore's, and plain pairs."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from cacscore.datasets.cases import Case
from cacscore.datasets.schemes import check_values_are_ours
from cacscore.errors import Cause, RefusedError
from cacscore.job import Job
from cacscore.labels import Labels
from cacscore.presence import is_folder
from cacscore.readers.image_files import is_image_file
from cacscore.readers.mask_fit import fits_only_when_turned
from cacscore.readers.masks import read_mask
from cacscore.scan import Scan

_IMAGE_FOLDERS = {"images": ("masks", "labels"), "imagesTr": ("labelsTr",)}
_ORCASCORE_CASE = r"T[RE]V\d+P\d+"
_MASK_ENDING = re.compile(r"[._-](calcium|mask|seg|labels?)$", re.IGNORECASE)


def stem(path: Path) -> str:
    return re.sub(r"\.(nii(\.gz)?|mh[ad]|nrrd|nhdr|zip)$", "", path.name, flags=re.IGNORECASE)


def find_own_cases(root: Path, scheme: str | None, other_masks_scheme: str | None) -> list[Case]:
    masks = {path: path.with_name("calcium.nii.gz") for path in sorted(root.glob("*/ct.nii.gz"))}
    if not scheme:
        check_values_are_ours(masks.values(), other_masks_scheme)
    return [
        _case(path.parent.name, path, mask, scheme or "cacscore", path.parent)
        for path, mask in masks.items()
    ]


def find_orcascore_cases(root: Path, scheme: str | None) -> list[Case]:
    """`TRV1P1CTI.mhd` goes with `TRV1P1R.mhd`. The angiogram, `TRV1P1CTAI.mhd`, is not a case."""
    named = re.compile(rf"{_ORCASCORE_CASE}(CTI|R)\.mhd", re.IGNORECASE)
    paths = [path for path in sorted(root.rglob("*")) if named.fullmatch(path.name)]
    files = _one_each(paths, lambda path: stem(path).upper())
    scans = {name[:-3]: path for name, path in files.items() if name.endswith("CTI")}
    for name in scans:
        if name.startswith("TRV") and f"{name}R" not in files:  # Only the test cases have none.
            raise RefusedError(
                Cause.BAD_DATASET,
                f"The scan {name} has no {name}R.mhd",
                "Add it, or remove the scan",
            )
    return [
        _case(name, path, files[f"{name}R"], scheme or "orcascore", facts={"gated": "1"})
        for name, path in sorted(scans.items())
        if f"{name}R" in files
    ]


def find_paired_cases(root: Path, scheme: str | None) -> list[Case]:
    """`images/X` with `masks/X` or `labels/X`, or `X` beside `X_mask`. X may be a DICOM folder."""
    for images, mask_folders in _IMAGE_FOLDERS.items():
        if is_folder(root / images):
            masks = masks_by_case(
                path for folder in mask_folders for path in root.glob(f"{folder}/*")
            )
            return _paired(list((root / images).iterdir()), masks, scheme)
    entries = set(root.iterdir())
    marked = {path for path in entries if is_image_file(path) and _MASK_ENDING.search(stem(path))}
    return _paired(list(entries - marked), masks_by_case(sorted(marked)), scheme) if marked else []


def masks_by_case(paths: Iterable[Path]) -> dict[str, Path]:
    def case_of(path: Path) -> str:
        return re.sub(rf"^({_ORCASCORE_CASE})R$", r"\1", _MASK_ENDING.sub("", stem(path)))

    return _one_each(filter(is_image_file, paths), case_of)


def _one_each(paths: Iterable[Path], name_of: Callable[[Path], str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (first := found.setdefault(name_of(path), path)) != path:
            raise RefusedError(
                Cause.BAD_DATASET, f"{first} and {path} are of one case", "Move one of them away"
            )
    return found


def _paired(entries: list[Path], masks: dict[str, Path], scheme: str | None) -> list[Case]:
    cases = []
    for path in sorted(entries):
        if path.name.startswith(".") or not (is_folder(path) or stem(path) != path.name):
            continue
        name = stem(path) if stem(path) in masks else stem(path).removesuffix("_0000")  # nnU-Net
        if name not in masks:
            raise RefusedError(
                Cause.BAD_DATASET,
                f"The scan {path.name} has no mask",
                "Add one, empty if it has no calcium",
            )
        cases.append(_case(name, path, masks[name], scheme))
    return cases


def _case(
    name: str,
    scan: Path,
    mask: Path,
    scheme: str | None,
    folder: Path | None = None,
    facts: dict[str, str] | None = None,
) -> Case:
    read_labels = partial(_read_reference, mask, scheme)
    return Case(
        name=name, job=Job(path=scan), read_labels=read_labels, folder=folder, facts=facts or {}
    )


def _read_reference(mask: Path, scheme: str | None, scan: Scan) -> Labels:
    labels = read_mask(mask, scan, scheme, in_a_set=True)
    if fits_only_when_turned(labels, scan):
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{mask} fits the calcium only when its axes are flipped or swapped",
            "Save it with its axes in the order of the scan's",
        )
    return labels
