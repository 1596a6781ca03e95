"""Decodes frames to Hounsfield units."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydicom import Dataset
from pydicom.pixels.decoders.base import get_decoder

from cacscore.grid import Array
from cacscore.grouping import group_by
from cacscore.readers.damage import refusing_damage
from cacscore.readers.dicom.codecs import plugin_for
from cacscore.readers.dicom.files import read_dataset
from cacscore.readers.dicom.frames import Frame
from cacscore.scan import AIR_HU, as_hu

_SOFT_TISSUE_HU = (-200, 129)


def decode_frames(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Array, Dataset]]:
    """Each frame with its `[row, column]` HU and its whole header. Each file is opened once."""
    for members in group_by(frames, lambda frame: frame.file):
        file = members[0].file
        with refusing_damage(str(file.name)):
            dataset = read_dataset(file)
            if dataset is None or "PixelData" not in dataset:
                raise ValueError("it has no pixels")
            syntax = dataset.file_meta.TransferSyntaxUID
            expected_bytes = np.prod(members[0].shape) * dataset.BitsAllocated // 8
            # pydicom reads a wrong Rows or Columns as padding, which would shear the picture.
            if not syntax.is_compressed and len(dataset.PixelData) % expected_bytes > 1:
                raise ValueError("its pixels do not fill its rows and columns")
            for frame in members:
                stored, _ = get_decoder(syntax).as_array(
                    dataset, index=frame.index, decoding_plugin=plugin_for(syntax), raw=True
                )
                yield frame, _rescale(stored, frame), dataset
            del dataset.PixelData


def _rescale(stored: Array, frame: Frame) -> Array:
    slope, intercept = frame.rescale
    if slope == 0:
        raise ValueError("its RescaleSlope is zero")
    hu = as_hu(stored * np.float32(slope or 1) + np.float32(intercept or 0))
    if ends := frame.header.values("PixelPaddingValue"):
        ends += frame.header.values("PixelPaddingRangeLimit")
        # Writers often give the padding the wrong signedness, so read its bits as a pixel's.
        padding = np.array(ends, np.int64).astype(stored.dtype)
        padded = (stored >= padding.min()) & (stored <= padding.max())
        # A padding value that tissue can have would punch holes in the patient.
        hu[padded & ((hu < _SOFT_TISSUE_HU[0]) | (hu > _SOFT_TISSUE_HU[1]))] = AIR_HU
    return hu
