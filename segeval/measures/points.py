"""Scattered points of a map: drawing them, and reading its classes and zones there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.geo.area import SQUARE_METRES_PER_HECTARE, ground_area
from segeval.geo.crs import Points, reproject
from segeval.geo.grid import Window
from segeval.inputs.scene import Scene
from segeval.inputs.spec import Role
from segeval.kernels.drawing import smallest_keys
from segeval.kernels.resampling import EDGE_NUDGE
from segeval.model.markers import OUTSIDE
from segeval.model.table import sum_by
from segeval.scan.cells import count_jointly, one_cell
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow
from segeval.scan.readers import SceneReader
from segeval.scan.scene_window import Measurement, SceneWindow
from segeval.scan.tasks import current_tuning

_READ_TOGETHER = 256  # points in one square of this side share a window
_REACHES_IN_A_MAP, _LEAST_REACH = 32, 4  # what is near: a part of the map's side, or some pixels


class Places(NamedTuple):
    """Each point's scene, which is negative if it lies in none, and its pixel there."""

    scene: Column
    row: Column
    col: Column

    def by_scene(self, scenes: Sequence[Scene]) -> Iterator[tuple[Scene, Column]]:
        """Each scene that has points, and those points."""
        for number in np.unique(self.scene[self.scene >= 0]):
            yield scenes[number], np.flatnonzero(self.scene == number)

    def centres(self, scenes: Sequence[Scene], crs: str | None) -> Points:
        """The centre of each point's pixel, in this CRS."""
        x, y = np.full((2, len(self.scene)), np.nan)
        for scene, at in self.by_scene(scenes):
            grid = scene.image.grid
            own = grid.to_world(self.col[at] + 0.5, self.row[at] + 0.5)
            x[at], y[at] = reproject(*own, grid.crs, crs)
        return x, y

    def hectares(self, scenes: Sequence[Scene]) -> Floats | None:
        """The ground area of each point's pixel, or None without a CRS."""
        hectares = np.zeros(len(self.scene))
        for scene, at in self.by_scene(scenes):
            if (area := ground_area(scene.image.grid)) is None:
                return None
            hectares[at] = area.at(self.row[at], self.col[at]) / SQUARE_METRES_PER_HECTARE
        return hectares


class PointClasses(NamedTuple):
    """Each point's class, or None and a negative marker that says why it has none."""

    codes: list[int | None]
    markers: Column


def place_points(scenes: Sequence[Scene], x: Floats, y: Floats, crs: str | None) -> Places:
    """Where scenes overlap, a point lies in the last, as that counts the ground."""
    places = Places(*np.full((3, len(x)), -1))
    in_crs = cache(partial(reproject, x, y, crs))
    for number, scene in enumerate(scenes):
        grid = scene.image.grid
        cols, rows = np.floor(np.add(grid.locate(*in_crs(grid.crs), grid.crs), EDGE_NUDGE))
        inside = (rows >= 0) & (rows < grid.shape[0]) & (cols >= 0) & (cols < grid.shape[1])
        for column, values in zip(places, (number, rows[inside], cols[inside]), strict=True):
            column[inside] = values
    return places


def classes_at(scenes: Sequence[Scene], role: Role, places: Places) -> PointClasses:
    codes, markers = np.full(len(places.scene), None), np.full(len(places.scene), OUTSIDE)
    for scene, points in places.by_scene(scenes):
        (layer,) = scene.with_role(role)
        with closing(SceneReader(replace(scene, later=()), Findings(), current_tuning())) as reader:
            for near in _neighbours(places, points, layer.raster.block):
                rows, cols = places.row[near], places.col[near]
                top, left = int(rows.min()), int(cols.min())
                window = Window(top, left, int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1)
                pixels = reader.labels(layer, window)
                markers[near] = labels = pixels.book.labels[pixels.index[rows - top, cols - left]]
                codes[near] = np.array([*pixels.book.classes, None])[np.maximum(labels, -1)]
    return PointClasses(codes.tolist(), markers)


def are_enclosed(scenes: Sequence[Scene], places: Places) -> Column:
    """Whether each pixel has classes near by on opposite sides. One beyond an edge has not."""
    enclosed = np.zeros(len(places.scene), bool)
    for scene, at in places.by_scene(scenes):
        grid = scene.image.grid
        reach = max(min(grid.shape) // _REACHES_IN_A_MAP, _LEAST_REACH)
        distances = 2 ** np.arange(reach.bit_length())
        # By axis, side, distance and pixel.
        down, across = (
            np.multiply.outer(np.outer(steps, [-1, 1]), distances)[..., None]
            for steps in ([0, 1, 1, 1], [1, 0, 1, -1])
        )
        rows, cols = places.row[at] + down + 0.5, places.col[at] + across + 0.5
        around = place_points(scenes, *grid.to_world(cols.ravel(), rows.ravel()), grid.crs)
        has_class = classes_at(scenes, "predicted", around).markers.reshape(rows.shape) >= 0
        on_each_side = np.asarray(has_class.any(axis=2))
        enclosed[at] = (on_each_side[:, 0] & on_each_side[:, 1]).any(axis=0)
    return enclosed


def _neighbours(places: Places, points: Column, block: tuple[int, int]) -> list[Column]:
    """Groups of nearby points. They come block by block, so that each block is decoded once."""
    rows, cols = places.row[points], places.col[points]
    keys = np.array(
        [
            cols // _READ_TOGETHER,
            rows // _READ_TOGETHER,
            cols // block[1],
            rows // max(block[0], _READ_TOGETHER),
        ]
    )
    order = np.lexsort(keys)
    return np.split(points[order], np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1)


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
