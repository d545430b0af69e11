"""Whether a map would agree much better with its reference if it were moved by a few pixels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import product
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.geo.grid import Window, footprint
from segeval.inputs.scene import Scene
from segeval.measures.classes import classes_of, predicted_anywhere
from segeval.scan.findings import Findings
from segeval.scan.readers import SceneReader
from segeval.scan.scene_window import SceneWindow
from segeval.scan.tasks import current_tuning

MOST_SHIFT = 5
_SIDE, _WINDOWS = 192, 64
_LEAST_ERRORS_REMOVED = 0.2
_LEAST_DEVIATIONS = 5  # so that the best of many shifts is not just the luckiest
_SHIFTS = sorted(
    product(range(-MOST_SHIFT, MOST_SHIFT + 1), repeat=2), key=lambda s: math.hypot(*s)
)


class Shift(NamedTuple):
    """How far to move the map down and to the right, and its accuracy before and after."""

    rows: int
    cols: int
    accuracy: float
    shifted_accuracy: float
    pixels: int


def find_shift(scenes: Sequence[Scene]) -> Shift | None:
    """From an even sample of windows. Call within `gdal_settings()`."""
    sampled = scenes[:: -(-len(scenes) // _WINDOWS)]
    right, compared, by_chance = np.zeros(len(_SHIFTS), np.int64), 0, 0.0
    for scene in sampled:
        with closing(SceneReader(scene, Findings(), current_tuning())) as reader:
            row, col, *shape = _overlap(scene)
            for core in _windows(shape, _WINDOWS // len(sampled)):
                hits, pixels, luck = _agreement(
                    SceneWindow(reader, core.moved(row, col), MOST_SHIFT)
                )
                right, compared, by_chance = right + hits, compared + pixels, by_chance + luck
    best = int(right.argmax())
    # Any shift lifts a miscoded map towards chance, so the errors of chance must be beaten too.
    before, after = compared - max(right[0], by_chance), compared - right[best]
    if before - after <= max(
        _LEAST_ERRORS_REMOVED * before, _LEAST_DEVIATIONS * math.sqrt(before + after)
    ):
        return None
    down, across = _SHIFTS[best]
    return Shift(down, across, float(right[0] / compared), float(right[best] / compared), compared)


def _overlap(scene: Scene) -> Window:
    """The part of the reference that the map reaches over."""
    ours, theirs = scene.image.grid, scene.predicted[0].raster.grid
    part = footprint(theirs, ours) if ours.transform and theirs.transform else None
    return part or Window(0, 0, *ours.shape)


def _windows(shape: Sequence[int], most: int) -> Iterator[Window]:
    """A lattice of windows that do not overlap, each in the middle of its share of the image."""
    down = min(math.isqrt(most), -(-shape[0] // _SIDE))
    across = min(most // down, -(-shape[1] // _SIDE))
    spans = []
    for length, number in zip(shape, (down, across), strict=True):
        step = length // number
        side = min(step, _SIDE)
        spans.append([(k * step + (step - side) // 2, side) for k in range(number)])
    return (Window(row, col, height, width) for (row, height), (col, width) in product(*spans))


def _agreement(window: SceneWindow) -> tuple[Column, int, float]:
    """The pixels that are right at each shift, those that are compared, and the hits of chance.

    All shifts are judged on the same pixels, or one could gain by moving errors out of sight.
    """
    found, (predicted,) = classes_of(window), predicted_anywhere(window)
    labels, size = predicted.labels, len(found.classes) + 1
    places = [
        Window(MOST_SHIFT - down, MOST_SHIFT - across, *window.core.shape).slices
        for down, across in _SHIFTS
    ]
    has_class, is_compared = (labels > 0) & (labels < size), found.reference.core != 0
    for place in places:
        is_compared &= has_class[place]
    reference = np.where(is_compared, found.reference.core, size + 1)
    hits = np.array([np.count_nonzero(labels[place] == reference) for place in places])
    ours, theirs = (
        np.bincount(own[is_compared], None, size) for own in (reference, predicted.core)
    )
    return hits, int(ours.sum()), float(ours @ theirs / max(ours.sum(), 1))
