"""Images of one band as the bands of one image, as ImageJ and OME store channels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from segeval.formats.base import ChannelAxis, Pixels, Raster, Reader, either
from segeval.geo.grid import Window

_MOST_OPEN = 32  # a stack may have more pages than a process may open files


@dataclass(frozen=True, kw_only=True, eq=False)
class ChannelRaster(Raster):
    """A raster with a plane for each band.

    Attributes:
        adds_background: Whether a first band is added, which is 1 where all the planes are 0.
    """

    planes: Sequence[Raster]
    adds_background: bool = False

    def open(self) -> Reader:
        return _ChannelReader(self)

    def only(self, band: int) -> Raster:
        return self.planes[band - 1].like(name=self.name, use_masks=self.use_masks)

    def slices(self) -> list[Raster]:
        return list(self.planes)


def can_be_channels(planes: Sequence[Raster]) -> bool:
    """Whether there are several, and they have one band each, of one size and type."""
    kinds = {(plane.grid.shape, plane.dtype, len(plane.bands)) for plane in planes}
    return len(planes) > 1 and kinds == {(planes[0].grid.shape, planes[0].dtype, 1)}


def as_channels(
    planes: Sequence[Raster], name: str, axis: ChannelAxis, *, adds_background: bool = False
) -> ChannelRaster:
    """Join the planes. The first has the say on the grid and on nodata."""
    first = planes[0]
    scales = tuple(p.scales[p.bands[0] - 1] if p.scales else (1.0, 0.0) for p in planes)
    bands = len(planes) + 1 if adds_background else len(planes)
    return ChannelRaster(
        name=name,
        grid=first.grid,
        dtype=first.dtype,
        format=first.format,
        bands=tuple(range(1, bands + 1)),
        nodata=first.nodata,
        scales=scales if set(scales) != {(1, 0)} and not adds_background else (),
        stamps=first.stamps,
        block=first.block,
        lossy=first.lossy,
        channel_axis_is=axis,
        planes=planes,
        adds_background=adds_background,
    )


@dataclass
class _ChannelReader(Reader):
    raster: ChannelRaster
    readers: dict[int, Reader] = field(default_factory=dict)

    def read(self, window: Window) -> Pixels:
        parts = [self._read_plane(number, window) for number in range(len(self.raster.planes))]
        bands = np.concatenate([part.bands for part in parts])
        if self.raster.adds_background:
            bands = np.concatenate([~bands.any(axis=0, keepdims=True), bands])
        return Pixels(bands, either(*(part.masked for part in parts)))

    def _read_plane(self, number: int, window: Window) -> Pixels:
        plane = self.raster.planes[number].like(use_masks=self.raster.use_masks)
        if number >= _MOST_OPEN or plane.sequential:  # such a reader holds all its pixels
            with closing(plane.open()) as reader:
                return reader.read(window)
        if number not in self.readers:
            self.readers[number] = plane.open()
        return self.readers[number].read(window)

    def close(self) -> None:
        while self.readers:
            self.readers.popitem()[1].close()
