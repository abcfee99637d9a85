"""The images that a comparison runs on, and the files from which it can be run again."""

import json
import math
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from segstudio.about import About
from segstudio.arrays import Array
from segstudio.atomic import replacing
from segstudio.errors import InputError
from segstudio.experiment.comparison import write_json
from segstudio.experiment.study import Study
from segstudio.filters import blur
from segstudio.image import MAX_VALUES, Image, check_same_size
from segstudio.io.knowledge_file import load_knowledge
from segstudio.knowledge import Knowledge
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.sampling import window_of
from segstudio.pipeline.truths import truth_values

FORMAT, VERSION = "segstudio-comparison", 1
ARRAYS, KNOWLEDGE = "inputs.npz", "source-knowledge.json"
SAME_LAYOUT = 0.5  # a correlation of the detail; unrelated images give about 0


@dataclass(frozen=True, eq=False)
class Subject:
    """Methods that transfer learn from `source`, or else take `knowledge`."""

    image: Image
    truth: Truth | None = None
    source: Image | None = None
    knowledge: Knowledge | None = None

    def __post_init__(self) -> None:
        if self.truth:
            image = self.image
            check_same_size(self.truth.name, self.truth.shape, image.name, image.shape)
        if self.source and self.knowledge:
            raise InputError("Give a source image or knowledge, not both.")

    @property
    def source_name(self) -> str:
        if self.source:
            return self.source.name
        return ", ".join(self.knowledge.sources) if self.knowledge else ""

    @cached_property
    def classes(self) -> int | None:
        """How many the truth has."""
        if not self.truth:
            return None
        return len(truth_values(self.truth.mask, self.truth.void))

    @cached_property
    def leak(self) -> str:
        """A warning if the source is the image itself, or the image with other noise."""
        if self.source:
            leaks = _same_layout(self.source, self.image)
        else:
            leaks = self.knowledge is not None and _learned_on(self.knowledge, self.image)
        if not leaks:
            return ""
        return (
            f"The source {self.source_name} is a copy of the target apart from noise, so it gives "
            "the answer away."
        )


def _same_layout(first: Image, second: Image) -> bool:
    if first.shape != second.shape:
        return False
    one, other = (_detail(image) for image in (first, second))
    return bool(one @ other > SAME_LAYOUT * np.linalg.norm(one) * np.linalg.norm(other))


def _detail(image: Image) -> Array:
    """Without the noise, and without shading that a whole series shares."""
    grey = window_of(Image(image.pixels), 2**18).pixels.mean(2, float)
    grey = (grey - grey.mean()) / (grey.std() or 1)
    return (blur(grey, 2) - blur(grey, 10)).ravel()


def _learned_on(knowledge: Knowledge, image: Image) -> bool:
    """Knowledge holds no layout, but its source's name and exact spread."""
    spread = float(image.table[:, image.sample(20_000)].std(dtype=float))
    stem = Path(image.name).stem.partition(" + ")[0]  # as "Add noise" names its copies
    named = any(Path(name).suffix and Path(name).stem == stem for name in knowledge.sources)
    return named or math.isclose(spread, knowledge.pixel_spread, rel_tol=1e-9)


def save_settings(folder: Path, study: Study, subject: Subject) -> None:
    """Write settings.json with copies of the inputs, so that the folder stands alone."""
    arrays: dict[str, Array] = {}
    inputs: dict[str, object] = {"knowledge": subject.knowledge is not None}
    for role, image in (("image", subject.image), ("source", subject.source)):
        if image:
            about = image.about
            inputs[role] = {"name": image.name, "slices": about.slices, "stack": about.stack}
            arrays[role] = image.pixels
            if image.valid is not None:
                arrays[f"{role}_valid"] = image.valid
    if truth := subject.truth:
        inputs["truth"] = {"name": truth.name, "void": truth.void}
        arrays["truth"] = truth.mask
    if subject.knowledge:
        subject.knowledge.save(folder / KNOWLEDGE)
    with replacing(folder / ARRAYS) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    content = {"format": FORMAT, "version": VERSION, "study": study.model_dump(), "inputs": inputs}
    write_json(content, folder)


def load_settings(path: str | os.PathLike[str]) -> tuple[Study, Subject]:
    """Read a settings.json, or the one in a folder."""
    path = Path(path) / "settings.json" if Path(path).is_dir() else Path(path)
    try:
        return _load(path)
    except OSError as error:
        cause = f"{Path(error.filename or path).name} cannot be read ({error.strerror})"
    except InputError as error:
        cause = str(error).rstrip(".")
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno} ({error.msg})"
    except KeyError as error:
        cause = f"it or the {ARRAYS} beside it lacks {error}"
    except ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        cause = f"it or the {ARRAYS} beside it is damaged"
    raise InputError(f"Cannot run {path} again: {cause}.")


def _load(path: Path) -> tuple[Study, Subject]:
    content = json.loads(path.read_bytes())
    if isinstance(content, dict) and "paper" in content:
        raise InputError(f"it records `segstudio paper {content['paper']}`. Run that command")
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("it is not the settings of a comparison")
    if int(content["version"]) > VERSION:
        raise InputError("it is from a newer release. Update segstudio")
    study, inputs = Study(**content["study"]), content["inputs"]
    with np.load(path.with_name(ARRAYS), allow_pickle=False) as arrays:
        if sum(member.file_size for member in arrays.zip.infolist()) > 8 * MAX_VALUES:
            raise InputError(f"{ARRAYS} holds more than any image may")

        def image(role: str) -> Image:
            said = inputs[role]
            about = About(slices=int(said["slices"]), stack=said["stack"])
            valid = arrays.get(f"{role}_valid")
            return Image.from_array(arrays[role], str(said["name"]), valid, about)

        return study, Subject(
            image("image"),
            Truth.of(arrays["truth"], **inputs["truth"]) if "truth" in inputs else None,
            image("source") if "source" in inputs else None,
            load_knowledge(path.with_name(KNOWLEDGE)) if inputs["knowledge"] else None,
        )
