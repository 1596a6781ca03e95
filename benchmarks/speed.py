"""Times the product beside the read floor: python -m benchmarks.speed [PATTERN]

The floor is a fresh Python that imports numpy and pydicom and decodes the same series. The two
take turns, so that a busy moment slows both.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS, BATCH_SCANS = 5, 200
FLOOR = """
import sys, pathlib, numpy, pydicom
[pydicom.dcmread(path).pixel_array for path in pathlib.Path(sys.argv[1]).iterdir()]
"""
WARM = """
import sys, timeit, statistics, cacscore
times = timeit.repeat(lambda: cacscore.score(sys.argv[1]), "gc.enable()", number=1, repeat=8)
print(statistics.median(times[3:]))
"""
SHARED = Path(os.environ.get("CACSCORE_TEST_DATA", "../shared")).resolve()


def run(*arguments):
    """The seconds, peak megabytes and output of one Python process."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(printed.decode())
    return time.perf_counter() - started, usage.ru_maxrss / 1024, printed


def whole(*arguments, scans=1):
    def measure():
        seconds, megabytes, _ = run("-m", "cacscore", *arguments)
        return seconds / scans, megabytes

    return measure


def warm(series):
    def measure():
        _, megabytes, printed = run("-c", WARM, series)
        return float(printed), megabytes

    return measure


def jobs(folder):
    """A name, the series that sets its floor, how often to run it, and how."""
    gated, chest = SHARED / "dicom" / "philips-gated", SHARED / "dicom" / "siemens-chest"
    other, data, out = folder / "gated-06", SHARED / "scans", folder / "out"
    (folder / "list.csv").write_text("path\n" + f"{gated}\n" * BATCH_SCANS)

    def score(path, outputs="json,mask", *options):
        return whole("score", path, "-o", out, "--outputs", outputs, *options)

    yield "`--help`", gated, RUNS, whole("--help")
    yield "Gated", gated, RUNS, score(gated)
    yield "Gated, with the report", gated, RUNS, score(gated, "json,mask,report")
    yield "Gated, `cacscore.score` in a warm process", gated, 2, warm(gated)
    batch = ["batch", folder / "list.csv", "-o", out, "--outputs", "json,mask"]
    yield "Gated, each scan of a `batch`", gated, 1, whole(*batch, scans=BATCH_SCANS)
    yield "Gated, with PDF", gated, 3, score(gated, "json,pdf")
    yield "Gated, with DICOM", gated, 3, score(gated, "json,dicom")
    for method in ("kurkure", "shahzad"):
        yield f"Gated, {method.title()}", gated, 3, score(gated, "json,mask", "--method", method)
    yield "Another gated scan", other, 3, score(other)
    yield "The same as a zip", other, 3, score(other.with_suffix(".zip"))
    yield "The same as NIfTI", other, 3, score(data / other.name / "ct.nii.gz")
    yield "Chest of 90 slices, JPEG-LS", chest, 3, score(chest)
    for count in (300, 600, 1200):
        yield f"Chest of {count} slices", folder / str(count), 3, score(folder / str(count))
    yield "Chest of 600 slices, with DICOM", folder / "600", 2, score(folder / "600", "json,dicom")
    yield "Each scan of `evaluate`", gated, 1, whole("evaluate", data, "-o", out, scans=10)


def main(pattern=""):
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)  # As an install does.
    print("| Job | Seconds | Floor | Times the floor | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, series, count, measure in jobs(Path(folder)):
            if pattern not in name:
                continue
            if not series.exists():
                run("-m", "benchmarks.inputs", series.name, series)
            runs = []
            for _ in range(count):
                shutil.rmtree(Path(folder) / "out", ignore_errors=True)
                floor_s = statistics.median(
                    run("-c", FLOOR, series)[0] for _ in range(RUNS // count)
                )
                runs.append((floor_s, *measure()))
            floor_s, seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
            print(
                f"| {name} | {seconds:.2f} | {floor_s:.2f} |",
                f"{seconds / floor_s:.2f} | {megabytes:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
