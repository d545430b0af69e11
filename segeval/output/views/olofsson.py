"""The two tables that Olofsson et al. 2014 recommend publishing, rounded for a page."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, Heading, table
from segeval.output.documents import Document
from segeval.output.views.parts import area_cell, class_cells, marked, matrix_blocks
from segeval.output.words import Rounded, amount_text, interval_title, number, rounded, rounded_area

Rounding = Callable[[float, Document], Rounded]


def olofsson_tables(entry: Document) -> Iterator[Block]:
    """Each class's accuracies and areas, and then the matrix with the map's classes in rows."""
    per_class, intervals = entry["per_class"], entry["intervals"]
    area = "area_ha" if "area_ha" in per_class else "area"
    total = per_class[area].sum()
    in_units, as_share = partial(rounded_area, total=total), partial(rounded, places=2)

    def cell(metric: str, k: int, rounding: Rounding) -> Cell:
        value = per_class[metric][k]
        ends = {name: values[k] for name, values in intervals["per_class"][metric].items()}
        shown = rounding(value, ends)
        if intervals["interval"] != "wald" or math.isnan(ends["low"]):
            return marked(Cell(shown.with_ends("–"), value), ends)
        places = len(shown.value.partition(".")[2])
        margin = amount_text(intervals["margin_factor"] * ends["se"], places)
        return marked(Cell(f"{shown.value} ± {margin}", value), ends)

    mapped, unit = per_class.get("mapped_area_ha"), ", ha" if area == "area_ha" else ""
    rows = (
        {
            "Class": label,
            "User's\naccuracy": cell("precision", k, as_share),
            "Producer's\naccuracy": cell("recall", k, as_share),
            **({} if mapped is None else {"Mapped\narea, ha": area_cell(mapped[k], total)}),
            f"Estimated\narea{unit}": cell(area, k, in_units),
        }
        for k, label in enumerate(class_cells(entry))
        if entry["present"][k]
    )
    yield Heading(f"Accuracy and area, each with its {interval_title(intervals)}")
    yield table(rows, sortable=True)
    yield from by_map_class("Population matrix, in proportions", entry, entry["population_matrix"])


def by_map_class(name: str, entry: Document, cells: Column) -> Iterator[Block]:
    """A matrix as accuracy assessments print it: the map in rows, and with totals."""
    kept = np.flatnonzero(entry["present"])
    labels = {key: np.asarray(entry[key])[kept] for key in ("classes", "names")}
    shown = cells[np.ix_(kept, kept)].T
    return matrix_blocks(name, labels, shown, number, ("map", "reference"), with_totals=True)
