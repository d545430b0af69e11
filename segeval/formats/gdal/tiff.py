"""The directories of a TIFF, read without GDAL, which passes over a damaged one."""

import hashlib
import math
import os
import pickle
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import numpy as np

from segeval.arrays import Column
from segeval.formats.as_shown import ORIENTATION_TAG
from segeval.geo.grid import Window

_SIGNATURES = {b"II*\0": "<HI", b"MM\0*": ">HI", b"II+\0": "<QQ", b"MM\0+": ">QQ"}
# The bytes in a value of each type. The tags that are needed hold unsigned integers.
_TYPE_SIZES = dict(enumerate([0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8]))
_TAGS = {254: "kind", 256: "width", 257: "height", 258: "bits", 259: "compression"}
_TAGS |= {262: "photometric", 266: "fill_order", 277: "samples", 284: "planar", 317: "predictor"}
_TAGS |= {273: "offsets", 279: "sizes", 278: "block_height"}  # of strips
_TAGS |= {324: "offsets", 325: "sizes", 323: "block_height", 322: "block_width"}  # of tiles
_TAGS |= {255: "old_kind", ORIENTATION_TAG: "orientation", 32997: "depth"}
_DESCRIPTION, _TIE_POINTS, _DOUBLE = 270, 33922, 12
_OF_MORE_PLANES = {330, 33629}  # directories below it, and MetaMorph's planes
_OF_ONE_FILE = {273, 279, 324, 325, 306}  # where its blocks lie, their sizes, and its time
_LARGEST_TAG = 2**14
_DEFLATE = (8, 32946)
_OVERVIEW, _MASK, _OLD_OVERVIEW = 1, 4, 2


class DamagedTiffError(OSError):
    """Its directories are not whole, though all its bytes could be read."""


