"""The one progress callback. It cancels the work by raising."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

from segstudio.errors import Cancelled

Progress = Callable[[float, str], None]  # share done (0 to 1), what is being done

BEAT_SECONDS = 0.05

_thread = threading.local()


def silent(done: float, doing: str) -> None:
    """Report nothing."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback for a step that covers `start` to `end` of the whole."""
    return lambda done, doing: progress(start + done * (end - start), doing)


@contextmanager
def repeated(progress: Progress) -> Iterator[Progress]:
    """Yield a callback whose last report `beat` repeats, so that a step without any can cancel."""
    last, due = (0.0, "Starting"), 0.0

    def report(done: float, doing: str) -> None:
        nonlocal last, due
        last, due = (done, doing), time.monotonic() + BEAT_SECONDS
        progress(done, doing)

    def again() -> None:
        if time.monotonic() > due:
            report(*last)

    outer, _thread.again = getattr(_thread, "again", None), again
    try:
        yield report
    finally:
        _thread.again = outer


def beat() -> None:
    """Give this thread's work a chance to be cancelled."""
    if again := getattr(_thread, "again", None):
        again()


def until(stopped: threading.Event) -> Progress:
    """Return a callback for another thread's work, which cancels it once `stopped` is set."""

    def check(done: float, doing: str) -> None:
        if stopped.is_set():
            raise Cancelled

    return check


def watched[Answer](
    work: Callable[[], Answer], progress: Progress = silent, doing: str = ""
) -> Answer:
    """Do `work` on a thread that a cancel leaves behind. That ends at its next `beat`."""
    answer, abandoned = Future[Answer](), threading.Event()

    def run() -> None:
        try:
            with repeated(until(abandoned)):
                answer.set_result(work())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        while not wait([answer], BEAT_SECONDS).done:
            progress(0, doing)
            beat()
    finally:
        abandoned.set()
    return answer.result()
