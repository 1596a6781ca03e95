"""Marks coronary lesions in the two places where readers themselves disagree."""

from dataclasses import replace

import numpy as np

from cacscore.anatomy.heart import Heart
from cacscore.labels import Doubt, Label, Labels, as_point, is_coronary
from cacscore.scan import Scan
from cacscore.scoring.regions import volume_regions

_NEAR_AORTA_MM, _NEAR_MITRAL_MM = 4.0, 8.0
_AORTIC = (Label.ASCENDING_AORTA, Label.AORTIC_VALVE)


def with_doubts_by_place(labels: Labels, scan: Scan, heart: Heart) -> Labels:
    """An ostial lesion touches the aorta or its calcium. A mitral one is near annular calcium."""
    pieces = volume_regions(labels.values)
    values, points_mm = pieces.read(labels.values), scan.grid.map_indices_to_patient(pieces.voxels)
    in_aorta = heart.contains(heart.ascending_aorta, pieces.voxels, scan.grid)
    doubts = list(labels.doubts)
    for rows, peak in zip(pieces.members(), pieces.brightest(scan.hu), strict=True):
        if not is_coronary(values[rows[:1]]).all():
            continue
        low_mm, high_mm = points_mm[rows].min(axis=0), points_mm[rows].max(axis=0)
        gaps_mm = np.linalg.norm(points_mm - np.clip(points_mm, low_mm, high_mm), axis=1)
        reasons = {
            "at an ostium": in_aorta[rows].any()
            or np.isin(values[gaps_mm < _NEAR_AORTA_MM], _AORTIC).any(),
            "by the mitral annulus": Label.MITRAL_ANNULUS in values[gaps_mm < _NEAR_MITRAL_MM],
        }
        peak_mm = as_point(scan.grid.map_indices_to_patient(peak))
        doubts += [
            Doubt(point_mm=peak_mm, reason=reason) for reason, holds in reasons.items() if holds
        ]
    return replace(labels, doubts=tuple(doubts))
