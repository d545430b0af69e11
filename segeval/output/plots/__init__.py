"""Figures. Here is what each is of: one map, a level of its units, and metrics.

This module and `colours` do without matplotlib, which is slow to import.
"""

from typing import Self

import numpy as np

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.output import words
from segeval.output.words import is_count, title
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import MAIN_OVERALL, MAIN_PER_CLASS, ChosenMetric

# ICE has no lower bound, and one far value would squeeze all the others together.
FLOOR = -1.0


def view_of(counts: Counts, map: str | None) -> MapView:
    data = data_of(counts)
    return MapView(data, data.map_position(map))


def main_metrics(
    data: CountData, metric: str | None = None, label: int | str | None = None
) -> list[ChosenMetric]:
    """The metric that was asked for, or else the main ones: overall, or of the class `label`."""
    usual = metric_names(MAIN_OVERALL if label is None else MAIN_PER_CLASS)
    return [ChosenMetric.of(data, name, label) for name in (usual if metric is None else [metric])]


def metric_title(metric: ChosenMetric, data: CountData) -> str:
    of_class = "" if metric.position is None else f" of {data.names[metric.position]}"
    return title(metric.name) + of_class


def describe_units(level: Level) -> str:
    return words.describe_units(level.units.by, level.units.extent, level.grain_side)


def in_use(cells: Column) -> tuple[Column, Column]:
    """The rows and columns of the classes that either side has, and of any pixels with none."""
    size = len(cells)
    rows = np.flatnonzero(cells.sum(axis=1) + cells[:, :size].sum(axis=0))
    return rows, np.append(rows, size) if cells[:, size:].any() else rows


class Tiles:
    """Every tile of one scene that has a scored pixel, whether it is used or not."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.numbers, self.pixels, self.formulas = self.level.occupied
        self.grid = level.view.data.layout.images[0].grid
        self.places = self.level.units.tiles(self.numbers)[1:]  # each one's row and column

    @classmethod
    def of(cls, view: MapView, extent: int | None) -> Self:
        if (images := len(view.data.layout.images)) > 1:
            raise InputError(f"A tile map covers one scene, and these counts have {images:,}.")
        return cls(Level(view, view.data.layout.units("tile", extent)))

    def used(self, metric: ChosenMetric) -> Column:
        # These hold in any tile, however few pixels it has.
        if is_count(metric.name) or metric.name in ("accuracy", "error_rate"):
            return np.ones(len(self.numbers), bool)
        used = np.zeros(len(self.numbers), bool)
        used[np.searchsorted(self.numbers, self.level.numbers)] = self.level.judged(metric)
        return used

    def corners(self) -> tuple[Floats, Floats]:
        """The x and y of the tiles' corners, within the box that holds them all."""
        rows, cols = (
            np.minimum(np.arange(axis.min(), axis.max() + 2) * self.level.units.side, pixels)
            for axis, pixels in zip(self.places, self.grid.shape, strict=True)
        )
        return self.grid.to_world(*np.meshgrid(cols, rows))

    def gridded(self, values: Column, where: Column) -> Floats:
        rows, cols = (axis - axis.min() for axis in self.places)
        cells = np.full((rows.max() + 1, cols.max() + 1), np.nan)
        cells[rows[where], cols[where]] = values[where]
        return cells


def too_few(level: Level, used: int, needed: int) -> InputError:
    return InputError(
        f"Too few {describe_units(level)} can be judged for this figure: it takes {needed}, and "
        f"{used:,} of {len(level.units):,} have enough scored pixels and a mix of classes."
    )
