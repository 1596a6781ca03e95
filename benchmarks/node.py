"""Times the node from the first image sent to its finished objects: python -m benchmarks.node"""

import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import data, dicom, hearts
from tests.support.programs import program, serving, wait_for

QUIET_S = 1


def main():
    gated = data.read(data.SHARED / "dicom" / "philips-gated")
    scans = {"gated, the first": gated, "gated": gated, "thin": hearts.in_thin_slices(gated, 8)}
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "node"
        with serving("node", "-o", out, "--port", 0, "--quiet", QUIET_S) as (_, port):
            for count, (name, scan) in enumerate(scans.items(), start=1):
                series = dicom.save(dicom.slices_of(scan, PatientID=name), Path(scratch) / name)
                started = time.monotonic()
                send = [program("storescu"), "127.0.0.1", port, *series.iterdir()]
                subprocess.run(send, check=True, env={"TCP_NODELAY": "1"})
                sent = time.monotonic()
                wait_for(lambda count=count: len(list(out.glob("*/*/result.json"))) == count)
                print(
                    f"{name}, {len(scan.hu)} slices: received in {sent - started:.1f} s,",
                    f"scored in {time.monotonic() - sent - QUIET_S:.1f} s",
                )


if __name__ == "__main__":
    main()
