"""NIfTI, MetaImage and NRRD files, as an array in the file's own axis order and its grid."""

import logging
import math
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

import numpy as np
from isal import igzip

from cacscore import limits
from cacscore.errors import Cause, RefusedError
from cacscore.grid import Array, Grid
from cacscore.presence import is_file
from cacscore.readers.damage import refusing_damage
from cacscore.scan import as_hu

if TYPE_CHECKING:
    from nibabel import Nifti1Image
    from SimpleITK import ImageFileReader

NIFTI_SUFFIXES = (".nii", ".nii.gz")
ITK_READERS = {
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
}
_DATA_FILE = re.compile(rb"^\s*(?:ElementDataFile\s*=|data ?file:)(.+)", re.MULTILINE)
_HEADER_BYTES = 2**20
# NIfTI is RAS and we are LPS. The matrix is its own inverse.
SWAP_RAS_AND_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_NIFTI_UNIT = {"meter": 1000.0, "micron": 0.001}
_VOXELS_PER_READ = 16 * 512 * 512
_MOST_DEFLATED = 1032  # zlib's highest ratio.
_STDERR_LOCK = threading.Lock()  # Two threads would each restore the stream of the other.

Convert = Callable[[Array], Array]


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def is_image_file(path: Path) -> bool:
    return is_nifti(path) or path.suffix.lower() in ITK_READERS


def voxel_file(path: Path) -> Path | None:
    """The image file itself, or the one that its header names. None for a list or a pattern."""
    if is_nifti(path):
        return path
    with path.open("rb") as stream:
        named = _DATA_FILE.search(stream.read(_HEADER_BYTES))
    if not named or named[1].strip().upper() == b"LOCAL":
        return path
    voxels = path.parent / os.fsdecode(named[1].strip())
    return voxels if is_file(voxels) else None


def read_image_file(path: Path, convert: Convert = as_hu) -> tuple[Array, Grid]:
    """`convert` makes int16 of a few slices at a time, so a float image is never held twice."""
    with refusing_damage(path.name):
        if not is_file(path):
            raise RefusedError(Cause.NOT_FOUND, "does not exist", "Check the path", file=path)
        read = _read_nifti if is_nifti(path) else _read_with_itk
        values, affine = read(path, convert)
        grid = Grid(values.shape, affine)
        if not np.isfinite(affine).all() or grid.voxel_volume_mm3 < 1e-12:
            raise ValueError("its header gives the voxels no size")
    return values, grid


@contextmanager
def open_nifti(path: Path) -> Iterator[tuple[Nifti1Image, IO[bytes]]]:
    """From a stream, because `nibabel.load` cannot find a name in mixed case."""
    from nibabel import Nifti1Image, Nifti2Header, Nifti2Image

    # nibabel prints each flaw of a header. Those that matter are refused.
    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)
    with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        kind = Nifti2Image if Nifti2Header.may_contain_header(stream.read(540)) else Nifti1Image
        stream.seek(0)
        yield kind.from_stream(stream), cast(IO[bytes], stream)


def _read_nifti(path: Path, convert: Convert) -> tuple[Array, Array]:
    from nibabel.arrayproxy import ArrayProxy

    with open_nifti(path) as (image, stream):
        stored = cast(ArrayProxy, image.dataobj)
        _check_layout(path, image.shape, scalar=stored.dtype.kind in "iuf")
        stream.seek(0)
        # Loading replaces a voxel size of zero by 1 mm, so look at the header as it was written.
        written = type(image.header).from_fileobj(stream, check=False)
        if not written["sform_code"] and not written["pixdim"][1:4].all():
            raise ValueError("its header gives the voxels no size")
        scale = np.array([stored.slope, stored.inter])
        if stored.dtype.itemsize <= 2 and not (scale % 1).any():
            # nibabel scales in this type, which is quicker and here loses nothing.
            scale = scale.astype(np.float32)
        layout = (image.shape[:3], stored.dtype, stored.offset, *scale)
        values = _converted(cast(Array, ArrayProxy(stream, layout, mmap=False)), convert)
        stream.read(1)  # gzip compares its checksum only on reaching the end.
    affine = SWAP_RAS_AND_LPS @ image.affine
    affine[:3] *= _MM_PER_NIFTI_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return values, affine


