"""The stored blocks of a TIFF, read without GDAL.

GDAL stops inflating once a block is full, and so never reaches the checksum. The stored bytes also
show which blocks repeat.
"""

import math
import zlib
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import deflate
import numpy as np

from segeval.arrays import Column
from segeval.formats.base import Uniform
from segeval.formats.gdal.tiff import Directory, read_exactly
from segeval.geo.grid import Window

# Blocks that repeat are empty or plain, and so compress very well. Others are not worth a look.
_LEAST_COMPRESSION, _MOST_BLOCKS, _MOST_FINGERPRINT_BYTES = 100, 64, 2**18
_COMPRESSION_IF_EVEN = 200  # which a block of one value reaches at any level of deflate
_LARGEST_BLOCK = 2**25  # a larger one is inflated bit by bit, and left to GDAL to read
_MOST_KEPT_BYTES = 2**24
_THIN_STRIP_ROWS = 16

_Place = tuple[int, int, int]  # a block's plane, row and column
# By a block's bytes and coding. All tasks and files share it, since a sea is the same in each.
_ONLY_VALUES: dict[Hashable, float | None] = {}
_MOST_ONLY_VALUES = 512


class TiffBlocks:
    """The blocks of one directory of an open file. Failures are OSErrors."""

    def __init__(self, file: BinaryIO, directory: Directory) -> None:
        self.file, self.directory = file, directory
        self._sound: set[_Place | bytes] = set()
        # Blocks that a window cuts, and so will come again: by their bytes if plain, else by place.
        self._kept: dict[_Place | bytes, Column] = {}
        self._last_span: tuple[slice, slice] | None = None
        self._last_contents: Hashable | None = None

    def fingerprint(self, window: Window, dtype: np.dtype[Any]) -> Hashable | None:
        """If the blocks' bytes are few: their one value, or those bytes and the window's place."""
        (height, width), span = self.directory.block, self.directory.span(window)
        if span != self._last_span:  # a window's halos mostly lie in the same blocks
            self._last_span, self._last_contents = span, self._contents(span, dtype)
        if self._last_contents is None or isinstance(self._last_contents, Uniform):
            return self._last_contents
        return window.row % height, window.col % width, window.shape, self._last_contents

    def _contents(self, span: tuple[slice, slice], dtype: np.dtype[Any]) -> Hashable | None:
        """The one value of these blocks, or else their bytes. None if those are many."""
        sizes = self.directory.sizes[0][span]
        most = min(self.directory.block_bytes // _LEAST_COMPRESSION, _MOST_FINGERPRINT_BYTES)
        if sizes.size > _MOST_BLOCKS or sizes.max() > most:
            return None
        stored = dict(self._stored(0, span))
        values = (self._only_value(place, data, dtype) for place, data in stored.items())
        if (first := next(values)) is not None and all(value == first for value in values):
            return Uniform(first)
        return tuple(stored.values())

    def _only_value(self, place: _Place, data: bytes, dtype: np.dtype[Any]) -> float | None:
        """The value of every pixel in a block, if they have one. Its padding has no say."""
        directory, (height, width) = self.directory, self.directory.block
        if not self._can_decode(dtype):
            return None
        rows = min(height, directory.shape[0] - place[1] * height)
        cols = min(width, directory.shape[1] - place[2] * width)
        coding = width, directory.samples, directory.predictor, directory.byte_order, dtype
        key = data, rows, cols, coding
        if (value := _ONLY_VALUES.get(key, ...)) is ...:
            block = self._block(place, data, dtype, keep=False)
            pixels = None if block is None else block[0, :rows, :cols]
            value = pixels.item(0) if pixels is not None and pixels.min() == pixels.max() else None
            if len(_ONLY_VALUES) >= _MOST_ONLY_VALUES:
                _ONLY_VALUES.clear()
            _ONLY_VALUES[key] = value
        return value

    def _is_plain(self, data: bytes) -> bool:
        return 0 < len(data) * _LEAST_COMPRESSION < self.directory.block_bytes

    def _can_decode(self, dtype: np.dtype[Any]) -> bool:
        own = self.directory
        is_usual = own.is_plain and own.predictor <= 2 and own.bits == 8 * dtype.itemsize
        return is_usual and own.is_deflated

    def verify(self, window: Window, planes: Iterable[int] | None = None) -> None:
        """Test the checksum of each block under the window, if the blocks have any."""
        directory = self.directory
        window = window.within(directory.shape)
        if not (directory.is_deflated and window.size):
            return
        for plane in range(len(directory.offsets)) if planes is None else planes:
            for place, data in self._stored(plane, self.directory.span(window), self._sound):
                if data and data not in self._sound and self._inflate(data) is None:
                    _check_stream(data)
                self._sound.add(place)
                if self._is_plain(data):
                    self._sound.add(data)

    def read(self, window: Window, bands: Sequence[int], dtype: np.dtype[Any]) -> Column | None:
        """The pixels by band, row and column, or None if they are of a kind left to GDAL."""
        directory, (height, width) = self.directory, self.directory.block
        if not self._can_decode(dtype):
            return None
        pixels, span = np.empty((len(bands), *window.shape), dtype), self.directory.span(window)
        wanted = [band - 1 for band in bands] if directory.samples > 1 else slice(None)
        if len(self._kept) * directory.block_bytes > max(_MOST_KEPT_BYTES, 2 * pixels.nbytes):
            self._kept.clear()
        most_if_even = directory.block_bytes // _COMPRESSION_IF_EVEN
        for number, plane in enumerate(directory.planes_of(bands)):
            target = pixels if directory.samples > 1 else pixels[number : number + 1]
            if window.width == width == directory.shape[1] and height <= _THIN_STRIP_ROWS:
                if (strips := self._strips(plane, window, dtype)) is None:
                    return None
                target[...] = strips[wanted]
                continue
            for place, data in self._stored(plane, span, self._kept):
                top, left = place[1] * height - window.row, place[2] * width - window.col
                is_inside = 0 <= top <= window.height - height and 0 <= left <= window.width - width
                may_be_even = directory.samples == 1 and 0 < len(data) <= most_if_even
                if may_be_even and (value := self._only_value(place, data, dtype)) is not None:
                    target[:, max(top, 0) : top + height, max(left, 0) : left + width] = value
                    continue
                if (block := self._block(place, data, dtype, keep=not is_inside)) is None:
                    return None
                part = block[
                    wanted, max(-top, 0) : window.height - top, max(-left, 0) : window.width - left
                ]
                top, left = max(top, 0), max(left, 0)
                target[:, top : top + part.shape[1], left : left + part.shape[2]] = part
        return pixels

    def whole_blocks(self, window: Window, dtype: np.dtype[Any]) -> list[Column] | None:
        """Those of the first band, if the window is made of whole tiles that can be decoded."""
        directory, (height, width) = self.directory, self.directory.block
        is_cut = any(
            length % side for length, side in zip(window, (height, width) * 2, strict=True)
        )
        is_simple = height > _THIN_STRIP_ROWS and directory.samples == 1 and self._can_decode(dtype)
        if is_cut or not is_simple:
            return None
        found = []
        for place, data in self._stored(0, directory.span(window)):
            if (block := self._decode(data, place[1], dtype)) is None:
                return None
            found.append(block[0])
        return found

    def _strips(self, plane: int, window: Window, dtype: np.dtype[Any]) -> Column | None:
        """Whole rows, from strips that are too many and too thin to be worth an array each."""
        size, height = self.directory.block_bytes, self.directory.block[0]
        stored = bytearray()
        for number, (_, data) in enumerate(self._stored(plane, self.directory.span(window))):
            # Only the last strip may be short.
            if len(stored) < number * size or (strip := self._inflate(data)) is None:
                return None
            stored += strip
        above = window.row % height
        rows = self._as_pixels(stored, above + window.height, dtype)
        return None if rows is None else rows[:, above:]

    def _block(
        self, place: _Place, data: bytes, dtype: np.dtype[Any], *, keep: bool
    ) -> Column | None:
        block = self._kept.get(place, self._kept.get(data))
        if block is None and (block := self._decode(data, place[1], dtype)) is None:
            return None
        if keep:
            is_whole = block.shape[1] == self.directory.block[0]
            self._kept[data if self._is_plain(data) and is_whole else place] = block
        return block

    def _stored(
        self, plane: int, span: tuple[slice, slice], known: Container[Any] = ()
    ) -> Iterator[tuple[_Place, bytes]]:
        """Each block's place and bytes, but no bytes for those that are `known`."""
        rows, cols = (range(axis.start, axis.stop) for axis in span)
        places = [(plane, row, col) for row in rows for col in cols]
        offsets, sizes = (
            array[plane][span].ravel().tolist()
            for array in (self.directory.offsets, self.directory.sizes)
        )
        sizes = [0 if place in known else size for place, size in zip(places, sizes, strict=True)]
        start, run = 0, b""
        for index, (place, offset, size) in enumerate(zip(places, offsets, sizes, strict=True)):
            if size and not start <= offset <= start + len(run) - size:
                # One read takes the blocks that follow closely too. A COG has 8 bytes between them.
                start, end = offset, offset + size
                for later in range(index + 1, len(places)):
                    if not 0 <= offsets[later] - end <= 8 or end - start > _MOST_KEPT_BYTES:
                        break
                    end = offsets[later] + sizes[later]
                run = read_exactly(self.file, start, end - start)
            yield place, run[offset - start : offset - start + size]

    def _inflate(self, data: bytes) -> bytearray | None:
        """The block's bytes, or None if it is sparse, huge, overlong or damaged."""
        most = self.directory.block_bytes
        if not data or most > _LARGEST_BLOCK:
            return None
        try:
            return deflate.zlib_decompress(data, most)
        except deflate.DeflateError:
            return None

    def _decode(self, data: bytes, row: int, dtype: np.dtype[Any]) -> Column | None:
        height = self.directory.block[0]
        rows = min(height, self.directory.shape[0] - row * height)
        return self._as_pixels(self._inflate(data), rows, dtype)

    def _as_pixels(
        self, stored: bytearray | None, rows: int, dtype: np.dtype[Any]
    ) -> Column | None:
        """Inflated bytes by sample, row and column, or None if they are too few."""
        directory = self.directory
        shape = rows, directory.block[1], directory.samples
        if stored is None or len(stored) < math.prod(shape) * dtype.itemsize:
            return None
        block = np.ndarray(shape, dtype.newbyteorder(directory.byte_order), stored)
        if directory.predictor == 2:
            from segeval.kernels.unfiltering import undo_differences

            block = undo_differences(block.astype(dtype, copy=False))
        return block.transpose(2, 0, 1)


def _check_stream(stream: bytes) -> None:
    """Raise an OSError if a stream of any length is damaged."""
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        while inflater.decompress(stream, _LARGEST_BLOCK) and not inflater.eof:
            stream = inflater.unconsumed_tail
    if not inflater.eof:
        raise OSError("it is damaged, as the checksum of a block shows")
