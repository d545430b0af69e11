"""A confusion matrix that grows by `np.bincount`."""

import numpy as np

from benchmarks.peers.answers import cells_of


class Tally:
    """For codes from 0 to below `size`."""

    def __init__(self, size=256):
        self.size, self.table = size, np.zeros(size**2, np.int64)
        self.key_type = np.min_scalar_type(size**2 - 1)

    def add(self, reference, predicted):
        keys = reference.astype(self.key_type)
        keys *= self.size
        keys += predicted.astype(self.key_type, copy=False)
        found = np.bincount(keys.ravel())
        self.table[: len(found)] += found

    def cells(self, reference_nodata=None, predicted_nodata=None):
        """Dropping nodata from the table is quicker than masking the pixels."""
        cells = cells_of(self.table.reshape(self.size, -1).tolist())
        return {
            (reference, predicted): pixels
            for (reference, predicted), pixels in cells.items()
            if reference != reference_nodata and predicted != predicted_nodata
        }
