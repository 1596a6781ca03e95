"""Trains Shahzad's atlases, and a classifier for each slice spacing."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cacscore.datasets.arteries import needing_every_artery
from cacscore.datasets.cases import Case
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array
from cacscore.labels import is_coronary
from cacscore.methods.neighbours import standardise
from cacscore.methods.shahzad.atlas import Atlas, Placement, place_atlases
from cacscore.methods.shahzad.features import PAPER_FEATURES, describe, find_candidates
from cacscore.methods.shahzad.model import Classifier, ShahzadModel
from cacscore.methods.stored import model_file
from cacscore.resampling import overlap_weights
from cacscore.scan import as_hu
from cacscore.settings import check_choice
from cacscore.training.examples import (
    Examples,
    Version,
    common_window_hu,
    joined,
    real_version,
    versions,
    with_progress,
)
from cacscore.training.shahzad.atlases import build_atlases
from cacscore.training.shahzad.selection import Designer

logger = logging.getLogger(__name__)
INCREMENTS_MM = (3.0, 1.5)
SIMULATIONS = 5
DEFAULT_ATLASES = 4
PAPER_NEIGHBOURS = 9
_MAX_NEGATIVES_PER_SCAN = 800
_DESIGN_SHARE, _MAX_DESIGN_ROWS = 0.3, 1500
_MIN_DESIGN_PATIENTS = 2


def train_shahzad(
    cases: Sequence[Case], out: Path, *, features: str, atlas_count: int | None, seed: int
) -> None:
    """With no atlases asked for, or no arteries traced, the shipped atlases are kept."""
    check_choice("features", features, ("select", "paper"))
    for case in needing_every_artery(cases):  # Refused before the atlases, which take long.
        case.read_labels(case.read_scan())
    if atlas_count is None:
        atlas_count = (
            DEFAULT_ATLASES if sum(bool(case.tracing()) for case in cases) >= DEFAULT_ATLASES else 0
        )
    atlases = (
        build_atlases(cases, atlas_count, seed)
        if atlas_count
        else model_file("shahzad").load(ShahzadModel)[0].atlases
    )
    window_hu = common_window_hu(cases)
    rng = np.random.default_rng(seed)
    classifiers = [
        fit_classifier(rng, examples, increment_mm, select=features == "select")
        for increment_mm, examples in collect_examples(rng, cases, atlases, window_hu).items()
    ]
    model_file("shahzad", out).save(
        ShahzadModel(window_hu=window_hu, atlases=atlases, classifiers=tuple(classifiers))
    )


def collect_examples(
    rng: np.random.Generator,
    cases: Sequence[Case],
    atlases: Sequence[Atlas],
    window_hu: tuple[float, float],
) -> dict[float, Examples]:
    parts: dict[float, list[Examples]] = {increment_mm: [] for increment_mm in INCREMENTS_MM}
    for case in with_progress(cases, "features"):
        real = real_version(case)
        placement = place_atlases(real.search.scan, atlases)
        for version in versions(rng, case, real, SIMULATIONS):
            for increment_mm, found in parts.items():
                spaced, placed = _at_increment(version, placement, increment_mm)
                objects = spaced.teaching(find_candidates(spaced.search, placed).objects)
                # Noise makes thousands of candidates in some scans, all much alike.
                unlabelled = np.flatnonzero(spaced.labels_of(objects) == 0)
                surplus = rng.permutation(unlabelled)[_MAX_NEGATIVES_PER_SCAN:]
                objects = objects.select(~np.isin(np.arange(objects.count), surplus))
                if objects.count:
                    features = describe(spaced.search, placed, objects, window_hu)
                    found.append(
                        Examples(
                            features,
                            spaced.labels_of(objects),
                            np.full(objects.count, case.patient),
                        )
                    )
    return {increment_mm: joined(found) for increment_mm, found in parts.items()}


def _at_increment(
    version: Version, placement: Placement, increment_mm: float
) -> tuple[Version, Placement]:
    """A scan of about this increment stays as it is. Any other is interpolated along z."""
    scan = version.search.scan
    if min(INCREMENTS_MM, key=lambda each: abs(each - scan.grid.increment_mm)) == increment_mm:
        return version, placement
    step = increment_mm / scan.grid.increment_mm
    centres = np.arange(0, len(scan.hu) - 1, step)
    grid = scan.grid.regridded((len(centres), *scan.hu.shape[1:]), first=0, step=(step, 1, 1))
    hu = as_hu(
        np.tensordot(overlap_weights(centres, 1, len(scan.hu)), scan.hu.astype(np.float32), axes=1)
    )
    below, above = np.floor(centres).astype(int), np.ceil(centres).astype(int)
    spaced = Version(
        search=replace(version.search, scan=replace(scan, hu=hu, grid=grid)),
        values=np.maximum(version.values[below], version.values[above]),
        slices_read=version.slices_read[below] & version.slices_read[above],
        added=None if version.added is None else version.added[below] | version.added[above],
    )
    match = replace(
        placement.match, centre=placement.match.centre / (step, 1, 1), spacing_mm=grid.spacing_mm
    )
    return spaced, replace(placement, match=match)


def fit_classifier(
    rng: np.random.Generator, examples: Examples, increment_mm: float, *, select: bool
) -> Classifier:
    if not is_coronary(examples.labels).any():
        raise RefusedError(
            Cause.BAD_DATASET, "No scan has coronary calcium", "Give scans with calcium"
        )
    names, neighbours = list(PAPER_FEATURES), PAPER_NEIGHBOURS
    if select:
        in_design = _design_rows(rng, examples)
        names, neighbours = _design(rng, examples.rows(in_design))
        examples = examples.rows(~in_design)
    logger.info("%g mm: k = %d on %s", increment_mm, neighbours, ", ".join(names))
    rows, coronary = examples.matrix(names), is_coronary(examples.labels)
    means, sds = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    return Classifier(
        increment_mm=increment_mm,
        features=tuple(names),
        neighbours=neighbours,
        means=means,
        sds=sds,
        rows=standardise(rows, means, sds).astype(np.float16),
        coronary=coronary,
    )


def _design_rows(rng: np.random.Generator, examples: Examples) -> Array:
    """The rows of the patients who are kept apart for design."""
    patients = rng.permutation(np.unique(examples.patients[is_coronary(examples.labels)]))
    count = max(round(_DESIGN_SHARE * len(patients)), _MIN_DESIGN_PATIENTS)
    if count >= len(patients):
        raise RefusedError(
            Cause.BAD_DATASET,
            f"{len(patients)} patients with calcium are too few to keep a design set apart",
            "Give more scans, or use --features paper",
        )
    return np.isin(examples.patients, patients[:count])


def _design(rng: np.random.Generator, examples: Examples) -> tuple[list[str], int]:
    names = list(examples.features)
    rows = examples.matrix(names)
    rows = standardise(rows, rows.mean(axis=0), rows.std(axis=0) + 1e-6)
    # Most unlabelled candidates are noise far from any artery, and teach the selection nothing.
    chances = np.where(
        examples.labels > 0, 10, np.exp(examples.features["artery"]) * 50 + 1
    ).astype(float)
    sample = rng.choice(
        len(rows), min(len(rows), _MAX_DESIGN_ROWS), replace=False, p=chances / chances.sum()
    )
    columns, neighbours = Designer(
        rows[sample], is_coronary(examples.labels)[sample], examples.patients[sample]
    ).design()
    return [names[column] for column in columns], neighbours
