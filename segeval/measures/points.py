"""Scattered points of a map: drawing them, and reading its classes and zones there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from segeval.arrays import Column, Floats
from segeval.formats.base import Raster
from segeval.geo.area import SQUARE_METRES_PER_HECTARE, ground_area
from segeval.geo.crs import Points, reproject
from segeval.geo.grid import Window
from segeval.inputs.scene import Scene
from segeval.inputs.spec import Role
from segeval.kernels.counting import to_indices
from segeval.kernels.drawing import smallest_keys
from segeval.kernels.resampling import EDGE_NUDGE
from segeval.model.markers import OUTSIDE
from segeval.model.table import sum_by
from segeval.scan.cells import count_jointly, one_cell
from segeval.scan.findings import Findings
from segeval.scan.labels import LabelWindow
from segeval.scan.reading_ahead import each_window
from segeval.scan.scene_window import Measurement, SceneWindow
from segeval.scan.tasks import current_tuning

StratumCodes = tuple[int | None, int]  # those of a zone, if there is one, and of a class

_READ_TOGETHER, _MOST_READ = 512, 1024  # the sides of a window that points share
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
        return self._in_pixels(scenes, crs, 0.5, 0.5)

    def corners(self, scenes: Sequence[Scene], crs: str | None) -> Floats:
        """By point, corner and axis."""
        steps = (0, 0), (1, 0), (1, 1), (0, 1)
        return np.array([self._in_pixels(scenes, crs, *own) for own in steps]).transpose(2, 0, 1)

    def _in_pixels(
        self, scenes: Sequence[Scene], crs: str | None, down: float, across: float
    ) -> Points:
        x, y = np.full((2, len(self.scene)), np.nan)
        for scene, at in self.by_scene(scenes):
            grid = scene.image.grid
            own = grid.to_world(self.col[at] + across, self.row[at] + down)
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
    for near, window, pixels in _read_around(scenes, role, places):
        rows, cols = places.row[near] - window.row, places.col[near] - window.col
        markers[near] = labels = pixels.book.labels[pixels.index[rows, cols]]
        codes[near] = np.array([*pixels.book.classes, None])[np.maximum(labels, -1)]
    return PointClasses(codes.tolist(), markers)


def classes_near(scenes: Sequence[Scene], places: Places, radius: int) -> list[list[int]]:
    """The map's classes in the square around each point, even where that reaches past a mask."""
    found: list[list[int]] = [[] for _ in places.scene]
    unmasked = [replace(own, layers=tuple(own.predicted)) for own in scenes]
    for near, window, pixels in _read_around(unmasked, "predicted", places, radius):
        for at in near.tolist():
            square = Window(places.row[at], places.col[at], 1, 1).padded(radius)
            own = pixels.index[
                square.within(scenes[places.scene[at]].image.grid.shape).slices_in(window)
            ]
            labels = pixels.book.labels[np.unique(own)]
            found[at] = [pixels.book.classes[label] for label in labels[labels >= 0]]
    return found


@dataclass(frozen=True)
class _PointWindows:
    """Groups of a scene's points, and a window that holds each."""

    scene: Scene
    groups: Sequence[Column]
    places: Places
    radius: int

    def __iter__(self) -> Iterator[Window]:
        for near in self.groups:
            rows, cols = self.places.row[near], self.places.col[near]
            top, left = int(rows.min()), int(cols.min())
            window = Window(top, left, int(rows.max()) - top + 1, int(cols.max()) - left + 1)
            yield window.padded(self.radius).within(self.scene.image.grid.shape)


def _read_around(
    scenes: Sequence[Scene], role: Role, places: Places, radius: int = 0
) -> Iterator[tuple[Column, Window, LabelWindow]]:
    """Groups of points, each with a window that holds them and its pixels."""
    by_scene = []
    for scene, points in places.by_scene(scenes):
        groups = _neighbours(places, points, scene.with_role(role)[0].raster)
        by_scene.append(_PointWindows(replace(scene, later=()), groups, places, radius))
    groups = [near for own in by_scene for near in own.groups]
    with closing(each_window(by_scene, Findings(), current_tuning())) as steps:
        for near, (own, reader, window) in zip(groups, steps, strict=True):
            yield near, window, reader.labels(own.scene.with_role(role)[0], window)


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


