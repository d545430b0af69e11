"""An image as a viewer shows it: in its palette's colours, and turned upright.

The Orientation tag of TIFF and EXIF says how the stored pixels are to be turned.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segeval.errors import InputError, ignoring
from segeval.formats.base import Pixels, Raster, Reader, either, is_nodata
from segeval.geo.grid import Grid, Window
from segeval.model.legend import Legend
from segeval.notes import Note

ORIENTATION_TAG = 274
# By the tag's value: the step through the stored rows, that through the columns, and whether
# rows and columns then change places.
_TURNS = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (-1, 1, True),
    7: (-1, -1, True),
    8: (1, -1, True),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class ColourRaster(Raster):
    indexed: Raster

    def open(self) -> Reader:
        return _ColourReader(self, self.indexed.open())


def as_colours(raster: Raster) -> Raster:
    """The raster as red, green and blue, if it has a palette."""
    if not raster.palette:
        return raster
    return ColourRaster(
        name=raster.name,
        grid=raster.grid,
        dtype=np.dtype(np.uint8),
        bands=(1, 2, 3),
        colour_interpretation="rgb",
        block=raster.block,
        sequential=raster.sequential,
        stamps=raster.stamps,
        indexed=raster,
    )


@dataclass(frozen=True)
class _ColourReader(Reader):
    raster: ColourRaster
    indices: Reader

    def read(self, window: Window) -> Pixels:
        indexed, (bands, masked, transparent, _) = self.raster.indexed, self.indices.read(window)
        index, nodata = bands[0].astype(np.intp), is_nodata(bands[0], indexed.nodata)
        if (beyond := ((index < 0) | (index >= len(indexed.colours))) & ~nodata).any():
            raise InputError(
                f"{indexed.name} has the index {index[beyond][0]}, which its palette lacks. Leave "
                "out --palette colour to score the indices themselves."
            )
        channels = [
            indexed.colours[:, band - 1].take(index, mode="clip") for band in self.raster.bands
        ]
        return Pixels(np.stack(channels), either(masked, nodata), transparent)

    def close(self) -> None:
        self.indices.close()


@dataclass(frozen=True, kw_only=True, eq=False)
class TurnedRaster(Raster):
    """A raster as it is shown."""

    stored: Raster
    orientation: int

    def open(self) -> Reader:
        choices = ("bands", "alpha", "use_masks", "nodata_in_mask")
        stored = self.stored.like(**{name: getattr(self, name) for name in choices})
        return _TurnedReader(self, stored.open())

    def only(self, band: int) -> Raster:
        return upright(self.stored.only(band), self.orientation).like(use_masks=self.use_masks)

    def slices(self) -> list[Raster]:
        return [upright(plane, self.orientation) for plane in self.stored.slices()]

    def legend(self, notes: list[Note]) -> Legend:
        return self.stored.legend(notes)


def upright(raster: Raster, orientation: int) -> Raster:
    """Apply the tag, unless the raster has a geotransform, which places the pixels as stored."""
    if orientation not in _TURNS or raster.grid.transform:
        return raster
    facts = raster.header()
    if _TURNS[orientation][2]:
        height, width = raster.grid.shape
        facts |= {"grid": Grid((width, height)), "block": raster.block[::-1]}
    return TurnedRaster(**facts, stored=raster, orientation=orientation)


def exif_orientation(exif: bytes) -> int:
    """The tag in a block of EXIF. Viewers show an image as it is stored if that is damaged."""
    from PIL import Image

    tags = Image.Exif()
    try:
        with ignoring(UserWarning):
            tags.load(exif)
            return int(tags.get(ORIENTATION_TAG, 1))
    except (SyntaxError, struct.error, TypeError, ValueError):
        return 1


@dataclass(frozen=True)
class _TurnedReader(Reader):
    raster: TurnedRaster
    stored: Reader

    def read(self, window: Window) -> Pixels:
        down, across, swaps = _TURNS[self.raster.orientation]
        row, col, height, width = window
        if swaps:
            row, col, height, width = col, row, width, height
        rows, cols = self.raster.stored.grid.shape
        row = row if down > 0 else rows - row - height
        col = col if across > 0 else cols - col - width

        def turned(array: NDArray[Any]) -> NDArray[Any]:
            array = array[..., ::down, ::across]
            return np.ascontiguousarray(array.swapaxes(-2, -1) if swaps else array)

        return self.stored.read(Window(row, col, height, width)).changed(turned)

    def close(self) -> None:
        self.stored.close()
