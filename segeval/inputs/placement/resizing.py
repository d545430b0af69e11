"""Bringing a model's output to the size of its reference."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.formats.base import Mask, Pixels, Raster, Reader, either, nodata_in
from segeval.geo.grid import Grid, Window
from segeval.inputs.scene import Layer, Scene
from segeval.inputs.spec import Rules
from segeval.notes import Note, one_of_each_kind
from segeval.options.reading import Resize

if TYPE_CHECKING:
    from segeval.formats.drawn import Drawing


@dataclass(frozen=True, kw_only=True, eq=False)
class ResizedRaster(Raster):
    """A raster stretched over a grid of another shape. Its bands and nodata are already chosen."""

    stored: Raster
    method: Resize

    def open(self) -> Reader:
        return _ResizedReader(self, self.stored.open())


def resized_layers(
    layers: Sequence[Layer], scenes: Sequence[Scene], rules: Rules, notes: list[Note]
) -> Sequence[Layer]:
    """A map's layers at the size of each scene, where no georeferencing says how they lie."""
    if len(layers) != len(scenes):
        return layers
    found, changes = [], []
    for layer, scene in zip(layers, scenes, strict=True):
        stored, grid = layer.raster, scene.image.grid
        if stored.grid.shape == grid.shape or (stored.grid.transform and grid.transform):
            found.append(layer)
            continue
        _check_channel_axis(stored, grid, is_given=rules.options["channel_axis"] is not None)
        if rules.options["resize"]:
            layer = replace(layer, raster=_resized(layer, grid.shape, rules.options["resize"]))
            sizes = f"from {stored.grid.describe_size()} to {grid.describe_size()}"
            text = f"is resized {sizes} ({rules.options['resize']})."
            changes.append(Note("resized", text, files=(stored.name,)))
        found.append(layer)
    notes += one_of_each_kind(changes)
    return found


def _check_channel_axis(raster: Raster, grid: Grid, *, is_given: bool) -> None:
    """Raise if an array would have more nearly the reference's shape with its classes elsewhere."""
    bands, (height, width) = len(raster.bands), raster.grid.shape
    if raster.format not in ("", "NumPy") or bands == 1:
        return
    taken, last, first = (
        abs(math.log(rows / cols * grid.shape[1] / grid.shape[0]))
        for rows, cols in ((height, width), (bands, height), (bands, width))
    )
    if is_given:
        is_misread = min(last, first) < 0.1 and taken > 1
    else:
        is_misread = last < taken and height != width
    if is_misread:
        raise InputError(
            f"{raster.name} is read as {bands} classes of {raster.grid.describe_size()}, and its "
            f"reference is {grid.describe_size()}. If the classes are on the last axis of each "
            "image, pass --channel-axis -1. If they are on the first, pass --channel-axis 0."
        )


def _resized(layer: Layer, shape: tuple[int, int], method: Resize) -> Raster:
    stored, decoder = layer.raster, layer.decoder
    facts = stored.header()
    if method == "bilinear":
        if decoder.band_mode not in ("argmax", "scores") and decoder.threshold is None:
            raise InputError(
                f"--resize bilinear is for scores, and {stored.name} is read as classes. Use "
                "--resize nearest, or read scores with --predicted-band argmax or a threshold."
            )
        keeps_type = decoder.band_mode == "scores"  # the bins of scores follow their type
        dtype = stored.dtype if keeps_type else np.promote_types(stored.dtype, np.float32)
        facts |= {"dtype": dtype, "nodata": None, "more_nodata": ()}
    facts |= {"grid": Grid(shape), "block": (1, shape[1])}
    return ResizedRaster(**facts, stored=stored, method=method)


class _Taps(NamedTuple):
    """Along one axis: the stored pixels before and after each new one, and the latter's weight."""

    before: Column
    after: Column
    weight: Column

    @classmethod
    def of(cls, span: slice, size: int, stored: int, method: Resize) -> _Taps:
        doubled = (2 * np.arange(span.start, span.stop) + 1) * stored  # whole, and so exact
        if method == "nearest":
            return cls(doubled // (2 * size), doubled // (2 * size), np.zeros(len(doubled)))
        before, rest = np.divmod(np.maximum(doubled - size, 0), 2 * size)
        return cls(before, np.minimum(before + (rest > 0), stored - 1), rest / (2 * size))

    def from_start(self) -> _Taps:
        return _Taps(self.before - self.before[0], self.after - self.before[0], self.weight)


@dataclass(frozen=True)
class _ResizedReader(Reader):
    raster: ResizedRaster
    stored: Reader

    @property
    def sets(self) -> Sequence[frozenset[int]]:  # type: ignore[override]
        return self.stored.sets

    @property
    def drawing(self) -> Drawing | None:  # type: ignore[override]
        return self.stored.drawing

    def read(self, window: Window) -> Pixels:
        raster, stored = self.raster, self.raster.stored
        axes = zip(window.slices, raster.grid.shape, stored.grid.shape, strict=True)
        rows, cols = (_Taps.of(*axis, raster.method) for axis in axes)
        top, left = int(rows.before[0]), int(cols.before[0])
        bands, masked, transparent, _ = self.stored.read(
            Window(top, left, int(rows.after[-1]) + 1 - top, int(cols.after[-1]) + 1 - left)
        )
        rows, cols = rows.from_start(), cols.from_start()
        if raster.method == "nearest":
            resized = bands.take(cols.before, axis=2).take(rows.before, axis=1)
        else:
            masked = either(masked, nodata_in(bands, stored))
            resized = np.empty((len(bands), *window.shape), raster.dtype)
            for target, band in zip(resized, bands, strict=True):
                blend = _bilinear(band, rows, cols)
                target[:] = blend if raster.dtype.kind == "f" else blend.round()
        return Pixels(resized, _spread(masked, rows, cols), _spread(transparent, rows, cols))

    def close(self) -> None:
        self.stored.close()


def _bilinear(band: Column, rows: _Taps, cols: _Taps) -> Column:
    band = band.astype(np.promote_types(band.dtype, np.float32), copy=False)
    limit = np.finfo(band.dtype).max / 2  # 0 times an infinite logit would be NaN
    band = np.clip(band, -limit, limit)
    across, down = cols.weight.astype(band.dtype), rows.weight.astype(band.dtype)
    band = band[:, cols.before] * (1 - across) + band[:, cols.after] * across
    return np.asarray(band[rows.before] * (1 - down[:, None]) + band[rows.after] * down[:, None])


def _spread(hidden: Mask | None, rows: _Taps, cols: _Taps) -> Mask | None:
    """A new pixel is hidden if any that it is made from is."""
    if hidden is None:
        return None
    hidden = hidden[:, cols.before] | hidden[:, cols.after]
    return np.asarray(hidden[rows.before] | hidden[rows.after])
