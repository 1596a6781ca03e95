"""One result under review. Every edit is on disk before it is shown."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from cacscore import wording
from cacscore.errors import Cause, RefusedError, UsageError, printable
from cacscore.examination import open_examination, reopen_examination
from cacscore.grid import Array
from cacscore.job import JOB_NAME
from cacscore.labels import VESSELS, HardwareKind, Label
from cacscore.locking import sole_writer
from cacscore.pipeline import finish_interrupted_save, score_examination
from cacscore.presence import exists
from cacscore.readers.masks import read_mask
from cacscore.result import Result
from cacscore.review.edits import Edit, in_force, to_runs
from cacscore.review.moving import moved_onto
from cacscore.review.overruling import mask_has_hash
from cacscore.review.record import Record, read_record
from cacscore.scored import Scored
from cacscore.scoring.regions import volume_regions
from cacscore.writers.folder import OutputFolder, read_job
from cacscore.writers.outputs import MASK_NAME
from cacscore.writers.ownership import is_our_mask
from cacscore.writers.result_json import RESULT_NAME, read_result

_SCORE_AGAIN = "Score the scan again first"


class Session:
    record: Record

    def __init__(self, folder: Path, moved_to: Path | None = None) -> None:
        if not moved_to:
            finish_interrupted_save(folder)
        self._stamp = _stamp(folder)
        job = read_job(folder)
        if job is None:
            raise RefusedError(
                Cause.NOT_FOUND, f"{folder} holds no result", "Run `cacscore score` first"
            )
        if moved_to:
            job = replace(job, path=moved_to.absolute(), files=None)
        elif not exists(job.path):
            raise RefusedError(
                Cause.NOT_FOUND,
                f"The scan is no longer at {job.path}",
                "Give its new place with --input",
            )
        self.folder, self._job = folder, job
        record = read_record(folder)
        written = read_result(folder / RESULT_NAME) if exists(folder / RESULT_NAME) else None
        earlier = record.automatic if record else written
        self._examination = reopen_examination(job, earlier) if earlier else open_examination(job)
        self._unedited = None if record else Record.of(self._as_written(written))
        if record and not record.saved and (later := self._later_run(record, written)):
            # Unsaved edits move onto that run, which saving would otherwise undo.
            moved_onto(Record.of(later), record, later.scan).write(folder)
        self.refresh()

    @property
    def outdated(self) -> bool:
        """Whether a run has written the folder since. Each one writes its job afresh."""
        return _stamp(self.folder) != self._stamp

    @property
    def version(self) -> str:
        return f"{self._stamp}-{len(self.record.log)}"

    def refresh(self) -> None:
        """Takes up the log as it is on disk, where another window may have added to it."""
        record = read_record(self.folder) or self._unedited
        if record is None:
            raise UsageError("The review file was removed. Start the review again")
        if not hasattr(self, "record") or record.log != self.record.log:
            record.check_belongs_to(self._examination)
            self._show(record)

    def edit(self, voxels: Array, label: int, hardware: HardwareKind | None, reviewer: str) -> None:
        values = self.scored.labels.values
        before = np.unique(values[*voxels.T]).tolist()
        if not any(before) and not label:
            raise UsageError("This is not labelled, so there is nothing to remove")
        if label not in self.offered_labels() or (label == Label.HARDWARE) != bool(hardware):
            raise UsageError("This result has no such label")
        flat = self.scored.scan.grid.flat_indices(voxels)
        old, new = names_of(before), hardware or names_of([label])
        action, words = "relabel", f"{old} to {new}"
        if not any(before):
            action, words = "add", f"Added to {new}"
        elif self._is_part_of_a_lesion(flat):
            action, words = "split", f"Part of {old} {f'to {new}' if label else 'removed'}"
        elif not label:
            action, words = "remove", f"Removed from {old}"
        elif before == [label] and not hardware:
            action, words = "confirm", f"Confirmed as {old}"
        volume_mm3 = len(flat) * self.scored.scan.grid.voxel_volume_mm3
        self._log(
            action,
            reviewer,
            description=f"{words}, {volume_mm3:.1f} mm3",
            label=label,
            hardware=hardware,
            runs=to_runs(flat),
        )

    def undo(self, reviewer: str) -> None:
        if not (edits := in_force(self.record.log)):
            raise UsageError("There is nothing to undo")
        self._log("undo", reviewer, description=f"Undid: {edits[-1].description}")

    def save(self, reviewer: str) -> None:
        with sole_writer(self.folder):
            self._check_current()
            with OutputFolder(self.folder, self._job, reviewed=True) as folder:
                self._log("save", reviewer, description="Saved")
                folder.commit()
                try:
                    folder.write(self.scored.with_warnings(self._job.remarks))
                finally:
                    self._stamp = _stamp(self.folder)
            self.record = read_record(self.folder) or self.record  # It may have lost a name.

    def offered_labels(self) -> list[int]:
        """Only what the result assesses, since one added lesion does not assess the rest."""
        assessed = self.scored.labels.assessed
        vessels = set(VESSELS) if Label.CORONARY in assessed else set()
        return sorted({0, Label.HARDWARE, *assessed, *vessels})

    def _check_current(self) -> None:
        if self.outdated:
            raise UsageError("The scan was scored again meanwhile. Reload the page")

    def _later_run(self, record: Record, written: Result | None) -> Scored | None:
        then, job = record.automatic.provenance, self._job
        if written:
            return self._as_written(written) if written.provenance != then else None
        if "json" in job.outputs or (job.mask and not exists(job.mask)):
            return None
        record.check_belongs_to(self._examination)
        scored = self._as_written(None)
        return scored if scored.result.provenance != then else None

    def _as_written(self, result: Result | None) -> Scored:
        """The very result in the folder, so that the reviewer checks what was reported."""
        if result and result.provenance.input_hash != self._examination.input_hash:
            raise UsageError(f"The scan at {self._job.path} is not the one that was scored")
        mask, job = self.folder / MASK_NAME, self._job
        if result and "mask" in job.outputs:
            if is_our_mask(mask):
                labels = read_mask(mask, self._examination.scan, None)
                return Scored(self._examination, labels, result)
            if not job.mask:
                raise UsageError(f"{mask} is missing or has been edited. {_SCORE_AGAIN}")
        scored = score_examination(self._examination, job)
        if result and job.mask and not mask_has_hash(job, scored, result.provenance.mask_hash):
            raise UsageError(f"{job.mask} has changed since it was scored. {_SCORE_AGAIN}")
        return scored

    def _is_part_of_a_lesion(self, flat: Array) -> bool:
        lesions = volume_regions(self.scored.labels.values)
        chosen = np.isin(self.scored.scan.grid.flat_indices(lesions.voxels), flat)
        return bool(np.isin(lesions.ids[~chosen], lesions.ids[chosen]).any())

    def _log(self, action: Any, reviewer: str, **details: Any) -> None:
        self._check_current()
        name = printable(reviewer)
        if not 0 < len(name) <= 64:
            raise UsageError("Give the reviewer's name, in up to 64 characters")
        time = datetime.now(UTC).isoformat(timespec="seconds")
        record = replace(
            self.record,
            log=(*self.record.log, Edit(action=action, reviewer=name, time=time, **details)),
        )
        record.write(self.folder)
        self._show(record)

    def _show(self, record: Record) -> None:
        self.record = record
        self.scored: Scored = record.version(self._examination, self._job.settings, record.log)


def names_of(labels: list[int]) -> str:
    return " and ".join(wording.NAMES[Label(each).key] for each in labels if each)


def _stamp(folder: Path) -> int | None:
    return (folder / JOB_NAME).stat().st_mtime_ns if exists(folder / JOB_NAME) else None
