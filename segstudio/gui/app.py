"""Starting the application."""

import signal
import sys
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from segstudio.gui.collector import collect_on_gui_thread
from segstudio.gui.window import Window
from segstudio.parallel import on_compiling
from segstudio.samples import RESOURCES

FRAME = 40  # pixels that a title bar may need


def application() -> QApplication:
    """Start Qt, and set the interpreter up for a window that works on several threads."""
    app = QApplication(sys.argv[:1])
    app.setOrganizationName("segstudio")
    app.setApplicationName("segstudio")
    app.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
    collect_on_gui_thread(app)
    # The GUI thread needs the interpreter for each event, and would wait 5 ms for every one.
    sys.setswitchinterval(0.0005)
    return app


def launch(file: Path | None = None) -> None:
    """Show the window, and return when it is closed."""
    app = application()
    window = Window()
    on_compiling(window.document.compiling.emit)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    room = window.screen().availableSize() - window.size()
    cramped = min(room.width(), room.height()) < FRAME  # the status bar would be off screen
    if cramped and not window.placed:
        window.showMaximized()
    else:
        window.show()
    if not window.recovery.offer() and file:
        window.files.open(file)
    app.exec()
