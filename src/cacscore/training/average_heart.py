"""Builds the demo's template: many hearts, warped onto their mean shape and averaged.

python -m cacscore.training.average_heart DATA FOLDER
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates

from cacscore.datasets.cases import Case
from cacscore.datasets.layouts import find_cases
from cacscore.grid import Array, Grid
from cacscore.labels import Label
from cacscore.resampling import average_onto
from cacscore.scan import HU_WINDOW, as_hu
from cacscore.simulation.template import IMAGE_NAME, TRACING_NAME
from cacscore.writers.nifti import encode_nifti

_SHAPE, _SPACING_MM = (48, 144, 144), (3.0, 1.25, 1.25)
_POINTS_PER_VESSEL = {Label.LM: 3, Label.LAD: 12, Label.LCX: 7, Label.RCA: 12}
_LUNG_HU = -800


def build_average_heart(cases: Sequence[Case], folder: Path) -> None:
    shapes = [(case, shape) for case in cases if (shape := _landmarks(case))]
    mean = {part: np.mean([shape[part] for _, shape in shapes], axis=0) for part in shapes[0][1]}
    affine = np.eye(4)
    affine[:3, :3] = np.diag(_SPACING_MM)[::-1]
    affine[:3, 3] = (
        mean["surface"].mean(axis=0) + (0, 12, 4) - affine[:3, :3] @ np.divide(_SHAPE, 2)
    )
    grid = Grid(_SHAPE, affine)
    sums, counts = np.zeros(_SHAPE), np.zeros(_SHAPE)
    for case, shape in shapes:
        warp = RBFInterpolator(
            _points(mean), _points(shape), kernel="linear", degree=1, smoothing=1
        )
        scan = case.read_scan()
        coarse = scan.grid.with_spacing((scan.grid.increment_mm, *_SPACING_MM[1:]))
        indices = coarse.map_patient_to_indices(warp(grid.points_mm().reshape(-1, 3)))
        hu = average_onto(np.clip(scan.hu, *HU_WINDOW), scan.grid, coarse)
        seen = map_coordinates(hu, indices.T, order=1, cval=np.nan).reshape(_SHAPE)
        sums += np.nan_to_num(seen)
        counts += np.isfinite(seen)
    # Where few scans reach, the mean would show one patient.
    average = np.where(counts >= 5, sums / np.maximum(counts, 1), HU_WINDOW[0])
    hu = np.interp(average, (HU_WINDOW[0], -150, HU_WINDOW[1]), (_LUNG_HU, -150, HU_WINDOW[1]))
    (folder / IMAGE_NAME).write_bytes(encode_nifti(as_hu(hu).T, grid.transposed()))
    lines = {part: np.round(points, 1).tolist() for part, points in mean.items()}
    tracing = {
        "coronaries": {vessel.name: [lines[vessel.name]] for vessel in _POINTS_PER_VESSEL},
        "aorta": {"ascending": lines["ascending"], "descending": lines["descending"]},
        "aortic_valve": lines["valve"][0],
        "mitral_annulus": lines["mitral"],
        "read_z_mm": np.round(grid.points_mm()[[0, -1], 0, 0, 2], 1).tolist(),
    }
    (folder / TRACING_NAME).write_text(json.dumps(tracing) + "\n")


def _landmarks(case: Case) -> dict[str, Array] | None:
    """Points that correspond between patients."""
    tracing, (heart, grid) = case.anatomy()
    if not len(tracing.descending_aorta):
        return None
    inside_mm = grid.map_indices_to_patient(np.argwhere(heart[:, ::2, ::2]) * (1, 2, 2))
    centre_mm = inside_mm.mean(axis=0)
    return {
        **{
            vessel.name: _evenly(tracing.coronaries[vessel][0], count)
            for vessel, count in _POINTS_PER_VESSEL.items()
        },
        "ascending": _evenly(tracing.ascending_aorta[-30:], 3),
        "descending": _evenly(tracing.descending_aorta, 3),
        "valve": tracing.aortic_valve,
        "mitral": _evenly(tracing.mitral_annulus, 4),
        "surface": centre_mm + _surface(inside_mm - centre_mm),
    }


def _surface(inside_mm: Array) -> Array:
    """Where rays from the centre leave the heart. None points up, where the mask is cut."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    rays = np.array([(np.cos(a), np.sin(a), rise) for a in angles for rise in (-1, -0.3, 0.4)])
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    radii_mm = np.linalg.norm(inside_mm, axis=1)
    return np.array([ray * radii_mm[inside_mm @ ray > 0.997 * radii_mm].max() for ray in rays])


def _evenly(line: Array, count: int) -> Array:
    return np.asarray(line[np.linspace(0, len(line) - 1, count).round().astype(int)])


def _points(shape: dict[str, Array]) -> Array:
    return np.vstack([points[:, :3] for points in shape.values()])


if __name__ == "__main__":
    build_average_heart(find_cases(Path(sys.argv[1]), "train"), Path(sys.argv[2]))
