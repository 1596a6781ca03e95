"""Sizes past which an input is refused before any memory is spent on it, and a limit of time."""

import math
from collections.abc import Sequence

from cacscore.errors import Cause, RefusedError

MAX_VOXELS = 4096 * 512 * 512
MAX_SIDE = 8192
MAX_EXTENT_MM = (2500, 1000, 1000)
MAX_FILES = 50_000
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_INFLATED_BYTES = 2 * 2**30
DEFAULT_TIMEOUT_S = 600.0


def check_shape(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE:
        raise RefusedError(
            Cause.TOO_LARGE,
            f"The image has {' x '.join(map(str, shape))} voxels, and the limits are "
            f"{MAX_VOXELS:,} in all and {MAX_SIDE:,} along one axis",
            "Export only the chest",
        )


def check_file_count(count: int) -> None:
    if count > MAX_FILES:
        raise RefusedError(
            Cause.TOO_LARGE,
            f"The input holds more than {MAX_FILES:,} files, folders or frames",
            "Give the folder of one study",
        )


def check_unpacked_size(size_bytes: int, name: str, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size_bytes > limit:
        raise RefusedError(
            Cause.TOO_LARGE,
            f"unpacks to more than {limit / 2**30:g} GiB",
            "Export only the series to score",
            file=name,
        )


def check_extent(extent_mm: Sequence[float]) -> None:
    """A wrong voxel size would otherwise have the scan resampled to an enormous array."""
    if any(size > limit for size, limit in zip(extent_mm, MAX_EXTENT_MM, strict=True)):
        raise RefusedError(
            Cause.TOO_LARGE,
            f"The scan spans {' x '.join(f'{size:.0f}' for size in extent_mm)} mm, and the limit "
            f"is {' x '.join(map(str, MAX_EXTENT_MM))} mm",
            "Check the voxel size and slice positions in its header",
        )
