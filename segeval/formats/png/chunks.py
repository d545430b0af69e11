"""The chunks of a PNG.

GDAL's fast path checks nothing, and makes up what a truncated file lacks. It also takes longer to
open a small mask than it takes to count one. So plain masks are described and inflated here.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from segeval.errors import FileError
from segeval.formats.as_shown import exif_orientation
from segeval.formats.gdal.vsi import open_bytes
from segeval.formats.suffixes import may_lie_beside

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}  # by colour type
_DEPTHS = {0: (1, 2, 4, 8, 16), _PALETTE: (1, 2, 4, 8)}
_SIDE_CAR_SUFFIXES = {".xml", ".msk", ".pngw", ".aux", ".pgw", ".wld"}
_HEAD = 4096
_MOST_PIXELS = 2**25  # it is decoded whole


class Png(NamedTuple):
    width: int
    height: int
    depth: int
    colour_type: int
    palette: bytes = b""
    orientation: int = 1

    @property
    def channels(self) -> int:
        return _CHANNELS[self.colour_type]

    @property
    def colour_interpretation(self) -> str:
        return "palette" if self.colour_type == _PALETTE else "rgb" if self.channels > 2 else "grey"

    @property
    def row_bytes(self) -> int:
        return -(-self.width * self.channels * self.depth // 8)


def plain_png(path: str) -> Png | None:
    """The header of a local PNG that is not interlaced, animated, huge, colour-keyed or placed."""
    if may_lie_beside(path, _SIDE_CAR_SUFFIXES):
        stem = os.path.splitext(path)[0]
        beside = [path + ending for ending in (".aux.xml", ".msk", "w", "W")]
        beside += [stem + ending for ending in (".aux", ".pgw", ".PGW", ".wld", ".WLD")]
        if any(os.access(sidecar, os.F_OK) for sidecar in beside):
            return None
    try:
        head = _read(path, path, _HEAD)
    except FileError:
        return None
    # The masks of a folder are alike up to their pixels. The length of those is left out.
    return _plain_header(head[: max(head.find(b"IDAT") - 4, 0)])


@lru_cache(maxsize=64)
def _plain_header(head: bytes) -> Png | None:
    try:
        chunks = dict(_chunks("", head + b"\0\0\0\0IDAT", until=b"IDAT"))
        *size, compression, filtering, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    except (FileError, KeyError, struct.error):
        return None
    png = Png(*size)._replace(palette=chunks.get(b"PLTE", b""))
    if b"eXIf" in chunks:
        png = png._replace(orientation=exif_orientation(chunks[b"eXIf"]))
    usual = png.colour_type in _CHANNELS and png.depth in _DEPTHS.get(png.colour_type, (8,))
    keyed = b"tRNS" in chunks and png.colour_type != _PALETTE
    plain = (
        usual and b"acTL" not in chunks and not (keyed or compression or filtering or interlaced)
    )
    return png if plain and 0 < png.width * png.height <= _MOST_PIXELS else None


def how_shown(file: BinaryIO) -> tuple[bool, int]:
    """Whether a PNG is animated, and its orientation. Pillow would refuse long text in it."""
    images, orientation, start = 1, 1, len(_SIGNATURE)
    while True:
        file.seek(start)
        head = file.read(8)
        size, kind = int.from_bytes(head[:4]), head[4:]
        if kind == b"IDAT" or len(head) < 8:
            return images > 1, orientation
        if kind == b"acTL":
            images += int.from_bytes(file.read(4))
        elif kind == b"fcTL":  # the still image is also the first frame
            images -= 1
        elif kind == b"eXIf":
            orientation = exif_orientation(file.read(size))
        start += size + 12


def check_png(name: str, path: str, size: int = -1) -> bytes:
    """The compressed pixels, provided that every chunk is whole. A known `size` saves calls."""
    chunks = _chunks(name, _read(name, path, size), until=b"IEND")
    return b"".join(body for kind, body in chunks if kind == b"IDAT")


def _read(name: str, path: str, most: int = -1) -> bytes:
    try:
        with open_bytes(path, buffered=False) as file:
            return file.read(most)
    except OSError as error:
        raise FileError(f"Cannot read {name}: {error.strerror or error}.") from None


def _chunks(name: str, data: bytes, until: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's kind and body, once its checksum is tested."""
    start = len(_SIGNATURE)
    if data[:start] != _SIGNATURE:
        raise FileError(f"Cannot read {name}: it is not a PNG, or it is damaged.")
    while (kind := data[start + 4 : start + 8]) != until:
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if end + 4 > len(data):
            raise FileError(f"Cannot read {name}: it is truncated.")
        if zlib.crc32(data[start + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise FileError(f"Cannot read {name}: it is damaged, as a checksum in it shows.")
        yield kind, data[start + 8 : end]
        start = end + 4
