"""Scores scans in a process of its own, so that one that crashes or hangs harms no other.

The process lives on from scan to scan, and so loads its libraries and models once.
"""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import traceback
from pathlib import Path
from typing import IO

import msgspec

from cacscore.errors import RefusedError, UsageError, printable
from cacscore.job import Job, decode_job, encode_job
from cacscore.outcomes import Outcome

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# glibc would hand each scan's arrays back to the system, and fault them in again for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Scorer:
    """For one thread at a time."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def score(self, job: Job, out: Path, timeout_s: float) -> Outcome:
        if self._process is None or self._process.poll() is not None:
            self._start()
        assert self._process
        assert self._process.stdin
        with contextlib.suppress(OSError):  # The reply says that it died.
            self._process.stdin.write(encode_job(job) + b"\n" + bytes(out).hex().encode() + b"\n")
            self._process.stdin.flush()
        try:
            reply = self._replies.get(timeout=timeout_s)
        except queue.Empty:
            self.close()
            return Outcome(status="failed", reason=f"It was stopped after {timeout_s:g} seconds.")
        if not reply:
            return Outcome(
                status="failed", reason=f"The process that scored it died (status {self.close()})."
            )
        return msgspec.json.decode(reply, type=Outcome)

    def close(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        with contextlib.suppress(OSError):
            assert process.stdin
            process.stdin.close()
        return process.wait()

    def _start(self) -> None:
        self.close()
        self._process = subprocess.Popen(
            # -P keeps the working folder, which may be anyone's data, off the import path.
            [sys.executable, "-P", "-m", "cacscore.isolation"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_KEEP_MEMORY | os.environ | dict.fromkeys(_THREAD_VARIABLES, str(self._threads)),
            # Ctrl-C is for the parent, whose end ends this one.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._replies = queue.SimpleQueue()
        threading.Thread(
            target=_forward_lines, args=(self._process.stdout, self._replies), daemon=True
        ).start()


def _forward_lines(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    """Ends with an empty line. A thread does it, because Windows cannot wait on a pipe."""
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Whatever a library prints must not pass for a reply.
    pipe = os.fdopen(os.dup(0), "rb")
    # On Windows, loading SciPy's BLAS hangs while a thread waits on standard input.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        _forward_lines(pipe, requests)
        os._exit(0)  # The parent is gone, and a resumed run may be about to write this folder.

    threading.Thread(target=listen, daemon=True).start()
    from cacscore.pipeline import run_into

    while (job := requests.get()) and (out := requests.get()):
        try:
            run_into(decode_job(job), Path(os.fsdecode(bytes.fromhex(out.decode()))))
            outcome = Outcome(status="scored")
        except RefusedError as error:
            outcome = Outcome.refused(error)
        except UsageError as error:
            outcome = Outcome(status="failed", reason=printable(str(error)))
        except Exception as error:
            traceback.print_exc()
            outcome = Outcome(
                status="failed",
                reason=printable(f"A fault in cacscore: {error!r}"),
                nameless_reason=f"A fault in cacscore: {type(error).__name__}",
            )
        replies.write(msgspec.json.encode(outcome) + b"\n")


if __name__ == "__main__":
    _serve()
