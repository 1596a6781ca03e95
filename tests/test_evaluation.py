"""Each statistic against a library or a worked example, and the command as a whole."""

import json
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from cacscore.cli.app import app
from cacscore.evaluation import statistics
from cacscore.evaluation.comparison import Overlap, overlap
from cacscore.evaluation.figures import _left_dominance
from cacscore.model_files import MODELS
from cacscore.writers.outputs import MASK_NAME
from tests.support.data import as_scan, cli, refused, save_array, save_scan

RNG = np.random.default_rng(0)


def test_icc_on_the_example_of_shrout_and_fleiss():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert statistics.intraclass_correlation(np.array(ratings, float)) == pytest.approx(
        0.29, abs=0.005
    )


def test_pearson_and_bland_altman():
    first, second = [10, 20, 30, 40], [11, 23, 31, 43]
    found = statistics.agreement(first, second)
    assert found.pearson == pytest.approx(stats.pearsonr(first, second).statistic)
    assert found.bias == 2
    assert found.limits == pytest.approx((2 - 1.96 * (4 / 3) ** 0.5, 2 + 1.96 * (4 / 3) ** 0.5))
    undefined = statistics.agreement([0, 0], [0, 0])
    assert (undefined.pearson, undefined.icc) == (None, None)


def test_wilcoxon_on_a_worked_example():
    # The negative ranks sum to 2, against a mean of 10.5 and a variance of 22.75.
    found = statistics.signed_rank([0] * 7, [1, -2, 3, 4, 5, 6, 0])
    assert found.z == pytest.approx(8.5 / 22.75**0.5)
    assert statistics.signed_rank([1, 2], [1, 2]) is None


def test_weighted_kappa_equals_scikit_learn():
    first = RNG.choice(list("abd"), 60)
    second = np.where(RNG.random(60) < 0.6, first, RNG.choice(list("abcd"), 60))
    found = statistics.category_agreement(list(zip(first, second, strict=True)), tuple("abcd"))
    assert found.weighted_kappa == pytest.approx(
        cohen_kappa_score(first, second, labels=list("abcd"), weights="linear")
    )


def test_the_bootstrap_equals_scipy_and_draws_whole_patients():
    values = RNG.normal(size=60)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    found = statistics.bootstrap(
        [[value] * 5 for value in values], lambda scans: {"mean": np.mean(scans)}, 0
    )
    assert found["mean"] == pytest.approx(tuple(expected), abs=0.03)


def test_overlap_on_a_worked_example():
    reference = np.array([[[2, 2, 2, 0, 4, 4, 0, 3, 0, 0, 0, 1, 2]]], np.uint8)
    found = np.array([[[0, 2, 3, 3, 0, 0, 0, 10, 0, 4, 0, 11, 11]]], np.uint8)
    assert overlap(reference, found, 2) == Overlap(
        reference_lesions=4, lesions_found=3, own_lesions=4, false_positives=1,
        reference_mm3=16, found_mm3=14, shared_mm3=10, named_mm3=8, same_vessel_mm3=6,
    )  # fmt: skip


