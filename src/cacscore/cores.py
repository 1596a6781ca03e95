"""How many threads to use."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import cast

from threadpoolctl import ThreadpoolController


def granted_cores() -> int:
    """Libraries count the machine's cores, though a scheduler may have granted only a few."""
    return os.process_cpu_count() or 1


def usable_cores() -> int:
    """For one scan, which gains little from more than eight."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() and int(stated) else min(granted_cores(), 8)


def in_parallel[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The results in order. It gains only where the work releases the GIL."""
    if usable_cores() == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(usable_cores()) as pool:
        yield from pool.map(work, items)


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small, and idle BLAS threads spin on the cores that the network needs."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1, user_api="blas"))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
