"""Where a TIFF keeps its blocks. GDAL passes over a damaged directory, so they are parsed here."""

import math
import os
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import numpy as np

from segeval.formats.as_shown import ORIENTATION_TAG
from segeval.model.table import Column

_SIGNATURES = {b"II*\0": "<HI", b"MM\0*": ">HI", b"II+\0": "<QQ", b"MM\0+": ">QQ"}
# The bytes in a value of each type. The tags that are needed hold unsigned integers.
_TYPE_SIZES = dict(enumerate([0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8]))
_TAGS = {254: "kind", 256: "width", 257: "height", 258: "bits", 259: "compression"}
_TAGS |= {262: "photometric", 266: "fill_order", 277: "samples", 284: "planar", 317: "predictor"}
_TAGS |= {273: "offsets", 279: "sizes", 278: "block_height"}  # of strips
_TAGS |= {324: "offsets", 325: "sizes", 323: "block_height", 322: "block_width"}  # of tiles
_TAGS |= {255: "old_kind", ORIENTATION_TAG: "orientation", 32997: "depth"}
_DESCRIPTION, _SUB_DIRECTORIES, _METAMORPH_PLANES = 270, 330, 33629
_DEFLATE = (8, 32946)
_OVERVIEW, _MASK, _OLD_OVERVIEW = 1, 4, 2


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

    @property
    def block_bytes(self) -> int:
        return self.block[0] * -(-self.block[1] * self.samples * self.bits // 8)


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
            raise OSError("it is truncated or damaged")
        return read_exactly(file, offset, size)

    entries = int.from_bytes(read(position, head), endian)
    body = read(position + head, entries * entry.size + word)
    tags: dict[str, Column] = {}
    description, has_more_planes = b"", False
    for tag, kind, count, value in entry.iter_unpack(body[:-word]):
        size = count * (item := _TYPE_SIZES.get(kind, 0))
        start = int.from_bytes(value, endian)
        if tag in _TAGS and size:
            data = read(start, size) if size > word else value[:size]
            tags[_TAGS[tag]] = np.frombuffer(data, f"{order}u{item}").astype(np.int64)
        elif tag == _DESCRIPTION and size > word:
            description += read(start, size)
        elif size > word:
            read(start + size, 0)
        has_more_planes |= tag in (_SUB_DIRECTORIES, _METAMORPH_PLANES)
    try:
        directory = _describe(position, order, tags, description, has_more_planes)
    except (KeyError, ValueError, ZeroDivisionError):
        raise OSError("its directory of blocks is damaged") from None
    offsets, sizes = directory.offsets, directory.sizes
    if min(offsets.min(), sizes.min()) < 0 or (offsets > length - sizes).any():
        raise OSError("it is truncated or damaged")
    if directory.is_deflated and ((sizes == 0) != (offsets == 0)).any():
        raise OSError("its directory of blocks is damaged")
    return directory, int.from_bytes(body[-word:], endian)


def _describe(
    position: int, order: str, tags: Mapping[str, Column], description: bytes, has_more_planes: bool
) -> Directory:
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
        has_more_planes=has_more_planes or first("depth") > 1,
        description=description,
    )
