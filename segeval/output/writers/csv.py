"""A result as one long CSV table."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TextIO

from segeval.output.tables import Number, Part, numbers, of_scores
from segeval.output.writers.json import to_builtin
from segeval.results import Entry, Result
from segeval.results.series import Series
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric
from segeval.text import printable

Rows = Iterator[Sequence[object]]


def write(result: Result, stream: TextIO) -> None:
    """A row for each value: of each unit or level if there are any, and otherwise of the whole."""
    rows_of = _change_rows if result.kind == "change" else _rows
    rows = rows_of(result)
    if result.unions:  # their rows have the word "union" as their class
        rows = chain(rows, (row for row in _rows(result.unions) if row[-4] == "union"))
    if result.levels:
        rows = _with_levels(rows, {name: rows_of(own) for name, own in result.levels.items()})
    csv.writer(stream, lineterminator="\n").writerows(rows)


def _with_levels(rows: Rows, levels: Mapping[str, Rows]) -> Rows:
    """A first column names the level, and is empty for the classes themselves."""
    yield "legend_level", *next(rows)
    yield from (("", *row) for row in rows)
    for name, own in levels.items():
        yield from ((as_text(name), *row) for row in islice(own, 1, None))


def _rows(result: Result) -> Rows:
    labels, is_wanted = _labels(result.first), _wanted(result)
    owners = ["map", "model"] if result.models else ["map"]
    columns = [*owners, *next(_parts(result))[1].place]

    def of_each(found: Iterable[Number], labels: Sequence[tuple[object, object]]) -> Rows:
        for name, values, metric, _ in found:
            for k, (label, value) in enumerate(zip(labels, to_builtin(values), strict=True)):
                if is_wanted(metric, k):
                    yield *label, name, value

    def of_part(part: Part) -> Rows:
        for name, value, metric, _ in numbers(part, per_class=False):
            if is_wanted(metric, None):
                yield "", "", name, to_builtin(value)
        yield from of_each(numbers(part, per_class=True), labels)
        if isinstance(part, Entry) and part.change:
            covers = [("", as_text(cover)) for cover in part.change.covers]
            yield from of_each(of_scores(part.change.scores, per_class=True), covers)

    yield *columns, "class", "name", "metric", "value"
    for owner, part in _parts(result):
        keys = {**owner, **part.place}
        start = [as_text(keys.get(column)) for column in columns]
        yield from ((*start, *row) for row in of_part(part))


def _parts(result: Result) -> Iterator[tuple[Mapping[str, object], Part]]:
    """What has rows of its own, with the map and the model that it belongs to."""
    model_of = result.model_of
    for entry in result.entries:
        owner = {**entry.owner, "model": model_of.get(entry.name)}
        parts: Iterable[Part] = entry.units or entry.spreads or [entry]
        yield from ((owner, part) for part in parts)
    for model in result.models:
        yield model.owner, model
        yield from ((model.owner, level) for level in model.deviations)


def _wanted(result: Result) -> Callable[[str | None, int | None], bool]:
    """A test of whether `--metrics` keeps a metric's numbers, of a class or of all."""
    if result.metrics is None:
        return lambda name, position: True
    chosen = {*result.shown_metrics(()), *map(ChosenMetric, result.shown_class_metrics(()))}

    def is_wanted(name: str | None, position: int | None) -> bool:
        # The number of classes in a mean, and a mean over images, go with their metric.
        metric = (name or "").removesuffix("_classes").removesuffix("_over_images")
        return metric not in METRICS or not chosen.isdisjoint([(metric, None), (metric, position)])

    return is_wanted


def _change_rows(result: Result) -> Rows:
    """A transition has its later class in `to_class`. A class's own values have none."""
    labels, zone = _labels(result.first), ["zone"] if result.first.units else []
    yield "from", "to", *zone, "class", "name", "to_class", "to_name", "metric", "value"
    for step in result.entries:
        for part in step.units or [step]:
            start = [as_text(key) for key in (*step.owner.values(), *part.place.values())]
            for metric, value in part.scores.overall.items():
                yield *start, "", "", "", "", metric, to_builtin(value)
            for metric, values in part.scores.per_class.items():
                for label, value in zip(labels, to_builtin(values), strict=True):
                    yield *start, *label, "", "", metric, value
            for metric, cells in (
                ("pixels", part.matrix.counts),
                ("area_ha", part.matrix.hectares),
            ):
                for before, row in zip(labels, to_builtin(cells) or (), strict=False):
                    for after, value in zip(labels, row, strict=True):
                        yield *start, *before, *after, metric, value
    for series in (result.series.units or [result.series]) if result.series else ():
        yield from _series_rows(series, [*map(as_text, result.dates)], labels)


def _series_rows(
    series: Series, dates: Sequence[object], labels: Sequence[tuple[object, object]]
) -> Rows:
    """A date's areas are from it and to it. A trajectory's class lists its codes."""
    place = [as_text(zone) for zone in series.place.values()]
    for metric, sizes in (("series_pixels", series.pixels), ("series_area_ha", series.hectares)):
        for date, row in zip(dates, to_builtin(sizes) or (), strict=False):
            for label, value in zip(labels, row, strict=True):
                yield date, date, *place, *label, "", "", metric, value
    start = dates[0], dates[-1], *place
    for metric, value in series.totals.items():
        yield *start, "", "", "", "", metric.replace("total", "series_total"), value
    for own in series.trajectories:
        label = as_text(own.codes), as_text(own.name)
        yield *start, *label, "", "", "trajectory_pixels", own.pixels
        if own.area_ha is not None:
            yield *start, *label, "", "", "trajectory_ha", own.area_ha


def _labels(entry: Entry) -> list[tuple[object, object]]:
    codes, names, kind = entry.classes.codes, entry.classes.names, entry.classes.kind
    return [(kind if kind == "union" else c, as_text(n)) for c, n in zip(codes, names, strict=True)]


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running any part of a name as a formula, whatever its separator."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d+", cell):
        return cell
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(cell))
