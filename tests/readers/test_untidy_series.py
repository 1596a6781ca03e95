"""Series whose images were not all made alike, and studies with more than one fit series."""

from contextlib import nullcontext
from itertools import permutations

import numpy as np
import pytest

import cacscore
from cacscore.anatomy.suitability import Anatomy
from cacscore.cohort.discovery import discover
from cacscore.contradictions import find_contradictions
from cacscore.job import Job
from cacscore.protocol import judge_protocol
from cacscore.settings import Settings
from tests.support.data import as_scan, assert_same_scan, read, refused, small_scan
from tests.support.dicom import save, slices_of

SCAN, OTHER = (small_scan((20, 8, 8), seed=seed) for seed in (0, 1))
ONE_SERIES = {"SeriesInstanceUID": "1.2.3"}


def shifted(scan, slices):
    return as_scan(scan.hu, scan.grid.regridded(scan.hu.shape, first=(slices, 0, 0), step=1))


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        ({"SliceThickness": 1}, "thickness"),
        ({"KVP": 80}, "voltage"),
        ({"ConvolutionKernel": "B70f"}, "kernel"),
    ],
)
def test_slices_made_otherwise_are_named_and_never_speak_for_the_rest(tmp_path, odd, named):
    datasets = slices_of(SCAN, ConvolutionKernel="B35f")
    clean = read(save(datasets, tmp_path / "clean"))
    for dataset in datasets[9:12]:
        dataset.update(odd)
    found = read(save(datasets, tmp_path / "mixed"))
    assert (found.missing_slices, found.acquisition) == ((9, 10, 11), clean.acquisition)
    with refused("missing-slices", f"of another {named}"):
        cacscore.score(tmp_path / "mixed")


def test_a_setting_that_is_rounded_or_left_out_is_the_same(tmp_path):
    datasets = slices_of(SCAN, ConvolutionKernel="B35f")
    datasets[3].SliceThickness = 2.9999
    del datasets[4].KVP, datasets[5].ConvolutionKernel
    assert_same_scan(read(save(datasets, tmp_path)), SCAN)


@pytest.mark.parametrize("stated", [(1.249, 1.251), (1.25, 1.25, 1.3), (0.625, 0.625, 0.6)])
def test_a_thickness_is_the_same_on_both_sides_of_a_round_number(tmp_path, stated):
    datasets = slices_of(SCAN)
    for number, dataset in enumerate(datasets):
        dataset.SliceThickness = stated[number % len(stated)]
    assert read(save(datasets, tmp_path)).missing_slices == ()


def test_slices_between_others_of_unknown_thickness_are_not_dropped_unseen(tmp_path):
    for name, scan, part in (
        ("a{}", SCAN, slice(None)),
        ("b{}", shifted(OTHER, 0.33), slice(7, 9)),
    ):
        save(slices_of(scan, **ONE_SERIES, SliceThickness=None)[part], tmp_path, name)
    assert read(tmp_path).missing_slices == (7, 8)


def test_one_lossy_slice_makes_the_series_lossy(tmp_path):
    datasets = slices_of(SCAN)
    datasets[2].LossyImageCompression = "01"
    assert read(save(datasets, tmp_path)).acquisition.lossy


@pytest.mark.parametrize("description", ["CaSc 40-75%", "CaSc 40% 75%", "CaSc 40%", "Heart"])
def test_each_image_names_its_own_phase(tmp_path, description):
    common = ONE_SERIES | {
        "SeriesDescription": description,
        "CardiacSynchronizationTechnique": None,
    }
    save(slices_of(OTHER, **common, ImageComments="40%"), tmp_path, "a{}")
    save(slices_of(SCAN, **common, ImageComments="75%"), tmp_path, "b{}")
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize(
    ("description", "phase"),
    [("CaSc 40-75%", None), ("CaSc 40% 75%", None), ("Qr36 - 75%", 75), ("ASIR 40% 75%", 75)],
)
def test_a_description_of_several_phases_names_none(tmp_path, description, phase):
    found = read(save(slices_of(SCAN, SeriesDescription=description), tmp_path))
    assert found.acquisition.phase_percent == phase


@pytest.mark.parametrize("count", [1, 4, 10])
@pytest.mark.parametrize(
    ("keyword", "own", "other"),
    [("NominalPercentageOfCardiacPhase", 75, 40), ("ConvolutionKernel", "B35f", "B70f")],
)
def test_part_of_another_phase_is_not_spliced_in(tmp_path, count, keyword, own, other):
    part = slices_of(OTHER, **ONE_SERIES, InstanceNumber=0, **{keyword: other})[5 : 5 + count]
    save(part + slices_of(SCAN, **ONE_SERIES, **{keyword: own}), tmp_path)
    assert_same_scan(read(tmp_path), SCAN)


