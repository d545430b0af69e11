"""Inflating with the checksum tested. GDAL's function for that does, though its drivers do not."""

import ctypes
import zlib
from collections.abc import Sequence
from contextlib import suppress
from ctypes import POINTER, c_size_t, c_void_p
from typing import Any

import numpy as np

from segeval.formats.gdal.library import find_gdal
from segeval.model.table import Column

_PIECE_BYTES = 2**25


def inflated(stream: bytes, most: int) -> Column | None:
    """The bytes of a zlib stream, or None if it is damaged or there are over `most`."""
    target, written = np.empty(most, np.uint8), c_size_t()
    is_sound = _inflater()(stream, len(stream), target.ctypes.data, most, written)
    return target[: written.value] if is_sound else None


def inflate_into(
    target: Column,
    streams: Sequence[bytes],
    corners: Sequence[tuple[int, int]],
    shape: tuple[int, int],
    *,
    differenced: bool = False,
) -> bool:
    """Put a block of this shape at each corner. Say whether all were sound, and of that size."""
    from segeval.kernels.inflating import inflate_blocks

    inflater = ctypes.cast(_inflater(), c_void_p).value
    assert inflater
    return inflate_blocks(inflater, streams, corners, shape, target, differenced)


def check_stream(stream: bytes) -> None:
    """Raise an OSError if a stream of any length is damaged."""
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        while inflater.decompress(stream, _PIECE_BYTES) and not inflater.eof:
            stream = inflater.unconsumed_tail
    if not inflater.eof:
        raise OSError("it is damaged, as the checksum of a block shows")


def _inflater() -> Any:
    """GDAL's function, which needs no GIL, if its library was found."""
    return library.CPLZLibInflate if (library := find_gdal()) else _ZLIB_INFLATER


def _inflate_with_zlib(source: int, size: int, target: int, most: int, written: Any) -> int | None:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(ctypes.string_at(source, size), most + 1)
    except zlib.error:
        return None
    if len(data) > most or not inflater.eof:
        return None
    ctypes.memmove(target, data, len(data))
    written[0] = len(data)
    return target


_INFLATER = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, POINTER(c_size_t))
_ZLIB_INFLATER = _INFLATER(_inflate_with_zlib)
