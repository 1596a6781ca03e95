import pytest
from pydicom import uid

from cacscore.readers.inputs import open_input
from tests.support.data import as_scan, assert_same_scan, read, refused, small_scan
from tests.support.dicom import save, slices_of

SCAN, OTHER = small_scan(), small_scan(seed=1)
UNSTATED = {"CardiacSynchronizationTechnique": None}


@pytest.mark.parametrize(
    "worse",
    [
        {"ContrastBolusAgent": "iohexol", "SeriesDescription": "Calcium score"},
        UNSTATED | {"SeriesDescription": "Calcium score"},
        {"SliceThickness": 5},
        {"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "VNC"]},
        {"ImageType": ["DERIVED", "SECONDARY", "MPR"], "SeriesDescription": "Calcium score"},
        {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL", "MAT_REMOVED"], "SeriesDescription": "CaSc"},
        {"RescaleType": "HU_MOD", "SeriesDescription": "CaSc"},
        {"SeriesDescription": "CaSc PureCalcium"},
        {"SeriesDescription": "Calcium Suppression"},
        {"KVP": [80, 140]},
        {"SliceThickness": 0.6},
        {"ConvolutionKernel": "B70f"},
        {"ConvolutionKernel": "LUNG"},
        {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]},
    ],
)
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_the_best_series_comes_first(tmp_path, worse, names):
    save(slices_of(SCAN, SeriesNumber=2, ConvolutionKernel="B35f"), tmp_path / names[0])
    save(slices_of(OTHER, SeriesNumber=3, **worse), tmp_path / names[1])
    assert_same_scan(read(tmp_path), SCAN)


def test_the_user_chooses_by_number_or_uid(tmp_path):
    save(slices_of(SCAN), tmp_path / "a")
    save(
        slices_of(OTHER, SeriesNumber=9, SeriesInstanceUID="1.2.3", SliceThickness=5),
        tmp_path / "b",
    )
    assert_same_scan(read(tmp_path, "9"), OTHER)
    assert_same_scan(read(tmp_path, "1.2.3"), OTHER)
    with refused("not-found", "Choose from 1, 9"):
        read(tmp_path, "4")


@pytest.mark.parametrize(
    ("keyword", "systole", "diastole"),
    [
        ("NominalPercentageOfCardiacPhase", 40, 75),
        ("ScanOptions", "TP40PC0400", "TP70PC0901"),
        ("ImageComments", "60 bpm, 35 %", "60 bpm, 70 %"),
    ],
)
def test_phases_in_one_series_are_separated_and_diastole_is_taken(
    tmp_path, keyword, systole, diastole
):
    common = {"SeriesInstanceUID": uid.generate_uid()}
    save(slices_of(OTHER, **common, **{keyword: systole}), tmp_path, "a{}")
    save(slices_of(SCAN, **common, **{keyword: diastole}), tmp_path, "b{}")
    assert_same_scan(read(tmp_path), SCAN)
    assert_same_scan(read(tmp_path, "1.1"), OTHER)


@pytest.mark.parametrize("interleaved", [False, True])
def test_untagged_phases_are_separated_by_instance_number(tmp_path, interleaved):
    phases = [slices_of(scan, SeriesInstanceUID="1.2.3") for scan in (SCAN, OTHER)]
    for phase, datasets in enumerate(phases):
        for index, dataset in enumerate(datasets):
            dataset.InstanceNumber = 2 * index + phase if interleaved else 100 * phase + index
            dataset.AcquisitionNumber = index // 4
        save(datasets, tmp_path, f"{1 - phase}-{{}}")
    with open_input(tmp_path) as opened:
        for offer, scan in zip(opened.offers, (SCAN, OTHER), strict=True):
            assert_same_scan(offer.load(), scan)


def test_phases_that_nothing_tells_apart_are_refused(tmp_path):
    for name, scan in (("a{}", SCAN), ("b{}", OTHER)):
        save(slices_of(scan, SeriesInstanceUID="1.2.3"), tmp_path, name)
    with refused("corrupt", "same position"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"PatientID": "2"}, "patients"),
        ({"StudyInstanceUID": "1.2"}, "studies"),
        ({"PatientSex": "F"}, "differ in sex"),
        ({"PatientAge": "048Y"}, "differ in age"),
        ({"StudyDate": "20210303"}, "differ in date"),
    ],
)
def test_several_patients_or_studies_point_to_batch(tmp_path, other, named):
    save(slices_of(SCAN, PatientSex="M", PatientAge="071Y"), tmp_path, "a{}")
    save(slices_of(OTHER, SeriesNumber=2, **other), tmp_path, "b{}")
    with refused("several-studies", f"{named}.*batch"):
        read(tmp_path)
    assert_same_scan(read(tmp_path, "2"), OTHER)


