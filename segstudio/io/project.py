"""The project file: a zip of `project.json` and the deflated planes that it names."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from segstudio.about import Reading
from segstudio.atomic import replacing
from segstudio.classes import MAX_CLASSES, ClassStyle
from segstudio.errors import InputError
from segstudio.io.knowledge_file import parse_knowledge
from segstudio.knowledge import VERSION as KNOWLEDGE_VERSION
from segstudio.knowledge import Knowledge
from segstudio.pipeline.entry import Entry, Truth
from segstudio.pipeline.project import Project
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.sheet import Sheet

SUFFIX = ".segproj"
FORMAT = "segstudio-project"
VERSION = 1
MANIFEST = "project.json"
MAX_BYTES = 2 * 10**9  # of all members together, and of one unpacked truth


def _file_name(name: object) -> str:
    """Pydantic's own `str` refuses names that are not valid Unicode, which files can have."""
    if not (isinstance(name, str) and name) or "\0" in name:
        raise ValueError("not a file name")
    return name


Side = Annotated[int, Field(ge=0, lt=2**31)]
Name = Annotated[Any, AfterValidator(_file_name)]
Number = Annotated[int, Field(ge=1, le=MAX_CLASSES)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class _Sheet(_Record):
    """The member holds one zlib stream per tile. `tiles` gives their top, left and length."""

    shape: tuple[Side, Side]
    member: str | None = None
    tiles: list[tuple[NonNegativeInt, NonNegativeInt, PositiveInt]] = []


class _Truth(_Record):
    name: Name
    void: int | None
    shape: tuple[Side, Side]
    dtype: str = Field(pattern="^u?int(8|16|32|64)$")
    member: str


class _Entry(_Record):
    paths: list[Name] = Field(min_length=1)
    strokes: _Sheet
    turn: int
    truth: _Truth | None


class _Manifest(_Record):
    format: Literal["segstudio-project"]
    version: int
    images: list[_Entry] = Field(min_length=1)
    current: NonNegativeInt
    recipe: dict[str, Any]
    reading: dict[str, Any]
    classes: dict[Number, ClassStyle]
    listed: int = Field(ge=0, le=MAX_CLASSES)
    exclusions: list[_Sheet]
    knowledge: Knowledge | None
    learned: bool = False
    output: Name | None = None


def save_project(path: str | os.PathLike[str], project: Project) -> None:
    """A failed write leaves an earlier file whole."""
    folder, members = Path(path).resolve().parent, dict[str, bytes]()

    def stored(kind: str, data: bytes) -> str:
        members[name := f"{kind}/{len(members)}"] = data
        return name

    def sheet(kind: str, drawn: Sheet) -> _Sheet:
        packed = b"".join(tile.packed for tile in drawn.tiles.values())
        tiles = [(*corner, len(tile.packed)) for corner, tile in drawn.tiles.items()]
        member = stored(kind, packed) if drawn else None
        return _Sheet(shape=drawn.shape, member=member, tiles=tiles)

    def truth(given: Truth) -> _Truth:
        member = stored("truths", given.packed)
        return _Truth(
            name=given.name, void=given.void, shape=given.shape, dtype=given.dtype, member=member
        )

    manifest = _Manifest(
        format="segstudio-project",
        version=VERSION,
        images=[
            _Entry(
                paths=[_relative(image, folder) for image in entry.paths],
                strokes=sheet("strokes", entry.strokes),
                turn=entry.turn,
                truth=truth(entry.truth) if entry.truth else None,
            )
            for entry in project.entries
        ],
        current=project.current,
        recipe=project.recipe.model_dump(mode="json"),
        reading=project.reading.model_dump(mode="json"),
        classes=dict(project.styles),
        listed=project.listed,
        exclusions=[sheet("exclusions", drawn) for drawn in project.exclusions.values()],
        knowledge=project.knowledge,
        learned=project.learned,
        output=_relative(project.output, folder) if project.output else None,
    )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # The json module, because it can write file names that are not valid Unicode.
        archive.writestr(MANIFEST, json.dumps(manifest.model_dump()), zipfile.ZIP_DEFLATED, 1)
        for name, data in members.items():
            archive.writestr(name, data)


def _relative(path: Path, folder: Path) -> str:
    path = path.parent.resolve() / path.name
    same_drive = path.anchor == folder.anchor
    return (Path(os.path.relpath(path, folder)) if same_drive else path).as_posix()


def load_project(path: str | os.PathLike[str]) -> Project:
    """Read a project, and none of its images."""

    def refuse(cause: str) -> InputError:
        return InputError(f"Cannot open the project {path}: {cause}.")

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it holds over {MAX_BYTES // 10**9} GB, which is the limit")
            members = {name: archive.read(name) for name in archive.namelist()}
        return _project(_manifest(members), members, Path(path).resolve().parent)
    except InputError as error:
        raise refuse(str(error).rstrip(".")) from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise refuse(f"it is damaged at {place} ({problem['msg']})") from None
    except Exception as error:  # zip, zlib and JSON raise all kinds on damaged files
        cause = getattr(error, "strerror", None)
        raise refuse(cause or "it is damaged, cut short or not a segstudio project") from error


def _manifest(members: Mapping[str, bytes]) -> _Manifest:
    content = json.loads(members[MANIFEST])
    if content["format"] != FORMAT:
        raise InputError("it is not a segstudio project")
    for part, newest in ((content, VERSION), (content.get("knowledge"), KNOWLEDGE_VERSION)):
        if part and part["version"] > newest:
            raise InputError(
                f"a newer release wrote it (format version {part['version']}, and this one reads "
                f"up to {newest}). Update segstudio"
            )
    if content.get("knowledge"):
        content["knowledge"] = parse_knowledge(content["knowledge"])
    return _Manifest.model_validate(content)


def _project(manifest: _Manifest, members: Mapping[str, bytes], folder: Path) -> Project:
    def sheet(record: _Sheet, highest: int) -> Sheet:
        data, start, packed = members[record.member] if record.member else b"", 0, {}
        for top, left, length in record.tiles:
            packed[top, left], start = data[start : start + length], start + length
        if (drawn := Sheet.unpacked(record.shape, packed)).highest > highest:
            raise ValueError("no such class")
        return drawn

    def truth(record: _Truth) -> Truth:
        shape = record.shape
        packed, size = members[record.member], shape[0] * shape[1] * np.dtype(record.dtype).itemsize
        inflater = zlib.decompressobj()
        if len(inflater.decompress(packed, min(size + 1, MAX_BYTES))) != size or not inflater.eof:
            raise ValueError("a truth of another size")
        return Truth(packed, shape, record.dtype, record.name, record.void)

    def located(name: str) -> Path:
        return Path(os.path.normpath(folder / name))

    entries = tuple(
        Entry(
            tuple(map(located, image.paths)),
            sheet(image.strokes, MAX_CLASSES),
            truth(image.truth) if image.truth else None,
            image.turn,
        )
        for image in manifest.images
    )
    method = dict(manifest.recipe["method"])
    recipe = Recipe(**{**manifest.recipe, "method": method.pop("name")})
    return Project(
        entries,
        min(manifest.current, len(entries) - 1),
        recipe=recipe.changed(method=recipe.method.changed(**method)),
        reading=Reading(**manifest.reading),
        knowledge=manifest.knowledge,
        styles=manifest.classes,
        exclusions={record.shape: sheet(record, 1) for record in manifest.exclusions},
        learned=manifest.learned,
        output=located(manifest.output) if manifest.output else None,
        listed=manifest.listed,
    )
