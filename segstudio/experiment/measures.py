"""The figures by which runs are compared and tuned."""

from dataclasses import asdict, dataclass

from segstudio.errors import InputError
from segstudio.scoring import Scores


@dataclass(frozen=True)
class Measure:
    title: str
    higher_is_better: bool
    needs_truth: bool = True

    @property
    def label(self) -> str:
        """For an axis, with the direction where a reader would guess wrong."""
        lesser_known = not self.higher_is_better and not self.needs_truth
        return f"{self.title} (lower is better)" if lesser_known else self.title

    def loss(self, value: float) -> float:
        return -value if self.higher_is_better else value


MEASURES = {
    "accuracy": Measure("Accuracy", True),
    "error": Measure("Error", False),
    "area_error": Measure("Area error", False),
    "dice": Measure("Mean Dice", True),
    "nmi": Measure("NMI", True),
    "rand_index": Measure("Rand index", True),
    "adjusted_rand": Measure("Adjusted Rand index", True),
    "xie_beni": Measure("Xie–Beni index", False, needs_truth=False),
    "partition_coefficient": Measure("Partition coefficient", True, needs_truth=False),
    "partition_entropy": Measure("Partition entropy", False, needs_truth=False),
}


def choose_measure(name: str | None, has_truth: bool) -> str:
    """Check a measure's name. Without one, it is the accuracy or else the Xie–Beni index."""
    if name is None:
        return "accuracy" if has_truth else "xie_beni"
    if name not in MEASURES:
        raise InputError(f"There is no score '{name}'. Choose from: {', '.join(MEASURES)}.")
    if MEASURES[name].needs_truth and not has_truth:
        raise InputError(f"The score '{name}' needs a truth. Give one, or use xie_beni.")
    return name


def tuned_on(measure: str) -> str:
    """The words that go with every score that was tuned."""
    chosen = MEASURES[measure]
    return "tuned on the truth" if chosen.needs_truth else f"tuned on the {chosen.title}"


def figures_of(scores: Scores) -> dict[str, float]:
    """The measures that need a truth, and the Dice of each of its classes."""
    own = {name: value for name, value in asdict(scores).items() if name in MEASURES}
    derived = {"accuracy": 1 - scores.error, "dice": sum(scores.dice.values()) / len(scores.dice)}
    return own | derived | {f"dice_{value}": dice for value, dice in scores.dice.items()}