def test_two_acquisitions_half_a_slice_apart_are_not_merged(tmp_path):
    save(slices_of(SCAN, **ONE_SERIES, AcquisitionNumber=1), tmp_path, "a{}")
    save(slices_of(shifted(OTHER, 0.5), **ONE_SERIES, AcquisitionNumber=2), tmp_path, "b{}")
    assert_same_scan(read(tmp_path, "1.1"), SCAN)


@pytest.mark.parametrize("count", [1, 4, 11])
@pytest.mark.parametrize("told_by", ["InstanceNumber", "AcquisitionNumber", "ImageType"])
def test_an_aborted_run_is_not_spliced_into_its_repeat(tmp_path, count, told_by):
    aborted, repeat = slices_of(OTHER, **ONE_SERIES)[:count], slices_of(SCAN, **ONE_SERIES)
    for each in repeat:
        later = {"InstanceNumber": each.InstanceNumber + count, "ImageType": ["ORIGINAL"]}
        setattr(each, told_by, later.get(told_by, 2))
    found = read(save(aborted + repeat, tmp_path))
    assert_same_scan(found, SCAN)
    assert find_contradictions(found, Settings())[0].endswith(f"series: {count}.")


@pytest.mark.parametrize("direction", [1, -1])
def test_two_passes_half_a_slice_apart_are_told_by_their_numbers(tmp_path, direction):
    passes = [slices_of(each, **ONE_SERIES)[::direction] for each in (SCAN, shifted(OTHER, 0.5))]
    for number, each in enumerate(datasets := passes[0] + passes[1]):
        each.InstanceNumber = number
    assert_same_scan(read(save(datasets, tmp_path), "1.1"), SCAN)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_instance_numbers_do_not_divide_a_series(tmp_path, seed):
    datasets = slices_of(SCAN)
    for each, number in zip(datasets, np.random.default_rng(seed).permutation(20), strict=True):
        each.InstanceNumber = int(number)
    assert_same_scan(read(save(datasets, tmp_path)), SCAN)


@pytest.mark.parametrize("intercept", [-1000, -1048])
def test_a_slab_with_a_wrong_intercept_is_refused(tmp_path, heart_scan, intercept):
    datasets = slices_of(heart_scan[0])
    for each in datasets[-10:]:
        each.RescaleIntercept = intercept
    with refused("not-hu", "jump by 24 HU"):
        cacscore.score(save(datasets, tmp_path))


@pytest.mark.parametrize(("across", "doubted"), [(8, False), (300, False), (512, True)])
def test_a_matrix_that_changed_without_its_spacing_is_an_estimate(tmp_path, across, doubted):
    diameter_mm = round(across * SCAN.grid.spacing_mm[1], 2)
    found = read(save(slices_of(SCAN, ReconstructionDiameter=diameter_mm), tmp_path))
    reasons = " ".join(judge_protocol(found, Anatomy(None)).reasons)
    assert ("resized from 512 pixels" in reasons) == doubted


@pytest.mark.parametrize("folders", list(permutations("abc")))
def test_of_equal_series_the_repeat_of_the_first_is_scored(tmp_path, folders):
    made = (OTHER, 2, "B35f"), (SCAN, 4, "B35f"), (OTHER, 5, "I30f")
    for folder, (scan, number, kernel) in zip(folders, made, strict=True):
        save(slices_of(scan, SeriesNumber=number, ConvolutionKernel=kernel), tmp_path / folder)
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize(
    ("taken", "header", "is_repeat"),
    [
        (range(19), {}, True),
        (range(20), {"PixelSpacing": [0.52] * 2}, True),
        (range(20), {"PixelSpacing": [0.6] * 2}, False),
        (range(16), {}, False),
        ([*range(9), *range(10, 20)], {}, False),
        (range(19), {"AcquisitionTime": "1000"}, False),
        (range(19), {"ImageType": ["DERIVED", "PRIMARY"]}, False),
        (range(19), {"SeriesNumber": 6}, False),
    ],
)
def test_a_repeat_may_be_planned_a_little_otherwise(tmp_path, taken, header, is_repeat):
    first = {"SeriesNumber": 7, "PixelSpacing": [0.5] * 2, "AcquisitionTime": "1000"}
    save(slices_of(OTHER, **first), tmp_path / "a")
    later = slices_of(SCAN, **first | {"SeriesNumber": 8, "AcquisitionTime": "1002"} | header)
    save([later[each] for each in taken], tmp_path / "b")
    assert np.array_equal(read(tmp_path).hu, SCAN.hu[taken] if is_repeat else OTHER.hu)


