"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from segstudio.errors import InputError

DRAFT = ".segstudio-{}.part"


def settle(file: BinaryIO) -> None:
    """Wait until what was written is on the disk. A full one shows here at the latest."""
    file.flush()
    os.fsync(file.fileno())


def check_writable(folder: Path) -> None:
    """Refuse a read-only folder before the work, and not after it."""
    try:
        draft = _draft_in(folder)  # on Windows, `tempfile` would try for ever
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder."
        ) from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` once it is complete."""
    target = Path(path).resolve()
    draft = _draft_in(target.parent)
    try:
        with draft.open("x+b") as file:
            try:
                yield file
                settle(file)
                file.close()
                draft.replace(target)
            except BaseException:
                try:
                    file.close()
                finally:
                    draft.unlink()
                raise
    except OSError as error:
        # Windows replaces no file that is open, as in Excel or QGIS.
        locked = isinstance(error, PermissionError) and error.filename2
        hint = " If another program has it open, close it there." if locked else ""
        raise InputError(f"Cannot write {path}: {error.strerror or error}.{hint}") from error


def _draft_in(folder: Path) -> Path:
    return folder / DRAFT.format(secrets.token_hex(4))
