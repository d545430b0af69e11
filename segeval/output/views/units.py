"""The scores of each tile, image, zone or group."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from segeval.arrays import Column
from segeval.model.layout import SUBSETS, Units
from segeval.output.blocks import Block, Cell, Row, folded, prose, table
from segeval.output.views.parts import (
    amount_cell,
    area_cell,
    is_rough,
    marked,
    on_two_lines,
    value_cell,
)
from segeval.output.words import interval_title, named, rounded_score, title, titled
from segeval.results import Entry, Result, UnitEntries
from segeval.stats.scores import HEADLINES, ChosenMetric
from segeval.text import distinct, plural

MOST_LISTED = 20
WHERE_THE_REST_IS = "--format csv or --tables gives them all."


def unit_table(
    result: Result,
    by: str,
    names: Iterable[Cell],
    scored: Column,
    metrics: Mapping[ChosenMetric, Column],
    hectares: Column | None = None,
    positions: Sequence[Row] = (),
) -> Block:
    headers = {metric: on_two_lines(titled(result, metric)) for metric in metrics}
    rows = (
        {title(by): name, **(positions[at] if positions else {}), "Scored": amount_cell(scored[at])}
        | ({} if hectares is None else {"Area,\nha": area_cell(hectares[at], hectares.max())})
        | {
            headers[metric]: value_cell(metric.name, values[at])
            for metric, values in metrics.items()
        }
        for at, name in enumerate(names)
    )
    return table(rows, sortable=True, caption=f"Scores by {by}.", may_be_cut=True)


def position_cells(latitude: float, longitude: float) -> dict[str, str]:
    cells = {"Latitude": latitude, "Longitude": longitude}
    return {header: "-" if math.isnan(own) else f"{own:.5f}" for header, own in cells.items()}


def tile_positions(units: Units, numbers: Column) -> list[dict[str, str]]:
    """A tile's row and column cannot be looked up on a map, so its position goes beside them."""
    if units.by == "tile" and np.isfinite(found := units.positions(numbers)).any():
        return list(map(position_cells, *found.tolist()))
    return [{}] * len(numbers)


def unit_metrics(result: Result, usual: Iterable[str]) -> Sequence[ChosenMetric]:
    return distinct([result.lead_metric, *result.shown_metrics(usual)])


def units_of(entry: Entry) -> UnitEntries:
    """Those of a result of counts or scores, which has them as arrays."""
    assert isinstance(entry.units, UnitEntries)
    return entry.units


def all_units(entry: Entry, result: Result) -> Iterator[Block]:
    """The entry's worst tiles or images, or all its zones or groups."""
    if not entry.units:
        return
    units, values = units_of(entry).units, units_of(entry).values
    lead, pixels, is_subset = result.lead_metric, values["scored"], units.by in SUBSETS
    is_sorted = result.metric is not None or not is_subset or len(units) > MOST_LISTED
    order = lead.worst_first(values, pixels) if is_sorted else np.arange(len(units))
    if units.by == "tile":
        order = order[pixels[order] > 0]
    shown = order if is_subset else order[:MOST_LISTED]
    yield unit_table(
        result,
        units.by,
        (Cell(units.name(number)) for number in shown),
        pixels[shown],
        {metric: metric.values(values)[shown] for metric in unit_metrics(result, HEADLINES)},
        values["reference_area_ha"][shown].sum(axis=1) if "reference_area_ha" in values else None,
        tile_positions(units, shown),
    )
    lines = [f"The worst by {named(result, lead)} come first."] if is_sorted else []
    if len(shown) < len(order):
        undefined = int(np.isnan(lead.values(values)[order[len(shown) :]]).sum())
        lacking = f", {undefined:,} of them with no {named(result, lead)}" if undefined else ""
        more = plural(len(order) - len(shown), f"more {units.by}")
        lines += [f"Not shown: {more}{lacking}.", WHERE_THE_REST_IS]
    if len(order) < len(units):
        lines += [f"{plural(len(units) - len(order), 'tile')} had no scored pixel."]
    if lines:
        yield prose(" ".join(lines))
    if is_subset:
        intervals = unit_intervals((entry.units[number] for number in shown), result)
        yield from folded(f"Each {units.by}'s intervals", intervals, if_room=True)


def maps_by_subset(result: Result) -> Block:
    """The leading metric of each map, or each model's mean of it, in each zone or group."""
    lead, maps = result.lead_metric, {entry.name: units_of(entry) for entry in result.entries}
    runs = {model.name: model.runs for model in result.models}
    units = units_of(result.first).units

    def row(name: str) -> Row:
        means = np.mean([lead.values(maps[run].values) for run in runs.get(name, [name])], axis=0)
        by_unit = zip(units.labels, means, strict=True)
        cells = {str(label): value_cell(lead.name, mean) for label, mean in by_unit}
        return {f"{titled(result, lead)} by {units.by}": name, **cells}

    caption = f"{titled(result, lead)} by {units.by}."
    rows = map(row, result.ranks.rows if result.ranks else maps)
    return table(rows, sortable=True, caption=caption)


def unit_intervals(units: Iterable[Entry], result: Result) -> Iterator[Block]:
    """The leading intervals of the zones or groups that have any."""
    metrics = unit_metrics(result, ("mice", "accuracy", "mean_iou"))

    def row(unit: Entry) -> Row:
        scores = {m: unit.scores[m] for m in metrics if unit.scores.has_interval(m.name)}
        cells = {
            titled(result, metric): marked(
                Cell(rounded_score(metric.name, own, 3).span(), own.low),
                is_rough(metric.name, own, unit.method),
            )
            for metric, own in scores.items()
        }
        return {f"{interval_title(unit.method)}s": unit.unit_name, **cells}

    if rows := [row(unit) for unit in units if unit.has_intervals]:
        yield table(rows, sortable=True, caption="The intervals of those scores.")
