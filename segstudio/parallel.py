"""Compiled kernels, and the thread pool that runs them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from typing import Any

from threadpoolctl import ThreadpoolController

from segstudio.progress import BEAT_SECONDS, Progress, beat, repeated, silent, until

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_unregistered: list[Callable[..., Any]] = []
_registering = threading.Lock()


COMPILING = "Compiling for this computer, which only the first run needs"

_listeners: list[Callable[[], object]] = []


def on_compiling(tell: Callable[[], object]) -> None:
    """Call `tell`, on any thread, whenever a kernel is compiled and not found in the cache."""
    _listeners.append(tell)


@cache
def _numba() -> Any:
    import numba.extending
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            for tell in _listeners:
                tell()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
    return numba


def kernel_part[**P, Answer](function: Callable[P, Answer]) -> Callable[P, Answer]:
    """Let kernels of the same file call `function`. Numba's cache misses edits to other files."""
    _unregistered.append(function)
    return function


def kernel[**P, Answer](function: Callable[P, Answer]) -> Callable[P, Answer]:
    """Compile `function` with numba at its first call, which keeps numba out of start-up.

    Sums may be reordered, so that they vectorise.
    """

    @cache
    def compiled() -> Any:
        with _registering:
            numba = _numba()
            while _unregistered:
                numba.extending.register_jitable(**_OPTIONS)(_unregistered.pop())
            dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
            with suppress(RuntimeError):  # neither the package nor the user's cache is writable
                dispatcher.enable_caching()
            return dispatcher

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Answer:
        beat()
        return compiled()(*args, **kwargs)

    return call


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(max(THREADS - 1, 1), thread_name_prefix="segstudio")


def thread_map[Item, Answer](
    work: Callable[[Item], Answer],
    items: Sequence[Item],
    progress: Progress = silent,
    doing: str = "",
) -> list[Answer]:
    """Apply `work` on all cores. Answers keep their order, so no sum depends on the threads.

    The calling thread works too, and is the only one that reports progress. If it is cancelled,
    the others stop at their next `beat`.
    """
    if len(items) == 1:
        progress(0, doing)
        return [work(items[0])]
    answers: list[Any] = [None] * len(items)
    waiting, stopped = iter(range(len(items))), threading.Event()

    def drain(report: Progress) -> None:
        try:
            for index in waiting:
                report(index / len(items), doing)
                beat()
                answers[index] = work(items[index])
        finally:
            list(waiting)  # after a failure or a cancel, the other threads find nothing left

    def assist() -> None:
        with repeated(until(stopped)) as report:
            drain(report)

    helpers = [_pool(os.getpid()).submit(assist) for _ in items[1:THREADS]]
    try:
        drain(progress)
        started = [helper for helper in helpers if not helper.cancel()]
        while wait(started, BEAT_SECONDS).not_done:
            beat()
    except BaseException:
        stopped.set()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    for helper in started:
        helper.result()
    return answers


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)

    return ThreadpoolController()


def _on_passing_thread[Answer](work: Callable[[], Answer]) -> Answer:
    """threadpoolctl ignores all threads but the first that set a limit, as long as that lives."""
    with ThreadPoolExecutor(1) as passing:
        return passing.submit(work).result()


_limiting = threading.Lock()
_limits: list[Any] = []  # one entry per user; the first can restore what was before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our own threads fill the cores. BLAS's would fight them, and reorder its sums.

    The limit is the whole process's, so it holds until the last thread leaves.
    """
    with _limiting:
        limit = partial(_libraries().limit, limits=1, user_api="blas")
        _limits.append(None if _limits else _on_passing_thread(limit))
    try:
        yield
    finally:
        with _limiting:
            if first := _limits.pop():
                _on_passing_thread(first.restore_original_limits)


def slices(length: int, step: int) -> list[slice]:
    """Cut range(length) into consecutive pieces of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
