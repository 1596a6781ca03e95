"""Decodes frames to Hounsfield units."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from pydicom import Dataset
from pydicom.pixels.decoders.base import get_decoder

from cacscore.cores import usable_cores
from cacscore.grid import Array
from cacscore.grouping import group_by
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.codecs import plugin_for
from cacscore.readers.dicom.files import read_dataset
from cacscore.readers.dicom.frames import Frame
from cacscore.scan import AIR_HU, as_hu

_TISSUE_HU = (-200, 2000)

Decoded = tuple[Frame, Array, Dataset]


def decode_frames(frames: Iterable[Frame]) -> Iterator[Decoded]:
    """Each frame with its `[row, column]` HU and its whole header. Each file is opened once."""
    files = group_by(frames, lambda frame: frame.file)
    if len(files) < 2 or not plugin_for(files[0][0].header.dataset.file_meta.TransferSyntaxUID):
        for members in files:
            yield from _decode_file(members)
        return
    with ThreadPoolExecutor(usable_cores()) as pool:  # The JPEG decoders release the GIL.
        for decoded in pool.map(lambda members: list(_decode_file(members)), files):
            yield from decoded


def _decode_file(frames: list[Frame]) -> Iterator[Decoded]:
    file = frames[0].file
    with refusing_damage(str(file.name)):
        dataset = read_dataset(file)
        if dataset is None or "PixelData" not in dataset:
            raise ValueError("it has no pixels")
        syntax = dataset.file_meta.TransferSyntaxUID
        expected_bytes = math.prod(frames[0].shape) * dataset.BitsAllocated // 8
        # pydicom reads a wrong Rows or Columns as padding, which would shear the picture.
        if not syntax.is_compressed and len(dataset.PixelData) % expected_bytes > 1:
            raise ValueError("its pixels do not fill its rows and columns")
        for frame in frames:
            stored, _ = get_decoder(syntax).as_array(
                dataset, index=frame.index, decoding_plugin=plugin_for(syntax), raw=True
            )
            yield frame, _rescale(stored, frame), dataset
        del dataset.PixelData


def _rescale(stored: Array, frame: Frame) -> Array:
    slope, intercept = frame.rescale
    if slope == 0:
        raise ValueError("its RescaleSlope is zero")
    slope, intercept = slope or 1, intercept or 0
    extremes = (int(stored.min()) + intercept, int(stored.max()) + intercept, intercept)
    if slope == 1 and intercept == int(intercept) and max(map(abs, extremes)) < 2**15:
        hu = as_hu(stored.astype(np.int16) + np.int16(intercept))  # Far faster, and as exact.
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
