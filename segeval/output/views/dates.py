"""Estimates from one sample that is labelled for several dates."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import (
    Block,
    Cell,
    DisplayTable,
    Folded,
    Heading,
    Row,
    folded,
    prose,
    table,
)
from segeval.output.views.parts import amount_cell, area_cell, class_cells, on_two_lines
from segeval.output.views.samples import (
    Rounding,
    area_metric,
    describe_sample,
    describe_tolerance,
    interval_cell,
    score_rounding,
    strata_table,
)
from segeval.output.views.series import MOST_ZONES_IN_FULL, by_date
from segeval.output.words import interval_title, rounded_area, share_in_a_sentence, title, titled
from segeval.results import Entry, Result
from segeval.stats.scores import ChosenMetric

_TITLES = {"precision": "User's accuracy", "recall": "Producer's accuracy"}


def layout(result: Result) -> Iterator[Block]:
    yield Heading(describe_dates(result), [explain_dates(result)])
    yield from level_layout(result)
    rest = prose("--tables and --report give each date's matrices and standard errors.")
    yield from folded("The strata", [strata_table(result), rest])
    yield from map(prose, describe_tolerance(result))


def level_layout(result: Result) -> Iterator[Block]:
    heading, accuracies, areas = main_table(result, result.entries)
    yield from (heading, accuracies)
    alone = _areas(result, result.entries, with_intervals=False)
    yield Folded("The areas' intervals", [areas], if_room=True, instead=[alone])
    yield from by_zone(result)
    by_class = class_tables(result)
    yield from (
        by_class if result.metrics else folded("Each class's accuracies", by_class, if_room=True)
    )


def explain_dates(result: Result) -> str:
    def said(entry: Entry) -> str:
        return f"{share_in_a_sentence(entry.value('accuracy'))} in {entry.name}"

    worst, *_, best = sorted(result.entries, key=lambda entry: entry.value("accuracy"))
    return f"Overall accuracy runs from {said(worst)} to {said(best)}."


def describe_dates(result: Result) -> str:
    return f"{result.dates[0]} to {result.dates[-1]}: from {describe_sample(result)}"


def main_table(result: Result, entries: Sequence[Entry]) -> Iterator[Block]:
    """Each date's accuracy and then its areas, over all the ground or in one zone."""
    metrics = result.shown_metrics(["accuracy", "mice", "tolerant_accuracy"])

    def row(entry: Entry) -> list[Cell]:
        points = entry.account["scored"] if entry.scored is None else entry.scored
        scores = (_cell(entry, metric, score_rounding(metric.name, 3)) for metric in metrics)
        return [Cell(entry.name), amount_cell(points), *scores]

    headers = ["Date", "Points", *(on_two_lines(titled(result, metric)) for metric in metrics)]
    yield Heading(f"Accuracy and estimated area, with {interval_title(result.method)}s")
    caption = _caption("Accuracy", result, entries)
    yield DisplayTable(headers, list(map(row, entries)), caption=caption)
    yield _areas(result, entries)


def _areas(result: Result, entries: Sequence[Entry], *, with_intervals: bool = True) -> Block:
    area, labels, shown = area_metric(result.first), class_cells(result.classes), _present(result)
    total = np.nanmax([0, *(entry.scores.per_class[area].sum() for entry in entries)])

    def cell(entry: Entry, metric: ChosenMetric) -> Cell:
        if with_intervals:
            return _cell(entry, metric, partial(rounded_area, total=total))
        return area_cell(entry.value(metric), total)

    cells = [[cell(entry, ChosenMetric(area, k)) for k in shown] for entry in entries]
    corner = "Area, ha" if area == "area_ha" else "Area, in the strata's units"
    caption = _caption("Estimated area", result, entries)
    areas = by_date(corner, result.dates, [labels[k] for k in shown], cells, caption)
    return areas._replace(has_scores=False)


def _caption(subject: str, result: Result, entries: Sequence[Entry]) -> str:
    where = f" in {entries[0].unit_name}" if entries[0].place else ""
    return (
        f"{subject} by date{where}, with its {interval_title(result.method)}, from "
        f"{describe_sample(result)}."
    )


def class_tables(result: Result) -> Iterator[Block]:
    shown, labels = _present(result), class_cells(result.classes)
    for metric in result.shown_class_metrics(_TITLES):
        cells = [
            [_cell(entry, ChosenMetric(metric, k), score_rounding(metric, 2)) for k in shown]
            for entry in result.entries
        ]
        corner = _TITLES.get(metric, title(metric))
        caption = f"{corner} by date, with its {interval_title(result.method)}."
        yield by_date(corner, result.dates, [labels[k] for k in shown], cells, caption)


def by_zone(result: Result) -> Iterator[Block]:
    zones = [
        own
        for own in zip(*(entry.units for entry in result.entries), strict=True)
        if any(zone.scored for zone in own)
    ]
    if not zones:
        return
    as_share = score_rounding("accuracy", 3)

    def row(own: Sequence[Entry]) -> Row:
        cells = {zone.name: _cell(zone, ChosenMetric("accuracy"), as_share) for zone in own}
        return {"Accuracy in": own[0].unit_name, **cells}

    yield table(map(row, zones), sortable=True, caption="Accuracy by zone.", may_be_cut=True)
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
