"""Annotations or features as a raster that draws itself. Shapes that overlap are all kept whole."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from segeval.arrays import Column, narrowest_values
from segeval.formats.annotations import AnnotatedImage
from segeval.formats.base import Pixels, Raster, Reader
from segeval.formats.instances import Instances
from segeval.geo.grid import Window
from segeval.kernels.counting import look_up, occurring
from segeval.kernels.overlays import Overlay, Spans, overlay
from segeval.model.legend import Legend
from segeval.notes import Note

NO_SIZE = (0, 0)
NO_SPANS = Spans(*np.empty((3, 0), np.int64))


class Traced(NamedTuple):
    """The spans in or around a window, in the order of drawing.

    Attributes:
        shapes: The position among all the image's shapes of each that the spans count as owners.
        blank: The positions of shapes that have no pixel.
    """

    spans: Spans
    shapes: Column
    blank: Column


class Entries(Protocol):
    def __getitem__(self, position: int, /) -> str: ...


class Shapes(Protocol):
    """The shapes of one image."""

    @property
    def by_columns(self) -> bool:
        """Whether the lines of its spans are columns, and not rows."""
        return False

    def tracer(self, size: tuple[int, int]) -> Callable[[Window], Traced]:
        """What traces windows of an image of this height and width, for one reader."""


@dataclass(frozen=True)
class WholeShapes(Shapes):
    """An image's annotations, which are all traced at once, whatever the window."""

    image: AnnotatedImage
    by_columns: bool = False

    @abstractmethod
    def trace(self, size: tuple[int, int]) -> Spans: ...

    def tracer(self, size: tuple[int, int]) -> Callable[[Window], Traced]:
        spans, count = self.trace(size), len(self.image.annotations)
        blank = np.flatnonzero(np.bincount(spans.owners, minlength=count) == 0)
        return lambda window: Traced(spans, np.arange(count), blank)


def smallest_last(shapes: Sequence[Column]) -> Spans:
    """The spans of these shapes, so that the smaller lies on top. Each has a row for each run."""
    areas = [int((runs[:, 1] - runs[:, 0]).sum()) for runs in shapes]
    order = sorted(filter(areas.__getitem__, range(len(shapes))), key=lambda n: -areas[n])
    starts, stops = np.concatenate([np.empty((0, 2), np.int64), *(shapes[n] for n in order)]).T
    return Spans(starts, stops, np.repeat(np.array(order, int), [len(shapes[n]) for n in order]))


class Drawing(NamedTuple):
    """What a read found besides the pixels.

    Attributes:
        values: If the pixels are the indices of `instances`, the value that each stands for.
        blank: What messages call each shape that covers no pixel.
        hides_classes: Whether one class lay over another, and only the top one was kept.
    """

    instances: Instances | None
    values: Column
    blank: list[str]
    hides_classes: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class DrawnRaster(Raster):
    """A shape of the class 0 erases what lies beneath it.

    Attributes:
        codes: The class of each shape.
        is_void: For each, whether it marks pixels that have no label.
        is_crowd: For each, whether it holds many objects that nobody told apart.
        entries: What messages call each.
        has_classes: Whether its file gives the classes, and they are not all 1 for want of that.
        photo: A file that has its size, if nothing else tells.
        background: The class where there is no shape, or None if that has no label.
        keeps_objects: Whether its values are the indices of `Instances`, and not classes.
    """

    shapes: Shapes
    codes: Column
    is_void: Column
    is_crowd: Column
    entries: Entries
    classes: Legend
    has_classes: bool = True
    photo: str | None = None
    background: int | None = 0
    keeps_objects: bool = False
    is_drawn: bool = True

    def open(self) -> Reader:
        return _DrawingReader(self)

    def legend(self, notes: list[Note]) -> Legend:
        return self.classes


class _DrawingReader(Reader):
    def __init__(self, raster: DrawnRaster) -> None:
        self._raster = raster
        self._trace = lru_cache(maxsize=1)(raster.shapes.tracer(raster.grid.shape))
        self._numbers: dict[frozenset[int], int] = {}

    def fingerprint(self, window: Window) -> tuple[object, ...] | None:
        _, shapes, blank = self._trace(window)
        return None if len(shapes) or len(blank) else (self._raster.name, window.shape)

    def read(self, window: Window) -> Pixels:
        raster, (spans, owners, blank) = self._raster, self._trace(window)
        by_columns, (height, width) = raster.shapes.by_columns, raster.grid.shape
        erases = (raster.codes[owners] == 0) | raster.is_void[owners]
        if by_columns:
            turned = Window(window.col, window.row, window.width, window.height)
            drawn = overlay(spans, height, turned, erases)
        else:
            drawn = overlay(spans, width, window, erases)
        top = owners[drawn.top[1:]]
        values = np.append(raster.background or 0, raster.codes[top])
        is_void = np.append(raster.background is None, raster.is_void[top])
        is_hiding = (
            (drawn.beneath > 0) & (values[drawn.beneath] != values) & (values[drawn.beneath] != 0)
        )
        if raster.has_sets:
            values = self._numbered_sets(values, drawn.beneath)
        values = narrowest_values(values)

        def pixels(by_stack: Column | None) -> Column:
            own = drawn.stacks if by_stack is None else look_up(by_stack, drawn.stacks)
            return np.ascontiguousarray(own.T) if by_columns else own

        instances = self._instances(drawn, owners) if raster.keeps_objects else None
        hides_classes = bool(is_hiding.any()) and not raster.has_sets
        self.drawing = Drawing(instances, values, [raster.entries[n] for n in blank], hides_classes)
        bands = pixels(None if instances else values)[None]
        return Pixels(bands, pixels(is_void) if is_void.any() else None)

    def _numbered_sets(self, codes: Column, beneath: Column) -> Column:
        """For each stack, the number of the set of its classes."""
        sets = [frozenset([int(codes[0])])]
        for code, under in zip(codes[1:].tolist(), beneath[1:].tolist(), strict=True):
            sets.append((sets[under] - {0} if under else frozenset()) | {code})
        numbers = [self._numbers.setdefault(own, len(self._numbers)) for own in sets]
        self.sets = list(self._numbers)
        return np.array(numbers)

    def _instances(self, drawn: Overlay, owners: Column) -> Instances:
        raster, total = self._raster, len(drawn.top)
        holder = layer = np.flatnonzero(occurring(drawn.stacks, total)[1:]) + 1
        found = [np.empty((2, 0), np.int64)]
        while len(layer):
            found.append(np.array([holder, drawn.top[layer]]))
            layer = drawn.beneath[layer]
            holder, layer = holder[layer > 0], layer[layer > 0]
        # A shape in several parts may lie twice in one stack.
        stack, member = np.divmod(np.unique([len(owners), 1] @ np.hstack(found)), len(owners) or 1)
        is_crowd = raster.is_crowd[owners[member]]
        is_object = (
            ~is_crowd & ~raster.is_void[owners[member]] & (raster.codes[owners[member]] != 0)
        )
        objects = np.bincount(stack[is_object], minlength=total)
        in_crowd = (np.bincount(stack[is_crowd], minlength=total) > 0) & (objects == 0)
        starts = np.append(0, np.cumsum(objects))
        return Instances(
            drawn.stacks, starts, member[is_object], owners, raster.codes[owners], in_crowd
        )
