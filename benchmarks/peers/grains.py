"""The script, with a majority vote in NumPy at each grain."""

import numpy as np
import rasterio

from benchmarks.peers.answers import labelled
from benchmarks.peers.tally import Tally
from benchmarks.peers.windows import block_windows


def count_grains(reference_path, predicted_path, grains):
    """For rasters whose nodata is 0, and whose sides are multiples of every grain."""
    tallies = {grain: Tally() for grain in grains}
    with rasterio.open(reference_path) as reference, rasterio.open(predicted_path) as predicted:
        for window in block_windows([reference, predicted]):
            pair = [raster.read(1, window=window) for raster in (reference, predicted)]
            scored = (pair[0] != 0) & (pair[1] != 0)
            pair = [pixels * scored for pixels in pair]
            codes = [np.flatnonzero(np.bincount(pixels.ravel())[1:]) + 1 for pixels in pair]
            for grain, tally in tallies.items():
                if grain == 1:
                    tally.add(*pair)
                    continue
                enough = 2 * _block_sums(scored, grain) >= grain**2
                winners = (_majority(*side, grain) for side in zip(pair, codes, strict=True))
                tally.add(*(winner * enough for winner in winners))
    answer = {}
    for grain, tally in tallies.items():
        answer |= labelled(grain, tally.cells(0, 0))
    return answer


def _majority(pixels, codes, grain):
    winner, most = np.zeros((2, *pixels[::grain, ::grain].shape), np.uint8)
    for code in codes:  # ascending, so that a tie stays with the lowest
        votes = _block_sums(pixels == code, grain)
        winner[votes > most] = code
        np.maximum(most, votes, out=most)
    return winner


def _block_sums(mask, grain):
    """Adding strided views is far quicker than summing over a short axis."""
    rows = sum(mask.view(np.uint8)[offset::grain] for offset in range(grain))
    return sum(rows[:, offset::grain] for offset in range(grain))
