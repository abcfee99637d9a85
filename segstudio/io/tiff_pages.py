"""The strips and tiles of a TIFF as pages."""

import math
import zlib
from collections.abc import Iterator
from functools import lru_cache, partial
from io import FileIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import TILE, Box
from segstudio.io import stored
from segstudio.io.pages import Page, Rows, read_rows
from segstudio.io.stored import Stamp, StoredFile
from segstudio.parallel import thread_map
from segstudio.progress import beat, watched

DEFLATE = (8, 32946)
BLOCK_ROWS = 32  # thin strips are cached together
MAX_SEGMENT_BYTES = 2**30
SLOW_BYTES = 2**23  # a larger segment takes too long to decode between two chances to cancel
CHUNK = 2**23


def pages_of(frame: Any, file: StoredFile, fill: float) -> list[Page]:
    """One page, or one per sample where those are stored apart. `fill` stands for absent tiles."""
    key = frame.keyframe
    planes, _, height, width, samples = key.shaped
    count = math.prod(key.chunked)
    offsets = np.array(frame.dataoffsets[:count], np.int64).reshape(planes, count // planes)
    if is_plain(key) and offsets.all():
        shape, dtype = (height, width, samples), key.dtype.newbyteorder(key.parent.byteorder)
        return [Rows(file, own, key.rowsperstrip, shape, dtype) for own in offsets]
    check_segment_extents(frame, file)
    sizes = np.array(frame.databytecounts[:count], np.int64).reshape(offsets.shape)
    if key.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(key.compression, "name", key.compression)
        raise InputError(f"Cannot read {file.path}: its compression ({name}) is not supported.")
    return [Segments(frame, file, *own, fill) for own in zip(offsets, sizes, strict=True)]


def check_segment_extents(frame: Any, file: StoredFile) -> None:
    """Raise EOFError if a strip or tile of `frame` ends beyond `file.size`.

    Decoders cannot be relied on for this: tifffile pads a truncated tile with zeros.
    """
    segment_count = math.prod(frame.keyframe.chunked)
    offsets = np.array(frame.dataoffsets[:segment_count], np.int64)
    byte_counts = np.array(frame.databytecounts[:segment_count], np.int64)
    data_end = (offsets + byte_counts).max()
    if data_end > file.size:
        raise EOFError(f"the pixel data ends at byte {data_end}, but the file size is {file.size}")


def is_plain(key: Any) -> bool:
    return key.compression == key.predictor == 1 and _whole_bytes(key) and not key.is_tiled


def _whole_bytes(key: Any) -> bool:
    return key.fillorder == 1 and key.bitspersample == 8 * key.dtype.itemsize


class Segments(Page):
    """Tiles or strips that need decoding."""

    def __init__(
        self, frame: Any, file: StoredFile, offsets: Array, sizes: Array, fill: float
    ) -> None:
        key = frame.keyframe
        self.shape, self.dtype = key.shaped[2:], key.dtype
        self._file, self._offsets, self._sizes, self._fill = file, offsets, sizes, fill
        self._header, self._tables = key.offset, frame.jpegtables
        self._tiled, self._unpack = key.is_tiled, False
        self._identity = int(offsets[0]), zlib.crc32(offsets.tobytes())
        self._tall = key.tilelength if key.is_tiled else key.rowsperstrip
        self._wide = key.tilewidth if key.is_tiled else self.shape[1]
        self._inflates = key.compression in DEFLATE and _whole_bytes(key) and not key.is_tiled
        size = self._tall * self._wide * self.shape[2] * self.dtype.itemsize
        self._slow = size > SLOW_BYTES
        if size > MAX_SEGMENT_BYTES and not self._inflates:
            raise InputError(
                f"Cannot read {file.path}: it is compressed as a piece of {size / 2**30:.1f} GiB, "
                "and the limit is 1 GiB. Save it as a tiled TIFF."
            )

    def expect(self, row_bytes: int) -> None:
        """Strips that a row of tiles would push out of the cache are unpacked to disk instead."""
        needed = min(self.shape[0], 3 * TILE // 2 + self._tall) * row_bytes
        self._unpack = needed > stored.CACHE_BYTES and not self._tiled

    def read(self, box: Box) -> Array:
        read = partial(self._from_scratch if self._unpack else self._from_cache, box)
        return watched(read) if self._slow else read()

    def _from_cache(self, box: Box) -> Array:
        self._file.check()
        rows, columns = box
        shape = rows.stop - rows.start, columns.stop - columns.start, self.shape[2]
        out = np.empty(shape, self.dtype)
        tall = self._tall * max(BLOCK_ROWS // self._tall, 1)

        def fill(corner: tuple[int, int]) -> None:
            top, left = corner
            block = self._file.block((self._identity, corner), lambda: self._block(top, tall, left))
            y, x = max(rows.start, top), max(columns.start, left)
            part = block[y - top : rows.stop - top, x - left : columns.stop - left]
            out[y - rows.start :, x - columns.start :][: len(part), : part.shape[1]] = part

        thread_map(fill, list(product(_starts(rows, tall), _starts(columns, self._wide))))
        return out

    def _block(self, top: int, tall: int, left: int) -> Array:
        tops = range(top, min(top + tall, self.shape[0]), self._tall)
        with self._file.opened() as handle:
            parts = [self._segment(handle, row, left) for row in tops]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _segment(self, handle: FileIO, top: int, left: int) -> Array:
        index = top // self._tall * -(-self.shape[1] // self._wide) + left // self._wide
        height, width = min(self._tall, self.shape[0] - top), min(self._wide, self.shape[1] - left)
        if not (self._offsets[index] and self._sizes[index]):
            return np.full((height, width, self.shape[2]), self._fill, self.dtype)
        handle.seek(self._offsets[index])
        data, key = handle.read(self._sizes[index]), self._key()
        values = key.decode(data, index, jpegtables=self._tables, jpegheader=key.jpegheader)[0]
        return values[0, :height, :width]

    def _from_scratch(self, box: Box) -> Array:
        self._file.check()
        offsets = np.zeros(len(self._offsets), np.int64)
        for top in _starts(box[0], self._tall):
            beat()
            decode = partial(self._strip, top)
            offsets[top // self._tall] = self._file.unpacked((self._identity, top), decode)
        with self._file.scratch() as scratch:
            return read_rows(scratch, offsets, self._tall, self, box)

    def _strip(self, top: int) -> Iterator[Array]:
        with self._file.opened() as handle:
            yield from self._strip_parts(handle, top)

    def _strip_parts(self, handle: FileIO, top: int) -> Iterator[Array]:
        """A strip, a few rows at a time. Deflate never needs the whole of it in memory."""
        index, height = top // self._tall, min(self._tall, self.shape[0] - top)
        step = max(CHUNK // (self._wide * self.shape[2] * self.dtype.itemsize), 1)
        if not (self._inflates and self._sizes[index] and height > step):
            yield from np.split(self._segment(handle, top, 0), range(step, height, step))
            return
        key, inflater = self._key(), zlib.decompressobj()
        # The floating-point predictor fixes its own byte order.
        kind = self.dtype.newbyteorder(key.parent.byteorder if key.predictor < 3 else "=")
        handle.seek(self._offsets[index])
        for row in range(0, height, step):
            shape, data = (min(step, height - row), *self.shape[1:]), bytearray()
            while missing := math.prod(shape) * kind.itemsize - len(data):
                packed = inflater.unconsumed_tail or handle.read(CHUNK)
                part = inflater.decompress(packed, missing)
                if not part and (inflater.eof or not packed):
                    raise EOFError
                data += part
            values = np.frombuffer(data, kind).reshape(shape).astype(self.dtype)
            yield tifffile.TIFF.UNPREDICTORS[key.predictor](values, axis=-2, out=values)

    def _key(self) -> Any:
        return _header_at(self._file.path, self._file.stamp, self._header)


@lru_cache(maxsize=64)
def _header_at(path: Path, stamp: Stamp, offset: int) -> Any:
    """tifffile's page, for its decoder. It does not pickle, so each process reads its own."""
    with tifffile.TiffFile(path, is_ome=False, is_scanimage=False, is_lsm=False) as tiff:
        tiff.filehandle.seek(offset)
        page = tifffile.TiffPage(tiff, index=0)
        page.decode  # noqa: B018 (built while the file is open)
        return page


def _starts(part: slice, step: int) -> range:
    return range(part.start // step * step, part.stop, step)
