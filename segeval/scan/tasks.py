"""Cutting scenes into windows, and windows into tasks. No result depends on either.

Small images are stacked one below the other, so that they share the fixed cost of a window.
"""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from segeval.errors import InputError
from segeval.formats.base import Pixels, Raster, Reader
from segeval.geo.grid import Grid, Window
from segeval.geo.voxels import MOST_VOXELS
from segeval.inputs.scene import Layer, Scene
from segeval.model.layout import Image

_TASK_PIXELS = 2**26
_MOST_TASKS = 4096

# All that bears on how a raster's pixels become classes.
_TRAITS = ("dtype", "bands", "nodata", "more_nodata", "scales", "is_ranked")
_traits_of = attrgetter(*_TRAITS)


@dataclass(frozen=True)
class Tuning:
    """Amounts of work are in pixels. The defaults suit real scenes, and tests shrink them."""

    window_shape: tuple[int, int] = (1024, 2048)
    most_window_pixels: int = 2**25
    memory_budget: int = 2**31  # in bytes, for all the threads of a measure that needs much
    least_task_pixels: int = 2**21
    cost_of_opening: int = 2**18
    fewest_tasks: int = 2 * (os.cpu_count() or 1)
    most_pixels_without_dask: int = 2**31
    most_source_pixels: int = 2**24  # read at once to resample a window
    rows_between_merges: int = 2**17
    most_trajectories: int = 2**18
    connect_seconds: float = 5
    workerless_seconds: float = 10
    keeps_checksums: bool = True  # of the reference, by which runs are later set side by side


_TUNING = ContextVar("tuning", default=Tuning())  # noqa: B039
current_tuning = _TUNING.get


@contextmanager
def tuned(**changes: Any) -> Iterator[None]:
    """Change the tuning of the scans that start within."""
    token = _TUNING.set(replace(current_tuning(), **changes))
    try:
        yield
    finally:
        _TUNING.reset(token)


