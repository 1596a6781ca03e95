import json

import pytest

from cacscore.evaluation.comparison import Overlap
from cacscore.evaluation.stress.conditions import CONDITIONS
from cacscore.evaluation.stress.figures import pool_trials
from cacscore.evaluation.stress.trials import Trial, Verdict
from cacscore.writers.ownership import is_ours
from tests.support.data import cli


def trial(condition, *verdicts, refusal=None, **counts):
    return Trial(
        case="a",
        patient="a",
        condition=condition,
        refusal=refusal,
        noise_hu=None,
        real_lesions=counts.get("reference_lesions", 0),
        overlap=Overlap(**counts),
        verdicts=verdicts,
    )


def test_every_condition_runs_and_the_two_kinds_of_lesion_stay_apart(tmp_path, synthetic_data):
    done = cli("stress", synthetic_data, "--only", "case-0", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "stress.json").read_text())["conditions"]
    assert list(figures) == list(CONDITIONS)
    assert is_ours(tmp_path / "stress.json", "stress.json")
    # The synthetic body ends abruptly, which in thick slices looks like a wrong rescale.
    assert {name for name, each in figures.items() if each["refused"]} <= {"thick"}
    counts = {name: each["counts"] for name, each in figures.items()}
    assert counts["nodes"]["reference_mm3"] == pytest.approx(
        counts["unchanged"]["reference_mm3"], rel=0.02
    )
    assert 5 <= counts["tiny"]["reference_lesions"] <= 10
    assert 3 <= counts["tiny"]["reference_mm3"] / counts["tiny"]["reference_lesions"] <= 9
    assert counts["tiny"]["found_mm3"] < counts["unchanged"]["found_mm3"] / 2
    assert figures["unchanged"]["detection"]["volume_f1"] > 0.9


def test_an_unknown_condition_is_wrong_usage(synthetic_data):
    done = cli("stress", synthetic_data, "--conditions", "fog")
    assert (done.returncode, "noise-45" in done.stderr) == (2, True)


def test_marked_shares_count_possible_lesions_and_silent_misses():
    right = Verdict(counted=True, marked=False, true=True, confidence=0.99)
    figures = pool_trials(
        [
            trial(
                "unchanged",
                *[right] * 5,
                Verdict(counted=True, marked=True, true=False, confidence=0.6),
                Verdict(counted=False, marked=True, true=True, confidence=0.4),
                Verdict(counted=False, marked=True, true=False, confidence=0.3),
                Verdict(counted=False, marked=False, true=True),
            ),
            trial("tiny", Verdict(counted=True, marked=False, true=False)),
        ],
        "network",
        "hash",
        seed=0,
    )
    real, simulated = figures.marking["real"], figures.marking["simulated"]
    assert real.shares == {"lesions_marked": 3 / 8, "errors_marked": 2 / 3}
    assert simulated.shares == {"lesions_marked": 0, "errors_marked": 0}
    assert [(row["lesions"], row["share_true"]) for row in real.calibration] == [
        (2, 0.5),
        (1, 0),
        (5, 1),
    ]


def test_a_refusal_misses_its_lesions_and_is_no_zero():
    trials = [
        trial("sharp", refusal="no", reference_lesions=3),
        trial("sharp", refusal="no"),
        trial("sharp", reference_lesions=1, lesions_found=1, own_lesions=2, false_positives=1),
    ]
    figures = pool_trials(trials, "network", "hash", seed=0).conditions["sharp"]
    assert (figures.refused, figures.zero_scans, figures.scored_zero) == (2, 1, 0)
    assert figures.detection["lesion_sensitivity"] == 1 / 4
    assert figures.detection["false_positives_per_scan"] == 1
