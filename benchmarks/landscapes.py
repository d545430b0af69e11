"""The pixels that scenes are made of: a reference and a map, in which 0 is nodata."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.patches import classify, disturb, smooth_field
from benchmarks.setting import Skipped

WORLDCOVER = ("worldcover/2020.tif", "worldcover/2021.tif")
DENSE_WINDOW = Window(6700, 31100, 2100, 1700)


class Landscape(NamedTuple):
    name: str
    draw: Callable[[], list[np.ndarray]]

    def mirrored(self, side):
        """Each band of copies is shifted, or strips would repeat and need no decoding."""
        pair = []
        for pixels in self.draw():
            height, width = pixels.shape
            margins = (0, max(side - height, 0)), (0, max(side - width, 0))
            whole = np.pad(pixels, margins, mode="symmetric")[:side, :side].copy()
            for band, top in enumerate(range(0, side, height)):
                whole[top : top + height] = np.roll(whole[top : top + height], 37 * band, axis=1)
            pair.append(whole)
        return pair


def dense(setting):
    try:
        paths = [setting.real(name) for name in WORLDCOVER]
    except Skipped:
        return Landscape("synthetic dense land", _synthetic_land)
    return Landscape("dense land", lambda: [_read(path, DENSE_WINDOW) for path in paths])


def fragmented(setting):
    """There is one Cropland Data Layer, so the map is the reference moved by a pixel."""
    path = setting.real("cdl/2021_30m_cdls.tif")
    return Landscape("fragmented land", lambda: [(p := _read(path)), np.roll(p, 1, axis=(0, 1))])


def noise(classes, side):
    def draw():
        return list(np.random.default_rng(0).integers(1, classes + 1, (2, side, side), np.uint8))

    return Landscape(f"{classes}-class noise", draw)


def _synthetic_land():
    random = np.random.default_rng(0)
    field = smooth_field(random, (DENSE_WINDOW.height, DENSE_WINDOW.width), 20)
    fields = field, disturb(random, field, 10, 0.99)
    return [classify(field, (0.5, 0.25, 0.15, 0.07, 0.03)) + 1 for field in fields]


def _read(path, window=None):
    with rasterio.open(path) as raster:
        return raster.read(1, window=window)
