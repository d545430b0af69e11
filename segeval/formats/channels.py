"""Channels of scores: joining planes into them, and telling them from the slices of a volume.

ImageJ and OME store each channel as an image of one band, just as they store slices of labels.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from segeval.arrays import Column
from segeval.formats.base import ChannelAxis, Pixels, Raster, Reader, either, nodata_in
from segeval.geo.grid import Window

_MOST_OPEN = 32  # a stack may have more pages than a process may open files

_MOST_RASTERS, _WINDOWS, _WIDEST, _WINDOW_VALUES = 8, 4, 2048, 2**21
_ENOUGH_PIXELS = 4096
_FEW_VALUES = 32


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
        sequential=bool(first.grid.depth),
        space=first.space,
        stack=first.stack,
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
        # A sequential reader holds all its pixels. A volume is in many windows, so its is kept.
        if number >= _MOST_OPEN or (plane.sequential and not plane.grid.depth):
            return plane.read_once(window)
        if number not in self.readers:
            self.readers[number] = plane.open()
        return self.readers[number].read(window)

    def close(self) -> None:
        while self.readers:
            self.readers.popitem()[1].close()


def holds_labels(rasters: Sequence[Raster]) -> bool:
    """Whether a sample of the bands is whole numbers that an arg-max makes no sense of.

    Slices share their labels, so several bands tie for the highest. Scores seldom tie, unless the
    model is untrained, and most kinds have the same sum at each pixel.
    """
    values = sample_of(rasters)
    if rule_out_labels(values) or len(distinct := np.unique(values)) < 2:
        return False
    tied = np.mean((values == values.max(axis=0)).sum(axis=0) > 1)
    sums = values.sum(axis=0, dtype=float)
    usual = np.median(sums)
    if np.mean(abs(sums - usual) <= abs(usual) / 10) >= 0.9:
        is_untrained = distinct[0] > 0 and usual >= 90  # they share out 100, 255 or more
        return bool(tied > 0.5 and not is_untrained)
    # The bands of a GeoTIFF are no slices, and may well count the votes for each class.
    may_be_slices = rasters[0].format != "GTiff" or rasters[0].channel_axis_is
    return bool(tied > (0.05 if may_be_slices and len(distinct) <= _FEW_VALUES else 0.5))


def rule_out_labels(values: Column) -> bool:
    """Whether there are fractions, or more negative values than the one that may mark a void."""
    if values.dtype.kind == "f" and ((values != np.floor(values)) | np.isinf(values)).any():
        return True
    negative = values[values < 0]
    return bool((negative != negative[:1]).any())


def sample_of(rasters: Sequence[Raster]) -> Column:
    """Some pixels that are neither hidden nor 0 in every band, by band and pixel."""
    sample: Column = np.empty((0, 0))
    for raster in rasters[:: -(-len(rasters) // _MOST_RASTERS)]:
        parts = []
        with closing(raster.open()) as reader:
            for window in _windows(raster):
                values = visible(reader.read(window), raster)
                if rule_out_labels(values):
                    return values
                marked = np.flatnonzero(values.any(axis=0))
                parts.append(values[:, marked[:: 1 + len(marked) // _ENOUGH_PIXELS]])
        sample = max(sample, np.concatenate(parts, axis=1), key=lambda own: own.shape[1])
        if sample.shape[1] >= _ENOUGH_PIXELS // 2:
            break
    return sample


def visible(pixels: Pixels, raster: Raster) -> Column:
    """The values by band and pixel, where there is no nodata."""
    bands = pixels.bands
    hidden = either(pixels.masked, pixels.transparent, nodata_in(bands, raster))
    return bands.reshape(len(bands), -1) if hidden is None else bands[:, ~hidden]


def _windows(raster: Raster) -> Iterator[Window]:
    """A few along the diagonal, which cover a small raster."""
    height, width = raster.grid.shape
    cols = min(width, _WIDEST)
    if raster.dtype.kind == "f":  # one row settles it for most scores
        yield Window(height // 2, (width - cols) // 2, 1, cols)
    step = -(-height // _WINDOWS)
    rows = min(step, max(_WINDOW_VALUES // (cols * len(raster.bands)), 1))
    for top in range((step - rows) // 2, height, step):
        yield Window(top, (width - cols) * top // height, rows, cols).within((height, width))
