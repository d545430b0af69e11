"""REFERENCE PREDICTED...: windowed rasterio and `np.bincount`, on one thread."""

import sys

import numpy as np
import rasterio

from benchmarks.peers.answers import labelled, print_answer
from benchmarks.peers.tally import Tally
from benchmarks.peers.windows import block_windows


def has_class(pixels, nodata):
    return ~np.isnan(pixels) if nodata is None or np.isnan(nodata) else pixels != nodata


def count(reference, maps):
    tallies = [Tally() for _ in maps]
    for window in block_windows([reference, *maps]):
        truth = reference.read(1, window=window)
        for raster, tally in zip(maps, tallies, strict=True):
            pair = truth, raster.read(1, window=window)
            if not truth.dtype == pair[1].dtype == np.uint8:  # nodata may not fit in the table
                scored = has_class(truth, reference.nodata) & has_class(pair[1], raster.nodata)
                pair = [pixels[scored] for pixels in pair]
                if any(p.size and not 0 <= p.min() <= p.max() < tally.size for p in pair):
                    sys.exit("The script counts codes from 0 to 255 only.")
            tally.add(*pair)
    return [t.cells(reference.nodata, m.nodata) for m, t in zip(maps, tallies, strict=True)]


if __name__ == "__main__":
    reference, *maps = map(rasterio.open, sys.argv[1:])
    if any((m.shape, m.transform) != (reference.shape, reference.transform) for m in maps):
        sys.exit("The script needs rasters on one grid.")
    answer, *others = count(reference, maps)
    for number, cells in enumerate(others, 1):
        answer |= labelled(number, cells)
    print_answer(answer)