@pytest.mark.parametrize(
    ("attributes", "gated"),
    [
        ({}, True),
        ({"CardiacSynchronizationTechnique": "NONE", "SeriesDescription": "CaSc 70%"}, False),
        (UNSTATED, None),
        (UNSTATED | {"ScanOptions": "RESP", "NominalPercentageOfCardiacPhase": 50}, None),
        (UNSTATED | {"ScanOptions": ["TP70PC0901", "OSCRATEAVG066BPM"]}, True),
        (UNSTATED | {"SeriesDescription": "web CS, 78.0%"}, True),
        (UNSTATED | {"SeriesDescription": "CaScSeq 3.0 B35f 70%"}, True),
        (UNSTATED | {"SeriesDescription": "SmartScore ASiR-V 40%"}, None),
        (UNSTATED | {"SeriesDescription": "SmartScore 40% ASIR"}, None),
        (UNSTATED | {"SeriesDescription": "CaSc AIDR(50%)"}, None),
        (UNSTATED | {"SeriesDescription": "SmartScore ASIR 40% 75%"}, True),
        (UNSTATED | {"SeriesDescription": "CaSc 70% ASIR 40%"}, True),
        (UNSTATED | {"SeriesDescription": "CaSc Low Dose 75% ASiR-V, no ECG pulsing"}, True),
        (UNSTATED | {"SeriesDescription": "Calcium NON-GATED 40%", "HeartRate": 70}, False),
        (UNSTATED | {"SeriesDescription": "rcct 3.0 B30f 50% Ex"}, None),
        (UNSTATED | {"SeriesDescription": "Calcium score", "HeartRate": 0}, None),
        ({"CardiacSynchronizationTechnique": "REALTIME"}, False),
        ({"CardiacSynchronizationTechnique": "PACED"}, True),
        ({"CardiacSynchronizationTechnique": "UNKNOWN"}, None),
    ],
)
def test_gating_is_unknown_unless_the_header_shows_it(tmp_path, attributes, gated):
    assert read(save(slices_of(SCAN, **attributes), tmp_path)).acquisition.gated is gated


@pytest.mark.parametrize(
    ("filter_type", "tin"), [("SN_DE", True), ("Sn", True), ("FLAT", False), ("PLATINUM", False)]
)
def test_tin_filter(tmp_path, filter_type, tin):
    assert (
        read(save(slices_of(SCAN, FilterType=filter_type), tmp_path)).acquisition.tin_filter is tin
    )


def test_phases_at_offset_positions_are_not_merged(tmp_path):
    between = as_scan(OTHER.hu, OTHER.grid.regridded(OTHER.hu.shape, first=(0.5, 0, 0), step=1))
    for name, scan, phase in (("a{}", between, 40), ("b{}", SCAN, 75)):
        save(
            slices_of(scan, SeriesInstanceUID="1.2.3", NominalPercentageOfCardiacPhase=phase),
            tmp_path,
            name,
        )
    assert_same_scan(read(tmp_path), SCAN)


def test_slabs_with_their_own_phases_that_meet_in_one_position_are_one_scan(tmp_path):
    scan = small_scan((24, 8, 8))
    datasets = slices_of(scan, SeriesInstanceUID="1.2.3")
    for index, dataset in enumerate(datasets):
        dataset.ImageComments = f"{70 + index // 6 % 2} %"
    assert_same_scan(read(save(datasets, tmp_path)), scan)
    again = slices_of(small_scan((24, 8, 8), seed=1), SeriesInstanceUID="1.2.3", InstanceNumber=99)
    assert_same_scan(read(save(again[5:6], tmp_path, "again")), scan)


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "CT_SOM5 MIP"]},
        {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MAXIMUM"]},
        {"ImageType": ["DERIVED", "PRIMARY"], "VolumeBasedCalculationTechnique": "MAX_IP"},
        {"ImageType": ["DERIVED", "SECONDARY", "MPR"], "SeriesDescription": "AX_MIP 3mm"},
        {"ImageType": None, "SeriesDescription": "ThinMIP"},
        {"ImageType": ["DERIVED", "SECONDARY", "AXIAL", "MIP_THIN"]},
        {"ImageType": ["DERIVED", "SECONDARY", "MPR"], "DerivationDescription": "MIP thin slab"},
        {"ImageType": None, "SeriesDescription": "Axial Maximum Intensity Projection"},
    ],
)
def test_a_projection_is_never_scored(tmp_path, attributes):
    with refused("not-ct", "projection"):
        read(save(slices_of(OTHER, **attributes), tmp_path, "a{}"))
    save(slices_of(SCAN, SliceThickness=5, SeriesDescription="Chest with MIP"), tmp_path, "b{}")
    assert_same_scan(read(tmp_path), SCAN)


def test_thin_slices_come_before_a_workstations_reformat(tmp_path):
    save(slices_of(OTHER, ImageType=["DERIVED", "SECONDARY", "MPR"]), tmp_path / "a")
    save(slices_of(SCAN, SeriesNumber=2, SliceThickness=1), tmp_path / "b")
    assert_same_scan(read(tmp_path), SCAN)


def test_a_reformat_comes_before_a_lung_kernel(tmp_path):
    save(slices_of(OTHER, ConvolutionKernel="LUNG"), tmp_path / "a")
    save(slices_of(SCAN, SeriesNumber=2, ImageType=["DERIVED", "SECONDARY"]), tmp_path / "b")
    assert_same_scan(read(tmp_path), SCAN)


def test_without_a_study_uid_even_the_next_day_is_another_study(tmp_path):
    for number, (scan, day) in enumerate(((SCAN, "20200131"), (OTHER, "20200201")), start=1):
        datasets = slices_of(scan, StudyInstanceUID=None, StudyDate=day, SeriesNumber=number)
        save(datasets, tmp_path, f"{number}-{{}}")
    with refused("several-studies"):
        read(tmp_path)
