"""A scan of no patient: the average heart, with known lesions and noise."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from cacscore.datasets.tracing import Tracing
from cacscore.labels import EXTRACORONARY_LABELS, VESSELS, Label, Labels
from cacscore.resampling import average_onto
from cacscore.scan import Acquisition, Scan, as_hu
from cacscore.simulation.calcium import plaque
from cacscore.simulation.painting import Solid, paint
from cacscore.simulation.template import Template

_NOISE_HU = 15.0
_MAX_HU = 3071


def demo_lesions(rng: np.random.Generator, tracing: Tracing) -> list[Solid]:
    lad, lcx, rca = (tracing.coronaries[vessel][0] for vessel in VESSELS[1:])
    lesions = [
        (lad[10:19:3], Label.LAD, 1.9, 750),
        (lad[42:46:3], Label.LAD, 1.5, 550),
        (lcx[22:26:3], Label.LCX, 1.6, 600),
        (rca[32:39:3], Label.RCA, 1.7, 650),
        (tracing.aortic_valve + [[0, 0, 0], [3, 1, 0]], Label.AORTIC_VALVE, 2.0, 700),
    ]
    return [
        plaque(rng, path_mm, label, radius_mm=radius_mm, density_hu=density_hu)
        for path_mm, label, radius_mm, density_hu in lesions
    ]


def synthesise(
    rng: np.random.Generator,
    template: Template,
    solids: Sequence[Solid],
    *,
    pixel_mm: float = 0.5,
) -> tuple[Scan, Labels]:
    """The scan, and the truth about it."""
    grid = template.grid.with_spacing((3.0, pixel_mm, pixel_mm))
    noise = gaussian_filter(rng.standard_normal(grid.shape, np.float32), (0, 0.8, 0.8))
    hu = average_onto(template.hu, template.grid, grid) + noise * (_NOISE_HU / noise.std())
    values = np.zeros(grid.shape, np.uint8)
    for solid in solids:
        paint(hu, values, solid, grid.map_patient_to_indices(solid.points_mm), grid.spacing_mm)
    scan = Scan(
        hu=as_hu(np.minimum(hu, _MAX_HU)),
        grid=grid,
        input_grid=grid.transposed(),
        acquisition=Acquisition(thickness_mm=3.0, kvp=120, gated=True),
    )
    return scan, Labels(values=values, assessed=frozenset((*VESSELS, *EXTRACORONARY_LABELS)))
