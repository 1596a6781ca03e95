"""Synthetic hearts, so that whole runs are tested without the real scans."""

import shutil
from dataclasses import replace

import numpy as np

from cacscore.anatomy.locator import locate_heart
from cacscore.model_files import MODELS
from cacscore.simulation.calcium import random_calcium
from cacscore.simulation.synthetic_scan import demo_lesions, synthesise
from cacscore.simulation.template import TRACING_NAME, load_template
from tests.support.data import save_array, save_scan

template = load_template


def make_heart(extra=(), *, calcium=True, seed=0, pixel_mm=0.7):
    rng = np.random.default_rng(seed)
    lesions = demo_lesions(rng, template().tracing) if calcium else []
    return synthesise(rng, template(), [*lesions, *extra], pixel_mm=pixel_mm)


def cropped(scan, box):
    box = tuple(
        slice(*side.indices(size)[:2]) for side, size in zip(box, scan.hu.shape, strict=True)
    )
    grid = scan.grid.cropped(box)
    return replace(scan, hu=scan.hu[box], grid=grid, input_grid=grid.transposed())


def in_thin_slices(scan, parts):
    """Each slice as `parts` equal thinner ones."""
    shape = (len(scan.hu) * parts, *scan.hu.shape[1:])
    grid = scan.grid.regridded(shape, first=((1 / parts - 1) / 2, 0, 0), step=(1 / parts, 1, 1))
    acquisition = replace(scan.acquisition, thickness_mm=grid.increment_mm)
    hu = scan.hu.repeat(parts, axis=0)
    return replace(scan, hu=hu, grid=grid, input_grid=grid.transposed(), acquisition=acquisition)


def save_data_set(root, count):
    heart = locate_heart(make_heart()[0])
    for seed in range(count):
        scan, truth = make_heart(
            random_calcium(np.random.default_rng(seed), template().tracing), seed=seed
        )
        folder = root / f"case-{seed}"
        folder.mkdir()
        save_scan(scan, folder / "ct.nii.gz")
        save_array(truth.values, scan.grid, folder / "calcium.nii.gz")
        save_array(heart.mask.astype(np.uint8), heart.grid, folder / "heart.nii.gz")
        shutil.copy(MODELS / TRACING_NAME, folder / "anatomy.json")
    return root