def check_nifti_voxel_sizes(path: Path) -> None:
    """NIfTI holds them twice, and a tool that keeps only one up to date leaves 1 in pixdim."""
    with open_nifti(path) as (image, _):
        stated, steps = image.header["pixdim"][1:4], image.affine[:3, :3]
    along = np.linalg.norm(steps, axis=0)
    # With a tilted gantry, pixdim may be the shorter distance across the slices.
    across = 1 / np.linalg.norm(np.linalg.pinv(steps), axis=1).clip(1e-9)
    agrees = (stated > 0.99 * across) & (stated < 1.01 * along)
    if not (agrees | (stated == 1)).all():
        one, other = (" x ".join(f"{size:.3g}" for size in sizes) for sizes in (along, stated))
        raise RefusedError(
            Cause.CORRUPT,
            f"gives its voxels as {one} in sform, and as {other} in pixdim",
            "Convert the scan again from its DICOM files",
            file=path.name,
        )


@contextmanager
def itk_reader(path: Path) -> Iterator[ImageFileReader]:
    """With the header read."""
    import SimpleITK

    path.open("rb").close()  # ITK does not tell a file that it may not read from a damaged one.
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(ITK_READERS[path.suffix.lower()])
    reader.SetFileName(str(path))
    with _itk_complaints_as_errors():
        try:
            reader.ReadImageInformation()
        except RuntimeError as error:
            if os.name == "nt" and not str(path).isascii():
                finding = "has a letter in its path that the reader cannot take on Windows"
                remedy = "Rename it and its folders in plain letters, or convert it to NIfTI"
                raise RefusedError(Cause.NOT_FOUND, finding, remedy, file=path.name) from error
            raise
        yield reader


def _read_with_itk(path: Path, convert: Convert) -> tuple[Array, Array]:
    import SimpleITK

    with itk_reader(path) as reader:
        _check_layout(path, reader.GetSize(), scalar=reader.GetNumberOfComponents() == 1)
        image = reader.Execute()
    axes = image.GetDimension()
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    stored = SimpleITK.GetArrayViewFromImage(image).reshape(image.GetSize()[2::-1])
    return _converted(stored.T, convert), affine


@contextmanager
def _itk_complaints_as_errors() -> Iterator[None]:
    """MetaIO prints its reason straight to the process's stderr, and does not always raise."""
    with _STDERR_LOCK, tempfile.TemporaryFile() as printed:
        stderr = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            yield
        except RuntimeError as error:
            printed.seek(0)
            reason = printed.readline().decode("ascii", "replace")
            raise ValueError(reason or str(error).strip().splitlines()[-1]) from error
        else:
            printed.seek(0)
            if b"Uncompress failed" in printed.read():
                raise ValueError("its compressed voxels are damaged")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _converted(stored: Array, convert: Convert) -> Array:
    values = np.empty(stored.shape, np.int16, order="F")
    step = max(_VOXELS_PER_READ // math.prod(stored.shape[:2]), 1)
    for start in range(0, stored.shape[2], step):
        part = np.s_[:, :, start : start + step]
        values[part] = convert(stored[part])
    return values


def _check_layout(path: Path, shape: tuple[int, ...], *, scalar: bool) -> None:
    if not scalar or len(shape) < 3 or min(shape) < 1 or any(size > 1 for size in shape[3:]):
        content = f"an array of shape {shape}" if scalar else "several values in each voxel"
        raise RefusedError(
            Cause.NOT_CT, f"holds {content}", "Give one three-dimensional CT volume", file=path.name
        )
    limits.check_shape(shape)
    if (voxels := voxel_file(path)) and math.prod(shape) > _MOST_DEFLATED * voxels.stat().st_size:
        raise ValueError("it is too short for the voxels that its header claims")
