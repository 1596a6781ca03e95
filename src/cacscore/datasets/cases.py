"""One labelled scan of a data set, in whatever layout."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from cacscore.datasets.tracing import Tracing, read_tracing
from cacscore.errors import Cause, RefusedError
from cacscore.examination import hash_of, with_stated_protocol
from cacscore.grid import Array, Grid
from cacscore.job import Job
from cacscore.labels import Labels
from cacscore.patient import parse_yes_or_no
from cacscore.presence import exists
from cacscore.readers.image_files import read_image_file
from cacscore.readers.inputs import open_input
from cacscore.readers.offers import usable_offers
from cacscore.scan import Scan
from cacscore.thin_slices import average_thin_slices

TRACING_NAME = "anatomy.json"
_PATIENT_COLUMNS = ("patient", "patient_id", "patientid", "subject", "subject_id")


@dataclass(frozen=True, kw_only=True)
class Case:
    """`facts` are its row of `index.csv`. `folder` holds the extras of our own layout.

    With an `input_hash`, the labels are known to belong to those voxels alone.
    """

    name: str
    job: Job
    read_labels: Callable[[Scan], Labels]
    folder: Path | None = None
    facts: dict[str, str] = field(default_factory=dict)
    input_hash: str | None = None

    @property
    def patient(self) -> str:
        return next(filter(None, map(self.facts.get, _PATIENT_COLUMNS)), self.name)

    @property
    def gated(self) -> bool | None:
        return parse_yes_or_no(self.facts.get("gated", ""))

    def gating(self, scan: Scan | None = None) -> str:
        """As `index.csv` has it, or else the scan's header."""
        gated = scan.acquisition.gated if self.gated is None and scan else self.gated
        return {True: "gated", False: "ungated", None: "gating unknown"}[gated]

    def read_scan(self) -> Scan:
        """As it is scored, but unchecked."""
        try:
            with open_input(self.job.path, self.job.files) as opened:
                scan = usable_offers(opened, self.job.settings.series)[0].load()
        except RefusedError as error:  # The files of all cases may have one name.
            finding = f"In the case {self.name}: {error.finding}"
            raise RefusedError(error.cause, finding, error.remedy) from error
        if self.input_hash:
            self.check_unchanged(hash_of(scan))
        return average_thin_slices(with_stated_protocol(scan, self.job.settings))

    def check_unchanged(self, input_hash: str) -> None:
        if self.input_hash not in (None, input_hash):
            raise RefusedError(
                Cause.BAD_DATASET,
                f"The scan of {self.name} has changed since its review",
                "Review it again",
            )

    def extra(self, part: str) -> tuple[Array, Grid] | None:
        """The `heart` or `overview` volume, on its canonical grid."""
        if not self.folder or not exists(path := self.folder / f"{part}.nii.gz"):
            return None
        values, grid = read_image_file(path)
        return grid.to_canonical(values), grid.canonical()

    def tracing(self) -> Tracing | None:
        return self._tracing

    @cached_property
    def _tracing(self) -> Tracing | None:
        if not self.folder or not exists(path := self.folder / TRACING_NAME):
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
        centres = [(z, grid.shape[1] / 2, grid.shape[2] / 2) for z in range(grid.shape[0])]
        return self.was_read(grid.map_indices_to_patient(centres), grid)

    def was_read(self, points_mm: Array, grid: Grid) -> Array:
        tracing = self.tracing()
        low_mm, high_mm = tracing.read_z_mm if tracing else (-np.inf, np.inf)
        z_mm, slack_mm = points_mm[:, 2], grid.increment_mm / 4
        return np.asarray((z_mm >= low_mm - slack_mm) & (z_mm <= high_mm + slack_mm))
