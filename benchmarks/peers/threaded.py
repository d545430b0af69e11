"""THREADS REFERENCE PREDICTED [REFERENCE PREDICTED]...: the script, on threads, tuned for COGs."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import rasterio

from benchmarks.peers.answers import print_answer
from benchmarks.peers.tally import Tally
from benchmarks.peers.windows import block_windows

_FOR_COGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
}


def count(paths, share, shares):
    with rasterio.Env(**_FOR_COGS), rasterio.open(paths[0]) as a, rasterio.open(paths[1]) as b:
        tally = Tally()
        for window in block_windows([a, b], (1024, 4096))[share::shares]:
            tally.add(a.read(1, window=window), b.read(1, window=window))
        return Counter(tally.cells(a.nodata, b.nodata))


if __name__ == "__main__":
    threads, pairs = int(sys.argv[1]), list(zip(sys.argv[2::2], sys.argv[3::2], strict=True))
    shares = max(threads // len(pairs), 1)
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda task: count(*task, shares), product(pairs, range(shares)))
        print_answer(sum(parts, Counter()))
