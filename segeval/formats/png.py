"""Plain PNG masks, which are described and decoded without GDAL.

GDAL's fast path checks nothing, and makes up what a truncated file lacks. It is also several times
as slow, and takes longer to open a small mask than it takes to count one.
"""

import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from stat import S_ISREG
from typing import NamedTuple, Self

import deflate
import numpy as np

from segeval.arrays import Column
from segeval.errors import FileError
from segeval.formats.as_shown import exif_orientation, upright
from segeval.formats.base import Pixels, Raster, Reader
from segeval.formats.gdal.access import cannot_read
from segeval.formats.gdal.raster import GdalRaster
from segeval.formats.gdal.stamps import local_stamp
from segeval.formats.gdal.verifying import check_png, png_chunks, read_bytes
from segeval.formats.suffixes import may_lie_beside
from segeval.geo.grid import Grid, Window
from segeval.kernels.unfiltering import unfilter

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
        if self.colour_type == _PALETTE:
            return "palette"
        return "rgb" if self.channels > 2 else "grey"

    @property
    def bytes_per_pixel(self) -> int:
        return max(self.channels * self.depth // 8, 1)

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
        head = read_bytes(path, path, _HEAD)
    except FileError:
        return None
    # The masks of a folder are alike up to their pixels. The length of those is left out.
    return _plain_header(head[: max(head.find(b"IDAT") - 4, 0)])


@lru_cache(maxsize=64)
def _plain_header(head: bytes) -> Png | None:
    try:
        chunks = dict(png_chunks("", head + b"\0\0\0\0IDAT", until=b"IDAT"))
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


@dataclass(frozen=True, kw_only=True, eq=False)
class PngRaster(GdalRaster):
    """A PNG that GDAL never opens."""

    png: Png
    file_size: int = -1

    def open(self) -> Reader:
        return _PngReader(self, _decode([self]))

    def read_with(self, others: Sequence[Self]) -> Pixels:
        if any(other.png[:4] != self.png[:4] for other in others):
            return super().read_with(others)
        channels = _decode([self, *others])
        return _PngReader(self, channels).read(Window(0, 0, *channels.shape[1:]))


def describe(name: str) -> list[Raster] | None:
    try:
        status = os.stat(path := os.path.abspath(name))
    except (OSError, ValueError):
        return None
    if not (S_ISREG(status.st_mode) and (png := plain_png(path))):
        return None
    stamps = (local_stamp(path, status),)
    raster = _nameless(png).like(name=name, path=path, file_size=status.st_size, stamps=stamps)
    return [upright(raster, png.orientation)]


@lru_cache(maxsize=64)
def _nameless(png: Png) -> PngRaster:
    has_alpha = png.channels in (2, 4)
    colours = png.channels - 1 if has_alpha else png.channels
    return PngRaster(
        name="",
        path="",
        format="PNG",
        grid=Grid((png.height, png.width)),
        dtype=np.dtype(np.uint16 if png.depth == 16 else np.uint8),
        bands=tuple(range(1, colours + 1)),
        alpha=png.channels if has_alpha else None,
        block=(1, png.width),
        sequential=True,
        colour_interpretation=png.colour_interpretation,
        palette=png.palette if png.colour_interpretation == "palette" else b"",
        png=png,
    )


@dataclass(frozen=True)
class _PngReader(Reader):
    raster: GdalRaster
    channels: Column

    def read(self, window: Window) -> Pixels:
        raster, channels = self.raster, self.channels[(..., *window.slices)]
        alpha = channels[raster.alpha - 1] if raster.alpha and raster.use_masks else None
        bands = channels[raster.bands[0] - 1 : raster.bands[-1]]
        return Pixels(bands, None, None if alpha is None else alpha == 0)


def _decode(rasters: Sequence[PngRaster]) -> Column:
    """The stored values by channel, row and column, of images of one kind below one another."""
    png = rasters[0].png
    streams = [check_png(raster.name, raster.path, raster.file_size) for raster in rasters]
    images = map(_inflated, rasters, streams)
    rows = unfilter(images, (len(rasters), png.height, png.row_bytes), png.bytes_per_pixel)
    if rows is None:
        raise cannot_read(rasters[0].name, "it is damaged, as a row has no valid filter")
    if png.depth == 16:
        rows = rows.view(">u2").astype(np.uint16)
    elif png.depth < 8:
        shifts = np.arange(8 - png.depth, -1, -png.depth, dtype=np.uint8)
        unpacked = np.arange(256, dtype=np.uint8)[:, None] >> shifts & (2**png.depth - 1)
        rows = unpacked.view(f"u{len(shifts)}").ravel()[rows].view(np.uint8)[:, : png.width]
    return rows.reshape(-1, png.width, png.channels).transpose(2, 0, 1)


def _inflated(raster: PngRaster, stream: bytes) -> bytearray:
    size = raster.png.height * (1 + raster.png.row_bytes)  # a row starts with its filter's number
    with suppress(deflate.DeflateError):
        if len(stored := deflate.zlib_decompress(stream, size)) == size:
            return stored
    raise cannot_read(raster.name, "it is damaged, as its pixels do not unpack correctly")