@dataclass(frozen=True, eq=False)
class Directory:
    """One image, overview or mask in a TIFF.

    Attributes:
        position: Where the directory lies in the file.
        offsets: Where each block lies, by plane, row and column. Likewise `sizes`, 0 if sparse.
        samples: The bands in each block.
        is_plain: Whether its samples need no conversion, other than that of the predictor.
        is_overview: Whether it is a smaller copy of another image, as a thumbnail is too.
        has_more_planes: Whether a tag gives it a depth, or directories below it.
        corner: The x and the y of its first pixel, if its tags tie that to the ground.
        digest: Of all its tags but that corner, its time and the places of its blocks. It is empty
            if they are large.
    """

    position: int
    shape: tuple[int, int]
    block: tuple[int, int]
    offsets: Column
    sizes: Column
    samples: int
    bits: int
    byte_order: Any
    predictor: int
    is_plain: bool
    is_deflated: bool
    is_overview: bool
    is_mask: bool
    orientation: int
    has_more_planes: bool
    description: bytes
    corner: tuple[float, ...]
    digest: bytes

    @property
    def block_bytes(self) -> int:
        return self.block[0] * -(-self.block[1] * self.samples * self.bits // 8)

    def span(self, window: Window) -> tuple[slice, slice]:
        """The rows and columns of the blocks under a window."""
        (height, width), (rows, cols) = self.block, window.slices
        return np.s_[
            rows.start // height : -(-rows.stop // height),
            cols.start // width : -(-cols.stop // width),
        ]

    def planes_of(self, bands: Sequence[int]) -> list[int]:
        return [band - 1 for band in bands] if len(self.offsets) > 1 else [0]


def is_tiff(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(4) in _SIGNATURES


def read_exactly(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    if len(data := file.read(size)) < size:
        raise OSError("it is truncated or damaged")
    return data


def read_directories(file: BinaryIO, only: Sequence[int] = ()) -> list[Directory]:
    """Parse every directory, or those at these positions. Raise OSError if any part is missing."""
    length = file.seek(0, os.SEEK_END)
    if (layout := _SIGNATURES.get(read_exactly(file, 0, 4))) is None:
        raise OSError("it is not a TIFF, or it is damaged")
    if only:
        return [_read_directory(file, layout, position, length)[0] for position in only]
    pointer = struct.Struct(layout[0] + layout[2])
    (position,) = pointer.unpack(read_exactly(file, pointer.size, pointer.size))
    found: dict[int, Directory] = {}
    while position and position not in found:
        found[position], position = _read_directory(file, layout, position, length)
    return list(found.values())


def _read_directory(
    file: BinaryIO, layout: str, position: int, length: int
) -> tuple[Directory, int]:
    """The directory at this position, and the position of the next."""
    order = layout[0]
    endian: Literal["little", "big"] = "little" if order == "<" else "big"
    head, word = (struct.calcsize(order + code) for code in layout[1:])
    entry = struct.Struct(f"{order}HH{layout[2]}{word}s")

    def read(offset: int, size: int) -> bytes:
        if offset + size > length:
            raise DamagedTiffError("it is truncated or damaged")
        return read_exactly(file, offset, size)

    entries = int.from_bytes(read(position, head), endian)
    body = read(position + head, entries * entry.size + word)
    values: dict[int, tuple[int, bytes | None]] = {}
    for tag, kind, count, value in entry.iter_unpack(body[:-word]):
        size = count * _TYPE_SIZES.get(kind, 0)
        if size > word:
            start = int.from_bytes(value, endian)
            is_read = size <= _LARGEST_TAG or tag in _TAGS or tag == _DESCRIPTION
            value = read(start, size) if is_read else read(start + size, 0) or None
        if tag == _DESCRIPTION and tag in values:  # tifffile may write two
            value, size = values[tag][1] + value[:size], None
        values[tag] = kind, value and value[:size]
    try:
        directory = _describe(position, order, values)
    except (KeyError, ValueError, ZeroDivisionError):
        raise DamagedTiffError("its directory of blocks is damaged") from None
    offsets, sizes = directory.offsets, directory.sizes
    if min(offsets.min(), sizes.min()) < 0 or (offsets > length - sizes).any():
        raise DamagedTiffError("it is truncated or damaged")
    if directory.is_deflated and ((sizes == 0) != (offsets == 0)).any():
        raise DamagedTiffError("its directory of blocks is damaged")
    return directory, int.from_bytes(body[-word:], endian)


def _describe(position: int, order: str, values: dict[int, tuple[int, bytes | None]]) -> Directory:
    """`values` has each tag's type and bytes. Those of a large tag that is not needed are None."""
    tags = {
        _TAGS[tag]: np.frombuffer(data, f"{order}u{_TYPE_SIZES[kind]}").astype(np.int64)
        for tag, (kind, data) in values.items()
        if tag in _TAGS and data
    }
    kind, tie = values.get(_TIE_POINTS, (0, None))
    is_corner = kind == _DOUBLE and tie and len(tie) == 48 and not any(tie[:24])
    own = {*_OF_ONE_FILE, _TIE_POINTS} if is_corner else _OF_ONE_FILE
    shared = {tag: value for tag, value in values.items() if tag not in own}
    is_whole = all(data is not None for _, data in shared.values())

    def first(name: str, default: int = 1) -> int:
        return int(tags[name][0]) if name in tags else default

    height, width = shape = first("height", 0), first("width", 0)
    block = first("block_height", height), first("block_width", width)
    block = block if "block_width" in tags else (min(block[0], height), width)
    planes = first("samples") if first("planar") == 2 else 1
    lattice = planes, -(-height // block[0]), -(-width // block[1])
    offsets, sizes = (
        tags[name][: math.prod(lattice)].reshape(lattice) for name in ("offsets", "sizes")
    )
    if not offsets.size:
        raise ValueError
    return Directory(
        position,
        shape,
        block,
        offsets,
        sizes,
        samples=first("samples") // planes,
        bits=first("bits"),
        byte_order=order,
        predictor=first("predictor"),
        is_plain=first("photometric") <= 3 and first("fill_order") == 1,
        is_deflated=first("compression") in _DEFLATE,
        is_overview=bool(first("kind", 0) & _OVERVIEW) or first("old_kind") == _OLD_OVERVIEW,
        is_mask=bool(first("kind", 0) & _MASK),
        orientation=first("orientation"),
        has_more_planes=bool(values.keys() & _OF_MORE_PLANES) or first("depth") > 1,
        description=values.get(_DESCRIPTION, (0, None))[1] or b"",
        corner=struct.unpack_from(f"{order}2d", tie, 24) if is_corner and tie else (),
        digest=hashlib.sha256(pickle.dumps((order, shared))).digest() if is_whole else b"",
    )
