"""`review.json`: the automatic result and its labels, and the log of edits. No run deletes it."""

from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from cacscore.errors import UsageError
from cacscore.examination import Examination
from cacscore.grid import Grid
from cacscore.labels import Labels
from cacscore.mask_note import MaskNote
from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.result import Result, Review
from cacscore.review.edits import Edit, Runs, apply_edits, from_runs, in_force, to_runs
from cacscore.scan import Acquisition
from cacscore.scored import Scored
from cacscore.scoring.convention import Convention, convention_for
from cacscore.scoring.measure import measure, total
from cacscore.settings import Settings
from cacscore.summary import summarise
from cacscore.writers.atomic import write_atomically

RECORD_NAME = "review.json"
_convention_options = attrgetter("threshold_hu", "min_area_mm2", "connectivity", "mass_factor")


@dataclass(frozen=True, kw_only=True)
class Record:
    """It holds the labels that were reviewed, so a later model cannot shift the edits' ground."""

    schema: Literal[1]
    input_hash: str
    log: tuple[Edit, ...]
    automatic: Result
    automatic_labels: dict[int, Runs]
    automatic_note: MaskNote

    @classmethod
    def of(cls, scored: Scored) -> Record:
        labels = scored.labels
        flat = np.flatnonzero(labels.values)
        own = labels.values.flat[flat]
        return cls(
            schema=1,
            input_hash=scored.result.provenance.input_hash,
            log=(),
            automatic=scored.result,
            automatic_labels={
                label: to_runs(flat[own == label]) for label in np.unique(own).tolist()
            },
            automatic_note=MaskNote.of(labels, scored.result),
        )

    @property
    def saved(self) -> tuple[Edit, ...]:
        """The log up to and including its last save."""
        ends = [number for number, edit in enumerate(self.log, start=1) if edit.action == "save"]
        return self.log[: max(ends, default=0)]

    @property
    def unsaved(self) -> bool:
        return self.log != self.saved

    def check_belongs_to(self, examination: Examination) -> None:
        if (self.input_hash, self.automatic.scan.geometry.shape) != (
            examination.input_hash,
            examination.scan.grid.shape,
        ):
            raise UsageError(
                f"The output folder holds a review ({RECORD_NAME}) of another scan, or of these "
                "slices averaged differently. Choose another output folder"
            )

    def labels(self, grid: Grid, log: tuple[Edit, ...]) -> Labels:
        values = np.zeros(grid.shape, np.uint8)
        for label, runs in self.automatic_labels.items():
            values.flat[from_runs(runs)] = label
        return apply_edits(self.automatic_note.attached_to(values), in_force(log), grid)

    def version(
        self, examination: Examination, settings: Settings, log: tuple[Edit, ...]
    ) -> Scored:
        """The result after `log`, which counts as reviewed if it ends in a save."""
        labels, provenance = self.labels(examination.scan.grid, log), self.automatic.provenance
        if self.saved:  # Saving vouches for every lesion, so no doubt is left.
            labels = replace(labels, doubts=(), confidences=(), possible=())
        settings = replace(settings, method=provenance.settings.method)
        convention = self._convention(examination.scan.acquisition, settings)
        result = summarise(examination, labels, settings, provenance.model_hash, convention)
        if not log or log[-1].action != "save":
            return Scored(examination, labels, result)
        # Under other options, the stored total would credit their effect to the reviewer.
        scan, automatic_total = examination.scan, self.automatic.total
        if convention != provenance.convention:
            unedited = self.labels(scan.grid, ())
            automatic_total = total(measure(scan.hu, unedited, scan.grid, convention))
        review = Review(
            state="reviewed",
            reviewer=log[-1].reviewer,
            time=log[-1].time,
            edit_count=len(in_force(log)),
            automatic_total=automatic_total,
        )
        return Scored(examination, labels, replace(result, review=review))

    def _convention(self, acquisition: Acquisition, settings: Settings) -> Convention:
        """A reviewed score moves only with its options or its voltage, and never with our rules."""
        then = self.automatic.provenance
        same_options = _convention_options(settings) == _convention_options(then.settings)
        if same_options and acquisition.kvp == self.automatic.scan.protocol.kvp:
            return then.convention
        return convention_for(acquisition, settings)

    def write(self, folder: Path) -> None:
        write_atomically(folder / RECORD_NAME, msgspec.json.encode(self))


def read_record(folder: Path) -> Record | None:
    if not is_file(folder / RECORD_NAME):
        return None
    with refusing_damage(str(folder / RECORD_NAME)):
        return msgspec.json.decode((folder / RECORD_NAME).read_bytes(), type=Record, strict=False)


def remove_name(folder: Path) -> None:
    """That of the patient, with the birth date, which a run with `--show-name` left in a record."""
    if record := read_record(folder):
        scan = replace(record.automatic.scan, patient_name=None, birth_date=None)
        if scan != record.automatic.scan:
            replace(record, automatic=replace(record.automatic, scan=scan)).write(folder)
