"""Scores a synthetic scan through the real pipeline."""

from pathlib import Path

import numpy as np

from cacscore.errors import UsageError
from cacscore.pipeline import score
from cacscore.presence import exists
from cacscore.result import Result
from cacscore.scoring.convention import Convention
from cacscore.scoring.measure import Lesion, measure
from cacscore.simulation.synthetic_scan import demo_lesions, synthesise
from cacscore.simulation.template import load_template
from cacscore.writers.atomic import make_folder, write_atomically
from cacscore.writers.nifti import encode_nifti

SCAN_NAME = "demo-scan.nii.gz"


def run_demo(out: Path, seed: int = 0) -> tuple[Result, list[Lesion]]:
    """Writes the scan and its outputs to `out`. Returns what was found, and the true lesions."""
    if exists(out / "result.json") and not exists(out / SCAN_NAME):
        raise UsageError(f"{out} holds the result of another scan. Choose another output folder")
    rng = np.random.default_rng(seed)
    template = load_template()
    scan, truth = synthesise(rng, template, demo_lesions(rng, template.tracing))
    make_folder(out)
    write_atomically(out / SCAN_NAME, encode_nifti(scan.hu.T, scan.input_grid))
    made = scan.acquisition
    result = score(
        out / SCAN_NAME,
        out,
        thickness_mm=made.thickness_mm,
        kvp=made.kvp,
        gated=made.gated,
        age=62,
        sex="male",
    )
    return result, measure(scan.hu, truth, scan.grid, Convention())
