"""Times whole processes beside the read floor: python -m benchmarks.speed [PATTERN]

The floor is a fresh Python that imports numpy and pydicom and decodes the same series.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 5
FLOOR = """
import sys, pathlib, numpy, pydicom
[pydicom.dcmread(path).pixel_array for path in pathlib.Path(sys.argv[1]).iterdir()]
"""
# In a process of its own, because a child's peak memory starts from its parent's.
MAKE_CHEST = """
import sys, pathlib
from tests.support import data, dicom, hearts
scan = data.read(data.SHARED / "dicom" / "siemens-chest")
scan = hearts.cropped(scan, [slice(75), slice(None), slice(None)])
thin = hearts.in_thin_slices(scan, int(sys.argv[2]) // 75)
dicom.save(dicom.slices_of(thin), pathlib.Path(sys.argv[1]))
"""
CACSCORE = [sys.executable, "-m", "cacscore"]
DICOM = Path(os.environ.get("CACSCORE_TEST_DATA", "../shared")) / "dicom"


def measure(*command):
    """The median seconds and peak megabytes of a process, after one run to warm the caches."""
    runs = []
    for _ in range(RUNS + 1):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        runs.append((time.perf_counter() - started, usage.ru_maxrss / 1024))
    return [statistics.median(column) for column in zip(*runs[1:], strict=True)]


def jobs(folder):
    """A name, the series that sets its floor, and the arguments."""
    gated, out = DICOM / "philips-gated", ["-o", folder / "out", "--outputs", "json,mask"]
    yield "--help", gated, ["--help"]
    yield "gated", gated, ["score", gated, *out]
    yield "gated, with the report", gated, ["score", gated, *out, "--outputs", "json,mask,report"]
    yield "gated, with PDF and DICOM", gated, ["score", gated, *out, "--outputs", "json,pdf,dicom"]
    for method in ("kurkure", "shahzad"):
        yield f"gated, {method}", gated, ["score", gated, *out, "--method", method]
    yield "chest, JPEG-LS", DICOM / "siemens-chest", ["score", DICOM / "siemens-chest", *out]
    for count in (300, 600, 1200):
        yield f"chest of {count} slices", folder / str(count), ["score", folder / str(count), *out]


def main(pattern=""):
    print("| Job | Seconds | Floor | Times the floor | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, series, arguments in jobs(Path(folder)):
            if pattern not in name:
                continue
            if not series.exists():
                subprocess.run([sys.executable, "-c", MAKE_CHEST, series, series.name], check=True)
            shutil.rmtree(Path(folder) / "out", ignore_errors=True)
            floor_s, _ = measure(sys.executable, "-c", FLOOR, series)
            seconds, megabytes = measure(*CACSCORE, *arguments)
            print(
                f"| {name} | {seconds:.2f} | {floor_s:.2f} |",
                f"{seconds / floor_s:.1f} | {megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
