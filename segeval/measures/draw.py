"""A simple random sample of each class's pixels, in one scan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segeval.arrays import Column
from segeval.kernels.drawing import smallest_keys
from segeval.model.table import sum_by
from segeval.scan.cells import count_jointly, one_cell
from segeval.scan.labels import LabelWindow
from segeval.scan.scene_window import Measurement, SceneWindow


@dataclass(frozen=True)
class Candidates:
    """By class, the smallest keys so far and the positions of their pixels.

    Once merged they ascend, and any number of the first are a simple random sample.
    """

    by_class: dict[int, tuple[Column, Column]]

    def __len__(self) -> int:
        return sum(len(keys) for keys, _ in self.by_class.values())


@dataclass(frozen=True)
class Draw(Measurement[Candidates]):
    """Keeps up to `most` pixels of each class of a scene's first layer.

    Attributes:
        firsts: The position of each scene's first pixel. Positions run row by row.
    """

    seed: int
    most: int
    firsts: tuple[int, ...]

    def measure(self, window: SceneWindow) -> Candidates:
        layer, (row, col, _, _) = window.scene.layers[0], window.core
        sizes = window.unless_repeated(Draw, lambda: _class_sizes(window.labels(layer)))
        if not sizes:
            return Candidates({})
        labels, stride = window.labels(layer), window.scene.image.grid.shape[1]
        wanted = np.array([min(sizes.get(code, 0), self.most) for code in labels.book.classes])
        first = self.firsts[window.image] + row * stride + col
        found = smallest_keys(labels.index, labels.book.labels, wanted, self.seed, first, stride)
        keys, positions = (np.split(column, np.cumsum(wanted)) for column in found)
        codes = enumerate(labels.book.classes)
        return Candidates({code: (keys[k], positions[k]) for k, code in codes if wanted[k]})

    def merge(self, parts: Sequence[Candidates]) -> Candidates:
        codes = sorted({code for part in parts for code in part.by_class})
        pieces = ([part.by_class[c] for part in parts if c in part.by_class] for c in codes)
        return Candidates(
            {code: smallest(own, self.most) for code, own in zip(codes, pieces, strict=True)}
        )


def smallest(pieces: Sequence[tuple[Column, Column]], number: int) -> tuple[Column, Column]:
    """The smallest of these keys in ascending order, and their positions."""
    keys, positions = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(keys)[:number]
    return keys[order], positions[order]


def _class_sizes(labels: LabelWindow) -> dict[int, int]:
    _, (index, _), pixels = count_jointly([labels.axis] * 2, one_cell(labels.index.shape))
    label = labels.book.labels[index]
    sizes = sum_by(label[label >= 0], pixels[label >= 0], len(labels.book.classes))
    return {code: int(size) for code, size in zip(labels.book.classes, sizes, strict=True) if size}
