"""REFERENCE PREDICTED ZONES: the script, with the polygons burnt into each window."""

import json
import sys
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import rasterize

from benchmarks.peers.answers import print_answer
from benchmarks.peers.windows import block_windows

if __name__ == "__main__":
    reference, predicted = map(rasterio.open, sys.argv[1:3])
    features = json.loads(Path(sys.argv[3]).read_text())["features"]
    shapes = [(feature["geometry"], number) for number, feature in enumerate(features, 1)]
    table = np.zeros((len(features) + 1, 256, 256), np.int64)
    for window in block_windows([reference, predicted]):
        transform = reference.window_transform(window)
        keys = rasterize(shapes, (window.height, window.width), transform=transform, dtype="uint32")
        for raster in (reference, predicted):
            keys <<= 8
            keys |= raster.read(1, window=window)
        lowest = keys.min()
        found = np.bincount((keys - lowest).ravel())
        table.reshape(-1)[lowest : lowest + len(found)] += found
    table[:, int(reference.nodata)] = table[:, :, int(predicted.nodata)] = 0
    answer = {}
    for feature, matrix in zip(features, table[1:], strict=True):
        name = feature["properties"]["name"]
        answer |= {(name, "scored"): int(matrix.sum()), (name, "correct"): int(matrix.trace())}
    print_answer(answer)
