"""Segment images by clustering, and carry what was learned on one image to the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from segstudio import features, methods
    from segstudio.about import Reading
    from segstudio.api import learn, score, segment
    from segstudio.batch import run_batch
    from segstudio.errors import InputError
    from segstudio.experiment import compare, rerun, tune
    from segstudio.io.knowledge_file import load_knowledge
    from segstudio.io.read import read_image
    from segstudio.io.write import (
        write_labels,
        write_masks,
        write_measurements,
        write_memberships,
        write_misfit,
        write_overlay,
        write_uncertainty,
    )
    from segstudio.knowledge import Knowledge
    from segstudio.pipeline.cluster import cluster
    from segstudio.pipeline.measurements import measure
    from segstudio.pipeline.result import Result
    from segstudio.samples import sample
    from segstudio.scoring import Scores

__all__ = [
    "InputError",
    "Knowledge",
    "Reading",
    "Result",
    "Scores",
    "cluster",
    "compare",
    "features",
    "learn",
    "load_knowledge",
    "measure",
    "methods",
    "read_image",
    "rerun",
    "run_batch",
    "sample",
    "score",
    "segment",
    "tune",
    "write_labels",
    "write_masks",
    "write_measurements",
    "write_memberships",
    "write_misfit",
    "write_overlay",
    "write_uncertainty",
]

_HOMES = {
    "errors": ["InputError"],
    "about": ["Reading"],
    "knowledge": ["Knowledge"],
    "io.knowledge_file": ["load_knowledge"],
    "samples": ["sample"],
    "scoring": ["Scores"],
    "pipeline.cluster": ["cluster"],
    "pipeline.measurements": ["measure"],
    "pipeline.result": ["Result"],
    "io.read": ["read_image"],
    "io.write": [name for name in __all__ if name.startswith("write_")],
    "api": ["learn", "score", "segment"],
    "batch": ["run_batch"],
    "experiment": ["compare", "rerun", "tune"],
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `segstudio --help` loads none of the engine."""
    if name in ("features", "methods"):
        return import_module(f"segstudio.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("segstudio")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"segstudio.{home}"), name)
    raise AttributeError(f"module 'segstudio' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
