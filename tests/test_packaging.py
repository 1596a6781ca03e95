"""What users install holds all it needs, and works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.data import ROOT


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_scores_a_scan(tmp_path, heart_file, heart_result, source):
    if source == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("This is not a git checkout")
        requirement = f"git+{ROOT.as_uri()}"
    else:
        run(
            sys.executable,
            "-m",
            "pip",
            "wheel",
            "--no-deps",
            "--no-build-isolation",
            "-w",
            tmp_path,
            ROOT,
        )
        (requirement,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        requirement,
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert run(
        sys.executable, "-c", "import cacscore; print(cacscore.__file__)", **options
    ).startswith(str(site))
    run(sys.executable, site / "bin" / "cacscore", "score", heart_file, "-o", "out", **options)
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert result["total"]["agatston"] == pytest.approx(heart_result.total.agatston, rel=0.05)
    assert {"py.typed", "result.schema.json"} <= {
        path.name for path in (site / "cacscore").iterdir()
    }


@pytest.mark.skipif(not shutil.which("strace"), reason="Needs strace")
def test_a_run_opens_no_network_socket_and_leaves_nothing_at_home(tmp_path, heart_file):
    (home := tmp_path / "home").mkdir()
    trace = ["strace", "-f", "-e", "trace=socket,execve", "-o", tmp_path / "trace"]
    command = [sys.executable, "-m", "cacscore", "score", heart_file, "-o", tmp_path / "out"]
    run(*trace, *command, env={"HOME": str(home), "PATH": os.environ["PATH"]})
    calls = (tmp_path / "trace").read_text()
    assert "execve" in calls
    assert "AF_INET" not in calls
    assert not list(home.iterdir())
