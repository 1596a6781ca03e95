"""Batches at scale: python -m benchmarks.cohort discovery | throughput | resume | tables"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import cacscore
from cacscore.cohort.discovery import discover
from cacscore.cohort.entries import SCANS_FOLDER, Index
from cacscore.cohort.tables import write_tables
from cacscore.job import Job
from cacscore.outcomes import Outcome, write_outcome
from tests.support.data import SHARED, small_scan
from tests.support.dicom import save, slices_of


def make_cohort(root, count):
    """The labelled scans over and over, with one in ten unsuitable or cut short."""
    good, bad = sorted(SHARED.glob("scans/*/ct.nii.gz")), sorted(SHARED.glob("unsuitable/*"))
    root.mkdir()
    for number in range(count):
        path = root / f"{number:04}.nii.gz"
        if number % 20 == 7:
            path.write_bytes(good[0].read_bytes()[: 1000 * number])
        else:
            path.symlink_to(
                (bad[number // 20 % 4] if number % 20 == 17 else good[number % 44]).resolve()
            )
    return root


def run(root, out, workers, kill_at=None):
    """The seconds, and twice a second the scans done and the megabytes of all processes."""
    command = [sys.executable, "-m", "cacscore", "batch", root, "-o", out, "--outputs", "json,mask"]
    process = psutil.Popen([*command, "--workers", str(workers)], stderr=subprocess.DEVNULL)
    started, samples = time.monotonic(), []
    while process.poll() is None:
        done = len(list(out.glob("scans/*/.outcome.json")))
        with suppress(psutil.NoSuchProcess):
            megabytes = (
                sum(each.memory_info().rss for each in (process, *process.children(True))) / 2**20
            )
            samples.append((done, megabytes))
        if kill_at and done >= kill_at:
            process.kill()
        time.sleep(0.5)
    return time.monotonic() - started, samples


def resume(folder):
    root = make_cohort(folder / "in", 500)
    seconds, samples = run(root, folder / "unbroken", 2)
    print(f"500 scans on 2 workers: {seconds:.0f} s")
    for start in range(0, 500, 100):
        peak = max(megabytes for done, megabytes in samples if start <= done < start + 100)
        print(f"scans {start} to {start + 100}: peak {peak:.0f} MB")
    for kill_at in (100, 250, 400, None):
        run(root, folder / "broken", 2, kill_at)
    for name in ("scores.csv", "lesions.csv"):
        unbroken, broken = ((folder / each / name).read_bytes() for each in ("unbroken", "broken"))
        print(f"{name} after three kills: {'identical' if broken == unbroken else 'DIFFERENT'}")


def throughput(folder):
    root = make_cohort(folder / "in", 60)
    for workers in (1, 2):
        seconds, _ = run(root, folder / str(workers), workers)
        print(f"mixed NIfTI, {workers} worker(s): {60 * 3600 / seconds:.0f} scans an hour")


def tables(folder):
    """What saving one review costs in a large batch."""
    first = folder / SCANS_FOLDER / "0"
    cacscore.score(SHARED / "dicom" / "siemens-chest", first, outputs="json")
    write_outcome(first, Outcome(status="scored"), "")
    for number in range(1, 5000):
        shutil.copytree(first, first.with_name(str(number)))
    for count in (500, 5000):
        index = Index(scans=[(str(n), str(n)) for n in range(count)], parquet=False)
        started = time.perf_counter()
        write_tables(folder, index)
        print(f"tables of {count} scans: {time.perf_counter() - started:.1f} s")


def discovery(folder):
    originals = sorted(
        save(slices_of(small_scan((40, 8, 8)), StudyInstanceUID=None), folder / "one").iterdir()
    )
    for count in (100, 1000):
        for study in range(count):
            (place := folder / str(count) / str(study)).mkdir(parents=True)
            for file in originals:
                os.link(file, place / file.name)
        started = time.perf_counter()
        found = discover(folder / str(count), Job(path=folder), folder / "out")
        print(f"{40 * count} files, {len(found)} studies: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {job.__name__: job for job in (discovery, throughput, resume, tables)}[sys.argv[1]](
            Path(scratch)
        )
