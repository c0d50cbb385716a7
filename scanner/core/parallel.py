"""Spread work over threads. ONNX Runtime, NumPy and the decompressor all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


def usable_cores() -> int:
    """Count the cores that this process may use, under CPU affinity, a cgroup quota and a Slurm allocation."""
    from loky.backend.context import cpu_count

    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(min(cpu_count(), int(allocated)) if allocated.isdecimal() else cpu_count(), 1)


def ordered_map(work: Callable[[Item], Output], items: Iterable[Item], threads: int) -> Iterator[Output]:
    """Like `map`, on several threads, never more than a few items ahead of the consumer."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
