"""A document as one long CSV table."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TextIO

from segeval.output.blocks import Block
from segeval.output.choice import shown_class_metrics, shown_metrics
from segeval.output.documents import Document
from segeval.output.tables.flat import named_values, place_of
from segeval.output.writers.json import to_builtin
from segeval.stats.chosen import ChosenMetric
from segeval.stats.registry import METRICS
from segeval.text import printable


def write(document: Document, blocks: Iterable[Block], stream: TextIO) -> None:
    """A row for each value: of each unit or level if there are any, and otherwise of the whole."""
    writer, first = csv.writer(stream, lineterminator="\n"), document["maps"][0]
    if "transitions" in document:
        writer.writerows(map(as_text, row) for row in _change_rows(document))
        return
    classes = list(zip(first["classes"], map(as_text, first["names"]), strict=True))
    owners = [kind for kind in ("map", "model") if f"{kind}s" in document]
    model_of = {run: own["name"] for own in document.get("models", ()) for run in own["runs"]}
    columns, is_wanted = None, _wanted(document)
    for kind, name, part in _parts(document):
        if columns is None:
            columns = list(place_of(part))
            writer.writerow([*owners, *columns, "class", "name", "metric", "value"])
        names = {"map": name, "model": model_of.get(name)} if kind == "map" else {"model": name}
        place = [as_text(names.get(owner)) for owner in owners]
        place += [as_text(part.get(column)) for column in columns]
        overall, per_class = (to_builtin(dict(values)) for values in named_values(part))
        writer.writerows(
            (*place, "", "", metric, value)
            for metric, value in overall.items()
            if is_wanted(metric, None)
        )
        for metric, values in per_class.items():
            for k, (label, value) in enumerate(zip(classes, values, strict=True)):
                if is_wanted(metric, k):
                    writer.writerow([*place, *label, metric, value])
        if change := part.get("change"):
            for metric, values in to_builtin(dict(named_values(change)[1])).items():
                for cover, value in zip(change["names"].tolist(), values, strict=True):
                    writer.writerow([*place, "", as_text(cover), metric, value])


def _wanted(document: Document) -> Callable[[str, int | None], bool]:
    """A test of whether `--metrics` keeps a value such as `iou_low`, of a class or of all."""
    if "metrics" not in document:
        return lambda name, position: True
    each_class = map(ChosenMetric, shown_class_metrics(document, ()))
    chosen = {*shown_metrics(document, ()), *each_class}

    @cache
    def is_wanted(name: str, position: int | None) -> bool:
        owner = max((m for m in METRICS if f"{name}_".startswith(f"{m}_")), key=len, default=None)
        return owner is None or not chosen.isdisjoint([(owner, None), (owner, position)])

    return is_wanted


def _change_rows(document: Document) -> Iterator[list[Any]]:
    """A transition has its later class in `to_class`. A class's own values have none."""
    place = list(place_of(document["transitions"][0].get("units", [{}])[0]))
    yield ["from", "to", *place, "class", "name", "to_class", "to_name", "metric", "value"]
    for step in to_builtin(document["transitions"]):
        classes = list(zip(step["classes"], step["names"], strict=True))
        for part in step.get("units") or [step]:
            start = [step["from"], step["to"], *place_of(part).values()]
            yield from ([*start, *[""] * 4, *item] for item in part["overall"].items())
            for metric, values in part["per_class"].items():
                for label, value in zip(classes, values, strict=True):
                    yield [*start, *label, "", "", metric, value]
            for metric in ("pixels", "area_ha"):
                for before, row in zip(classes, part.get(metric, ()), strict=False):
                    for after, value in zip(classes, row, strict=True):
                        yield [*start, *before, *after, metric, value]


def _parts(document: Document) -> Iterator[tuple[str, str, Document]]:
    """What has rows of its own, with the kind and the name of what it belongs to."""
    for entry in document["maps"]:
        for part in entry.get("units") or entry.get("levels") or [entry]:
            yield "map", entry["name"], part
    for entry in document.get("models", ()):
        for part in (entry, *entry.get("levels", ())):
            yield "model", entry["name"], part


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running any part of a name as a formula, whatever its separator."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d+", cell):
        return cell
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(cell))
