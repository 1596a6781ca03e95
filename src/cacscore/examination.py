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
from cacscore.mask_note import read_input_hash
from cacscore.readers.inputs import open_input
from cacscore.readers.offers import Offer, usable_offers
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
    mask_made_on = read_input_hash(job.mask)
    with open_input(job.path, job.files) as opened:
        offers = usable_offers(opened, job.settings.series)
        offer, examination, findings = _first_fit(offers, job, mask_made_on)
    passed_over = {
        other.name: other.problem.nameless.finding
        if other.problem
        else findings.get(other.name, other.facts)
        for other in opened.offers
        if other is not offer
    }
    why = "the only series" if len(opened.offers) == 1 else f"best of {len(opened.offers)}"
    if job.settings.series:
        why = "chosen by the user"
    elif mask_made_on == examination.input_hash and offer is not offers[0]:
        why = "the mask was made on it"
    choice = SeriesChoice(name=offer.name, reason=f"{why}: {offer.facts}", passed_over=passed_over)
    doubts = list(examination.contradictions)
    if "." in offer.name and job.settings.series == offer.name and f"{offer.name}0" in passed_over:
        doubts.append(f"Series {offer.name} was scored, as a spreadsheet writes {offer.name}0 too.")
    if job.mask:
        doubts += _doubts_of_mask(examination, mask_made_on, offer, offers)
    if mask_made_on != examination.input_hash:
        doubts += _doubts_of_choice(offer, offers, findings)
    return replace(examination, choice=choice, contradictions=tuple(doubts))


def _doubts_of_choice(offer: Offer, offers: list[Offer], findings: dict[str, str]) -> list[str]:
    doubts = [
        f"Series {each.name} came first by its header, but was passed over. {findings[each.name]}."
        for each in offers[: offers.index(offer)]
    ]
    untried = [each for each in offers if each is not offer and each.name not in findings]
    if equals := ", ".join(each.name for each in untried if each.rank == offer.rank):
        doubts.append(
            f"Series {offer.name} was scored, but by their headers {equals} would do as well. "
            "Choose with --series."
        )
    return doubts


def _doubts_of_mask(
    examination: Examination, made_on: str | None, offer: Offer, offers: list[Offer]
) -> list[str]:
    if made_on not in (None, examination.input_hash):
        if len(offers) > 1:
            finding = "The mask was made on none of the series that can be scored"
            examination.gate.check(RefusedError(Cause.MISPLACED_MASK, finding, "Give --series"))
        return ["The mask was made on another scan, or on a changed copy of this one."]
    twins = [each.name for each in offers if each is not offer and each.outline == offer.outline]
    if twins and not made_on:
        finding = f"The mask has the grid of series {offer.name} and of {', '.join(twins)}"
        examination.gate.check(
            RefusedError(Cause.MISPLACED_MASK, finding, "Name its own with --series")
        )
    return []


def _first_fit(
    offers: list[Offer], job: Job, wanted_hash: str | None
) -> tuple[Offer, Examination, dict[str, str]]:
    """With what was found against the others. `--allow` never puts a series before a sound one."""
    findings: dict[str, str] = {}
    refusal: RefusedError | None = None
    reserve: tuple[Offer, Examination] | None = None
    for offer in offers:
        try:
            examination = examine_scan(offer.load(), job)
        except RefusedError as error:
            if error.cause not in _WRONG_SERIES and not reserve:
                raise
            # A traceback would keep the refused volume in memory.
            refusal = refusal or error.with_traceback(None)
            findings[offer.name] = error.nameless.finding
            if error.cause not in _WRONG_SERIES and not wanted_hash:
                break
            continue
        allowed = [
            own for cause, own in examination.gate.overridden.items() if cause in _WRONG_SERIES
        ]
        if examination.input_hash == wanted_hash or not (wanted_hash or allowed):
            return offer, examination, findings
        findings[offer.name] = allowed[0] if allowed else offer.facts
        reserve = reserve or (offer, examination)
    if not reserve:
        assert refusal
        raise refusal
    return *reserve, findings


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
    if scan.missing_slices and Cause.MISSING_SLICES not in gate.overridden:
        contradictions += (
            "Slices are missing or unlike the rest beyond the arteries, so the scores of the aorta "
            "and valves may be wrong.",
        )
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
