"""One labelled scan of a data set, in whatever layout."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cacscore.datasets.tracing import Tracing, read_tracing
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid
from cacscore.labels import Labels
from cacscore.readers.image_files import read_image_file
from cacscore.readers.inputs import open_input
from cacscore.readers.offers import usable_offers
from cacscore.scan import Scan
from cacscore.thin_slices import average_thin_slices

TRACING_NAME = "anatomy.json"
_YES, _NO = ("1", "1.0", "yes", "y", "true"), ("0", "0.0", "no", "n", "false")


@dataclass(frozen=True, kw_only=True)
class Case:
    """`facts` are its row of `index.csv`. `folder` holds the extras of our own layout."""

    name: str
    scan_path: Path
    read_labels: Callable[[Scan], Labels]
    folder: Path | None = None
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def patient(self) -> str:
        return self.facts.get("patient") or self.name

    @property
    def gating(self) -> str:
        stated = self.facts.get("gated", "")
        return "gated" if stated in _YES else "ungated" if stated in _NO else "gating unknown"

    def read_scan(self) -> Scan:
        """As it is scored, but unchecked."""
        with open_input(self.scan_path) as opened:
            return average_thin_slices(usable_offers(opened, None)[0].load())

    def extra(self, part: str) -> tuple[Array, Grid] | None:
        """The `heart` or `overview` volume, on its canonical grid."""
        if not self.folder or not (path := self.folder / f"{part}.nii.gz").exists():
            return None
        values, grid = read_image_file(path)
        return grid.to_canonical(values), grid.canonical()

    def tracing(self) -> Tracing | None:
        if not self.folder or not (path := self.folder / TRACING_NAME).exists():
            return None
        return read_tracing(path)

    def anatomy(self) -> tuple[Tracing, tuple[Array, Grid]]:
        """The tracing and the heart mask, for the work that cannot do without them."""
        tracing, heart = self.tracing(), self.extra("heart")
        if tracing is None or heart is None:
            raise RefusedError(
                Cause.BAD_DATASET,
                f"The case {self.name} lacks {TRACING_NAME} or heart.nii.gz",
                "Give scans with traced arteries and a heart mask",
            )
        return tracing, heart

    def slices_read(self, grid: Grid) -> Array:
        """For each slice, whether its labels are known."""
        tracing = self.tracing()
        low_mm, high_mm = tracing.read_z_mm if tracing else (-np.inf, np.inf)
        centres = [(z, grid.shape[1] / 2, grid.shape[2] / 2) for z in range(grid.shape[0])]
        z_mm = grid.map_indices_to_patient(centres)[:, 2]
        slack_mm = grid.increment_mm / 4
        return np.asarray((z_mm >= low_mm - slack_mm) & (z_mm <= high_mm + slack_mm))
