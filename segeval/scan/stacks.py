"""Stacking small images one below the other, so that they share the fixed cost of a window."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

from segeval.formats.base import Pixels, Raster, Reader
from segeval.geo.grid import Grid, Window
from segeval.inputs.scene import Layer, Scene
from segeval.model.layout import Image
from segeval.scan.tasks import Task, WindowRange, window_pixels
from segeval.scan.tuning import Tuning

# All that bears on how a raster's pixels become classes.
_TRAITS = ("dtype", "bands", "nodata", "more_nodata", "scales", "is_ranked")
_traits_of = attrgetter(*_TRAITS)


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
    if scene.image.grid.crs or scene.image.files or scene.later or scene.erode:
        return None
    kind: list[Hashable] = [shape]
    for layer in scene.layers:
        raster, (offset, resample, *_) = layer.raster, layer.placement
        if resample or any(offset) or raster.grid.shape != shape or raster.alpha:
            return None
        if raster.overlaps:
            return None
        kind += layer.decoder, type(raster), _traits_of(raster)
    return tuple(kind)


def _stacks(alike: list[WindowRange], tuning: Tuning, multiple: int) -> Iterator[WindowRange]:
    scene = alike[0].scene
    height, width = scene.image.grid.shape
    most = window_pixels(scene, tuning) // (height * width)  # an image that fits is one window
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
