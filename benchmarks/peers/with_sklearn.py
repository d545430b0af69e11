"""REFERENCE PREDICTED: both rasters read whole, and scikit-learn's `confusion_matrix`."""

import sys

import numpy as np
import rasterio
from sklearn.metrics import confusion_matrix

from benchmarks.peers.answers import cells_of, print_answer

if __name__ == "__main__":
    pair = [rasterio.open(path).read(1, masked=True) for path in sys.argv[1:]]
    scored = ~(np.ma.getmaskarray(pair[0]) | np.ma.getmaskarray(pair[1]))
    reference, predicted = (pixels.data[scored] for pixels in pair)
    # With labels other than 0, 1, 2 and so on, it would look each pixel up in Python.
    labels = np.arange(int(max(reference.max(), predicted.max())) + 1)
    print_answer(cells_of(confusion_matrix(reference, predicted, labels=labels)))
