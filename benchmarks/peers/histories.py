"""How much ground ever changed, returned and flickered, in a short script on one thread."""

import sys
from collections import Counter

import numpy as np
import rasterio

from benchmarks.peers.answers import print_answer
from benchmarks.peers.windows import block_windows

if __name__ == "__main__":
    years, found = [rasterio.open(path) for path in sys.argv[1:]], Counter()
    for window in block_windows(years):
        stack = np.array([year.read(1, window=window) for year in years])
        is_scored, changes = stack.all(axis=0), stack[1:] != stack[:-1]
        ever = is_scored & changes.any(axis=0)
        found["ever_changed",] += int(ever.sum())
        found["returned",] += int((ever & (stack[0] == stack[-1])).sum())
        found["flicker",] += int(
            (ever & (changes[1:] & (stack[2:] == stack[:-2])).any(axis=0)).sum()
        )
    print_answer(found)
