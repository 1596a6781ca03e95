"""Which pixels an outline holds."""

import numpy as np

from cacscore.grid import Array

_ON_OUTLINE_PIXELS = 0.01


def pixels_within(outline: Array, shape: tuple[int, ...]) -> Array:
    """The indices of each pixel whose centre lies inside the outline or on it."""
    low = np.clip(np.floor(outline.min(axis=0)), 0, shape).astype(int)
    high = np.clip(np.ceil(outline.max(axis=0)) + 1, 0, shape).astype(int)
    pixels = np.indices(high - low).reshape(2, -1).T + low
    inside, on_outline = np.zeros((2, len(pixels)), bool)
    for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        edge, offsets = end - start, pixels - start
        along = np.clip(offsets @ edge / max(edge @ edge, 1e-12), 0, 1)
        on_outline |= np.linalg.norm(offsets - along[:, None] * edge, axis=1) <= _ON_OUTLINE_PIXELS
        if edge[1]:
            spans_row = (start[1] > pixels[:, 1]) != (end[1] > pixels[:, 1])
            inside ^= spans_row & (offsets[:, 0] < offsets[:, 1] * edge[0] / edge[1])
    return np.asarray(pixels[inside | on_outline])
