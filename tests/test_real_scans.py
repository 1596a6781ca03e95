"""The acceptance figures, on real scans."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

import cacscore
from cacscore.anatomy.suitability import Gate, examine
from cacscore.datasets.layouts import find_cases
from cacscore.evaluation.figures import pool
from cacscore.evaluation.outcomes import evaluate_case
from cacscore.labels import HardwareKind
from cacscore.morphology import dilate
from cacscore.scan import as_hu
from cacscore.settings import Settings
from cacscore.simulation import acquisition
from cacscore.simulation.specimen import Specimen
from tests.support.corruption import outcome
from tests.support.data import read, refused, save_array, save_scan
from tests.support.hearts import cropped

REFERENCE = {
    "philips-gated": (147.2, 123.1),
    "siemens-chest": (265.1, 248.9),
    "toshiba-phantom": (962.8, 865.9),
}


def with_mask(shared, name):
    mask = shared / "dicom" / f"{name}.calcium.nii.gz"
    return cacscore.score(shared / "dicom" / name, mask=mask, mask_labels="cacscore")


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_masks_give_the_reference_scores(shared, name):
    result = with_mask(shared, name)
    assert (result.total.agatston, result.total.volume_mm3) == pytest.approx(
        REFERENCE[name], rel=1e-3
    )
    assert not result.incomplete
    parts = {
        "philips-gated": ([result.extracoronary["aortic_valve"]], [73.5]),
        "siemens-chest": (list(result.vessels.values())[:4], [7.6, 16.2, 123.0, 118.3]),
        "toshiba-phantom": (
            sorted(result.lesions, key=lambda lesion: lesion.agatston),
            [5.7, 22.9, 69.5, 86.2, 138.1, 238.4, 402.0],
        ),
    }
    found, expected = parts[name]
    assert [round(each.agatston, 1) for each in found] == expected


@pytest.mark.parametrize(
    ("name", "protocol"), [("philips-gated", "standard"), ("siemens-chest", "unknown")]
)
def test_automatic_scores_and_vessels(shared, tmp_path, name, protocol):
    result = cacscore.score(shared / "dicom" / name, tmp_path)
    assert result.total.agatston == pytest.approx(REFERENCE[name][0], rel=0.05)
    assert result.scan.protocol.status == protocol
    ours, theirs = map(
        nibabel.load, (tmp_path / "calcium.nii.gz", shared / "dicom" / f"{name}.calcium.nii.gz")
    )
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    found, reference = np.asarray(ours.dataobj), np.asarray(theirs.dataobj)
    coronary = (reference > 0) & (reference < 5)
    assert np.mean(found[coronary] == reference[coronary]) >= 0.95


def test_the_network_on_the_test_scans(shared):
    cases = find_cases(shared / "scans", "test")
    figures = pool([evaluate_case(case, Settings(), None) for case in cases])
    assert (figures.scans, figures.refused, figures.counts.reference_lesions) == (10, 0, 76)
    assert figures.detection["lesion_sensitivity"] >= 0.93
    assert figures.detection["false_positives_per_scan"] <= 0.5
    assert figures.detection["volume_f1"] >= 0.97
    assert figures.detection["vessel_agreement"] >= 0.95
    assert figures.zero.counts[0] == [3, 0]
    assert [figures.agreement["total"][score].count for score in ("volume_mm3", "agatston")] == [
        10,
        5,
    ]


def test_no_training_scan_is_refused(shared):
    hearts = [
        examine(case.read_scan(), Gate()).heart for case in find_cases(shared / "scans", "train")
    ]
    assert len(hearts) == 34
    assert all(hearts)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("contrast-1", "contrast"),
        ("contrast-2", "contrast"),
        ("contrast-3", "contrast"),
        ("pelvis", "no-heart"),
    ],
)
def test_unsuitable_scans_are_refused_for_their_real_cause(shared, name, cause):
    with refused(cause):
        cacscore.score(shared / "unsuitable" / f"{name}.nii.gz")


def test_the_phantom_has_no_heart(shared):
    with refused("no-heart", "--mask"):
        cacscore.score(shared / "dicom" / "toshiba-phantom")


def test_a_real_stent_is_named_and_heavy_calcium_is_kept(shared):
    stented = cacscore.score(shared / "scans" / "chest-03" / "ct.nii.gz")
    assert stented.vessels["RCA"].hardware == (HardwareKind.STENT,)
    assert stented.incomplete
    heavy = cacscore.score(shared / "scans" / "chest-08" / "ct.nii.gz")
    assert not heavy.hardware
    assert heavy.total.agatston == pytest.approx(3809, rel=0.05)


def test_clipped_values_make_the_score_an_estimate(shared):
    result = cacscore.score(shared / "scans" / "gated-01" / "ct.nii.gz", gated=True, kvp=120)
    assert result.estimate
    assert "clipped at 200 HU" in result.scan.protocol.reasons[0]


def test_a_corrupted_file_gives_the_same_score_or_a_refusal(philips, tmp_path):
    found = [outcome(philips, seed, tmp_path / str(seed)) for seed in range(18)]
    scores = [each for each in found if not isinstance(each, cacscore.Cause)]
    assert scores
    assert scores == pytest.approx([147.2] * len(scores), rel=0.005)


@pytest.mark.parametrize("name", ["chest-07", "chest-12", "gated-06"])
def test_a_cut_through_the_heart_is_refused_also_if_it_was_padded(shared, name):
    scan = read(shared / "scans" / name / "ct.nii.gz")
    heart, hu = examine(scan, Gate()).heart, scan.hu.copy()
    hu[
        :, : int(heart.indices(heart.mask, scan.grid)[:, 1].min() + 20 / scan.grid.spacing_mm[1])
    ] = -1024
    with refused("cut-off", "side"):
        examine(replace(scan, hu=hu), Gate())


def test_the_lad_stays_on_the_left_beside_an_airless_lung(philips, tmp_path):
    scan = read(philips)
    hu = scan.hu.copy()
    left = hu[:, 45:, 220:]
    lung = dilate(left < -300, (0, 4, 4)) & (left < 100)
    left[lung] = np.random.default_rng(0).normal(15, 12, lung.sum())
    result = cacscore.score(save_array(hu, scan.grid, tmp_path / "ct.nii"))
    assert result.vessels["LAD"].agatston == pytest.approx(147.2, rel=0.01)
    assert "vessel unsure" in " ".join(result.warnings)


def test_a_mask_on_too_little_of_a_heart_to_recognise_is_incomplete(philips, tmp_path):
    part = cropped(read(philips), np.s_[:14, :, :])
    empty = save_array(np.zeros(part.hu.shape, np.uint8), part.grid, tmp_path / "mask.nii")
    result = cacscore.score(save_scan(part, tmp_path / "ct.nii"), mask=empty, mask_labels="binary")
    assert "outside the scan" in result.incomplete[0]


def test_a_mask_of_the_arteries_alone_does_not_clear_a_calcified_valve(philips, tmp_path):
    image = nibabel.load(philips.with_name("philips-gated.calcium.nii.gz"))
    values = np.asarray(image.dataobj)
    nibabel.save(nibabel.Nifti1Image(values * (values < 5), image.affine), tmp_path / "mask.nii")
    found = cacscore.score(philips, mask=tmp_path / "mask.nii", mask_labels="cacscore")
    assert found.extracoronary["aortic_valve"] is None
    assert found.extracoronary["mitral_annulus"].agatston == 0


def with_noise(shared, folder, case, sd_hu):
    scan = read(shared / "scans" / case / "ct.nii.gz")
    clean = Specimen.of(scan.hu, np.zeros(scan.hu.shape, np.uint8), scan.grid)
    noisy = acquisition.with_noise(np.random.default_rng(0), clean, sd_hu, (0.5, 0.5))
    return save_scan(replace(scan, hu=as_hu(noisy.hu)), folder / "ct.nii")


def test_heavy_noise_does_not_multiply_a_low_score(shared, tmp_path):
    clean = cacscore.score(shared / "scans" / "chest-05" / "ct.nii.gz").total.agatston
    noisy = cacscore.score(with_noise(shared, tmp_path, "chest-05", 62))
    assert noisy.total.agatston == pytest.approx(clean, rel=0.5)


def test_noise_that_would_hide_all_calcium_is_refused(shared, tmp_path):
    path = with_noise(shared, tmp_path, "gated-01", 100)
    for mask in (None, shared / "scans" / "gated-01" / "calcium.nii.gz"):
        with refused("noisy", "hides"):  # So a mask leads to the series on which it was made.
            cacscore.score(path, mask=mask, mask_labels=mask and "cacscore")
