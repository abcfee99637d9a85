"""Segmenting many images into a folder, and finding the doubtful ones."""

from segstudio.batch.api import run_batch
from segstudio.batch.outcome import Outcome
from segstudio.batch.review import Review
from segstudio.batch.run import earlier_review, run_project

__all__ = ["Outcome", "Review", "earlier_review", "run_batch", "run_project"]
