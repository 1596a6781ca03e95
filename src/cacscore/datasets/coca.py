"""Stanford COCA's layout: `patient/ID/` holds DICOM files, and `calcium_xml/ID.xml` outlines."""

import plistlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid
from cacscore.job import Job
from cacscore.labels import VESSELS, Label, Labels
from cacscore.polygons import pixels_within
from cacscore.presence import is_folder
from cacscore.readers.damage import refusing_damage
from cacscore.scan import Scan
from cacscore.thin_slices import map_labels_to_slabs

_VESSEL_BY_NAME = {
    "Left Coronary Artery": Label.LM,
    "Left Anterior Descending Artery": Label.LAD,
    "Left Circumflex Artery": Label.LCX,
    "Right Coronary Artery": Label.RCA,
}
_MAX_XML_BYTES = 64 * 2**20


def find_coca_cases(root: Path) -> list[Case]:
    """A patient with no outline file has no calcium."""
    outlines = next(
        (path for path in (root / "calcium_xml", *root.glob("*/calcium_xml")) if is_folder(path)),
        None,
    )
    if outlines is None:
        return []
    folders = [path for path in sorted(outlines.parent.glob("patient/*")) if is_folder(path)]
    files = _outlines_by_id(outlines, folders)
    return [
        Case(
            name=folder.name,
            job=Job(path=folder),
            read_labels=partial(read_outlines, files.get(folder.name.lstrip("0"))),
            facts={"gated": "1"},
        )
        for folder in folders
    ]


def _outlines_by_id(outlines: Path, patients: list[Path]) -> dict[str, Path]:
    """A file that went astray would leave its patient with no calcium. Spare ones do no harm."""
    files = [path for path in outlines.rglob("*.[xX][mM][lL]") if not path.name.startswith(".")]
    by_id = _by_id(files, lambda path: path.stem)
    ids = _by_id(patients, lambda path: path.name)
    for name, path in by_id.items():
        original, space, _ = name.partition(" ")
        is_copy = space and original in by_id  # As `1 (1).xml` is of `1.xml`.
        if name and not (name.isdecimal() or name in ids or is_copy):
            raise _astray(f"{path} is not named after its patient")
    if by_id and ids and by_id.keys().isdisjoint(ids):
        raise _astray(f"{min(files)} has no patient's folder, nor has any other outline")
    return by_id


def _by_id(paths: list[Path], id_of: Callable[[Path], str]) -> dict[str, Path]:
    """Leading zeros do not count. Of namesakes, the one nearest the top is taken."""
    found: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: len(path.parts)):
        first = found.setdefault(id_of(path).lstrip("0"), path)
        if first != path and len(first.parts) == len(path.parts):
            raise _astray(f"{first} and {path} have one ID")
    return found


def _astray(finding: str) -> RefusedError:
    return RefusedError(Cause.BAD_DATASET, finding, "Rename or remove it")


def read_outlines(path: Path | None, scan: Scan) -> Labels:
    """Scoring applies the threshold, without which an outline's border would inflate the area."""
    grid = scan.input_grid
    values = np.zeros(grid.shape, np.uint8)
    if path:
        with refusing_damage(path.name):
            if path.stat().st_size > _MAX_XML_BYTES:
                raise ValueError("it is over 64 MiB")
            for image in plistlib.loads(path.read_bytes())["Images"]:
                for roi in image["ROIs"]:
                    if roi.get("Point_px"):  # A third of the outlines are empty.
                        outline = _points(roi["Point_px"])
                        index = _slice_of(outline, _points(roi["Point_mm"]), grid, path)
                        columns, rows = pixels_within(outline, grid.shape[:2]).T
                        values[columns, rows, index] = _VESSEL_BY_NAME.get(
                            roi["Name"], Label.CORONARY
                        )
    values = map_labels_to_slabs(grid.to_canonical(values), scan)
    unnamed = [Label.CORONARY] * (Label.CORONARY.value in values)
    return Labels(values=values, assessed=frozenset([*VESSELS, *unnamed]))


def _points(texts: list[str]) -> Array:
    return np.array([text.strip("() ").split(",") for text in texts], float)


def _slice_of(outline: Array, points_mm: Array, grid: Grid, path: Path) -> int:
    """By position, since ImageIndex goes wrong where image numbers repeat."""
    *pixel, index = grid.map_patient_to_indices(points_mm.mean(axis=0))
    if abs(index - round(index)) > 0.25 or not 0 <= round(index) < grid.shape[2]:
        raise RefusedError(
            Cause.BAD_MASK,
            f"{path.name} has an outline at z = {points_mm[0, 2]:g} mm, off every slice",
            "Leave the case out",
        )
    # Its millimetres are half a pixel off.
    if np.abs(outline.mean(axis=0) - 0.5 - pixel).max() > 1:
        raise RefusedError(
            Cause.BAD_MASK,
            f"{path.name} was drawn on a series with another field of view",
            "Keep only that series in the patient's folder",
        )
    return round(float(index))
