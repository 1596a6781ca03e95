"""Ranks the series of one study for scoring, from their headers."""

import math
from operator import itemgetter

from cacscore.errors import Cause, RefusedError
from cacscore.grouping import group_by
from cacscore.readers.dicom.acquisition import SCORING_WORDS, phase_percent
from cacscore.readers.dicom.identity import comparable_name, differing_facts
from cacscore.readers.dicom.phases import instance_order
from cacscore.readers.dicom.series import Series
from cacscore.readers.dicom.stack import is_evenly_spaced
from cacscore.scoring.convention import STANDARD_KVP
from cacscore.thin_slices import SLAB_MM, THIN_BELOW_MM

_DIASTOLE_PERCENT = 72.5
_REPLANNED_WITHIN = 0.1

Rank = tuple[float, ...]


def best_first(found: list[Series]) -> dict[Series, Rank]:
    """With their ranks. Of equals the first made is taken, unless a later series is its repeat.

    A scan is repeated because something spoilt it.
    """

    def made(series: Series) -> tuple[object, ...]:
        first = min(map(instance_order, series.frames))
        return _number(series), first, series.identity.series_uid or ""

    alike = group_by(
        sorted(found, key=made), lambda series: (series.acquisition, series.identity.description)
    )
    ranks: dict[Series, Rank] = {}
    for repeats in alike:
        own = {series: _rank(series) for series in sorted(repeats, key=_number, reverse=True)}
        best = min(own, key=own.__getitem__)
        ranks |= {series: own[best if _is_repeat(series, best) else series] for series in own}
    return dict(sorted(ranks.items(), key=itemgetter(1)))


def _is_repeat(series: Series, of: Series) -> bool:
    """A later scan, and no copy. It is planned afresh, so its field and length differ a little."""

    def kind(each: Series) -> tuple[object, ...]:
        return each.header.values("ImageType"), phase_percent(each.header)

    def times(each: Series) -> set[str | None]:
        return {frame.header.text("AcquisitionTime") for frame in each.frames} - {None}

    sizes = ((each.frames[0].pixel_mm[0], len(each.frames)) for each in (series, of))
    return (
        _number(series) > _number(of)
        and kind(series) == kind(of)
        and all(math.isclose(*pair, rel_tol=_REPLANNED_WITHIN) for pair in zip(*sizes, strict=True))
        and times(series).isdisjoint(times(of))
        and is_evenly_spaced(series.frames)
    )


def _number(series: Series) -> float:
    return series.header.hint("SeriesNumber") or 0


def _rank(series: Series) -> Rank:
    """Lower is better. Each term only breaks the ties of those before it."""
    acquisition = series.acquisition
    thickness_mm = acquisition.thickness_mm or SLAB_MM + 0.1
    # Thin slices can be averaged to 3 mm, which is better than slices that are too thick.
    thickness_error_mm = 0.6 if thickness_mm < THIN_BELOW_MM else abs(thickness_mm - SLAB_MM)
    return (
        acquisition.contrast_agent,
        acquisition.spectral,
        not acquisition.gated,
        thickness_error_mm > 1,
        _is_secondary(series) or acquisition.sharp_kernel,
        round(thickness_error_mm, 1) > 0.5,
        acquisition.sharp_kernel,
        not SCORING_WORDS.search(series.identity.description or ""),
        round(thickness_error_mm, 1),
        acquisition.kvp != STANDARD_KVP,
        _from_diastole(acquisition.phase_percent),
        series.frames[0].pixel_mm[0],
        -len(series.frames),
        _from_diastole(phase_percent(series.header)),  # The user may know that it was gated.
    )


def _from_diastole(phase: float | None) -> float:
    return 100 if phase is None else abs(phase - _DIASTOLE_PERCENT)


def _is_secondary(series: Series) -> bool:
    """Made after the examination, in a way that its header may not tell."""
    return {"DERIVED", "SECONDARY"} <= set(series.header.values("ImageType"))


def describe(series: Series) -> str:
    """The facts that a rank weighs, in words."""
    acquisition = series.acquisition
    facts = [
        "contrast agent in header" if acquisition.contrast_agent else "no contrast agent in header",
        {True: "gated", False: "not gated", None: "gating unknown"}[acquisition.gated],
        acquisition.phase_percent is not None and f"phase {acquisition.phase_percent:g}%",
        f"{len(series.frames)} slices"
        + (f" of {acquisition.thickness_mm:g} mm" if acquisition.thickness_mm else ""),
        acquisition.kernel and f"{'sharp ' * acquisition.sharp_kernel}kernel {acquisition.kernel}",
        _is_secondary(series) and "secondary",
        acquisition.spectral and "derived from spectral data",
        acquisition.kvp and f"{acquisition.kvp:g} kV",
    ]
    return ", ".join(fact for fact in facts if fact)


def conflict(found: list[Series]) -> RefusedError | None:
    """Why these series cannot be taken for one study."""

    def count(keyword: str) -> int:
        return len({series.header.text(keyword) for series in found} - {None})

    names = {comparable_name(series.header.text("PatientName")) for series in found} - {None}
    if max(count("PatientID"), len(names)) > 1:
        finding = "The input holds several patients"
    elif count("StudyInstanceUID") > 1 or (
        count("StudyDate") > 1 and not count("StudyInstanceUID")
    ):
        finding = "The input holds several studies"
    elif len(studies := divide_by_study(found)) > 1:
        facts = {
            fact
            for each in studies[0]
            for fact in differing_facts(each.header, studies[1][0].header)
        }
        finding = f"The input holds several studies, which differ in {' and '.join(sorted(facts))}"
    elif len(found) > 1 and not _known_to_belong_together(found):
        finding = (
            "The input holds several series with no study UID, which may be of several patients"
        )
    else:
        return None
    return RefusedError(
        Cause.SEVERAL_STUDIES,
        finding,
        "Give one study's folder, choose with --series (see `cacscore inspect`), or use "
        "`cacscore batch` for a cohort",
    )


def divide_by_study(found: list[Series]) -> list[list[Series]]:
    """By the facts that an anonymiser may have left, where IDs and UIDs are all alike."""
    studies: list[list[Series]] = []
    for series in found:
        fitting = (
            study
            for study in studies
            if not any(differing_facts(series.header, each.header) for each in study)
        )
        if study := next(fitting, None):
            study.append(series)
        else:
            studies.append([series])
    return studies


def _known_to_belong_together(found: list[Series]) -> bool:
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        values = {series.header.text(keyword) for series in found}
        if len(values) == 1 and None not in values:
            return True
    return len(set().union(*(series.folders for series in found))) == 1
