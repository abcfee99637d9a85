"""A copy of unsaved work, which is offered back after a crash.

Each window has its own copy and holds a lock beside it. A copy whose lock is free has no window.
"""

import json
import os
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QLockFile, QObject, QStandardPaths, QTimer
from PySide6.QtWidgets import QMessageBox, QWidget

from segstudio.atomic import replacing
from segstudio.batch.folder import Stamp
from segstudio.errors import InputError
from segstudio.gui.dialogs import Button
from segstudio.gui.document import Document
from segstudio.gui.saving import Saving
from segstudio.io.project import SUFFIX, load_project, save_project
from segstudio.pipeline.project import Project
from segstudio.progress import Progress

Stamps = set[Stamp | None]

DELAY_MS = 400


def folder() -> Path:
    place = QStandardPaths.StandardLocation.AppLocalDataLocation
    return Path(QStandardPaths.writableLocation(place)) / "recovery"


class _Copy:
    """The project, a note of the file that it belongs to and its known states, and the lock."""

    def __init__(self, path: Path) -> None:
        self.path, self.origin = path, path.with_suffix(".origin")
        self.lock = QLockFile(str(path.with_suffix(".lock")))
        self.lock.setStaleLockTime(0)  # stale only when its process is gone

    def write(self, project: Project, file: Path | None, stamps: Stamps, _: Progress) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.lock.tryLock(0)
            with replacing(self.origin) as note:
                note.write(json.dumps([str(file or ""), list(stamps)]).encode())
            save_project(self.path, project)
        except (OSError, InputError) as error:
            raise InputError(
                f"Cannot keep a copy of unsaved work in {self.path.parent}. Save the project often."
            ) from error

    def read(self, _: Progress) -> tuple[Project, Path | None, Stamps]:
        try:
            name, stamps = json.loads(self.origin.read_bytes())
        except OSError, ValueError:  # the work matters more than where it came from
            name, stamps = "", []
        known = {(stamp[0], stamp[1]) for stamp in stamps if stamp}
        return load_project(self.path), Path(name) if name else None, {None, *known}

    def remove(self, _: Progress | None = None) -> None:
        for path in filter(os.path.exists, (self.path, self.origin)):
            path.unlink()
        self.lock.unlock()


class Recovery(QObject):
    def __init__(self, window: QWidget, document: Document, saving: Saving) -> None:
        super().__init__(window)
        self._window, self._document, self._saving = window, document, saving
        self._copy = _Copy(folder() / f"{secrets.token_hex(6)}{SUFFIX}")
        self._kept: object = None
        self.timer = QTimer(self, singleShot=True, interval=DELAY_MS)
        self.timer.timeout.connect(self._keep)
        saving.changed.connect(self._keep_soon)

    def _keep_soon(self) -> None:
        if not self.timer.isActive():
            self.timer.start()

    def _keep(self) -> None:
        project, file = replace(self._document.project, image=None), self._saving.file
        wanted = (project.content, file) if self._saving.unsaved else None
        if wanted != self._kept:
            self._kept = wanted
            write = partial(self._copy.write, project, file, self._saving.stamps)
            work = write if wanted else self._copy.remove
            self._document.clerk.submit("recovery", "Keeping a copy", work, lambda _: None)

    def offer(self) -> bool:
        """Ask about the work of windows that crashed; return whether some is being restored."""
        for path in sorted(folder().glob(f"*{SUFFIX}"), key=os.path.getmtime, reverse=True):
            copy = _Copy(path)
            if not copy.lock.tryLock(0):
                continue
            when = QDateTime.fromSecsSinceEpoch(int(path.stat().st_mtime))
            answer = QMessageBox.question(
                self._window,
                "Unsaved work",
                f"segstudio stopped with unsaved work ({QLocale().toString(when, 'd MMM, hh:mm')})."
                " Open that work? If you cancel, it is offered again at the next start.",
                Button.Open | Button.Discard | Button.Cancel,
                Button.Open,
            )
            if answer == Button.Open:
                self._document.submit_first(
                    "open", "Restoring", copy.read, partial(self._restore, copy)
                )
                return True
            if answer == Button.Discard:
                copy.remove()
            copy.lock.unlock()
        return False

    def _restore(self, copy: _Copy, read: tuple[Project, Path | None, Stamps]) -> None:
        project, file, stamps = read
        self._copy = copy  # it stays until the work is saved or dropped
        self._kept = project.content, file
        self._saving.stamps |= stamps
        self._saving.begin(project, file, saved=False)

    def close(self) -> None:
        """Call this once the document's threads have ended."""
        self.timer.stop()
        self._copy.remove()
