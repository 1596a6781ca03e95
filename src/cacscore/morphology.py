"""Growing and shrinking masks by whole voxels. Importing `scipy.ndimage` would take longer."""

import numpy as np
from numpy.typing import ArrayLike

from cacscore.grid import Array


def dilate(values: Array, steps: ArrayLike) -> Array:
    """The maximum over a box that reaches `steps` voxels along each axis."""
    grown = values.copy()
    for axis, count in enumerate(np.broadcast_to(steps, 3)):
        view = np.moveaxis(grown, axis, 0)
        for _ in range(int(count)):
            np.maximum(view[1:], view[:-1], out=view[1:])
            np.maximum(view[:-1], view[1:], out=view[:-1])
    return grown


def erode(mask: Array, steps: ArrayLike) -> Array:
    return ~dilate(~mask, steps)
