"""What the review page is told."""

from typing import Any

import numpy as np

from cacscore import wording
from cacscore.grid import Array
from cacscore.labels import HardwareKind, Label
from cacscore.report.colours import COLOUR_OF_KEY, COLOURS, DOUBT_COLOUR
from cacscore.review.edits import in_force, to_runs
from cacscore.review.session import Session, names_of
from cacscore.scoring.regions import volume_regions

_KEYS = {Label.LM_LAD: "2", Label.CORONARY: "c"}
_HARDWARE_KEYS = {
    HardwareKind.STENT: "8",
    HardwareKind.LEAD: "l",
    HardwareKind.PROSTHETIC_VALVE: "v",
    HardwareKind.STERNAL_WIRES: "w",
}


def describe(session: Session) -> dict[str, Any]:
    scored, record = session.scored, session.record
    result, grid, values = scored.result, scored.scan.grid, scored.labels.values

    pieces = volume_regions(values)
    flat = grid.flat_indices(pieces.voxels)
    doubtful = [
        grid.flat_indices(grid.voxel_at(each.peak_mm)) for each in result.lesions if each.doubts
    ]
    doubtful_pieces = set(pieces.ids[np.isin(flat, doubtful)].tolist())
    heart = scored.examination.anatomy.heart
    return {
        "version": session.version,
        "shape": grid.shape,
        "spacing": grid.spacing_mm.tolist(),
        "focus": [
            (side.start, side.stop)
            for side in (heart.box(grid, with_aorta=True) if heart else grid.box)
        ],
        "threshold": result.provenance.convention.threshold_hu,
        "identity": wording.identity(result),
        "headline": wording.headline(result),
        "category": wording.category(result),
        "limits": wording.limits(result),
        "status": "Unsaved edits. They are kept, and reach the outputs when you save."
        if record.unsaved
        else wording.review_state(result),
        "unsaved": record.unsaved,
        "columns": wording.score_columns(result),
        "rows": [
            {**vars(row), "colour": COLOUR_OF_KEY.get(row.key)}
            for row in wording.coronary_rows(result) + wording.other_rows(result)
        ],
        "lesions": [
            {
                "name": f"{each.id}. {wording.NAMES[each.location]}",
                "score": wording.number(each.agatston),
                "colour": COLOUR_OF_KEY[each.location],
                "doubts": each.doubts,
                "voxel": grid.voxel_at(each.peak_mm).tolist(),
            }
            for each in result.lesions
        ]
        + [
            {
                "name": f"Possible, {wording.NAMES[each.location]}",
                "score": "",
                "colour": DOUBT_COLOUR,
                "doubts": ["not counted"],
                "voxel": grid.voxel_at(each.point_mm).tolist(),
            }
            for each in result.review.possible_lesions
        ]
        + [
            {
                "name": each.kind.capitalize(),
                "score": "",
                "colour": COLOURS[Label.HARDWARE],
                "doubts": [],
                "voxel": grid.voxel_at(each.centre_mm).tolist(),
            }
            for each in result.hardware
        ],
        "pieces": [
            {
                "label": label,
                "colour": DOUBT_COLOUR if n in doubtful_pieces else COLOURS[label],
                "runs": to_runs(flat[rows]),
            }
            for n, (rows, label) in enumerate(
                zip(pieces.members(), pieces.commonest(values).tolist(), strict=True)
            )
        ],
        "choices": _choices(session.offered_labels()),
        "log": [f"{edit.description} ({edit.reviewer})" for edit in record.log[-8:]],
        "canUndo": bool(in_force(record.log)),
    }


def describe_selection(session: Session, voxels: Array) -> dict[str, Any]:
    labels = np.unique(session.scored.labels.values[*voxels.T]).tolist()
    return {
        "runs": to_runs(session.scored.scan.grid.flat_indices(voxels)),
        "labels": labels,
        "name": names_of(labels) or "Unlabelled calcium",
    }


def _choices(offered: list[int]) -> list[dict[str, Any]]:
    calcium = [Label(value) for value in offered if value not in (0, Label.HARDWARE)]
    choices: list[dict[str, Any]] = [
        {
            "name": wording.NAMES[label.key],
            "key": _KEYS.get(label, str(label.value)),
            "label": label.value,
            "colour": COLOURS[label],
        }
        for label in calcium
    ]
    hardware = {"label": Label.HARDWARE.value, "colour": COLOURS[Label.HARDWARE]}
    choices += [
        {"name": kind.capitalize(), "key": key, "hardware": kind, **hardware}
        for kind, key in _HARDWARE_KEYS.items()
    ]
    return [*choices, {"name": "Remove", "key": "0", "label": 0}]
