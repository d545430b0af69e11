"""A result as one long CSV table."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TextIO

from segeval.output.tables import Number, Part, numbers, of_scores
from segeval.output.writers.json import to_builtin
from segeval.results import Entry, Result
from segeval.stats.registry import METRICS
from segeval.stats.scores import ChosenMetric
from segeval.text import printable

Rows = Iterator[Sequence[object]]


def write(result: Result, stream: TextIO) -> None:
    """A row for each value: of each unit or level if there are any, and otherwise of the whole."""
    rows = _change_rows(result) if result.kind == "change" else _rows(result)
    if result.unions:  # their rows have the word "union" as their class
        rows = chain(rows, (row for row in _rows(result.unions) if row[-4] == "union"))
    csv.writer(stream, lineterminator="\n").writerows(rows)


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


def _labels(entry: Entry) -> list[tuple[object, object]]:
    codes, names, kind = entry.classes.codes, entry.classes.names, entry.classes.kind
    return [(kind if kind == "union" else c, as_text(n)) for c, n in zip(codes, names, strict=True)]


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running any part of a name as a formula, whatever its separator."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d+", cell):
        return cell
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(cell))
