"""The confusion matrix, shaded, and the images or tiles that lie behind each of its cells."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.errors import SegevalError
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS, UNCLASSIFIED
from segeval.model.provenance import input_paths
from segeval.model.table import Table
from segeval.output.blocks import Block, Widget, aside
from segeval.output.plots import in_use
from segeval.output.plots.colours import colours_of
from segeval.output.report import figure, largest_of_each
from segeval.output.report.worst_units import Picture, Pictures
from segeval.paths import is_remote
from segeval.results import Classes
from segeval.stats.reproducibility.levels import MapView
from segeval.text import printable

MOST_CLASSES, _MOST_CONFUSED = 24, 16  # to show as a whole, and to show of more than that
_UNITS_OF_A_CELL = 5
# Limits that keep a page small enough to send, and quick to make. Its maps share them.
_MOST_CELLS = 12_000
_MOST_BYTES_OF_PICTURES, _MOST_PIXELS_READ = 4_000_000, 2**28
_MOST_UNITS_READ, _MOST_UNITS_FETCHED = 400, 10

# By cell and unit: a picture's number, and the mark.
_Marks = dict[tuple[int, int], tuple[int, str]]


def shaded_matrix(
    classes: Classes,
    cells: Column,
    form: Callable[[Any], str],
    axes: tuple[str, str] = ("Reference", "Predicted"),
) -> Block:
    """Amounts in the given `form`, each shaded by its share of its row."""
    rows, columns = in_use(cells)
    if len(rows) > MOST_CLASSES:
        from segeval.output.plots.matrix import matrix_chart

        return figure("The matrix", matrix_chart, cells, classes, "", axes)
    content = _matrix(classes, cells, rows, columns, axes)
    texts = [list(map(form, row)) for row in cells[np.ix_(rows, columns)].tolist()]
    return Widget("confusions", content | {"texts": texts, "places": None})


def _matrix(
    classes: Classes, cells: Column, rows: Column, columns: Column, axes: tuple[str, str]
) -> dict[str, Any]:
    totals = cells.sum(axis=1, keepdims=True)
    return {
        "axes": axes,
        "names": [*classes.names, NO_CLASS],
        "colours": [*colours_of(classes), "#ffffff"],
        "rows": rows.tolist(),
        "columns": columns.tolist(),
        "shares": (cells / np.where(totals, totals, 1))[np.ix_(rows, columns)].tolist(),
    }


def _percent(share: float) -> str:
    return "<1" if share < 0.005 else ">99" if 0.995 <= share < 1 else f"{share * 100:.0f}"


def confusion_blocks(
    view: MapView,
    units: Units,
    classes: Classes,
    pictures: Pictures | None,
    tile_map: Mapping[str, Any] | None,
) -> Iterator[Block]:
    """A matrix whose cells can be chosen. A cell's units are marked on any `tile_map`."""
    data, size = view.data, len(classes.codes)
    cells = data.matrix(view.map)
    present, choices = in_use(cells)
    errors = np.triu(cells, 1) + np.tril(cells, -1)
    rows = present if len(present) <= MOST_CLASSES else _most_confused(errors)
    columns = np.append(rows, size) if cells[rows, size].any() else rows
    is_kept = np.zeros(cells.shape, bool)
    is_kept[np.ix_(rows, columns)] = True
    is_kept.flat[np.argsort(-cells, axis=None, kind="stable")[: _MOST_CELLS // len(data.maps)]] = 1

    own = data.rows(view.map)
    own = own.where(own["reference"] >= 0)
    own = own.where(is_kept[own["reference"], own["predicted"]])
    top = largest_of_each("cell", own, units, size, _UNITS_OF_A_CELL)
    marks, shown = _Marks(), list[Picture]()
    missing = "Only the best map has pictures here. A report of this one alone would have them."
    if pictures:
        try:
            marks, shown = _pictured(view, units, top.where(errors.flat[top["cell"]] > 0), pictures)
            missing = "To keep this file small, only the larger confusions have pictures."
        except SegevalError as error:
            missing = pictures.explain(error)
    numbers, places = np.unique(top["unit"], return_inverse=True)
    listed: dict[int, list[Any]] = {}
    for cell, unit, place, pixels in np.c_[top["cell"], top["unit"], places, top["count"]].tolist():
        found = [place, pixels, *marks.get((cell, unit), ())]
        listed.setdefault(cell, [cells.flat[cell].item()]).append(found)
    content = _matrix(classes, cells, rows, columns, ("Reference", "Predicted"))
    windows = [units.window(number)[1] for number in numbers] if tile_map else []
    content |= {
        "texts": [list(map(_percent, row)) for row in content["shares"]],
        "choices": (present.tolist(), choices.tolist()),
        "first": divmod(int((errors if errors.any() else cells).argmax()), size + 1),
        "map": tile_map,
        "has_photos": any(picture.photo for picture in shown),
        "places": {
            "kind": "case" if data.layout.has_volumes else units.by,
            "unit": "voxel" if data.layout.has_volumes else "pixel",
            "width": size + 1,
            "names": [printable(units.name(number)) for number in numbers],
            "positions": units.describe_positions(numbers),
            "centres": [[at.col + at.width / 2, at.row + at.height / 2] for at in windows],
            "cells": listed,
            "unlisted": cells[~is_kept].max(initial=0).item(),
            "missing": printable(missing),
            "pictures": [picture._asdict() for picture in shown],
        },
    }
    part = f" These are the {len(rows)} of {len(present):,} classes that are most confused."
    yield aside(
        "Each row is a class of the reference. Its cells say what percentage of it was predicted "
        f"as each class.{part if len(rows) < len(present) else ''}"
    )
    yield Widget("confusions", content)


def _most_confused(errors: Column) -> Column:
    """The classes of the largest cells off the diagonal."""
    largest = np.argsort(-errors, axis=None, kind="stable")
    classes = np.column_stack(np.divmod(largest, errors.shape[1])).ravel()
    classes = classes[classes < len(errors)]
    _, firsts = np.unique(classes, return_index=True)
    return np.sort(classes[np.sort(firsts)[:_MOST_CONFUSED]])


def _pictured(
    view: MapView, units: Units, top: Table, pictures: Pictures
) -> tuple[_Marks, list[Picture]]:
    """The pictures that there is room for, and the confusions that are marked on them.

    The largest confusions get all their units first, and small ones only their first unit.
    """
    data, size = view.data, len(view.data.classes)
    amounts = data.matrix(view.map).flat[top["cell"]]
    ranks = 1 + np.arange(len(top)) - np.searchsorted(top["cell"], top["cell"])
    larger = np.searchsorted(np.sort(-amounts[ranks == 1]), -amounts)
    wanted: dict[int, list[int]] = {}
    for at in np.argsort((1 + larger) * ranks**2, kind="stable"):
        wanted.setdefault(int(top["unit"][at]), []).append(int(top["cell"][at]))
    pairs = {
        unit: [(r, p if p < size else UNCLASSIFIED) for r, p in (divmod(c, size + 1) for c in own)]
        for unit, own in wanted.items()
    }
    is_fetched = any(map(is_remote, input_paths(data.runs)))
    most = _MOST_UNITS_FETCHED if is_fetched else _MOST_UNITS_READ
    room = np.array([most, _MOST_PIXELS_READ, _MOST_BYTES_OF_PICTURES]) / len(data.maps)
    marks, shown = _Marks(), dict[Picture, int]()
    for read, (unit, marked) in enumerate(pictures.marked(view.map, units, pairs), 1):
        for cell, (picture, mark) in zip(wanted[unit], marked, strict=True):
            room[2] -= len(mark) + (0 if picture in shown else picture.bytes)
            marks[cell, unit] = shown.setdefault(picture, len(shown)), mark
        room[:2] -= 1, units.window(unit)[1].size
        if read >= _UNITS_OF_A_CELL and room.min() <= 0:
            break
    return marks, list(shown)
