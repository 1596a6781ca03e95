"""Scores real scans with one file damaged: python -m benchmarks.corruption [COUNT]"""

import faulthandler
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cacscore
from tests.support.corruption import outcome
from tests.support.data import SHARED

SOURCES = [
    *[SHARED / "dicom" / "philips-gated"] * 2,
    SHARED / "dicom" / "siemens-chest",
    SHARED / "scans" / "chest-05" / "ct.nii.gz",
]
HANG_S = 60


def main(count):
    clean = {source: cacscore.score(source).total.agatston for source in set(SOURCES)}
    tally, slowest_s = Counter(), 0
    for seed in range(count):
        source, started = SOURCES[seed % len(SOURCES)], time.monotonic()
        faulthandler.dump_traceback_later(HANG_S, exit=True)
        with tempfile.TemporaryDirectory() as folder:
            found = outcome(source, seed, Path(folder) / "scan")
        slowest_s = max(slowest_s, time.monotonic() - started)
        if isinstance(found, cacscore.Cause):
            tally[f"refused: {found}"] += 1
        elif abs(found / clean[source] - 1) <= 0.005:
            tally["same score"] += 1
        else:
            tally["another score"] += 1
            print(f"seed {seed}: {found:.1f} in place of {clean[source]:.1f}", flush=True)
    print(
        *(f"{n:4} {kind}" for kind, n in tally.most_common()),
        f"slowest {slowest_s:.1f} s",
        sep="\n",
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
