"""The methods by name. Each turns a scan into labels."""

from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.extras import needing_extra
from cacscore.grid import bounding_box
from cacscore.labels import Labels
from cacscore.methods.candidates import Search
from cacscore.morphology import dilate
from cacscore.scan import Scan

_RIM_MM = 1.5


class Method(Protocol):
    model_sha256: str

    def label(self, search: Search, heart: Heart | None) -> Labels: ...


def load_method(name: str, model: Path | None = None) -> Method:
    """Only the chosen method is imported."""
    if name == "kurkure":
        from cacscore.methods.kurkure.method import KurkureMethod

        return KurkureMethod(model)
    if name == "shahzad":
        with needing_extra("shahzad"):
            from cacscore.methods.shahzad.method import ShahzadMethod

        return ShahzadMethod(model)
    from cacscore.methods.network.method import NetworkMethod

    return NetworkMethod(model)


def with_rims(labels: Labels, scan: Scan, down_to_hu: float) -> Labels:
    """Adds the fainter pixels round each lesion, so that it can be scored at a lower threshold."""
    steps = (0, *np.ceil(_RIM_MM / scan.grid.spacing_mm[1:]).astype(int))
    box = bounding_box(labels.values, margin=steps)
    values = labels.values.copy()
    inside, bright = values[box], scan.hu[box] >= down_to_hu
    for _ in range(max(steps)):
        beside = np.maximum(dilate(inside, (0, 1, 0)), dilate(inside, (0, 0, 1)))
        np.copyto(inside, beside, where=bright & (inside == 0))
    return replace(labels, values=values)
