"""A confusion matrix whose cells lead to the images or tiles that have most of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.arrays import Column
from segeval.model.data import CountData
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS
from segeval.model.table import Table
from segeval.output.blocks import Block, Widget, aside
from segeval.text import printable

_UNITS_OF_A_CELL = 5
_MOST_CLASSES, _MOST_CONFUSED = 24, 16  # to show as a whole, and to show of more than that
_MOST_CELLS_OF_A_PAGE = 12_000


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
        "choices": [*present.tolist(), *[size] * bool(cells[:, size].any())],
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
    part = f"These are the {len(rows)} of {len(present):,} classes with the largest confusions. "
    yield aside(
        f"{part * (len(rows) < len(present))}A cell is a percentage of its reference class, "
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
