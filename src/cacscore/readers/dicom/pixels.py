"""Decodes frames to Hounsfield units."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from pydicom.pixels.decoders.base import get_decoder

from cacscore.cores import in_parallel
from cacscore.grid import Array
from cacscore.grouping import group_by
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.codecs import plugin_for
from cacscore.readers.dicom.files import File
from cacscore.readers.dicom.frames import Frame
from cacscore.readers.dicom.head import read_pixels
from cacscore.scan import AIR_HU, as_hu

_TISSUE_HU = (-200, 2000)
_LAYOUT = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
    "photometric_interpretation": "PhotometricInterpretation",
}

Decoded = tuple[Frame, Array, File]


def decode_frames(frames: Iterable[Frame]) -> Iterator[Decoded]:
    """Each frame with its `[row, column]` HU and its file's header. Each file is opened once."""
    files = group_by(frames, lambda frame: frame.file)
    if len(files) < 2 or not plugin_for(files[0][0].header.dataset.file_meta.TransferSyntaxUID):
        for members in files:
            yield from _decode_file(members)
        return
    # The JPEG decoders release the GIL.
    for decoded in in_parallel(lambda members: list(_decode_file(members)), files):
        yield from decoded


def _decode_file(frames: list[Frame]) -> Iterator[Decoded]:
    first = frames[0]
    with refusing_damage(str(first.file.name)):
        pixels, header = read_pixels(first.file, first.head)
        if "PixelData" not in pixels:
            raise ValueError("it has no pixels")
        syntax, encoded = first.head.dataset.file_meta.TransferSyntaxUID, pixels["PixelData"]
        layout = {
            option: values[0]
            for option, keyword in _LAYOUT.items()
            if (values := first.header.values(keyword))
        }
        count = first.header.frame_count
        layout |= {"number_of_frames": count, "pixel_keyword": "PixelData", "pixel_vr": encoded.VR}
        expected_bytes = math.prod(first.shape) * layout["bits_allocated"] // 8
        # pydicom reads a wrong Rows or Columns as padding, which would shear the picture.
        if not syntax.is_compressed and len(encoded.value) % expected_bytes > 1:
            raise ValueError("its pixels do not fill its rows and columns")
        for frame in frames:
            stored, _ = get_decoder(syntax).as_array(
                encoded.value,
                index=frame.index,
                decoding_plugin=plugin_for(syntax),
                raw=True,
                **layout,
            )
            yield frame, _rescale(stored, frame), header


def _rescale(stored: Array, frame: Frame) -> Array:
    slope, intercept = frame.rescale
    if slope == 0:
        raise ValueError("its RescaleSlope is zero")
    slope, intercept = slope or 1, intercept or 0
    extremes = (int(stored.min()) + intercept, int(stored.max()) + intercept, intercept)
    if slope == 1 and intercept == int(intercept) and max(map(abs, extremes)) < 2**15:
        hu = as_hu(np.add(stored, int(intercept), dtype=np.int16, casting="unsafe"))  # Far faster.
    else:
        hu = as_hu(stored * np.float32(slope) + np.float32(intercept))
    if ends := frame.header.values("PixelPaddingValue"):
        ends = ends + frame.header.values("PixelPaddingRangeLimit")
        # Writers often give the padding the wrong signedness, so read its bits as a pixel's.
        padding = np.array(ends, np.int64).astype(stored.dtype)
        low_hu, high_hu = sorted(
            int(end) * slope + intercept for end in (padding.min(), padding.max())
        )
        # Padding that takes in the values of tissue would punch holes in the patient.
        if high_hu < _TISSUE_HU[0] or low_hu > _TISSUE_HU[1]:
            hu[(stored >= padding.min()) & (stored <= padding.max())] = AIR_HU
    return hu
