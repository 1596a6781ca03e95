"""A population-average heart with its arteries, for the demo and the classical methods."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cacscore.datasets.tracing import Tracing, read_tracing
from cacscore.grid import Array, Grid
from cacscore.model_files import MODELS
from cacscore.readers.inputs import read_image_scan

IMAGE_NAME, TRACING_NAME = "average-heart.nii.gz", "average-heart.json"


@dataclass(frozen=True)
class Template:
    hu: Array
    grid: Grid
    tracing: Tracing


@cache
def load_template() -> Template:
    scan = read_image_scan(MODELS / IMAGE_NAME)
    return Template(scan.hu.astype(np.float32), scan.grid, read_tracing(MODELS / TRACING_NAME))
