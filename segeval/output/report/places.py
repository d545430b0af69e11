"""The report's sections on places: each unit, the tile map, confusions and the spread."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from matplotlib.colors import to_hex

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS
from segeval.model.table import Table
from segeval.output.blocks import Block, Cell, Widget, aside, prose
from segeval.output.plots import describe_units, main_metrics, metric_title
from segeval.output.plots.spread import (
    extent_chart,
    grain_chart,
    runs_chart,
    scatter_chart,
    split_chart,
)
from segeval.output.plots.tiles import UNUSED, Tiles, colour_scale
from segeval.output.report import exact_matrix, figure
from segeval.output.views.leaderboard import describe_method, model_tables
from segeval.output.views.reproducibility import (
    deviation_tables,
    explain_spread,
    leading_level,
    other_levels,
    spread_tables,
)
from segeval.output.views.units import unit_intervals, unit_metrics, unit_table, units_of
from segeval.output.words import is_count, named, titled
from segeval.results import Result
from segeval.stats.block_intervals import RunsByModel
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric
from segeval.text import distinct, printable

MOST_UNITS_LISTED = 200
_MOST_CELLS_OF_ZONES = 20_000
# Limits that keep the file small enough to send.
_MOST_TILES = 25_000
_MOST_CLASS_VALUES = 150_000
_SHADES = 41
_UNITS_OF_A_CELL = 5
_MOST_CLASSES, _MOST_CONFUSED = 24, 16  # to show as a whole, and to show of more than that
_MOST_CELLS_OF_A_PAGE = 12_000


def subset_blocks(view: MapView, result: Result) -> Iterator[Block]:
    """Each zone or group, with its intervals and, as far as there is room, its matrix."""
    entry = result.entries[view.map]
    units = [unit for unit in entry.units if unit.scored]
    yield from worst_first(view, units_of(entry).units, result)
    yield from unit_intervals(units, result)
    for unit in units:
        cells = unit.matrix.counts
        if len(result.entries) * len(units) * cells.size <= _MOST_CELLS_OF_ZONES:
            yield exact_matrix(f"The matrix of {unit.unit_name}", entry.classes, cells)


def worst_first(view: MapView, units: Units, result: Result) -> Iterator[Block]:
    """Each image's, zone's or group's own metrics, as far as there is room."""
    level = Level(view, units)
    numbers, pixels, _ = level.occupied
    shown = unit_metrics(result, metric_names(MAIN_OVERALL, WITH_INTERVALS))
    listed = shown[0].worst_first(level.in_occupied(shown[0]), pixels)[:MOST_UNITS_LISTED]
    mixed = numbers if result.is_multilabel else level.numbers[level.mixed]
    names = (
        Cell(name := units.name(n), lines=(name, "" if n in mixed else "not used for MICE"))
        for n in numbers[listed]
    )
    metrics = {titled(result, m): m.values(level.in_occupied(m))[listed] for m in shown}
    yield unit_table(units.by, names, pixels[listed], metrics)
    if len(listed) < len(numbers):
        yield aside(
            f"These are the {len(listed)} worst of {len(numbers):,} by "
            f"{named(result, shown[0])}. segeval evaluate --by {units.by} --format csv has all."
        )
    if empty := level.left_out["empty"]:
        yield aside(f"Not listed: {empty:,} with no scored pixel.")


def tile_map_blocks(
    view: MapView, extent: int | None, lead: ChosenMetric | None
) -> Iterator[Block]:
    data = view.data
    try:
        tiles = Tiles(view, extent)
    except InputError as error:
        yield aside(f"There is no tile map. {error}")
        return
    while len(tiles.numbers) > _MOST_TILES:
        tiles = Tiles(view, 2 * tiles.level.units.side)
    if not len(tiles.level.numbers):
        yield aside("There is no tile map. No tile has enough scored pixels.")
        return
    metrics = main_metrics(data)
    metrics += map(ChosenMetric, metric_names(MAIN_OVERALL, tiles.formulas.measures))
    present = np.flatnonzero(tiles.level.whole.prevalence).tolist()
    by_class = [ChosenMetric(name, k) for k in present for name in ("recall_ice", "precision_ice")]
    if len(by_class) * len(tiles.numbers) <= _MOST_CLASS_VALUES:
        metrics += by_class
    if lead and METRICS[lead.name].needs != "scores" and not is_count(lead.name):
        metrics = list(distinct([lead, *metrics]))
    rows, cols = tiles.places
    content = {
        "side": tiles.level.units.side,
        "transform": tiles.grid.transform,
        "rows": rows.tolist(),
        "cols": cols.tolist(),
        "scored": tiles.pixels.tolist(),
        "unused": UNUSED,
        "scales": {metric.name: _scale(metric.name) for metric in metrics},
        "metrics": [
            {
                "name": metric.name,
                "title": printable(metric_title(metric, data)),
                "values": _rounded(metric.values(tiles.formulas)),
                "used": "".join(map(str, tiles.used(metric).astype(int))),
            }
            for metric in metrics
        ],
    }
    yield Widget("tile_map", content)
    yield aside(
        f"The squares are {describe_units(tiles.level)}, in the raster's own rows and columns. "
        "Grey ones are not used: too little of them is scored, the metric is undefined there, or "
        "they are so nearly one class that ICE swings without bound. Blank ones have no scored "
        "pixel."
    )


@cache
def _scale(metric: str) -> dict[str, object]:
    colours, least = colour_scale(metric)
    return {"least": least, "shades": [to_hex(colours(at)) for at in np.linspace(0, 1, _SHADES)]}