@dataclass(frozen=True, slots=True)
class WindowRange:
    """Consecutive windows of one scene, numbered row by row, so that none is ever listed."""

    number: int
    scene: Scene
    shape: tuple[int, int]
    indices: range

    @property
    def pixels(self) -> int:
        """At most so many, as windows at the edges are smaller."""
        return min(len(self.indices) * math.prod(self.shape), self.scene.image.grid.size)

    def __iter__(self) -> Iterator[Window]:
        (height, width), whole = self.shape, self.scene.image.grid.shape
        for index in self.indices:
            row, col = divmod(index, -(-whole[1] // width))
            yield Window(row * height, col * width, height, width).within(whole)


Task = tuple[WindowRange, ...]


def plan_tasks(
    scenes: Sequence[Scene], tuning: Tuning, multiple: int = 1, *, are_whole: bool = False
) -> list[Task]:
    """Cut scenes into tasks of about equal work, whose number is bounded for any scene."""
    in_memory = all(layer.raster.in_memory for layer in scenes[0].layers)
    opening = 0 if in_memory else tuning.cost_of_opening
    total = sum(scene.image.grid.size + opening for scene in scenes)
    wanted = min(max(total // _TASK_PIXELS, tuning.fewest_tasks), _MOST_TASKS)
    share = max(total // wanted, tuning.least_task_pixels)
    tasks: list[list[WindowRange]] = [[]]
    load, weight = 0, _weight_of_a_pixel(scenes)
    for number, scene in enumerate(scenes):
        height, width = scene.image.grid.shape
        shape = _whole_shape(scene) if are_whole else _window_shape(scene, tuning, multiple, weight)
        every = range(-(-height // shape[0]) * -(-width // shape[1]))
        pixels, step = height * width // len(every), len(every)
        if step > 1 and not any(layer.raster.sequential for layer in scene.layers):
            step = -(-share // pixels)
        for start in every[::step]:
            if load >= share:
                tasks.append([])
                load = 0
            indices = every[start : start + step]
            tasks[-1].append(WindowRange(number, scene, shape, indices))
            load += len(indices) * pixels + opening
    return [tuple(task) for task in tasks]


def _whole_shape(scene: Scene) -> tuple[int, int]:
    if (grid := scene.image.grid).size > MOST_VOXELS:
        raise InputError(
            f"{scene.name} is {grid.describe_size()}. For --distances, and for --objects in a "
            f"volume, it must be held in memory whole, and the limit for that is {MOST_VOXELS:,} "
            "pixels. Score it in parts."
        )
    return grid.shape


def _weight_of_a_pixel(scenes: Sequence[Scene]) -> int:
    """How many usual pixels one of many bands, or of many dates, stands for."""
    bands = max([len(layer.raster.bands) for scene in scenes for layer in scene.layers])
    return max(bands // 4, round(len(scenes[0].layers) / 16), 1)


def _window_shape(scene: Scene, tuning: Tuning, multiple: int, weight: int) -> tuple[int, int]:
    """Span whole blocks of every raster where that fits in memory, so each is decoded once."""
    height, width = scene.image.grid.shape
    if height * width <= (target := math.prod(tuning.window_shape) // weight):
        return _round_up(height, multiple), _round_up(width, multiple)
    rasters = [layer.raster for layer in scene.layers if not layer.placement.resample]
    block_rows, block_cols = (max(raster.block[axis] for raster in rasters) for axis in (0, 1))
    most = tuning.most_window_pixels // weight
    if any(raster.dask_array is not None for raster in rasters):
        most = max(most, min(block_rows * block_cols, 2**31))  # a chunk is computed whole anyway
    if any(layer.raster.sequential for layer in scene.layers):
        # A whole PNG decodes faster than its strips.
        rows, cols = (height if height * width <= most else target // width), width
    else:
        cols = min(_round_up(tuning.window_shape[1], block_cols), width, most)
        rows = min(_round_up(max(target // cols, 1), block_rows), most // cols)
    rows = _round_up(max(rows, 1), multiple)
    if min(rows, height) * cols > 2 * most and not any(raster.sequential for raster in rasters):
        cols = max(most // rows, 1)
    return rows, _round_up(cols, multiple)


def _round_up(length: int, step: int) -> int:
    return -(-length // step) * step


@dataclass(frozen=True, kw_only=True, eq=False)
class _Stack(Raster, Reader):
    """Rasters of one shape and kind, which are read all at once. It has the first one's name."""

    members: Sequence[Raster]

    def open(self) -> Reader:
        return self

    def read(self, window: Window) -> Pixels:
        return self.members[0].read_with(self.members[1:])


def stacked(task: Task, tuning: Tuning, multiple: int) -> Task:
    """The task, with consecutive images that are small and alike as one window."""
    return tuple(
        windows
        for kind, alike in groupby(task, _kind)
        for windows in (alike if kind is None else _stacks(list(alike), tuning, multiple))
    )


def _kind(windows: WindowRange) -> Hashable | None:
    """What images must share to be stacked, or None for one whose place on the ground counts."""
    scene, shape = windows.scene, windows.scene.image.grid.shape
    if (
        scene.image.grid.depth
        or scene.image.grid.crs
        or scene.image.files
        or scene.later
        or scene.erode
    ):
        return None
    kind: list[Hashable] = [shape]
    for layer in scene.layers:
        raster, (offset, resample, *_) = layer.raster, layer.placement
        if resample or any(offset) or raster.grid.shape != shape or raster.alpha:
            return None
        if raster.overlaps or raster.has_sets or raster.is_drawn:
            return None
        kind += layer.decoder, type(raster), _traits_of(raster)
    return tuple(kind)


def _stacks(alike: list[WindowRange], tuning: Tuning, multiple: int) -> Iterator[WindowRange]:
    scene = alike[0].scene
    height, width = scene.image.grid.shape
    # An image that fits is one window.
    most = math.prod(tuning.window_shape) // _weight_of_a_pixel([scene]) // (height * width)
    if most < 2 or height % multiple:
        yield from alike
        return
    for start in range(0, len(alike), most):
        members = alike[start : start + most]
        yield _stack(members) if len(members) > 1 else members[0]


def _stack(members: Sequence[WindowRange]) -> WindowRange:
    scenes = [windows.scene for windows in members]
    height, width = scenes[0].image.grid.shape
    grid = Grid((len(scenes) * height, width))

    def joined(layers: Sequence[Layer]) -> Layer:
        rasters = [layer.raster for layer in layers]
        traits = {name: getattr(rasters[0], name) for name in ("name", *_TRAITS)}
        return replace(layers[0], raster=_Stack(grid=grid, members=rasters, **traits))

    layers = tuple(map(joined, zip(*(scene.layers for scene in scenes), strict=True)))
    scene = Scene(Image(None, grid), layers, stacked=len(scenes))
    return WindowRange(members[0].number, scene, grid.shape, range(1))
