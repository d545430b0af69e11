"""Putting floating-point scores into ordered bins."""

import numpy as np

from segeval.kernels.compiler import float_bits, kernel
from segeval.kernels.pairs import flat
from segeval.model.score_data import FLOAT_BINS, LOGIT_SPAN, ODDS_FIRST_BIN, ODDS_SHIFT
from segeval.model.table import Column


def bin_floats(scores: Column, *, logits: bool) -> Column:
    """The bin of each probability or logit. NaN gets some bin, and is for the caller to mask."""
    bins = np.empty(scores.shape, np.uint32)
    values = flat(scores, np.promote_types(scores.dtype, np.float32))
    fill_bins = _bin_logits if logits else _bin_probabilities
    fill_bins(values, bins.reshape(-1))
    return bins


@kernel
def _bin_probabilities(scores: Column, bins: Column) -> None:
    for pixel in range(scores.size):
        probability = np.float64(scores[pixel])
        key = (float_bits(probability / (1.0 - probability)) >> ODDS_SHIFT) - ODDS_FIRST_BIN
        bins[pixel] = min(max(key, 0), FLOAT_BINS - 1)


@kernel
def _bin_logits(scores: Column, bins: Column) -> None:
    for pixel in range(scores.size):
        position = (scores[pixel] / LOGIT_SPAN + 1.0) * (FLOAT_BINS / 2)
        bins[pixel] = min(position, FLOAT_BINS - 1.0) if position > 0 else 0.0
