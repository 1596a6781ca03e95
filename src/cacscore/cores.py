"""How many threads to use."""

import os


def granted_cores() -> int:
    """Libraries count the machine's cores, though a scheduler may have granted only a few."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """For one scan, which gains little from more than eight."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() and int(stated) else min(granted_cores(), 8)
