"""Makes a series to time: python -m benchmarks.inputs NAME FOLDER

It runs as a process of its own, because a child's peak memory starts from its parent's.
"""

import shutil
import sys
from pathlib import Path

from tests.support import data, dicom, hearts


def make(name, folder):
    if name.isdecimal():
        scan = data.read(data.SHARED / "dicom" / "siemens-chest")
        scan = hearts.cropped(scan, [slice(75), slice(None), slice(None)])
        scan = hearts.in_thin_slices(scan, int(name) // 75)
    else:
        scan = data.read(data.SHARED / "scans" / name / "ct.nii.gz")
    dicom.save(dicom.slices_of(scan), folder)
    if not name.isdecimal():
        shutil.make_archive(str(folder), "zip", folder)


if __name__ == "__main__":
    make(sys.argv[1], Path(sys.argv[2]))
