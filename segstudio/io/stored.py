"""A file that is read in pieces: opened for each read, and watched for changes."""

import os
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from io import FileIO
from pathlib import Path
from typing import Any

from segstudio.arrays import Array
from segstudio.errors import Cancelled, InputError

CACHE_BYTES = 192 * 2**20  # for all files together
SMALLEST_ENTRY = 4096
DAMAGED = "the file is damaged or cut short"

Stamp = tuple[int, int]


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one message."""
    try:
        yield
    except InputError, MemoryError, Cancelled:
        raise
    except Exception as error:  # decoders raise all kinds on damaged files
        cause = getattr(error, "strerror", None) or DAMAGED
        raise InputError(f"Cannot read {path}: {cause}.") from error


class StoredFile:
    """It owns its decoded blocks, which therefore go when the image does."""

    def __init__(self, path: Path, stamp: Stamp | None = None) -> None:
        self.path = path.absolute()
        self.stamp = stamp or _stamp(path.stat())
        self.size = self.stamp[0]
        self._blocks: dict[Hashable, Array] = {}
        self._unpacked: dict[Hashable, int] = {}
        self._turns = [threading.Lock() for _ in range(61)]  # blocks share them, by their hash
        self._scratch_turn = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self.path, self.stamp)

    @contextmanager
    def opened(self) -> Iterator[FileIO]:
        with explained(self.path), self.path.open("rb", buffering=0) as handle:
            if _stamp(os.fstat(handle.fileno())) != self.stamp:
                raise InputError(
                    f"Cannot read {self.path}: it has changed since it was opened. Open it again."
                )
            yield handle

    def check(self) -> None:
        """Refuse a file that is gone or changed, whatever is cached of it."""
        with self.opened():
            pass

    def block(self, key: Hashable, decode: Callable[[], Array]) -> Array:
        """Decode a block unless it is cached. Threads that want the same one decode it once."""
        with self._turns[hash(key) % len(self._turns)]:
            block = self._blocks.get(key)
            if block is None:
                block = decode()
            _cache.keep(self, key, block)
        return block

    def unpacked(self, key: Hashable, decode: Callable[[], Iterable[Array]]) -> int:
        """Decode a block into the scratch file, once, and return its offset there."""
        with self.scratch() as scratch:
            if key not in self._unpacked:
                start = scratch.seek(0, os.SEEK_END)
                for part in decode():
                    try:
                        scratch.write(part.tobytes())
                        scratch.flush()
                    except OSError as error:
                        raise InputError(
                            f"Cannot read {self.path}: there is no room to unpack it in "
                            f"{tempfile.gettempdir()}. Make room, or save it as a tiled TIFF."
                        ) from error
                self._unpacked[key] = start
            return self._unpacked[key]

    @contextmanager
    def scratch(self) -> Iterator[Any]:
        with self._scratch_turn:
            yield self._scratch

    @cached_property
    def _scratch(self) -> Any:
        scratch = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, scratch.close)
        return scratch


class _Cache:
    """Drops the least recently used blocks of all files, to stay within CACHE_BYTES."""

    def __init__(self) -> None:
        self._sizes = OrderedDict[tuple[weakref.ref[StoredFile], Hashable], int]()
        self._total, self._turn = 0, threading.Lock()

    def keep(self, file: StoredFile, key: Hashable, block: Array) -> None:
        entry, size = (weakref.ref(file), key), max(block.nbytes, SMALLEST_ENTRY)
        with self._turn:
            self._total += size - self._sizes.pop(entry, 0)
            self._sizes[entry], file._blocks[key] = size, block
            while self._total > CACHE_BYTES and len(self._sizes) > 1:
                (owner, old), freed = self._sizes.popitem(last=False)
                self._total -= freed
                if living := owner():
                    del living._blocks[old]


_cache = _Cache()


@lru_cache(maxsize=16)
def _reopened(path: Path, stamp: Stamp) -> StoredFile:
    """A worker gets the image anew with every job, and keeps what it has decoded."""
    return StoredFile(path, stamp)


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns
