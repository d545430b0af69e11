"""REFERENCE PREDICTED: nearest neighbour, with every pixel's centre transformed by PROJ."""

import sys

import numpy as np
import rasterio
from pyproj import Transformer

from benchmarks.peers.answers import print_answer
from benchmarks.peers.tally import Tally
from benchmarks.peers.windows import block_windows

if __name__ == "__main__":
    reference, predicted = map(rasterio.open, sys.argv[1:])
    transformer = Transformer.from_crs(reference.crs, predicted.crs, always_xy=True)
    source, tally = predicted.read(1), Tally()
    for window in block_windows([reference]):
        truth = reference.read(1, window=window)
        rows, cols = np.nonzero(truth != reference.nodata)
        centres = reference.window_transform(window) * (cols + 0.5, rows + 0.5)
        x, y = np.floor(~predicted.transform * transformer.transform(*centres)).astype(int)
        inside = (x >= 0) & (x < predicted.width) & (y >= 0) & (y < predicted.height)
        truth, mapped = truth[rows, cols][inside], source[y[inside], x[inside]]
        scored = mapped != predicted.nodata
        tally.add(truth[scored], mapped[scored])
    print_answer(tally.cells())
