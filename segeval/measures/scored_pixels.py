"""Pixels exactly as they were scored, for error maps and thumbnails."""

from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.model.markers import UNCLASSIFIED
from segeval.model.table import translation
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import SceneWindow


class ScoredPixels(NamedTuple):
    """Positions among the classes. Both are negative where a pixel is not scored.

    On a scored pixel, `predicted` may be `UNCLASSIFIED`.
    """

    reference: Column
    predicted: Column


def scored_pixels(window: SceneWindow, map: int, classes: tuple[int, ...]) -> ScoredPixels:
    """Read one map beside the reference. Raise if that has a class that the counts do not."""

    def positions(labels: LabelWindow) -> Column:
        by_index = translation(labels.book.classes, classes)[labels.book.labels]
        pixels = labels.look_up(by_index.astype(np.int16))
        np.copyto(pixels, window.reasons, where=window.reasons < 0)
        return pixels

    reference = positions(window.reference)
    if (reference == UNCLASSIFIED).any():
        raise window.scene.changed_error()
    return ScoredPixels(reference, positions(window.predicted[map]))
