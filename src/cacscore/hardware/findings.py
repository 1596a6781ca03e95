"""What each hardware rule returns."""

from dataclasses import dataclass

from cacscore.grid import Array
from cacscore.labels import HardwareKind


@dataclass(frozen=True, eq=False)
class Finding:
    """`voxels` are `[n, 3]` indices of the scan. One that is not `certain` stays in the score."""

    kind: HardwareKind
    voxels: Array
    certain: bool = True