@pytest.mark.parametrize(
    "header",
    [{}, {"ImageType": ["DERIVED"]}, {"ContrastBolusAgent": "Iodine"}, {"StudyInstanceUID": "1.9"}],
)
def test_a_wholly_damaged_series_that_may_be_the_best_is_not_passed_over(tmp_path, header):
    save(slices_of(OTHER, PixelSpacing=None, **header), tmp_path / "a")
    for scan, phase in ((SCAN, 75), (OTHER, 40)):
        datasets = slices_of(scan, **ONE_SERIES, NominalPercentageOfCardiacPhase=phase)
        save(datasets, tmp_path / str(phase))
    with nullcontext() if header else refused("corrupt", "19 more files"):
        read(tmp_path)
    assert_same_scan(read(tmp_path, "1"), SCAN)


def test_a_file_without_uids_stands_for_its_own_series(tmp_path):
    for scan, number in ((SCAN, 8), (OTHER, 7)):
        datasets = slices_of(scan, SeriesInstanceUID=None, SeriesNumber=number)
        save(datasets, tmp_path, f"{number}-{{}}")
    assert_same_scan(read(tmp_path / "7-3"), OTHER)


def test_a_second_pass_may_run_backwards(tmp_path):
    datasets = slices_of(SCAN, **ONE_SERIES) + slices_of(OTHER, **ONE_SERIES)[::-1]
    for number, each in enumerate(datasets):
        each.InstanceNumber = number
    assert_same_scan(read(save(datasets, tmp_path), "1.2"), OTHER)


def test_two_reconstructions_that_were_numbered_at_random_are_not_mixed(tmp_path):
    datasets = slices_of(SCAN, **ONE_SERIES) + slices_of(OTHER, **ONE_SERIES)
    for each, number in zip(datasets, np.random.default_rng(0).permutation(40), strict=True):
        each.InstanceNumber = int(number)
    with refused("corrupt", "nothing tells them apart"):
        read(save(datasets, tmp_path))


@pytest.mark.parametrize(("thickness_mm", "status"), [(3, "standard"), (2.5, "non-standard")])
def test_slices_with_small_gaps_between_them_give_an_estimate(tmp_path, thickness_mm, status):
    found = read(save(slices_of(SCAN, SliceThickness=thickness_mm), tmp_path))
    assert judge_protocol(found, Anatomy(None)).status == status


def test_an_average_slab_is_no_projection(tmp_path):
    header = {"ImageType": ["DERIVED"], "DerivationDescription": "Average Intensity Projection"}
    assert_same_scan(read(save(slices_of(SCAN, **header), tmp_path)), SCAN)


def test_a_repeat_that_starts_a_slice_later_prevails_wherever_it_reaches(tmp_path):
    aborted = slices_of(OTHER, **ONE_SERIES, AcquisitionNumber=1)[:5]
    found = read(save(aborted + slices_of(SCAN, **ONE_SERIES, AcquisitionNumber=2)[1:], tmp_path))
    assert np.array_equal(found.hu[1:], SCAN.hu[1:])


def test_slices_that_are_numbered_even_and_then_odd_are_one_series(tmp_path):
    datasets = slices_of(SCAN)
    for number, each in enumerate(datasets[::2] + datasets[1::2]):
        each.InstanceNumber = number
    assert_same_scan(read(save(datasets, tmp_path)), SCAN)


@pytest.mark.parametrize("stated", [None, "00"])
def test_a_method_of_lossy_compression_says_enough_unless_denied(tmp_path, stated):
    header = {"LossyImageCompressionMethod": "ISO_15444_1", "LossyImageCompression": stated}
    assert read(save(slices_of(SCAN, **header), tmp_path)).acquisition.lossy == (stated is None)


@pytest.mark.parametrize("name", ["DOE^JOHN^^^", "Doe^John", "DOE^JOHN^=^^"])
def test_a_name_that_is_spelt_otherwise_is_one_patient(tmp_path, name):
    save(slices_of(SCAN, PatientName="DOE^JOHN"), tmp_path / "a")
    save(slices_of(OTHER, PatientName=name, SeriesNumber=2, SliceThickness=5), tmp_path / "b")
    assert_same_scan(read(tmp_path), SCAN)
    assert len(discover(tmp_path, Job(path=tmp_path), tmp_path / "out")) == 1
    save(slices_of(OTHER, PatientName="DOE^JANE", SeriesNumber=3), tmp_path / "c")
    with refused("several-studies", "several patients"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        *((text, False) for text in ("NO CONTRAST", "Non-contrast", "N/A", "-", "nativ", "None")),
        *((text, True) for text in ("Omnipaque", "non-ionic", "CONTRAST", "NaCl + Iomeron")),
    ],
)
def test_words_for_no_contrast_agent(tmp_path, text, named):
    found = read(save(slices_of(SCAN, ContrastBolusAgent=text), tmp_path))
    assert found.acquisition.contrast_agent is named
