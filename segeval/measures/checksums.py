"""A checksum of each image's scored pixels, by which two runs know that they saw the same."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segeval.arrays import Column
from segeval.inputs.decoder import Codebook
from segeval.kernels.checksum import MODULUS, checksums, moved
from segeval.measures.confusion import Confusion, lacks_predictions
from segeval.model.markers import PREDICTED_NODATA
from segeval.scan.scene_window import Measurement, SceneWindow, missing_predictions

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class ReferenceChecksums(Measurement[dict[int, int]]):
    """By the scene's position. It depends on classes and places, and not on how they are stored."""

    confusion: Confusion

    @property
    def takes_stacks(self) -> bool:
        return True

    def measure(self, window: SceneWindow) -> dict[int, int]:
        at_origin = window.unless_repeated(self, lambda: self._checksums(window))
        return dict(enumerate(moved(at_origin, window.core.row, window.core.col), window.image))

    def merge(self, parts: Sequence[dict[int, int]]) -> dict[int, int]:
        totals: Counter[int] = Counter()
        for part in parts:
            totals.update(part)
        return {image: total % MODULUS for image, total in totals.items()}

    def _checksums(self, window: SceneWindow) -> Column:
        labels = window.reference
        if lacks_predictions(self.confusion.counts(window).by_map):
            labels = labels.marked(missing_predictions(window.predicted) > 0, PREDICTED_NODATA)
        return checksums(labels.index, _weights(labels.book), window.scene.stacked)


@lru_cache(maxsize=64)
def _weights(book: Codebook) -> Column:
    """For each index, a scrambled form of its class's code, or 0 if it is not scored."""
    codes = np.array([code % MODULUS for code in book.classes], np.uint64)
    scrambled = (codes * np.uint64(2) + np.uint64(1)) * _SCRAMBLE
    scrambled ^= scrambled >> np.uint64(32)
    return np.asarray(np.append(scrambled, np.uint64(0))[np.maximum(book.labels, -1)])