def test_a_folder_of_masks_with_a_second_reader(tmp_path):
    """Each scan has blocks of 12 mm3 in the LAD, RCA and aorta, and one of noise."""
    hu = np.full((3, 20, 40), -50)
    for block in range(4):
        hu[1, 4:8, 10 * block : 10 * block + 4] = 250
    scan = as_scan(hu)

    def mask(*labels):
        return (np.repeat(labels, 10) * (hu > 0)).astype(np.uint8)

    for folder in ("data/a", "data/b", "data/<c>", "found", "second"):
        (tmp_path / folder).mkdir(parents=True)
    for name, found in {"a": (2, 4, 0, 0), "b": (2, 0, 4, 0), "<c>": None}.items():
        save_scan(scan, tmp_path / "data" / name / "ct.nii.gz")
        save_array(mask(2, 4, 5, 0), scan.grid, tmp_path / "data" / name / "calcium.nii.gz")
        save_array(mask(2, 0, 0, 0), scan.grid, tmp_path / "second" / f"{name}.nii")
        if found:
            save_array(mask(*found), scan.grid, tmp_path / "found" / f"{name}.nii")
    (tmp_path / "data" / "index.csv").write_text("case,age,sex\na,50,M\nb,50,F\n<c>,,\n")
    done = cli(
        "evaluate",
        "data",
        "--masks",
        "found",
        "--second-reader",
        "second",
        "--mask-labels",
        "cacscore",
        "-o",
        "out",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    measured = json.loads((tmp_path / "out" / "evaluation.json").read_text())
    overall = measured["overall"]
    assert (overall["scans"], overall["refused"]) == (3, 1)
    assert overall["detection"] == pytest.approx(
        {
            "lesion_sensitivity": 3 / 6,
            "false_positives_per_scan": 1 / 2,
            "errors_per_scan": 4 / 3,
            "volume_f1": 2 * 3 / (6 + 4),
            "vessel_agreement": 1,
            "candidate_sensitivity": 3 / 6,
            "candidate_specificity": 5 / 6,
            "candidate_accuracy": 8 / 12,
            "false_candidates_per_scan": 1 / 2,
        }
    )
    assert overall["errors_by_category"]["RCA"] == pytest.approx(
        {"candidates": 3, "errors": 2, "e1": 2 / 4, "e2": 2 / 3}
    )
    assert overall["orcascore"]["RCA"]["lesion_ppv"] == 1 / 2
    assert overall["readers"]["reference and second_reader"]["agatston"]["agreement"][
        "bias"
    ] == pytest.approx(-8)
    assert np.diag(overall["hoff"]["counts"]).tolist() == [0, 0, 0, 1, 1, 0]
    assert measured["subgroups"]["sex"]["male"]["detection"]["volume_f1"] == 1
    page = (tmp_path / "out" / "evaluation.html").read_text()
    assert "&lt;c&gt;" in page
    assert page.count("data:image/svg") == 4


def test_the_left_dominance_estimate_on_shahzads_own_figures():
    """The paper has 26 lesions of 687.7 mm3 in 100 subjects, and cuts 3.38 and 6.877 short."""
    subjects = [SimpleNamespace(crux_lesions_mm3=(687.7 / 26,) * (n < 26)) for n in range(100)]
    found = _left_dominance(subjects)
    assert found["expected_mislabelled_lesions"] == pytest.approx(3.38)
    assert found["lesions_per_affected_scan"] == pytest.approx(0.26)
    assert found["volume_per_affected_scan_mm3"] == pytest.approx(6.877)


@pytest.fixture
def labelled(tmp_path, heart_scan):
    """Writes the synthetic heart and its coronary labels, each turned into the given value."""

    def write(scan_name, mask_name, values):
        scan, truth = heart_scan
        for name in (scan_name, mask_name):
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        save_scan(scan, tmp_path / "data" / scan_name)
        table = np.pad(np.uint8(values), (1, 7))
        save_array(table[truth.values], scan.grid, tmp_path / "data" / mask_name)

    return write


def evaluated(folder, *options):
    done = cli("evaluate", folder / "data", "-o", folder / "out", *options)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "out" / "evaluation.json").read_text())["overall"]


def test_an_evaluation_names_its_model(tmp_path, labelled):
    labelled("a/ct.nii.gz", "a/calcium.nii.gz", (1, 2, 3, 4))
    model = MODELS / "kurkure.safetensors"
    evaluated(tmp_path, "--method", "kurkure", "--model", model)
    for name in ("evaluation.json", "evaluation.html"):
        assert sha256(model.read_bytes()).hexdigest()[:12] in (tmp_path / "out" / name).read_text()
    assert cli("evaluate", tmp_path / "data", "--masks", tmp_path, "--model", model).returncode == 2


def test_stated_labels_hold_in_our_layout_too(tmp_path, labelled):
    labelled("a/ct.nii.gz", "a/calcium.nii.gz", (1, 1, 2, 3))
    assert evaluated(tmp_path, "--mask-labels", "orcascore")["detection"]["vessel_agreement"] > 0.95


def test_our_masks_against_a_binary_reference_have_no_figures_by_artery(
    tmp_path, labelled, heart_file
):
    labelled("images/a.nii", "masks/a.nii", (1, 1, 1, 1))
    assert cli("score", heart_file, "-o", tmp_path / "ours" / "a").returncode == 0
    figures = evaluated(tmp_path, "--mask-labels", "binary", "--masks", tmp_path / "ours")
    assert figures["orcascore"]["total"]["volume_f1"] > 0.95
    assert set(figures["orcascore"]["RCA"].values()) == {None}


def test_two_masks_for_one_case_are_refused(tmp_path, labelled):
    for folder in ("masks", "labels"):
        labelled("images/a.nii", f"{folder}/a.nii", (1, 1, 1, 1))
    done = cli("evaluate", tmp_path / "data", "--mask-labels", "binary")
    assert (done.returncode, "are of one case" in done.stderr) == (3, True)


