"""The classes of a map, and its zones, at scattered points."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.geo.area import SQUARE_METRES_PER_HECTARE, ground_area
from segeval.geo.crs import Points, reproject
from segeval.geo.grid import Window
from segeval.inputs.scene import Scene
from segeval.inputs.spec import Role
from segeval.kernels.resampling import EDGE_NUDGE
from segeval.model.markers import OUTSIDE
from segeval.scan.readers import Findings, SceneReader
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
