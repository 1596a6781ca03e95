"""Writes arrays as compressed NIfTI."""

import io

import msgspec
import numpy as np
from isal import igzip

from cacscore.grid import Array, Grid
from cacscore.labels import Labels
from cacscore.mask_note import COMMENT_EXTENSION_CODE, MaskNote, describe
from cacscore.readers.image_files import SWAP_RAS_AND_LPS
from cacscore.result import Result
from cacscore.scan import Scan
from cacscore.thin_slices import map_labels_to_input


def encode_nifti(values: Array, grid: Grid, description: str = "", comment: bytes = b"") -> bytes:
    import nibabel

    image = nibabel.Nifti1Image(values, None)
    affine = SWAP_RAS_AND_LPS @ grid.affine
    # Only the sform can hold the shear of a tilted gantry. The qform is for readers that need one.
    image.set_qform(_unsheared(affine), code="scanner")
    image.set_sform(affine, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description
    if comment:
        image.header.extensions.append(
            nibabel.nifti1.Nifti1Extension(COMMENT_EXTENSION_CODE, comment)
        )
    packed = io.BytesIO()
    with igzip.IGzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as stream:
        image.to_stream(stream)
    return packed.getvalue()


def _unsheared(affine: Array) -> Array:
    """The slices keep their tilt and are stacked square to it, as ITK lays out such a series."""
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    across = int(np.abs(affine[2, :3] / lengths).argmax())
    normal = np.linalg.inv(affine[:3, :3])[across]
    square = affine.copy()
    square[:3, across] = normal / np.linalg.norm(normal) * lengths[across]
    return square


def encode_mask(result: Result, scan: Scan, labels: Labels) -> bytes:
    note = MaskNote.of(labels, result)
    flags = {
        "estimate": result.estimate,
        "incomplete": result.incomplete,
        "overridden": result.overridden,
    }
    values = map_labels_to_input(labels.values, scan)
    description = describe(note, values, [flag for flag, holds in flags.items() if holds])
    return encode_nifti(values, scan.input_grid, description, msgspec.json.encode(note))
