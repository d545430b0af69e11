"""Scored pixels themselves, for error maps and thumbnails."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segeval.errors import InputError
from segeval.grid import Window
from segeval.read.scenes import Scene
from segeval.scan.findings import Findings
from segeval.scan.kernels.indexing import look_up
from segeval.scan.planes import Plane, SceneReader, open_scene
from segeval.scan.stacks import Stack
from segeval.table import UNCLASSIFIED, Column, translation


class Picture(NamedTuple):
    """Positions among the classes. Both are negative where a pixel is not scored.

    On a scored pixel, `predicted` may be `UNCLASSIFIED`.
    """

    reference: Column
    predicted: Column


@dataclass(frozen=True)
class Camera:
    """Reads windows of one map beside the reference, exactly as they were scored."""

    scene: Scene
    reader: SceneReader
    map: int
    classes: tuple[int, ...]

    def __call__(self, window: Window) -> Picture:
        stack = Stack.read(self.reader, window)
        reasons = stack.reasons()

        def labels(plane: Plane) -> Column:
            positions = translation(plane.book.classes, self.classes)[plane.book.labels]
            pixels = look_up(positions.astype(np.int16), plane.index)
            np.copyto(pixels, reasons, where=reasons < 0)
            return pixels

        reference = labels(stack.reference)
        if (reference == UNCLASSIFIED).any():  # a class that the counts do not have
            raise changed(self.scene)
        return Picture(reference, labels(stack.predicted[self.map]))

    def fingerprint(self, window: Window) -> Hashable | None:
        return self.reader.fingerprint(window)


@contextmanager
def pictures_of(scene: Scene, map: int, classes: tuple[int, ...]) -> Iterator[Camera]:
    with open_scene(scene, Findings()) as reader:
        yield Camera(scene, reader, map, classes)


def changed(scene: Scene) -> InputError:
    names = " or ".join(layer.raster.name for layer in (scene.reference, *scene.predicted))
    return InputError(f"{names} has changed since it was counted.")
