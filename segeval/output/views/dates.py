"""Estimates from one sample that is labelled for several dates."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import Block, Cell, DisplayTable, Folded, Heading, Row, prose, table
from segeval.output.views.parts import amount_cell, class_cells, on_two_lines
from segeval.output.views.samples import (
    Rounding,
    area_metric,
    describe_sample,
    describe_tolerance,
    interval_cell,
    strata_table,
)
from segeval.output.views.series import MOST_ZONES_IN_FULL, by_date
from segeval.output.words import interval_title, rounded, rounded_area, title, titled
from segeval.results import Entry, Result
from segeval.stats.scores import ChosenMetric

_TITLES = {"precision": "User's accuracy", "recall": "Producer's accuracy"}


def layout(result: Result) -> Iterator[Block]:
    yield Heading(describe_dates(result))
    yield from level_layout(result)
    yield strata_table(result)
    yield prose(
        *describe_tolerance(result),
        "--tables and --report give each date's matrices and standard errors.",
    )


def level_layout(result: Result) -> Iterator[Block]:
    yield from main_table(result, result.entries)
    yield from class_tables(result)
    yield from by_zone(result)


def describe_dates(result: Result) -> str:
    return f"{result.dates[0]} to {result.dates[-1]}: from {describe_sample(result)}"


def main_table(result: Result, entries: Sequence[Entry]) -> Iterator[Block]:
    """A row for each date, over all the ground or in one zone."""
    area, labels = area_metric(result.first), class_cells(result.classes)
    metrics = result.shown_metrics(["accuracy", "mice", "tolerant_accuracy"])
    total = np.nanmax([0, *(entry.scores.per_class[area].sum() for entry in entries)])
    in_units, as_share = partial(rounded_area, total=total), partial(rounded, places=3)

    def row(entry: Entry) -> list[Cell]:
        points = entry.account["scored"] if entry.scored is None else entry.scored
        scores = (_cell(entry, metric, as_share) for metric in metrics)
        areas = (_cell(entry, ChosenMetric(area, k), in_units) for k in _present(result))
        return [Cell(entry.name), amount_cell(points), *scores, *areas]

    headers = ["Date", "Points", *(on_two_lines(titled(result, metric)) for metric in metrics)]
    unit = "ha" if area == "area_ha" else "the strata's units"
    yield Heading(
        f"Accuracy, and estimated area in {unit}, each with its {interval_title(result.method)}"
    )
    yield DisplayTable(
        [*headers, *(labels[k].text for k in _present(result))], list(map(row, entries))
    )


def class_tables(result: Result) -> Iterator[Block]:
    shown, labels = _present(result), class_cells(result.classes)
    as_share = partial(rounded, places=2)
    for metric in result.shown_class_metrics(_TITLES):
        cells = [
            [_cell(entry, ChosenMetric(metric, k), as_share) for k in shown]
            for entry in result.entries
        ]
        corner = _TITLES.get(metric, title(metric))
        yield by_date(corner, result.dates, [labels[k] for k in shown], cells)


def by_zone(result: Result) -> Iterator[Block]:
    zones = [
        own
        for own in zip(*(entry.units for entry in result.entries), strict=True)
        if any(zone.scored for zone in own)
    ]
    if not zones:
        return
    as_share = partial(rounded, places=3)

    def row(own: Sequence[Entry]) -> Row:
        cells = {zone.name: _cell(zone, ChosenMetric("accuracy"), as_share) for zone in own}
        return {"Accuracy in": own[0].unit_name, **cells}

    yield table(map(row, zones), sortable=True)
    if len(zones) > MOST_ZONES_IN_FULL:
        yield prose("--tables gives each zone's areas.")
        return
    headed = ([Heading(own[0].unit_name), *list(main_table(result, own))[1:]] for own in zones)
    yield Folded("The areas of each zone", [block for own in headed for block in own])


def _present(result: Result) -> Column:
    """The positions of the classes that some date has."""
    return np.unique(np.concatenate([entry.classes.shown for entry in result.entries]))


def _cell(entry: Entry, metric: ChosenMetric, rounding: Rounding) -> Cell:
    """A page has the interval beneath the value, as these tables are wide."""
    cell = interval_cell(entry, metric, rounding)
    value, _, interval = cell.text.partition(" ")
    return cell._replace(lines=(value, interval.strip("()")))
