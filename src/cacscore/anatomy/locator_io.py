"""What the locator network takes and gives, shared by training and scoring."""

from enum import IntEnum

LOCATOR_SPACING_MM = (4.0, 5.0, 5.0)
LOCATOR_SHAPE_MULTIPLE = 8
OFFSET_UNIT_MM = 20.0


class Output(IntEnum):
    """The channels of the locator's maps."""

    # Logits of lying in each structure.
    HEART = 0
    ARTERIES = 1
    ASCENDING_AORTA = 2
    DESCENDING_AORTA = 3
    # From a heart voxel up to the highest coronary point, and down to the lowest. They hold even
    # when that point lies outside the scan, which is how a cut-off heart is recognised.
    TO_TOP = 4
    TO_BOTTOM = 5
    # Logits, within the heart, of each way in which the array can contradict its header.
    UPSIDE_DOWN = 6
    BACK_TO_FRONT = 7
    LEFT_TO_RIGHT = 8
    TRANSPOSED = 9
