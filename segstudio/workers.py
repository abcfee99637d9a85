"""Running many independent jobs: on this machine's cores, or on a Dask cluster."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from segstudio.errors import InputError
from segstudio.parallel import THREADS, one_blas_thread
from segstudio.progress import BEAT_SECONDS, Progress, repeated, silent, until

CONNECT_SECONDS = 4


class Room:
    """Lets jobs in while their sizes add up to at most `size`. A larger one goes in alone."""

    def __init__(self, size: int) -> None:
        self._size, self._used, self._changed = size, 0, threading.Condition()

    @contextmanager
    def taken(self, size: int, progress: Progress) -> Iterator[None]:
        with self._changed:
            while self._used and self._used + size > self._size:
                progress(0, "Waiting for memory")
                self._changed.wait(BEAT_SECONDS)
            self._used += size
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


class ClusterError(InputError):
    """The cluster is at fault, and no job."""


def run_all[Item, Answer](
    work: Callable[[Item, Progress], Answer],
    items: Sequence[Item],
    progress: Progress = silent,
    doing: str = "",
    scheduler: str | None = None,
    lost: Callable[[Item, Exception], Answer] | None = None,
    at_once: int = THREADS,
) -> Generator[tuple[int, Answer]]:
    """Yield each item's index and answer as it ends. Here, `at_once` are under way.

    With a `scheduler`, `work`, the items and the answers must pickle. `lost` then answers for an
    item that kills every worker that tries it.
    """
    if scheduler:
        return _on_cluster(work, items, progress, doing, scheduler, lost)
    return _on_threads(work, items, progress, doing, min(at_once, THREADS))


def _on_threads[Item, Answer](
    work: Callable[[Item, Progress], Answer],
    items: Sequence[Item],
    progress: Progress,
    doing: str,
    at_once: int,
) -> Generator[tuple[int, Answer]]:
    shares, stopped = dict[int, float](), threading.Event()
    check = until(stopped)

    def attend(index: int) -> Answer:
        def report(done: float, doing: str) -> None:
            check(done, doing)
            shares[index] = done

        with repeated(report) as progress:
            return work(items[index], progress)

    with one_blas_thread(), futures.ThreadPoolExecutor(at_once) as pool:
        waiting = iter(range(len(items)))
        running = dict[futures.Future[Answer], int]()
        ended = 0
        try:
            while ended < len(items):
                for index in islice(waiting, at_once - len(running)):
                    running[pool.submit(attend, index)] = index
                partly = sum(shares.get(index, 0) for index in running.values())
                progress((ended + partly) / len(items), f"{doing} {ended + 1} of {len(items)}")
                for future in futures.wait(running, BEAT_SECONDS, futures.FIRST_COMPLETED).done:
                    ended += 1
                    yield running.pop(future), future.result()
        finally:
            stopped.set()


def _on_cluster[Item, Answer](
    work: Callable[[Item, Progress], Answer],
    items: Sequence[Item],
    progress: Progress,
    doing: str,
    address: str,
    lost: Callable[[Item, Exception], Answer] | None,
) -> Generator[tuple[int, Answer]]:
    with _client(address) as client:
        from distributed import KilledWorker

        waiting, running, ended = iter(range(len(items))), dict[Any, int](), 0
        while ended < len(items):
            try:
                threads = sum(client.nthreads().values()) if client.status == "running" else None
            except OSError, AttributeError:  # the latter if it breaks off just now
                threads = None
            if threads is None or any(future.cancelled() for future in running):
                raise ClusterError(f"The scheduler at {address} stopped answering. Run again.")
            for index in islice(waiting, max(2 * threads - len(running), 0)):
                submitted = client.submit(_alone, work, partial(_same, items[index]), pure=False)
                running[submitted] = index
            step = f"{doing} {ended + 1} of {len(items)}" if threads else "Waiting for workers"
            progress(ended / len(items), step)
            time.sleep(BEAT_SECONDS)
            for future in [future for future in running if future.status in ("finished", "error")]:
                index, ended = running.pop(future), ended + 1
                try:
                    yield index, future.result()
                except KilledWorker:
                    error = InputError(
                        "Every worker that tried it died, perhaps of too little memory."
                    )
                    if not lost:
                        raise error from None
                    yield index, lost(items[index], error)


def _same[Item](item: Item) -> Item:
    """Wraps an item, which Dask would otherwise take apart in search of its own objects."""
    return item


def _alone[Item, Answer](
    work: Callable[[Item, Progress], Answer], item: Callable[[], Item]
) -> Answer:
    with one_blas_thread():
        return work(item(), silent)


def check_cluster(address: str) -> None:
    _client(address).close()


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ClusterError(
            'A cluster needs an extra. In the project\'s folder, run: pip install ".[cluster]"'
        ) from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # our one message is enough
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a scheduler at {address}. Check that `dask scheduler` runs there."
        ) from error
