"""REFERENCE PREDICTED CLASSES: two folders of masks, by Pillow and `np.bincount`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.peers.answers import print_answer
from benchmarks.peers.tally import Tally

if __name__ == "__main__":
    references, predictions, classes = sys.argv[1:]
    tally = Tally(int(classes))
    for path in Path(references).glob("*.png"):
        tally.add(*(np.asarray(Image.open(p)) for p in (path, Path(predictions, path.name))))
    print_answer(tally.cells())
