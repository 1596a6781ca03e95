"""However a series is encoded and laid out, it reads as the same scan."""

import gdcm
import numpy as np
import pytest
from pydicom import dcmread, dcmwrite, uid

from cacscore.grid import Grid
from tests.support.data import as_scan, assert_same_scan, read, refused, small_scan
from tests.support.dicom import as_enhanced, decimals, save, set_pixels, slices_of

SCAN = small_scan()


def transcode(path, syntax):
    """With GDCM, which shares no code with the reader under test."""
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()


def signed_slices(bits_stored=16):
    datasets = slices_of(SCAN, RescaleIntercept=0)
    for dataset, hu in zip(datasets, SCAN.hu, strict=True):
        set_pixels(dataset, hu, bits_stored)
    return datasets


@pytest.mark.parametrize(
    "make",
    [lambda: slices_of(SCAN), signed_slices, lambda: signed_slices(12)],
    ids=["unsigned", "signed", "signed 12 bit"],
)
@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLosslessSV1,
        uid.JPEGLossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_transfer_syntaxes(tmp_path, syntax, make):
    for path in save(make(), tmp_path).iterdir():
        transcode(path, syntax)
        assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    assert_same_scan(read(tmp_path), SCAN)


def test_big_endian(tmp_path):
    for number, dataset in enumerate(signed_slices()):
        dataset.PixelData = dataset.pixel_array.astype(">i2").tobytes()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
        dcmwrite(tmp_path / str(number), dataset, enforce_file_format=True)
    assert_same_scan(read(tmp_path), SCAN)


@pytest.mark.parametrize(
    "syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless]
)
def test_a_compressed_stream_that_ends_early_is_refused(tmp_path, syntax):
    from pydicom.encaps import encapsulate, get_frame

    path = save(slices_of(SCAN), tmp_path) / "003.dcm"
    transcode(path, syntax)
    dataset = dcmread(path)
    dataset.PixelData = encapsulate([get_frame(dataset.PixelData, 0, number_of_frames=1)[:1500]])
    dataset.save_as(path)
    with refused("corrupt", r"003\.dcm"):
        read(tmp_path)


