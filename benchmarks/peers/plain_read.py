"""Decoding every block of some rasters and doing nothing with them: the limit to approach."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import rasterio

from benchmarks.peers.windows import block_windows


def read_all(paths, threads, window_shape):
    def read_share(thread):
        with ExitStack() as stack:
            rasters = [stack.enter_context(rasterio.open(path)) for path in paths]
            for window in block_windows(rasters, window_shape)[thread::threads]:
                for raster in rasters:
                    raster.read(window=window)

    with rasterio.Env(GDAL_CACHEMAX=32 * 2**20), ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_share, range(threads)))


if __name__ == "__main__":
    read_all(sys.argv[2:], int(sys.argv[1]), (512, 2048))
