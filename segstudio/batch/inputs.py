"""From files, folders and patterns to images, and the mask that belongs to each."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from segstudio.batch.folder import without_outputs
from segstudio.errors import InputError
from segstudio.io.project_images import SUFFIXES, find_images

UNSAID = re.compile(r"^\.|\.(aux\.xml|ovr|msk|prj|wld|[tpj][fg]w)$", re.IGNORECASE)


def find_inputs(given: Sequence[Path]) -> list[Path]:
    """In natural order, each once, and without what a batch wrote.

    A file that does not exist is kept, to be reported, unless none does.
    """
    paths: list[Path] = []
    for path in given:
        if path.exists() or not re.search(r"[*?]|\[.+\]", str(path)):
            paths.append(path)
        elif matches := _matches(path):
            paths += [match for match in matches if match.suffix.lower() in SUFFIXES]
        else:
            raise InputError(f"No file matches {path}.")
    if paths and not any(path.exists() for path in paths):
        raise InputError(f"Cannot find {paths[0]}: there is no such file or folder.")
    images = list({path.resolve(): path for path in find_images(paths)[0]}.values())
    if not (images := without_outputs(images)):
        raise InputError(f"There are no images in {', '.join(map(str, given))}.")
    return images


def _matches(pattern: Path) -> list[Path]:
    """Folders that exist are taken by their names, even those with brackets."""
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path())
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / match for match in found]


def find_scenes(given: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Images of one file per band: the files of each folder are one."""
    by_folder = defaultdict(list)
    for path in find_inputs(given):
        by_folder[path.parent].append(path)
    return [tuple(paths) for paths in by_folder.values()]


def stray_files(given: Sequence[Path]) -> list[Path]:
    """The files in these folders that are no images. Hidden files and sidecars go unsaid."""
    skipped = find_images(path for path in given if path.is_dir())[1]
    return [path for path in skipped if path.is_file() and not UNSAID.search(path.name)]


def pair_masks(images: Sequence[Path], masks: Sequence[Path], role: str) -> dict[Path, Path]:
    """A mask belongs to the image with the longest stem that its own starts with, as a word."""
    by_stem, pairs = defaultdict(list), dict[Path, Path]()
    for image in images:
        by_stem[image.stem].append(image)
    for mask in masks:
        starts = [mask.stem[: cut.start()] for cut in re.finditer(r"[\W_]|$", mask.stem)]
        owners = next((by_stem[start] for start in reversed(starts) if start in by_stem), [])
        if len(owners) > 1:
            owners = [owner for owner in owners if owner.parent.name == mask.parent.name] or owners
        if len(owners) > 1 or (owners and owners[0] in pairs):
            rival = owners[1] if len(owners) > 1 else pairs[owners[0]]
            raise InputError(
                f"Cannot pair the {role} with the images: {mask}, {owners[0]} and {rival} all "
                "share a name. Narrow them down with a pattern."
            )
        pairs.update(dict.fromkeys(owners, mask))
    if not pairs:
        raise InputError(
            f"Cannot pair the {role} with the images. For {images[0].name}, use a name such as "
            f"{images[0].stem}.png or {images[0].stem}-{role}.png."
        )
    return pairs
