"""Reading and writing scans for tests."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pytest

from cacscore import RefusedError
from cacscore.grid import Grid
from cacscore.readers.inputs import open_input
from cacscore.readers.offers import usable_offers
from cacscore.scan import Scan

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("CACSCORE_TEST_DATA", ROOT.parent / "shared"))


def axial_grid(shape, spacing_mm=(3.0, 0.5, 0.5), origin_mm=(-20.0, -31.0, 100.0)):
    affine = np.eye(4)
    affine[:3, :3] = np.diag(spacing_mm)[::-1]
    affine[:3, 3] = origin_mm
    return Grid(tuple(shape), affine)


def as_scan(hu, grid=None, **facts):
    grid = grid or axial_grid(hu.shape)
    return Scan(hu=hu.astype(np.int16), grid=grid, input_grid=grid.transposed(), **facts)


def small_scan(shape=(8, 40, 48), spacing_mm=(3.0, 0.5, 0.5), seed=0):
    """Noise over the whole range of HU, so that any pixel out of place shows."""
    hu = np.random.default_rng(seed).integers(-1000, 1500, shape)
    return as_scan(hu, axial_grid(shape, spacing_mm))


def nifti_image(values, grid):
    return nibabel.Nifti1Image(values.T, np.diag([-1, -1, 1, 1]) @ grid.transposed().affine)


def save_array(values, grid, path):
    nibabel.save(nifti_image(values, grid), path)
    return path


def save_scan(scan, path):
    return save_array(scan.hu, scan.grid, path)


def read(path, series=None):
    with open_input(path) as opened:
        return usable_offers(opened, series)[0].load()


def assert_same_scan(found, expected):
    """Equal voxels in equal places, which leaves nothing for the score to differ by."""
    np.testing.assert_array_equal(found.hu, expected.hu)
    np.testing.assert_allclose(found.grid.affine, expected.grid.affine, atol=2e-3)
    assert found.missing_slices == expected.missing_slices


@contextmanager
def refused(cause, match=None):
    with pytest.raises(RefusedError, match=match) as caught:
        yield
    assert caught.value.cause == cause, str(caught.value)


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "cacscore", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)
