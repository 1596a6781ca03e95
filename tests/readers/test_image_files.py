import gzip
import os
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import SimpleITK
from nibabel.orientations import axcodes2ornt, ornt_transform

from cacscore.readers.image_files import read_image_file
from cacscore.readers.inputs import files_behind
from tests.support.data import assert_same_scan, nifti_image, read, refused, save_scan, small_scan

SCAN = small_scan(spacing_mm=(3, 0.5, 0.7))


def saved(image, path):
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize("axes", ["LPS", "RAS", "LAI", "SPL", "AIR", "PLS"])
def test_nifti_in_any_axis_order(tmp_path, axes):
    image = nifti_image(SCAN.hu, SCAN.grid)
    image = image.as_reoriented(ornt_transform(axcodes2ornt("LPS"), axcodes2ornt(axes)))
    assert_same_scan(read(saved(image, tmp_path / "scan.nii.gz")), SCAN)


def test_a_scale_factor_does_not_push_pixels_below_their_value(tmp_path):
    image = nifti_image(SCAN.hu.astype(float), SCAN.grid)
    image.set_data_dtype(np.int16)
    path = saved(image, tmp_path / "scan.nii")
    assert nibabel.load(path).dataobj.slope != 1
    assert_same_scan(read(path), SCAN)


def test_a_slightly_skew_affine(tmp_path):
    image = nifti_image(SCAN.hu, SCAN.grid)
    image.set_sform(image.affine + np.pad([[0, 4e-4, 0], [0, 0, 9e-4], [2e-4, 0, 0]], (0, 1)))
    assert_same_scan(read(saved(image, tmp_path / "scan.nii")), SCAN)


def test_sizes_in_metres_a_fourth_axis_of_one_and_capitals(tmp_path):
    affine = np.diag([1e-3, 1e-3, 1e-3, 1]) @ nifti_image(SCAN.hu, SCAN.grid).affine
    image = nibabel.Nifti2Image(SCAN.hu.T[..., None], affine)
    image.header.set_xyzt_units("meter")
    assert_same_scan(read(saved(image, tmp_path / "a.nii.gz").rename(tmp_path / "A.Nii.GZ")), SCAN)


@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "é b.nrrd", "a.nhdr"])
@pytest.mark.parametrize("axes", ["LPS", "RSA"])
def test_metaimage_and_nrrd(tmp_path, name, axes):
    image = SimpleITK.ReadImage(save_scan(SCAN, tmp_path / "scan.nii"))
    SimpleITK.WriteImage(
        SimpleITK.DICOMOrient(image, axes), tmp_path / name, useCompression=axes == "LPS"
    )
    assert_same_scan(read(tmp_path / name), SCAN)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kept_bytes", [0, 100, 5000, -40])
def test_truncated_files(tmp_path, name, compressed, kept_bytes):
    path = tmp_path / name
    SimpleITK.WriteImage(SimpleITK.ReadImage(save_scan(SCAN, tmp_path / "b.nii")), path, compressed)
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with refused("corrupt", name):
        read(path)


def test_a_flipped_bit_fails_the_checksum(tmp_path):
    content = bytearray(gzip.compress(nifti_image(SCAN.hu, SCAN.grid).to_bytes(), compresslevel=0))
    content[9000] ^= 4
    (tmp_path / "a.nii.gz").write_bytes(content)
    with refused("corrupt", "CRC"):
        read(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 8, 2)])
def test_what_is_not_one_volume(tmp_path, shape):
    with refused("not-ct", "shape"):
        read(saved(nibabel.Nifti1Image(np.zeros(shape, np.int16), np.eye(4)), tmp_path / "a.nii"))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dim": [3, 4096, 4096, 4096, 1, 1, 1, 1]}, "too-large"),
        ({"srow_x": [500, 0, 0, 0]}, "too-large"),
        ({"srow_x": [0, 0, 0, 0]}, "corrupt"),
        ({"sform_code": 0, "pixdim": [1, 0, 0, 0, 0, 0, 0, 0]}, "corrupt"),
    ],
)
def test_impossible_headers_are_refused(tmp_path, fields, cause):
    content = nifti_image(SCAN.hu, SCAN.grid).to_bytes()
    header = nibabel.Nifti1Header(content[:348])
    for field, value in fields.items():
        header[field] = value
    (tmp_path / "a.nii").write_bytes(header.binaryblock + content[348:])
    with refused(cause):
        read(tmp_path / "a.nii")


def test_a_few_bytes_cannot_claim_gigabytes(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 512 512 4096\nendian: little\n"
    (tmp_path / "a.nrrd").write_text(header + "encoding: raw\n\nvoxels")
    with refused("corrupt", "too short"):
        read(tmp_path / "a.nrrd")


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_a_header_is_judged_by_the_size_of_its_data_file(tmp_path, name):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 128 128 40\nendian: little\n"
    (tmp_path / name).write_text(header + "encoding: raw\ndata file: voxels.raw\n\n")
    np.full((40, 128, 128), 7, "<i2").tofile(tmp_path / "voxels.raw")
    assert (read_image_file(tmp_path / name)[0] == 7).all()
    assert files_behind(tmp_path / name) == [tmp_path / name, tmp_path / "voxels.raw"]
    (tmp_path / "voxels.raw").write_text("voxels")
    with refused("corrupt", "too short"):
        read(tmp_path / name)


def test_voxel_sizes_that_contradict_each_other(tmp_path):
    image = nibabel.Nifti1Image(np.zeros((8, 8, 8), np.int16), None)
    image.header.set_zooms((0.7, 0.7, 3))
    image.header.set_sform(np.eye(4), code=1)
    with refused("corrupt", "1 x 1 x 1 in sform, and as 0.7 x 0.7 x 3 in pixdim"):
        read(saved(image, tmp_path / "ct.nii"))


@pytest.mark.parametrize("pixdim", [(1, 1, 1), (0.7, 0.7, 3), (0.7, 0.7, 3 * np.cos(0.4))])
def test_a_tilt_or_an_unset_pixdim_is_no_contradiction(tmp_path, pixdim):
    affine = np.diag([0.7, 0.7, 3, 1])
    affine[1:3, 1] = 0.7 * np.cos(0.4), 0.7 * np.sin(0.4)
    image = nibabel.Nifti1Image(np.zeros((8, 8, 8), np.int16), None)
    image.header.set_sform(affine, code=1)
    image.header.set_zooms(pixdim)
    assert read(saved(image, tmp_path / "ct.nii")).grid.pixel_area_mm2 == pytest.approx(0.49)


def test_reading_from_threads_leaves_stderr_as_it_was(tmp_path):
    path = tmp_path / "scan.nrrd"
    SimpleITK.WriteImage(SimpleITK.Image([256, 256, 20], SimpleITK.sitkInt16), path, True)
    before = os.fstat(2).st_ino
    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(read_image_file, [path] * 40))) == 40
    assert os.fstat(2).st_ino == before


@pytest.mark.parametrize("place", [0.4, 0.6, 0.8, 0.95])
def test_a_flipped_bit_in_a_compressed_metaimage_is_refused(tmp_path, place):
    image = SimpleITK.GetImageFromArray(small_scan((8, 32, 32)).hu)
    SimpleITK.WriteImage(image, path := tmp_path / "a.mha", useCompression=True)
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 0x10
    path.write_bytes(content)
    with refused("corrupt", "damaged"):
        read(path)
