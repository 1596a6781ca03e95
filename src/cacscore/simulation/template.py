"""A population-average heart with its arteries, which the demo scan is made from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cacscore.datasets.tracing import Tracing, read_tracing
from cacscore.grid import Array, Grid
from cacscore.inference import MODELS
from cacscore.readers.inputs import read_image_scan

IMAGE_NAME, TRACING_NAME = "average-heart.nii.gz", "average-heart.json"


@dataclass(frozen=True)
class Template:
    hu: Array
    grid: Grid
    tracing: Tracing


def load_template(folder: Path = MODELS) -> Template:
    scan = read_image_scan(folder / IMAGE_NAME)
    return Template(scan.hu.astype(np.float32), scan.grid, read_tracing(folder / TRACING_NAME))
