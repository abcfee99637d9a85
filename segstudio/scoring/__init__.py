"""How good a segmentation is, with a truth and without."""

from segstudio.scoring.agreement import Scores, compare, compare_own
from segstudio.scoring.validity import Validity, validity

__all__ = ["Scores", "Validity", "compare", "compare_own", "validity"]
