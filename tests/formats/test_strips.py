"""Thin deflated strips, which are inflated together."""

from contextlib import closing

import numpy as np
import pytest
import rasterio

from segeval.formats import open_rasters
from segeval.geo.grid import Window


@pytest.mark.parametrize("rows", [1, 7, 16])
@pytest.mark.parametrize(
    "layout",
    [
        {"count": 1, "dtype": "uint8"},
        {"count": 1, "dtype": "uint8", "sparse_ok": True},
        {"count": 1, "dtype": "uint16", "predictor": 2, "endianness": "big"},
        {"count": 5, "dtype": "int16", "predictor": 2, "interleave": "pixel"},
        {"count": 2, "dtype": "uint8", "interleave": "band"},
    ],
)
def test_any_rows_are_those_that_were_written(rows, layout, here):
    pixels = np.random.default_rng(0).integers(0, 99, (layout["count"], 53, 31))
    pixels[:, 14:35] = 0
    stored = {"compress": "deflate", "blockysize": rows, **layout}
    with rasterio.open("s.tif", "w", "GTiff", 31, 53, **stored) as file:
        file.write(pixels.astype(layout["dtype"]))
    (raster,) = open_rasters("s.tif")
    with closing(raster.open()) as reader:
        for top, height in ((0, 53), (3, 9), (10, 30), (50, 3)):
            bands, *_ = reader.read(Window(top, 0, height, 31))
            assert np.array_equal(bands, pixels[:, top : top + height])
