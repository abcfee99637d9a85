"""Collecting garbage on the GUI thread, in steps too short to be felt."""

import gc

from PySide6.QtCore import QObject, QTimer

INTERVAL_MS = 100
FRESH = 5000  # new objects that are worth a collection
CROWD = 15_000  # survivors that would make every later collection slow


def collect_on_gui_thread(owner: QObject) -> None:
    """Python would also collect on a worker's thread, where Qt objects must not die."""
    gc.disable()
    gc.freeze()
    timer = QTimer(owner, interval=INTERVAL_MS)
    timer.timeout.connect(collect)
    timer.start()


def collect() -> None:
    """A crowd of survivors is a library that was imported late. It is not searched again.

    Frozen objects still die with their last reference, which is how images and results do.
    """
    if gc.get_count()[0] > FRESH:
        gc.collect()
        if len(gc.get_objects()) > CROWD:
            gc.freeze()
