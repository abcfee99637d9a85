"""The window's part of the benchmarks: from an action until its result is painted, off screen."""

import os
from functools import cache, partial

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from cases import COMPARED
from PySide6.QtCore import QEventLoop, QSettings, QStandardPaths, Qt, QTimer

from segstudio import InputError
from segstudio.gui.app import application
from segstudio.gui.window import Window
from segstudio.io.masks import read_mask
from segstudio.pipeline.edits import with_recipe


@cache
def started():
    """The user's own settings and recovery copies are left alone."""
    QStandardPaths.setTestModeEnabled(True)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    return application()


def close(window):
    window.hide()  # a hidden window closes without a question
    window.close()


def finish(window, action, pulse=lambda: None):
    """Act, and run the event loop until nothing is left to do."""
    document, loop, problems = window.document, QEventLoop(), []
    document.problem.connect(problems.append)

    def tick():
        pulse()
        if not any(thread.busy for thread in document.threads if thread is not document.browser):
            loop.quit()

    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    action()
    loop.exec()
    timer.stop()
    window.repaint()
    if problems and problems[-1]:
        close(window)
        raise InputError(problems[-1])


def set_up_comparison(compare):
    tab = compare.window.experiment
    for name, box in tab.methods.items():
        box.setChecked(name in COMPARED)
    tab.levels.setText("0")
    tab.seeds.setValue(1)
    compare.experiment.trigger()


def prepare(case, folder, out, options):
    """Return the timed part of a case, which closes the window at its end."""
    started()
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(out / "settings"))
    window, settings = Window(), dict(options)
    window.resize(1280, 720)
    window.show()
    document, files = window.document, window.files
    knowledge, strokes = settings.pop("knowledge", None), settings.pop("strokes", None)
    if knowledge:
        finish(window, partial(files.load_knowledge, knowledge))
    document.edit("Settings", partial(with_recipe, **settings))
    action = partial(files.open, folder / case.file)
    if strokes or case.kind != "segment":
        finish(window, action)
    if strokes:
        action = partial(files.import_strokes, strokes)
    if strokes and case.kind != "segment":
        finish(window, action)

    corner_class = int(read_mask(folder / "truth.png")[0, 0]) if case.kind == "stroke" else 0

    def stroke():
        window.toolbox.resize(1)
        window.toolbox.draw_class(corner_class)
        window.toolbox.begin((0, 0), False)
        window.toolbox.move((2, 0))
        window.toolbox.finish()

    if case.kind == "compare":
        finish(window, partial(files.load_truth, folder / "truth.png"))
        finish(window, partial(set_up_comparison, window.compare))
        if not (tab := window.compare.window.experiment).start.isEnabled():
            close(window)
            raise InputError(tab.plan.text())
    if case.kind == "batch":
        window.batch.write_to(out / "results")
        window.commands.batch.trigger()
    window.saving.file = out / "work.segproj" if case.kind == "save" else None
    actions = {
        "segment": action,
        "stroke": stroke,
        "batch": window.batch.run,
        "save": window.saving.save,
        "compare": lambda: window.compare.window.experiment.start.click(),
    }
    action = actions[case.kind]

    def work(pulse):
        finish(window, action, pulse)
        close(window)

    return work