def varying_rescale():
    scan = as_scan(SCAN.hu // 2 * 2)
    datasets = slices_of(scan)
    for index, (dataset, hu) in enumerate(zip(datasets, scan.hu, strict=True)):
        slope, intercept = (0.25, 1, 2)[index % 3], -1024 - 10 * index
        dataset.RescaleSlope, dataset.RescaleIntercept = slope, intercept
        set_pixels(dataset, ((hu - intercept) / slope).astype(np.uint16))
    return scan, datasets


def test_slope_and_intercept_vary_by_slice(tmp_path):
    scan, datasets = varying_rescale()
    assert_same_scan(read(save(datasets, tmp_path)), scan)


def test_enhanced_multi_frame(tmp_path):
    scan, datasets = varying_rescale()
    path = save([as_enhanced(datasets[::-1])], tmp_path) / "000.dcm"
    assert_same_scan(read(path), scan)
    assert read(tmp_path).acquisition.kvp == 120


@pytest.mark.parametrize(
    "keyword", ["RescaleIntercept", "ImagePositionPatient", "PixelSpacing", "PixelData"]
)
def test_one_slice_lacks_what_it_needs(tmp_path, keyword):
    datasets = slices_of(SCAN)
    del datasets[-1][keyword]
    with refused("corrupt", r"007\.dcm"):
        read(save(datasets, tmp_path))


@pytest.mark.parametrize(
    ("dtype", "stored", "vr", "declared"),
    [
        (np.int16, -2000, "SS", -2000),
        (np.uint16, 63536, "SS", -2000),
        (np.uint16, 4095, "US", 4095),
    ],
)
def test_padding_reads_as_air(tmp_path, dtype, stored, vr, declared):
    datasets, expected = slices_of(SCAN), SCAN.hu.copy()
    expected[:, :4] = -1024
    for dataset in datasets:
        pixels = dataset.pixel_array.astype(dtype)
        pixels[:4] = stored
        set_pixels(dataset, pixels)
        dataset.add_new("PixelPaddingValue", vr, declared)
    assert_same_scan(read(save(datasets, tmp_path)), as_scan(expected))


@pytest.mark.parametrize(
    "attributes",
    [
        {"ImageOrientationPatient": [0.9999, 0, 0, 0, 0.9999, 0]},
        {"SpacingBetweenSlices": -3},
        {"SpacingBetweenSlices": 7.5, "SliceLocation": 0},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImageType": ["DERIVED", "SECONDARY"]},
    ],
)
def test_untidy_headers(tmp_path, attributes):
    assert_same_scan(read(save(slices_of(SCAN, **attributes), tmp_path)), SCAN)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("flips", list(np.ndindex(2, 2, 2)))
def test_feet_first_prone_and_mirrored_storage_with_oblong_pixels(tmp_path, flips, transposed):
    scan = small_scan(spacing_mm=(2.5, 0.4, 0.7))
    first = np.where(flips, np.subtract(scan.hu.shape, 1), 0)
    flipped = scan.grid.regridded(scan.hu.shape, first=first, step=np.where(flips, -1, 1))
    order = [0, 2, 1] if transposed else [0, 1, 2]
    hu = np.flip(scan.hu, np.flatnonzero(flips)).transpose(order)
    stored = as_scan(hu, Grid(hu.shape, flipped.affine[:, [*order, 3]]))
    assert_same_scan(read(save(slices_of(stored), tmp_path)), scan)


def test_gantry_tilt_keeps_the_true_geometry(tmp_path):
    affine = SCAN.grid.affine.copy()
    affine[1:3, 1] = 0.5 * np.cos(np.radians(15)), -0.5 * np.sin(np.radians(15))
    tilted = as_scan(SCAN.hu, Grid(SCAN.hu.shape, affine))
    found = read(save(slices_of(tilted), tmp_path))
    assert_same_scan(found, tilted)
    assert found.grid.increment_mm == pytest.approx(3 * np.cos(np.radians(15)), rel=1e-4)


def test_positions_rounded_to_a_tenth_of_a_millimetre(tmp_path):
    scan = small_scan((200, 8, 8), (0.625, 0.5, 0.5))
    datasets = slices_of(scan)
    for dataset in datasets:
        dataset.ImagePositionPatient = decimals(np.round(dataset.ImagePositionPatient, 1))
    found = read(save(datasets, tmp_path))
    np.testing.assert_array_equal(found.hu, scan.hu)
    assert found.grid.increment_mm == pytest.approx(0.625, rel=1e-3)
    assert not found.missing_slices


@pytest.mark.parametrize("lost", [(3,), (1, 2), (1, 3, 4, 6)])
def test_missing_slices_keep_their_places(tmp_path, lost):
    scan = small_scan((12, 8, 8))
    found = read(save([each for n, each in enumerate(slices_of(scan)) if n not in lost], tmp_path))
    assert found.missing_slices == lost
    np.testing.assert_array_equal(np.delete(found.hu, lost, 0), np.delete(scan.hu, lost, 0))


def test_a_slice_out_of_line(tmp_path):
    datasets = slices_of(SCAN)
    datasets[3].ImagePositionPatient[0] += 9
    with refused("corrupt", r"003\.dcm"):
        read(save(datasets, tmp_path))


@pytest.mark.parametrize(
    ("attributes", "cause", "named"),
    [
        ({"Modality": "MR", "SOPClassUID": uid.MRImageStorage}, "not-ct", "MR"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "not-ct", "localisers"),
        ({"ImageType": ["DERIVED", "SECONDARY", "MIP"]}, "not-ct", "projection"),
        (
            {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None},
            "not-ct",
            "screenshots",
        ),
        ({"RescaleType": "MGML"}, "not-ct", "MGML"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}, "not-axial", "90 degrees"),
    ],
)
def test_what_is_not_an_axial_ct_is_named(tmp_path, attributes, cause, named):
    with refused(cause, named):
        read(save(slices_of(SCAN, **attributes), tmp_path))


def test_a_pixel_length_that_spells_a_value_representation_is_still_a_length(tmp_path):
    scan = small_scan((3, 53, 189))
    assert (2 * 53 * 189).to_bytes(2, "little") == b"BN"
    datasets = slices_of(scan)
    for dataset in datasets:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert_same_scan(read(save(datasets, tmp_path)), scan)


def test_equal_bytes_in_other_character_sets_are_other_text(tmp_path):
    for number, (charset, text) in enumerate([("ISO_IR 100", "Ä"), ("ISO_IR 144", "Ф")]):
        attributes = {"SpecificCharacterSet": charset, "SeriesDescription": text}
        save(slices_of(small_scan(), SeriesNumber=number, **attributes), tmp_path / str(number))
    assert [read(tmp_path, name).identity.description for name in "01"] == ["Ä", "Ф"]


@pytest.mark.parametrize("implicit_vr", [False, True])
def test_a_file_that_declares_the_other_encoding_is_read_as_it_is(tmp_path, implicit_vr):
    syntaxes = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
    for number, dataset in enumerate(slices_of(small_scan())):
        dataset.file_meta.TransferSyntaxUID, dataset.preamble = syntaxes[implicit_vr], bytes(128)
        dataset.save_as(
            tmp_path / str(number), implicit_vr=implicit_vr, little_endian=True, force_encoding=True
        )
    assert_same_scan(read(tmp_path), small_scan())