def _neighbours(places: Places, points: Column, raster: Raster) -> list[Column]:
    """Groups of points that share a block, so that each is decoded once and no other is read."""
    rows, cols, (height, width) = places.row[points], places.col[points], raster.block
    if not raster.is_remote:
        height, width = max(height, _READ_TOGETHER), max(width, _READ_TOGETHER)
    keys = np.array([cols // _MOST_READ, rows // _MOST_READ, cols // width, rows // height])
    order = np.lexsort(keys)
    return np.split(points[order], np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1)


@dataclass(frozen=True)
class Candidates:
    """By the codes of zone and class, the smallest keys so far and the positions of their pixels.

    Once merged they ascend, and any number of the first are a simple random sample.
    """

    by_stratum: dict[StratumCodes, tuple[Column, Column]]

    def __len__(self) -> int:
        return sum(len(keys) for keys, _ in self.by_stratum.values())


@dataclass(frozen=True)
class Draw(Measurement[Candidates]):
    """Keeps up to `most` pixels of each class of a scene's first layer, in each of any zones.

    Attributes:
        firsts: The position of each scene's first pixel. Positions run row by row.
    """

    seed: int
    most: int
    firsts: tuple[int, ...]

    def measure(self, window: SceneWindow) -> Candidates:
        if not (sizes := window.unless_repeated(Draw, lambda: _sizes(window.shared(_strata)))):
            return Candidates({})
        index, of_index, strata = window.shared(_strata)
        stride, (row, col, _, _) = window.scene.image.grid.shape[1], window.core
        wanted = np.array([min(sizes.get(own, 0), self.most) for own in strata])
        first = self.firsts[window.image] + row * stride + col
        found = smallest_keys(index, of_index, wanted, self.seed, first, stride)
        keys, positions = (np.split(column, np.cumsum(wanted)) for column in found)
        return Candidates(
            {own: (keys[h], positions[h]) for h, own in enumerate(strata) if wanted[h]}
        )

    def merge(self, parts: Sequence[Candidates]) -> Candidates:
        pieces: dict[StratumCodes, list[tuple[Column, Column]]] = {}
        for part in parts:
            for stratum, own in part.by_stratum.items():
                pieces.setdefault(stratum, []).append(own)
        return Candidates({stratum: smallest(own, self.most) for stratum, own in pieces.items()})


def smallest(pieces: Sequence[tuple[Column, Column]], number: int) -> tuple[Column, Column]:
    """The smallest of these keys in ascending order, and their positions."""
    keys, positions = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(keys)[:number]
    return keys[order], positions[order]


class _WindowStrata(NamedTuple):
    """Each pixel's index, and for each index a position in `strata` or a negative number."""

    pixels: Column
    of_index: Column
    strata: Sequence[StratumCodes]


def _strata(window: SceneWindow) -> _WindowStrata:
    labels, zones = window.labels(window.scene.layers[0]), window.zones
    if zones is None:
        strata: list[StratumCodes] = [(None, code) for code in labels.book.classes]
        return _WindowStrata(labels.index, labels.book.labels, strata)
    pairs = zones.index.astype(np.uint64) * np.uint64(len(labels.book)) + labels.index
    found = to_indices(pairs, len(zones.book) * len(labels.book))
    assert found is not None
    zone, label = np.divmod(found[0].astype(np.int64), len(labels.book))
    zone, label = np.maximum(zones.book.labels[zone], -1), labels.book.labels[label]
    zone_codes, position, of_index = [*zones.book.classes, None], dict[StratumCodes, int](), []
    for z, k in zip(zone.tolist(), label.tolist(), strict=True):
        key = zone_codes[z], labels.book.classes[k] if k >= 0 else 0
        of_index.append(position.setdefault(key, len(position)) if k >= 0 else k)
    return _WindowStrata(found[1].reshape(pairs.shape), np.array(of_index), list(position))


def _sizes(found: _WindowStrata) -> dict[StratumCodes, int]:
    axes = (found.pixels, len(found.of_index)), (np.zeros_like(found.pixels), 1)
    _, (index, _), pixels = count_jointly(axes, one_cell(found.pixels.shape))
    stratum = found.of_index[index]
    sizes = sum_by(stratum[stratum >= 0], pixels[stratum >= 0], len(found.strata))
    return {own: int(size) for own, size in zip(found.strata, sizes, strict=True) if size}