@pytest.fixture
def blocks(tmp_path, monkeypatch):
    """Tiny scans `a` and `b` with three blocks of calcium, and masks that give each a value."""
    hu = np.full((3, 20, 30), -50)
    for block in range(3):
        hu[1, 4:8, 10 * block : 10 * block + 4] = 250
    scan = as_scan(hu)
    monkeypatch.chdir(tmp_path)

    def write(folder, values, names="ab"):
        for name in names:
            (own := tmp_path / folder / name).mkdir(parents=True)
            save_scan(scan, own / "ct.nii.gz")
            save_array(np.uint8(np.repeat(values, 10) * (hu > 0)), scan.grid, own / MASK_NAME)

    return write


def run(options):
    """Evaluates `data` against the masks in `found`, and gives the JSON and what was printed."""
    arguments = f"evaluate data --masks found -o out {options}"
    with patch("cacscore.evaluation.page._plot", return_value=b""):  # Plots are slow.
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return json.loads(Path("out/evaluation.json").read_text()), done.output


def test_labels_for_other_masks_never_misread_the_reference(blocks):
    blocks("data", (1, 2, 3))
    blocks("found", (1, 2, 3))
    blocks("second", (1, 1, 1))
    with refused("bad-dataset", "--reference-labels orcascore or"):
        run("--mask-labels orcascore")
    measured, _ = run(
        "--mask-labels orcascore --reference-labels orcascore "
        "--second-reader second --second-reader-labels binary"
    )
    assert measured["overall"]["detection"]["vessel_agreement"] == 1
    assert list(measured["cases"][0]["second_reader"]) == ["total"]


def test_a_reference_that_only_our_labels_fit_needs_no_more_options(blocks):
    blocks("data", (2, 3, 4))
    blocks("found", (1, 2, 3))
    assert run("--mask-labels orcascore")[0]["overall"]["detection"]["vessel_agreement"] == 1


@pytest.mark.parametrize("values", [(1, 1, 1), (1, 2, 3)])
@pytest.mark.parametrize("command", ["evaluate", "stress", "train -o a.onnx", "kurkure-study"])
def test_other_values_in_our_layout_do_not_pass_for_the_left_main(blocks, command, values):
    blocks("data", values)
    with refused("bad-dataset", "left main.*--mask-labels"):
        CliRunner().invoke(app, f"{command} data", catch_exceptions=False)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate data --masks found --reference-labels 1=LM_LAD --mask-labels orcascore",
        "evaluate data --masks found --reference-labels orcascore --mask-labels 1=LM_LAD",
        "stress data --mask-labels 1=LM_LAD",
        "train data --mask-labels 1=LM_LAD --method kurkure -o model",
    ],
)
def test_an_artery_that_was_not_labelled_is_not_taken_for_clean(blocks, command):
    blocks("data", (1, 0, 0))
    blocks("found", (1, 0, 0))
    with refused("bad-dataset", "do not cover the LCX and RCA"):
        CliRunner().invoke(app, command, catch_exceptions=False)


def test_cases_that_the_second_reader_lacks_are_named(blocks):
    for folder, names in {"data": "ab", "found": "ab", "some": "a", "none": "x"}.items():
        blocks(folder, (2, 3, 4), names)
    assert "has no mask of b." in run("--mask-labels cacscore --second-reader some")[1]
    with refused("bad-dataset", "it has x, but not a"):
        run("--mask-labels cacscore --second-reader none")


def test_subgroups_follow_the_index(blocks):
    blocks("data", (2, 3, 4))
    blocks("found", (2, 3, 4))
    Path("data/index.csv").write_text("case,gated,Scanner Model\na,0,X\nb,1,Y\n")
    measured, _ = run("--mask-labels cacscore --by 'Scanner Model' --by protocol")
    assert {column: list(own) for column, own in measured["subgroups"].items()} == {
        "scanner_model": ["x", "y"],
        "protocol": ["non-standard", "unknown"],
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("evaluate data", "evaluation.json"),
        ("evaluate data", "evaluation.html"),
        ("stress data", "stress.json"),
        ("compare data/a data/b", "comparison.json"),
    ],
)
def test_a_users_file_is_not_replaced(blocks, command, name):
    blocks("data", (2, 3, 4))
    Path(name).write_text("Mine")
    error = CliRunner().invoke(app, f"{command} -o .").exception
    assert f"{name} was not written by cacscore" in str(error)
    assert Path(name).read_text() == "Mine"


def test_an_earlier_evaluation_is_replaced(blocks):
    blocks("data", (2, 3, 4))
    blocks("found", (2, 3, 4))
    run("--mask-labels cacscore")
    assert run("--mask-labels cacscore --only a")[0]["overall"]["scans"] == 1
