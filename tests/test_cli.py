import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from pydicom import uid

from cacscore.cli.app import app
from tests.support.data import cli, small_scan
from tests.support.dicom import save, slices_of


def test_score_prints_a_table_and_writes_its_outputs(tmp_path, heart_scan, heart_result):
    folder = save(slices_of(heart_scan[0], PatientID="[red]7\x1b[2J", KVP=140), tmp_path / "scan")
    done = cli("score", folder, "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"Agatston score {heart_result.total.agatston:.1f} (estimate)")
    assert re.search(rf"RCA +{heart_result.vessels['RCA'].agatston:.1f} ", done.stdout)
    assert "[red]7" in done.stdout
    assert "\x1b" not in done.stdout
    assert (tmp_path / "out" / "calcium.nii.gz").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "not-found"),
        ("empty", "no-images"),
        ("a.txt", "no-images"),
        ("mr", "not-ct"),
        ("a.nii.gz", "corrupt"),
        ("a.mha", "corrupt"),
    ],
)
def test_bad_input_gets_one_line_and_status_3(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    for file in ("a.txt", "a.nii.gz", "a.mha"):
        (tmp_path / file).write_text("hello")
    save(slices_of(small_scan(), Modality="MR", SOPClassUID=uid.MRImageStorage), tmp_path / "mr")
    done = cli("score", tmp_path / name, "-o", tmp_path / "out")
    assert (done.returncode, done.stdout) == (3, "")
    assert re.fullmatch(rf"Refused \({cause}\): [^\n]+\n", done.stderr)
    assert not (tmp_path / "out" / "result.json").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--allow corrupt",
        "--connectivity 6",
        "--threshold nan",
        "--method magic",
        "--outputs gif",
        "--mask-labels binary",
    ],
)
def test_wrong_usage_gets_status_2(tmp_path, heart_file, options):
    done = cli("score", heart_file, "-o", tmp_path, *options.split())
    assert done.returncode == 2
    assert "Traceback" not in done.stderr


def test_demo_shows_found_beside_true(tmp_path):
    done = cli("demo", cwd=tmp_path)
    found, true = map(float, re.search(r"Total coronary +(\S+) +(\S+)", done.stdout).groups())
    assert found == pytest.approx(true, rel=0.05)
    assert true > 100


def test_inspect_lists_the_choices_best_first(tmp_path):
    save(slices_of(small_scan(), SeriesNumber=4, ContrastBolusAgent="yes"), tmp_path / "a")
    save(slices_of(small_scan(), SeriesNumber=5, SeriesDescription="CaSc"), tmp_path / "b")
    listing = cli("inspect", tmp_path).stdout
    assert re.findall(r"^Series (\d)", listing, re.MULTILINE) == ["5", "4"]
    assert "takes series 5" in listing


def modules_after(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_importing_loads_nothing_heavy():
    assert not modules_after("import cacscore, cacscore.cli.app") & {
        "numpy",
        "pydicom",
        "onnxruntime",
    }


def test_scoring_needs_no_training_code_and_turns_telemetry_off(heart_file):
    code = (
        "import os, cacscore; os.environ.pop('ORT_DISABLE_TELEMETRY');"
        f"cacscore.score({str(heart_file)!r}); assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    assert not modules_after(code) & {"torch", "cacscore.training"}


def test_ctrl_c_has_a_status_of_its_own(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cacscore.readers.inputs.open_input", interrupted)
    assert CliRunner().invoke(app, ["inspect", "scan"]).exit_code == 130


def test_the_quick_exit_of_score_lets_a_profiler_finish(tmp_path, heart_file):
    profile = ["-m", "cProfile", "-o", tmp_path / "profile", "-m", "cacscore"]
    subprocess.run([sys.executable, *profile, "score", heart_file, "-o", tmp_path], check=True)
    assert (tmp_path / "profile").stat().st_size
