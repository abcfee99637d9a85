"""The controls for the recipe."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QPushButton,
    QSlider,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from segstudio.features import CHOICES
from segstudio.gui.document import Document
from segstudio.gui.form import Form
from segstudio.gui.widgets import Links, explain, narrow_combo, plain_label, show_value
from segstudio.methods import METHODS, Method
from segstudio.pipeline.edits import with_recipe
from segstudio.pipeline.recipe import Recipe

SLIDER_STEPS = 10  # per unit of smoothness


def recipe_spin(
    document: Document, name: str, lowest: int, highest: int, lowest_text: str
) -> QSpinBox:
    """A control for a whole number of the recipe. Its lowest value stands for the default."""
    spin, field = QSpinBox(minimum=lowest, maximum=highest), Recipe.model_fields[name]
    spin.setKeyboardTracking(False)
    spin.setSpecialValueText(lowest_text)
    explain(spin, field.description or "")

    def change(value: int) -> None:
        changes = {name: value if value > lowest else field.default}
        document.edit("Change settings", lambda project: with_recipe(project, **changes))

    spin.valueChanged.connect(change)
    return spin


class SettingsPanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._forms: dict[str, Form] = {}
        self.min_region = recipe_spin(document, "min_region", 0, 10**6, "Any size")
        self.min_region.setSuffix(" px")
        self.min_region.setSingleStep(5)
        self.seed = recipe_spin(document, "seed", 0, 10**6, "")
        self.method = self._choice("method", {key: m.title for key, m in METHODS.items()})
        self.features = self._choice("features", CHOICES)
        explain(self.features, "What describes a pixel: its own value, or the texture around it.")

        self.smoothness, self._smoothness_text = QSlider(Qt.Orientation.Horizontal), plain_label()
        self.smoothness.setRange(0, 4 * SLIDER_STEPS)
        self.smoothness.setPageStep(SLIDER_STEPS // 2)
        self.smoothness.setTracking(False)
        self.smoothness.valueChanged.connect(lambda at: self._set(smoothness=at / SLIDER_STEPS))
        self.smoothness.sliderMoved.connect(self._show_smoothness)
        explain(self.smoothness, Recipe.model_fields["smoothness"].description or "")
        slider = QHBoxLayout()
        slider.addWidget(self.smoothness)
        slider.addWidget(self._smoothness_text)

        rows = QFormLayout()
        rows.addRow("Method", self.method)
        rows.addRow("Features", self.features)
        rows.addRow("Smoothness", slider)
        rows.addRow("Smallest region", self.min_region)
        rows.addRow("Seed", self.seed)
        self.chose = Links()
        self.chose.linkActivated.connect(lambda count: self._set(classes=int(count)))
        self._about = plain_label(wrap=True)
        self._parameters = QGroupBox()
        self._parameters_layout = QVBoxLayout(self._parameters)
        self._parameters_layout.addWidget(self._about)
        self.reset = QPushButton("Reset to defaults")
        explain(self.reset, "Keep the classes, the method and the features, and reset the rest.")
        self.reset.clicked.connect(self._reset)
        layout = QVBoxLayout(self)
        layout.addLayout(rows)
        layout.addWidget(self.chose)
        layout.addWidget(self._parameters)
        layout.addWidget(self.reset)
        layout.addStretch()
        document.project_changed.connect(self._display)
        document.result_changed.connect(self._show_choices)
        self._display()

    @property
    def form(self) -> Form:
        """The form of the chosen method."""
        return self._forms[self._document.project.recipe.method.name]

    def _choice(self, name: str, titles: dict[str, str]) -> QComboBox:
        choice = narrow_combo(titles)
        choice.currentIndexChanged.connect(lambda: self._set(**{name: choice.currentData()}))
        return choice

    def _set(self, **changes: object) -> None:
        self._document.edit("Change settings", lambda project: with_recipe(project, **changes))

    def _set_parameter(self, name: str, value: object) -> None:
        self._document.edit(
            "Change settings",
            lambda project: with_recipe(
                project, method=project.recipe.method.changed(**{name: value})
            ),
        )

    def _reset(self) -> None:
        self._set(method=self.method.currentData(), smoothness=None, min_region=0, seed=0)

    def _show_choices(self) -> None:
        choices = self._document.result.choices if self._document.result else None
        self.chose.setVisible(choices is not None)
        if choices:
            others = [] if self._document.project.strokes_decide else choices.runners_up
            links = " or ".join(f'<a href="{n}">{n}&nbsp;classes</a>' for n in others)
            self.chose.setText(
                f"<b>Chose</b> {replace(choices, runners_up=[])}."
                + f" Next best: {links}." * bool(links)
            )

    def _show_smoothness(self, steps: int) -> None:
        self._smoothness_text.setText(f"{steps / SLIDER_STEPS:.1f}")

    def _display(self) -> None:
        project = self._document.project
        recipe = project.recipe
        show_value(self.min_region, recipe.min_region)
        show_value(self.seed, recipe.seed)
        blockers = [QSignalBlocker(each) for each in (self.method, self.features, self.smoothness)]
        self.method.setCurrentIndex(self.method.findData(recipe.method.name))
        self.features.setCurrentIndex(self.features.findData(recipe.features))
        self.features.setEnabled(project.knowledge is None or project.provisional)
        self.smoothness.setValue(round(recipe.smoothing * SLIDER_STEPS))
        self._show_smoothness(self.smoothness.value())
        for blocker in blockers:
            blocker.unblock()
        self._show_form(recipe.method)

    def _show_form(self, method: Method) -> None:
        if method.name not in self._forms:
            # What is particular to the method comes before the stopping rule that all share.
            parameters = sorted(
                method.parameters().values(), key=lambda p: p.name in ("max_iter", "tol")
            )
            self._forms[method.name] = Form(parameters)
            self.form.entered.connect(self._set_parameter)
            self._parameters_layout.addWidget(self.form)
        for form in self._forms.values():
            form.setVisible(form is self.form)
        self.form.display(method)
        self._parameters.setTitle(method.title)
        self._about.setText(method.summary())
