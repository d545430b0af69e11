"""Decoding plain PNG masks, several times as fast as GDAL does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from stat import S_ISREG
from typing import Self

import numpy as np

from segeval.errors import FileError
from segeval.formats.as_shown import upright
from segeval.formats.base import Pixels, Raster, Reader, local_stamp
from segeval.formats.gdal.deflate import inflate_into
from segeval.formats.gdal.raster import GdalRaster
from segeval.formats.png.chunks import Png, check_png, plain_png
from segeval.geo.grid import Grid, Window
from segeval.kernels.unfiltering import unfilter
from segeval.model.table import Column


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
    return PngRaster(
        name="",
        path="",
        format="PNG",
        grid=Grid((png.height, png.width)),
        dtype=np.dtype(np.uint16 if png.depth == 16 else np.uint8),
        bands=tuple(range(1, png.channels + 1 - has_alpha)),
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
    png, name = rasters[0].png, rasters[0].name
    streams = [check_png(raster.name, raster.path, raster.file_size) for raster in rasters]
    shape = png.height, 1 + png.row_bytes  # each row starts with the number of its filter
    filtered = np.empty((len(rasters) * png.height, shape[1]), np.uint8)
    corners = [(top, 0) for top in range(0, len(filtered), png.height)]
    if not inflate_into(filtered, streams, corners, shape):
        raise FileError(
            f"Cannot read {name}: it is damaged, as its pixels do not unpack correctly."
        )
    if (rows := unfilter(filtered, png.height, max(png.channels * png.depth // 8, 1))) is None:
        raise FileError(f"Cannot read {name}: it is damaged, as a row has no valid filter.")
    if png.depth == 16:
        rows = rows.view(">u2").astype(np.uint16)
    elif png.depth < 8:
        shifts = np.arange(8 - png.depth, -1, -png.depth, dtype=np.uint8)
        unpacked = np.arange(256, dtype=np.uint8)[:, None] >> shifts & (2**png.depth - 1)
        rows = unpacked.view(f"u{len(shifts)}").ravel()[rows].view(np.uint8)[:, : png.width]
    return rows.reshape(-1, png.width, png.channels).transpose(2, 0, 1)
