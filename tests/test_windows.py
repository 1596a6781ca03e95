"""What Windows does differently, imitated."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

import cacscore
from cacscore.cli.app import main
from cacscore.cohort.entries import batches_above
from cacscore.cohort.tables import refreshing_tables
from cacscore.readers.folders import walk
from tests.support.data import refused, small_scan
from tests.support.dicom import save, slices_of


def hold_open(monkeypatch, held):
    """No file that is open can be renamed or replaced."""
    for name in ("rename", "replace"):

        def move(source, target, real=getattr(os, name)):  # noqa: B008
            if held in (Path(source), Path(target)):
                raise PermissionError(13, "Sharing violation")
            real(source, target)

        monkeypatch.setattr(os, name, move)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_open_output_is_named_and_the_earlier_result_stays(tmp_path, heart_file, monkeypatch):
    cacscore.score(heart_file, tmp_path)
    before = contents(tmp_path)
    hold_open(monkeypatch, tmp_path / "report.html")
    with pytest.raises(cacscore.UsageError, match=r"report\.html"):
        cacscore.score(heart_file, tmp_path, age=60)
    assert contents(tmp_path) == before


def test_an_open_table_stops_a_save_and_a_run_before_they_begin(tmp_path, heart_file, monkeypatch):
    table = cacscore.batch(heart_file.parent, tmp_path, workers=1, outputs="json")
    before = contents(tmp_path)
    hold_open(monkeypatch, tmp_path / "lesions.csv")
    with (
        pytest.raises(cacscore.UsageError, match=r"lesions\.csv"),
        refreshing_tables(batches_above(tmp_path / table.folder[0])),
    ):
        pytest.fail("The save began")
    with pytest.raises(cacscore.UsageError, match=r"lesions\.csv"):
        cacscore.batch(heart_file.parent, tmp_path, workers=1, outputs="json")
    assert contents(tmp_path) == before


def test_a_slice_whose_path_is_too_long_is_not_passed_over(tmp_path, monkeypatch):
    *others, last = slices_of(small_scan())
    save([last], save(others, tmp_path), "x" * 250 + "{}")

    def unless_long(real):
        def call(path, *arguments, **options):
            if len(str(path)) > 259:
                raise FileNotFoundError(2, "No such file", str(path))
            return real(path, *arguments, **options)

        return call

    monkeypatch.setattr(os, "stat", unless_long(os.stat))
    monkeypatch.setattr(Path, "open", unless_long(Path.open))
    assert len(next(walk(tmp_path)).files) == len(others) + 1
    with refused("not-found", "so long a path"):
        cacscore.score(tmp_path)


def test_brackets_in_a_path_are_no_pattern(tmp_path, monkeypatch, capsys):
    for name in ("scan[1]", "scan1"):
        save(slices_of(small_scan(), SeriesDescription=name), tmp_path / name)
    monkeypatch.setattr(click.core, "os", type("os", (), vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["cacscore", "inspect", str(tmp_path / "scan[1]")])
    with pytest.raises(SystemExit):
        main()
    assert "scan[1]" in capsys.readouterr().out


def test_letters_that_a_pipe_cannot_take_are_escaped(tmp_path):
    header = {"SpecificCharacterSet": "ISO_IR 192", "SeriesDescription": "Wapń"}
    save(slices_of(small_scan(), **header), tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "cacscore", "inspect", tmp_path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (done.returncode, rb"Wap\u0144" in done.stdout) == (0, True)
