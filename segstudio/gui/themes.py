"""Light and dark colours, for desktops that do not choose for the window."""

from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, QObject, QRect, QSettings
from PySide6.QtGui import QActionGroup, QColor, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QApplication, QMenu, QToolButton, QWidget

from segstudio.gui.widgets import add

Role = QPalette.ColorRole

# Window, base, text and link.
THEMES = {
    "Light": ("#efefef", "#ffffff", "#000000", "#0055bb"),
    "Dark": ("#3d4146", "#151618", "#e8e8e8", "#7db8ff"),
}
SYSTEM = "As the system"


class _Underline(QObject):
    def eventFilter(self, button: QObject, event: QEvent) -> bool:
        painting = event.type() == QEvent.Type.Paint
        if painting and isinstance(button, QToolButton) and button.isChecked():
            button.paintEvent(cast(QPaintEvent, event))
            with QPainter(button) as painter:
                line = QRect(3, button.height() - 3, button.width() - 6, 2)
                painter.fillRect(line, button.palette().link())
            return True
        return False


def underline_checked(window: QWidget) -> None:
    """A pressed button is hard to tell from the others in dark colours."""
    underline = _Underline(window)
    for button in window.findChildren(QToolButton):
        button.installEventFilter(underline)


def theme_menu(menu: QMenu) -> None:
    chosen, group = str(QSettings().value("theme", SYSTEM)), QActionGroup(menu)
    for name in (SYSTEM, *THEMES):
        action = group.addAction(add(menu, name, partial(set_theme, name)))
        action.setCheckable(True)
        action.setChecked(name == chosen)
    if chosen in THEMES:
        set_theme(chosen)


def set_theme(name: str) -> None:
    QSettings().setValue("theme", name)
    palette = QPalette()
    if name in THEMES:
        window, base, text, link = map(QColor, THEMES[name])
        palette, faint = QPalette(window), QColor("#8c8c8c")
        for colour, roles in (
            (base, (Role.Base, Role.ToolTipBase)),
            (text, (Role.Text, Role.WindowText, Role.ButtonText, Role.ToolTipText)),
            (link, (Role.Link,)),
            (faint, (Role.PlaceholderText,)),
            (QColor("#2a72b5"), (Role.Highlight, Role.Accent)),
            (QColor("white"), (Role.HighlightedText,)),
        ):
            for role in roles:
                palette.setColor(role, colour)
        for role in (Role.Text, Role.WindowText, Role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, role, faint)
        QApplication.setStyle("Fusion")  # native styles ignore parts of a palette
    QApplication.setPalette(palette)
