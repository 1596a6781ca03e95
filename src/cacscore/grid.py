"""Where the voxels of an array lie in the patient."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    """An array's shape, and the 4 x 4 affine from its indices to LPS millimetres (x, y, z).

    A *canonical* grid has axes (z, y, x), with indices rising towards the head, the back and the
    patient's left. Its axes need not be orthogonal: a tilted gantry shears them.
    """

    shape: tuple[int, ...]
    affine: Array

    @property
    def box(self) -> Box:
        return tuple(slice(0, size) for size in self.shape)

    @property
    def steps_mm(self) -> Array:
        """Row `n` is the move in the patient that one step along axis `n` makes."""
        return self.affine[:3, :3].T

    @cached_property
    def voxel_volume_mm3(self) -> float:
        return float(abs(np.linalg.det(self.steps_mm)))

    @cached_property
    def pixel_area_mm2(self) -> float:
        return float(np.linalg.norm(np.cross(self.steps_mm[1], self.steps_mm[2])))

    @property
    def increment_mm(self) -> float:
        """The distance between slices along their normal, which tilt makes less than the step."""
        return self.voxel_volume_mm3 / self.pixel_area_mm2

    @property
    def spacing_mm(self) -> Array:
        return np.array([self.increment_mm, *np.linalg.norm(self.steps_mm[1:], axis=1)])

    @property
    def tilt_degrees(self) -> float:
        """The angle between the slices and the patient's axial plane."""
        return tilt_degrees(np.cross(self.steps_mm[1], self.steps_mm[2]))

    def map_indices_to_patient(self, indices: ArrayLike) -> Array:
        return np.asarray(np.asarray(indices) @ self.steps_mm + self.affine[:3, 3])

    def map_patient_to_indices(self, points_mm: ArrayLike) -> Array:
        offsets_mm = np.asarray(points_mm) - self.affine[:3, 3]
        return np.asarray(offsets_mm @ np.linalg.inv(self.steps_mm))

    def map_indices_onto(self, other: Grid, indices: ArrayLike) -> Array:
        """Indices of this grid as fractional indices of another."""
        return other.map_patient_to_indices(self.map_indices_to_patient(indices))

    def voxel_at(self, point_mm: ArrayLike) -> Array:
        return np.asarray(np.rint(self.map_patient_to_indices(point_mm)).astype(int))

    def flat_indices(self, voxels: Array) -> Array:
        """Voxels `[n, 3]` as indices into the flattened array."""
        return np.asarray(np.ravel_multi_index(tuple(voxels.T), self.shape))

    def points_mm(self) -> Array:
        """The position of every voxel, as `[*shape, 3]`."""
        return self.map_indices_to_patient(np.moveaxis(np.indices(self.shape), 0, -1))

    def regridded(self, shape: ArrayLike, *, first: ArrayLike, step: ArrayLike) -> Grid:
        """A parallel grid whose first voxel and step are given in this grid's indices."""
        to_own_indices = np.diag([*np.broadcast_to(step, 3), 1.0])
        to_own_indices[:3, 3] = first
        return Grid(tuple(int(n) for n in np.asarray(shape)), self.affine @ to_own_indices)

    def transposed(self) -> Grid:
        """The grid of `array.T`. Image files keep the slice axis last."""
        return Grid(self.shape[::-1], self.affine[:, [2, 1, 0, 3]])

    def cropped(self, box: Box) -> Grid:
        shape = [side.stop - side.start for side in box]
        return self.regridded(shape, first=[side.start for side in box], step=1)

    def with_spacing(self, spacing_mm: ArrayLike) -> Grid:
        """A parallel grid over the same space, centred on this one."""
        step = np.asarray(spacing_mm) / self.spacing_mm
        return self.centred(np.maximum(np.round(self.shape / step), 1), spacing_mm)

    def centred(self, shape: ArrayLike, spacing_mm: ArrayLike) -> Grid:
        """A parallel grid with the same centre."""
        step = np.asarray(spacing_mm) / self.spacing_mm
        first = (np.subtract(self.shape, 1) - (np.asarray(shape) - 1) * step) / 2
        return self.regridded(shape, first=first, step=step)

    def indices_in(self, other: Grid) -> list[Array]:
        """For each axis, where this grid's voxels lie in the indices of a parallel grid."""
        to_other = np.linalg.solve(other.affine, self.affine)
        return [to_other[n, 3] + to_other[n, n] * np.arange(self.shape[n]) for n in range(3)]

    def canonical(self) -> Grid:
        order, flipped = self._canonical_axes()
        shape = np.array(self.shape)[order]
        transposed = Grid(tuple(shape), self.affine[:, [*order, 3]])
        return transposed.regridded(
            shape, first=np.where(flipped, shape - 1, 0), step=np.where(flipped, -1, 1)
        )

    def to_canonical(self, array: Array) -> Array:
        """A view of an array on this grid, as it lies on `canonical()`."""
        order, flipped = self._canonical_axes()
        return np.flip(array.transpose(order), tuple(np.flatnonzero(flipped)))

    def from_canonical(self, array: Array) -> Array:
        order, flipped = self._canonical_axes()
        return np.flip(array, tuple(np.flatnonzero(flipped))).transpose(*np.argsort(order))

    def _canonical_axes(self) -> tuple[list[int], Array]:
        along_zyx = (self.steps_mm / np.linalg.norm(self.steps_mm, axis=1, keepdims=True))[:, ::-1]
        orders = np.array(list(permutations(range(3))))
        order = orders[np.abs(along_zyx)[orders, range(3)].sum(axis=1).argmax()].tolist()
        return order, np.diag(along_zyx[order]) < 0


def tilt_degrees(normal: Array) -> float:
    return float(np.degrees(np.arccos(min(abs(normal[2]) / np.linalg.norm(normal), 1.0))))


def bounding_box(mask: Array, margin: ArrayLike = 0) -> Box:
    """The smallest box round a mask, widened by `margin` voxels. It is empty for an empty mask."""
    if not mask.size:
        return (slice(0, 0),) * 3
    # `max` runs on whole vectors of bytes, and `any` one element at a time.
    as_bytes = mask.view(np.uint8) if mask.dtype == bool else mask
    in_plane = as_bytes.max(axis=0)
    rows = np.flatnonzero(in_rows := in_plane.max(axis=1))
    if not rows.size:
        return (slice(0, 0),) * 3
    in_slices = as_bytes[:, rows[0] : rows[-1] + 1].max(axis=(1, 2))
    occupied = [in_slices, in_rows, in_plane.max(axis=0)]
    return tuple(
        slice(max(int(at[0] - extra), 0), min(int(at[-1] + extra) + 1, size))
        for at, extra, size in zip(
            map(np.flatnonzero, occupied), np.broadcast_to(margin, 3), mask.shape, strict=True
        )
    )
