"""A thread on which work runs, so that the window stays responsive."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal, Slot

from segstudio.errors import Cancelled, InputError
from segstudio.progress import Progress

NICENESS = 7  # work fills all cores, and the window must not queue behind it


@dataclass(eq=False)
class _Job:
    key: str
    title: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], object]
    saves: bool
    dropped: bool = False


class Worker(QThread):
    """Runs one job at a time. A new job drops the waiting or running one with the same key.

    Its slots run on the GUI thread, where the object lives, and so does each job's `done`.
    """

    progressed = Signal(float, str)
    failed = Signal(str, str)  # key, message
    changed = Signal()
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: list[_Job] = []
        self._unanswered: list[_Job] = []
        self._wake = threading.Condition()
        self._closing = False
        self._ended.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return any(not job.dropped for job in self._unanswered)

    def has(self, key: str) -> bool:
        return any(job.key == key and not job.dropped for job in self._unanswered)

    def submit[Answer](
        self,
        key: str,
        title: str,
        work: Callable[[Progress], Answer],
        done: Callable[[Answer], object],
        saves: bool = False,
    ) -> None:
        """Queue `work`. A job that `saves` a file is finished even if the window closes."""
        if self._closing:
            return
        job = _Job(key, title, work, done, saves)
        self._drop(lambda other: other.key == key)
        self._unanswered.append(job)
        with self._wake:
            self._waiting.append(job)
            self._wake.notify()
        self.start(QThread.Priority.LowPriority)
        self.changed.emit()

    def drop(self, key: str) -> None:
        self._drop(lambda job: job.key == key)
        self.changed.emit()

    def cancel(self, saves_too: bool = True) -> None:
        self._drop(lambda job: saves_too or not job.saves)
        self.changed.emit()

    def close(self) -> None:
        """Interrupt the work and wait: Qt aborts the process if a thread outlives its owner."""
        self._drop(lambda job: not job.saves)
        with self._wake:
            self._closing = True
            self._wake.notify()
        self.wait()

    def _drop(self, which: Callable[[_Job], bool]) -> None:
        for job in filter(which, self._unanswered):
            job.dropped = True

    def run(self) -> None:
        if sys.platform == "linux":  # Qt's priority does nothing there, and this is per thread
            os.nice(NICENESS)
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._waiting or self._closing)
                if not self._waiting:
                    return
                job = self._waiting.pop(0)
            self._ended.emit(job, self._attempt(job))
            del job  # it may hold an image that is no longer shown

    def _attempt(self, job: _Job) -> Any:
        shown = 0.0

        def progress(done: float, doing: str) -> None:
            nonlocal shown
            if job.dropped:
                raise Cancelled
            if time.monotonic() - shown > 0.03:
                shown = time.monotonic()
                self.progressed.emit(done, doing)

        try:
            progress(0, job.title)
            return job.work(progress)
        except (Cancelled, InputError) as error:
            return error.with_traceback(None)
        except MemoryError:
            return InputError(f"{job.title} failed: there is not enough memory.")
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", job.title)
            return InputError(f"{job.title} failed unexpectedly: {error!r}")

    @Slot(object, object)
    def _deliver(self, job: _Job, answer: Any) -> None:
        self._unanswered.remove(job)
        if not (job.dropped or self._closing):
            try:
                if isinstance(answer, InputError):
                    raise answer
                job.done(answer)
            except InputError as error:
                self.failed.emit(job.key, str(error))
        self.changed.emit()
