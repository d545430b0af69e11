"""Whether a raster's bands are scores of classes, or labels, as the slices of a volume are."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from segeval.formats.base import Pixels, Raster, either, nodata_in
from segeval.geo.grid import Window
from segeval.model.table import Column

_MOST_RASTERS, _WINDOWS, _WIDEST, _WINDOW_VALUES = 8, 4, 2048, 2**21
_ENOUGH_PIXELS = 4096
_FEW_VALUES = 32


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
