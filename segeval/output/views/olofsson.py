"""The two tables that Olofsson et al. 2014 recommend publishing, rounded for a page."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, Heading, table
from segeval.output.documents import Document
from segeval.output.views.parts import class_cells, marked, matrix_blocks
from segeval.output.words import area_text, interval_title, number


def olofsson_tables(entry: Document) -> Iterator[Block]:
    """Each class's accuracies and areas, and then the matrix with the map's classes in rows."""
    per_class, intervals = entry["per_class"], entry["intervals"]
    area = "area_ha" if "area_ha" in per_class else "area"
    in_units, places = partial(area_text, total=per_class[area].sum()), partial(number, places=2)
    is_symmetric = intervals["interval"] == "wald"

    def cell(metric: str, k: int, form: Callable[[float], str]) -> Cell:
        value = per_class[metric][k]
        ends = {name: values[k] for name, values in intervals["per_class"][metric].items()}
        doubt = f"({form(ends['low'])}–{form(ends['high'])})"
        doubt = f"± {form(intervals['margin_factor'] * ends['se'])}" if is_symmetric else doubt
        text = form(value) if math.isnan(ends["low"]) else f"{form(value)} {doubt}"
        return marked(Cell(text, value), ends)

    mapped, unit = per_class.get("mapped_area_ha"), ", ha" if area == "area_ha" else ""
    rows = (
        {
            "Class": label,
            "User's\naccuracy": cell("precision", k, places),
            "Producer's\naccuracy": cell("recall", k, places),
            **(
                {} if mapped is None else {"Mapped\narea, ha": Cell(in_units(mapped[k]), mapped[k])}
            ),
            f"Estimated\narea{unit}": cell(area, k, in_units),
        }
        for k, label in enumerate(class_cells(entry))
    )
    yield Heading(f"Accuracy and area, each with its {interval_title(intervals)}")
    yield table(rows, sortable=True)
    yield from by_map_class("Population matrix, in proportions", entry, entry["population_matrix"])


def by_map_class(name: str, entry: Document, cells: Column) -> Iterator[Block]:
    """A matrix as accuracy assessments print it: the map in rows, and with totals."""
    form = ".4f" if cells.dtype.kind == "f" else ","
    return matrix_blocks(name, entry, cells.T, form, ("map", "reference"), with_totals=True)
