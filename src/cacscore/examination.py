"""Reads an input and settles on the scan to score."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cacscore.anatomy.suitability import Anatomy, Gate, examine
from cacscore.contradictions import find_contradictions
from cacscore.errors import ALLOWABLE, Cause, RefusedError
from cacscore.job import Job
from cacscore.readers.inputs import open_input
from cacscore.readers.offers import usable_offers
from cacscore.result import Result, SeriesChoice
from cacscore.scan import Scan
from cacscore.settings import Settings
from cacscore.thin_slices import average_thin_slices

# These make a series the wrong one. Any other refusal means that the right one is damaged, and
# quietly scoring the second best would hide that.
_WRONG_SERIES = (Cause.CONTRAST, Cause.NO_HEART, Cause.CUT_OFF, Cause.COARSE, Cause.NOISY)


@dataclass(frozen=True, kw_only=True)
class Examination:
    """A scan that passed its checks, with thin slices averaged."""

    scan: Scan
    anatomy: Anatomy
    gate: Gate
    choice: SeriesChoice
    input_hash: str
    contradictions: tuple[str, ...]


def open_examination(job: Job) -> Examination:
    settings = job.settings
    with open_input(job.path, job.files) as opened:
        offers = usable_offers(opened, settings.series)
        refusals: dict[str, RefusedError] = {}
        for offer in offers:
            try:
                examination = examine_scan(offer.load(), job)
            except RefusedError as error:
                if error.cause not in _WRONG_SERIES:
                    raise
                # A traceback would keep the refused volume in memory.
                refusals[offer.name] = error.with_traceback(None)
                continue
            passed_over = {
                other.name: refusal.finding
                if (refusal := other.problem or refusals.get(other.name))
                else other.facts
                for other in opened.offers
                if other is not offer
            }
            why = "the only series" if len(opened.offers) == 1 else f"best of {len(opened.offers)}"
            reason = f"{'chosen by the user' if settings.series else why}: {offer.facts}"
            choice = SeriesChoice(name=offer.name, reason=reason, passed_over=passed_over)
            return replace(examination, choice=choice)
    raise next(iter(refusals.values()))


def reopen_examination(job: Job, earlier: Result) -> Examination:
    """The scan behind a stored result, though today's rules may prefer another or refuse it."""
    settings, scan = job.settings, earlier.scan
    names = dict.fromkeys([settings.series or own for own in (scan.series_uid, scan.series.name)])
    # A refusal that a newly stated thickness brings about is no change of ours.
    same_slices = settings.thickness_mm in (None, earlier.provenance.settings.thickness_mm)
    allow = ALLOWABLE if same_slices else settings.allow
    as_then = [replace(settings, series=name, allow=allow) for name in names]
    for each in (settings, *as_then):
        with suppress(RefusedError):
            examination = open_examination(replace(job, settings=each))
            if examination.input_hash == earlier.provenance.input_hash:
                return examination
    return open_examination(job)


def examine_scan(scan: Scan, job: Job) -> Examination:
    contradictions = find_contradictions(scan, job.settings)
    scan = with_stated_protocol(scan, job.settings)
    gate = Gate([Cause(cause) for cause in job.settings.allow])
    with ThreadPoolExecutor(1) as beside:  # Hashing releases the GIL.
        input_hash = beside.submit(hash_of, scan)
        scan = average_thin_slices(scan)
        anatomy = examine(scan, gate, labelled_by_user=job.mask is not None)
    return Examination(
        scan=scan,
        anatomy=anatomy,
        gate=gate,
        choice=SeriesChoice(name="1", reason="the only series", passed_over={}),
        input_hash=input_hash.result(),
        contradictions=contradictions,
    )


def with_stated_protocol(scan: Scan, settings: Settings) -> Scan:
    stated = replace(
        scan.acquisition,
        thickness_mm=settings.thickness_mm or scan.acquisition.thickness_mm,
        kvp=settings.kvp or scan.acquisition.kvp,
    )
    if settings.gated is not None:
        stated = replace(stated, gated=settings.gated, gating_evidence="user")
    return replace(scan, acquisition=stated)


def hash_of(scan: Scan) -> str:
    # Adding zero turns -0.0 into 0.0.
    digest = hashlib.sha256((np.round(scan.grid.affine, 2) + 0.0).astype("<f8").tobytes())
    digest.update(str(scan.hu.shape).encode())
    for pixels in scan.hu:
        digest.update(np.ascontiguousarray(pixels, "<i2").data)
    return digest.hexdigest()