def _rounded(values: Floats) -> list[float | None]:
    """To three places, but with a fourth for what would else pass for 0 or 1."""
    rounded = values.round(3)
    is_near_bound = np.isin(rounded, (0, 1)) & (np.abs(values - rounded) > 1e-14)
    rounded = np.where(is_near_bound, rounded + np.sign(values - rounded) * 1e-4, rounded)
    return list(np.where(np.isfinite(values), rounded, np.array(None)).tolist())


def confusion_blocks(
    data: CountData, map: int, units: Units, colours: Sequence[str]
) -> Iterator[Block]:
    cells, size = data.matrix(map), len(data.classes)
    present = np.flatnonzero(cells.sum(axis=1) + cells[:, :size].sum(axis=0))
    errors = np.triu(cells, 1) + np.tril(cells, -1)
    rows = present if len(present) <= _MOST_CLASSES else _most_confused(errors)
    columns = np.append(rows, size) if cells[rows, size].any() else rows
    shown = np.zeros(cells.shape, bool)
    shown[np.ix_(rows, columns)] = True
    by_size = np.argsort(-cells, axis=None, kind="stable")[
        : _MOST_CELLS_OF_A_PAGE // len(data.maps)
    ]
    is_kept = shown | np.isin(np.arange(cells.size), by_size).reshape(cells.shape)

    top = _largest_units(data, map, units, is_kept)
    numbers, places = np.unique(top["unit"], return_inverse=True)
    listed: dict[int, list[int]] = {}
    for cell, place, pixels in np.column_stack([top["cell"], places, top["count"]]).tolist():
        listed.setdefault(cell, [cells.flat[cell].item()]).extend([place, pixels])
    content = {
        "names": [*data.names, NO_CLASS],
        "colours": [*colours, "#ffffff"],
        "rows": rows.tolist(),
        "columns": columns.tolist(),
        "choices": [*present.tolist(), size] if cells[:, size].any() else present.tolist(),
        "shares": cells / np.maximum(cells.sum(axis=1, keepdims=True), 1),
        "first": divmod(int((errors if errors.any() else cells).argmax()), size + 1),
        "unit": units.by,
        "data": {
            "width": size + 1,
            "units": [printable(units.name(number)) for number in numbers],
            "cells": listed,
            "unlisted": cells[~is_kept].max(initial=0).item(),
        },
    }
    yield Widget("confusions", content)
    part = ""
    if len(rows) < len(present):
        part = (
            f"These are the {len(rows)} of {len(present):,} classes with the largest confusions. "
        )
    yield aside(
        f"{part}A cell is a percentage of its reference class, "
        f"which is its row. Choose one to see the {units.by}s that have most of it."
    )


def _most_confused(errors: Column) -> Column:
    """The classes of the largest cells off the diagonal."""
    largest = np.argsort(-errors, axis=None, kind="stable")
    classes = np.column_stack(np.divmod(largest, errors.shape[1])).ravel()
    classes = classes[classes < len(errors)]
    _, firsts = np.unique(classes, return_index=True)
    return np.sort(classes[np.sort(firsts)[:_MOST_CONFUSED]])


def _largest_units(data: CountData, map: int, units: Units, is_kept: Column) -> Table:
    """For each of these cells, the few units that have most of it, with the largest first."""
    rows, width = data.rows(map), is_kept.shape[1]
    rows = rows.where(rows["reference"] >= 0)
    cell = rows["reference"] * width + rows["predicted"] % width
    keyed = Table({"cell": cell, "unit": units.of(rows)}, {"count": rows["count"]})
    keyed = keyed.where(is_kept.ravel()[cell]).summed()
    keyed = keyed.where(np.lexsort((-keyed["count"], keyed["cell"])))
    rank = np.arange(len(keyed)) - np.searchsorted(keyed["cell"], keyed["cell"])
    return keyed.where(rank < _UNITS_OF_A_CELL)


def model_blocks(result: Result, view: MapView, runs: RunsByModel) -> Iterator[Block]:
    yield from model_tables(result)
    yield aside(describe_method(result))
    lead = leading_level(result.models[0].deviations)
    level = Level(view, view.data.layout.units(lead.across, lead.extent))
    yield figure("Runs and places", runs_chart, level, runs, _plotted(result))
    for model in result.models:
        yield from deviation_tables(model, result)


def _plotted(result: Result) -> ChosenMetric:
    """Charts set a metric beside what prevalence predicts, which is not known of scores."""
    metric = result.given_metric
    return metric if metric and metric_names([metric.name]) else ChosenMetric("mice")


def spread_blocks(
    view: MapView, levels: Sequence[Units], result: Result, *, with_charts: bool
) -> Iterator[Block]:
    entry = result.entries[view.map]
    yield prose(*explain_spread(entry, result))
    always = "mean_f1" if result.is_multilabel else "accuracy"
    if all(level.scores[always].used < 2 for level in entry.spreads):
        return
    yield from spread_tables(entry, result)
    yield aside(
        "Pooled values are those of the whole. The prevalence share is the part of the variance "
        "that is associated with class prevalence, which need not be its cause. For every metric "
        "it is of the places that MICE uses, which have a mix of classes."
    )
    yield from other_levels(entry, result)
    if not with_charts or result.is_multilabel:
        return
    first, metrics = Level(view, levels[0]), main_metrics(view.data)
    if first.units.by == "tile":
        yield figure("Spread by extent", extent_chart, view, levels, metrics)
    if len(view.data.grains) > 1:
        yield figure("Spread by grain", grain_chart, first, metrics)
    lead = _plotted(result)
    yield figure(f"{titled(result, lead)} against prevalence", scatter_chart, first, lead)
    yield figure("The split of variance", split_chart, first, metrics, levels)
