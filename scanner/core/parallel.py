"""How work is spread: threads for the networks, which release the GIL, and processes for pyBigWig, which does not."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
State = TypeVar("State")


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` and Slurm restrict."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`, on several threads, never more than a few items ahead of the consumer."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Workers(Generic[State]):
    """Runs functions of one state, from any thread: in worker processes, or with none, here and one at a time."""

    def __init__(self, state: State, processes: int, if_killed: Exception) -> None:
        self._state, self._lock, self._pool = state, threading.Lock(), None
        self._if_killed = if_killed
        if processes:
            from multiprocessing import resource_tracker

            from loky import ProcessPoolExecutor

            # Started with the first worker instead, it would clear the signal mask that `call` sets.
            resource_tracker.ensure_running()
            # glibc would otherwise hand each large array back to the system, and fault it in again for the next.
            env = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "MALLOC_TOP_PAD_": str(32 << 20)}
            self._pool = ProcessPoolExecutor(processes, initializer=_adopt, initargs=(state, os.getpid()), env=env)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._pool is None:
            with self._lock:
                return function(self._state, *arguments)
        # Workers start at a submission and inherit this mask, so Ctrl-C reaches only the parent, even as they load.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            result: Result = self._pool.submit(_call, function, *arguments).result()
        except BrokenExecutor:
            raise self._if_killed from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return result

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


_state: Any = None


def _adopt(state: Any, parent: int) -> None:
    global _state
    _state = state
    # Whatever goes wrong here reaches the user as the parent's one line.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    return function(_state, *arguments)
