"""How many threads to use."""

import os


def usable_cores() -> int:
    """Libraries count the machine's cores, though a scheduler may have granted only a few."""
    granted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() and int(stated) else min(granted or 1, 8)
