"""A population-average heart with its arteries, for the demo and the classical methods."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cacscore.datasets.tracing import Tracing, read_tracing
from cacscore.grid import Array, Grid
from cacscore.model_files import AVERAGE_IMAGE, AVERAGE_TRACING
from cacscore.readers.inputs import read_image_scan


@dataclass(frozen=True)
class Template:
    hu: Array
    grid: Grid
    tracing: Tracing


@cache
def load_template() -> Template:
    scan = read_image_scan(AVERAGE_IMAGE)
    return Template(scan.hu.astype(np.float32), scan.grid, read_tracing(AVERAGE_TRACING))
