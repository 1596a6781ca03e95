"""Reviewed results as labelled scans."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.labels import Labels
from cacscore.review.record import Record, read_record
from cacscore.review.results import result_folders
from cacscore.scan import Scan
from cacscore.writers.folder import read_job


def find_reviewed_cases(root: Path) -> list[Case]:
    """Results that nobody saved are left out, or a model would learn its own mistakes."""
    cases = []
    for folder in result_folders(root):
        record, job = read_record(folder), read_job(folder)
        if record and record.saved and job:
            scan = record.automatic.scan
            settings = replace(job.settings, series=scan.series.name, mask_labels=None)
            cases.append(
                Case(
                    name=folder.resolve().name,
                    job=replace(job, settings=settings, mask=None),
                    read_labels=partial(_saved_labels, record),
                    facts={"patient": scan.patient_id or ""},
                    input_hash=record.input_hash,
                )
            )
    return cases


def _saved_labels(record: Record, scan: Scan) -> Labels:
    if scan.grid.shape != record.automatic.scan.geometry.shape:
        raise RefusedError(
            Cause.BAD_DATASET, "A scan's slices have changed since its review", "Review it again"
        )
    return record.labels(scan.grid, record.saved)
