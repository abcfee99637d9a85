"""The output folder: which names belong to which input, and what is finished.

Its bookkeeping lies in a hidden folder. No file that a batch did not write is ever replaced.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from segstudio.atomic import DRAFT, replacing
from segstudio.batch.outcome import Outcome
from segstudio.errors import InputError
from segstudio.io.write import WRITERS

HIDDEN = ".segstudio"
LONGEST_STEM = 160  # bytes; file systems allow 255

Name = Annotated[str, Field(pattern=r"^[^/\\\x00]+$")]
Stamp = tuple[int, int]  # size, time of the last change


class Record(BaseModel):
    """Written after an image's outputs. `key` stands for all that decided them."""

    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="constants")

    key: str
    outcome: Outcome
    also: tuple[str, ...] = ()
    outputs: dict[Name, Stamp] = {}


class Ledger(BaseModel):
    """`stems` start the output names of each input. `written` holds the files of the whole run.

    `failures` are by stem, and only for show: a run tries those images again.
    """

    model_config = ConfigDict(defer_build=True)

    stems: dict[str, Name] = {}
    written: dict[Name, Stamp] = {}
    failures: dict[Name, Record] = {}


def stamp(path: Path) -> Stamp | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def load[Stored: BaseModel](kind: type[Stored], path: Path) -> Stored | None:
    """Bookkeeping that is missing or damaged only means that work is done again."""
    with suppress(OSError, ValidationError):
        return kind.model_validate_json(path.read_bytes())
    return None


def save(content: BaseModel, path: Path) -> None:
    with replacing(path) as file:
        file.write(content.model_dump_json().encode())


def output_stems(name: str) -> set[str]:
    """The stems of which a file of this name could be an output, in lower case."""
    kinds = re.finditer(rf"-({'|'.join(WRITERS)})(?=[.-])", name := name.casefold())
    return {name[: kind.start()] for kind in kinds}


def without_outputs(paths: Sequence[Path]) -> list[Path]:
    """Leave out what any batch wrote."""
    stems = {}
    for parent in {path.parent for path in paths}:
        ledger = load(Ledger, parent / HIDDEN / "ledger.json") or Ledger()
        stems[parent] = {stem.casefold() for stem in ledger.stems.values()}
    return [path for path in paths if not output_stems(path.name) & stems[path.parent]]


class Folder:
    """It is made ready for a run, unless it is opened `read_only`."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path, self.hidden = path.absolute(), path.absolute() / HIDDEN
        self.ledger = load(Ledger, self.hidden / "ledger.json") or Ledger()
        if read_only:
            return
        try:
            (self.hidden / "images").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot use {path} as the output folder: {error.strerror}."
            ) from error
        for draft in (*self.path.glob(DRAFT.format("*")), *self.hidden.rglob(DRAFT.format("*"))):
            with suppress(OSError):
                draft.unlink()  # left by a run that was killed

    def source(self, path: Path) -> str:
        """What an input is known by. It survives moving inputs and outputs together."""
        path, folder = path.resolve(), self.path.resolve()
        if path.anchor == folder.anchor:  # no relative path leads to another drive
            path = Path(os.path.relpath(path, folder))
        return ascii(path.as_posix())

    def stems(self, inputs: Sequence[Path]) -> list[str]:
        """Give each input a stem for its outputs. From the next `write` on, that is for good."""
        known, sources = self.ledger.stems, [self.source(path) for path in inputs]
        taken = {stem.casefold() for stem in known.values()}
        taken.update(*(output_stems(file.name) for file in self.path.iterdir()))
        twins = Counter(path.stem.casefold() for path in inputs)
        for path, source in zip(inputs, sources, strict=True):
            if source not in known:
                offers = _offers(path, twins[path.stem.casefold()] > 1)
                known[source] = next(stem for stem in offers if stem.casefold() not in taken)
                taken.add(known[source].casefold())
        return [known[source] for source in sources]

    def place_of(self, name: str) -> Path:
        """Where a file of the whole run goes: a numbered name if somebody else wrote that one."""
        first = self.path / name
        paths = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
        written = self.ledger.written
        return next(path for path in paths if stamp(path) in (None, written.get(path.name)))

    def write(self, name: str, writer: Callable[[Path], object]) -> Path:
        """Write a file of the whole run, and the ledger with it."""
        path = self.place_of(name)
        writer(path)
        self.ledger.written[path.name] = stamp(path) or (0, 0)
        save(self.ledger, self.hidden / "ledger.json")
        return path


def _offers(path: Path, has_twin: bool) -> Iterator[str]:
    if not has_twin:
        yield _portable(path.stem)
    yield (long := _portable(f"{path.parent.name}-{path.stem}-{path.suffix[1:]}"))
    yield from (f"{long}-{number}" for number in count(2))


def _portable(stem: str) -> str:
    """A stem that Windows takes too, since the folder may lie on a share."""
    cut = stem.encode(errors="replace")[:LONGEST_STEM].decode(errors="ignore")
    return re.sub(r'[\x00-\x1f\\<>:"|?*]', "_", cut)
