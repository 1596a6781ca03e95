import errno
import os

import pytest

import cacscore
from cacscore.errors import RefusedError
from cacscore.presence import exists, is_file, is_folder
from cacscore.review.record import read_record


def fail_below(folder, code, monkeypatch):
    def stat(path, real=os.stat, **options):  # To root, nothing is really closed.
        if str(path).startswith(f"{folder}{os.sep}"):
            raise OSError(code, os.strerror(code), path)
        return real(path, **options)

    monkeypatch.setattr(os, "stat", stat)


def test_what_cannot_be_there_is_absent(tmp_path):
    (file := tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    assert [(is_file(each), is_folder(each)) for each in (file, tmp_path)] == [(1, 0), (0, 1)]
    for name in ("other", "file/below", "loop", "long" * 100, "nu\0ll"):
        assert not exists(tmp_path / name)


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO, errno.ESTALE])
def test_a_review_out_of_reach_does_not_pass_for_none(code, tmp_path, monkeypatch):
    fail_below(tmp_path, code, monkeypatch)
    with pytest.raises(OSError, match=os.strerror(code)):
        read_record(tmp_path)


def test_a_scan_in_a_closed_folder_is_not_called_missing(tmp_path, monkeypatch):
    fail_below(tmp_path, errno.EACCES, monkeypatch)
    with pytest.raises(RefusedError, match="has no permission to be read"):
        cacscore.score(tmp_path / "scan.nii")
