"""The cells and tables that several results share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from segeval.model.markers import pixel_account
from segeval.model.spatial import Spatial, describe_widths
from segeval.model.table import Column
from segeval.output.blocks import (
    Block,
    Cell,
    DisplayTable,
    Heading,
    aside,
    cells_in,
    prose,
    table,
)
from segeval.output.documents import Document
from segeval.output.words import (
    THIN_MARK,
    THIN_MEANING,
    TIE_MARK,
    area_text,
    is_count,
    rounded,
    rounded_area,
    title,
)

_MOST_MATRIX_CLASSES = 200


def metric_cell(value: Any, interval: Document | None = None, sign: str = "") -> Cell:
    """A metric. A page rounds it further, and has room for its interval beneath."""
    on_page = rounded(value, interval, 3, sign)
    lines = on_page.value, " to ".join(on_page.ends)
    return marked(Cell(rounded(value, interval, 4, sign).value, float(value), lines), interval)


def marked(cell: Cell, interval: Document | None) -> Cell:
    """The cell, with a mark if its score is thin."""
    if not (interval and interval["thin"]):
        return cell
    lines = cell.lines and (THIN_MARK + cell.lines[0], cell.lines[1])
    return cell._replace(text=THIN_MARK + cell.text, lines=lines, thin=True)


def with_footnotes(blocks: Iterable[Block], best_mark: str = "Bold") -> Iterator[Block]:
    """The blocks, with what their marks mean: above a ranking, and at the end for thin scores."""
    for block in (listed := list(blocks)):
        if standings := {
            cell.standing for cell in cells_in([block] * isinstance(block, DisplayTable))
        } - {""}:
            tie = f", and {TIE_MARK} what cannot be told from it" * ("tied" in standings)
            yield aside(f"{best_mark} marks the best in each column{tie}.")
        yield block
    if any(cell.thin for cell in cells_in(listed)):
        yield aside(THIN_MEANING)


def value_and_interval(value: Any, interval: Document, sign: str = "") -> tuple[Cell, Cell]:
    """Cells for two columns, with the same places in both."""
    in_text, on_page = (rounded(value, interval, places, sign) for places in (4, 3))
    return (
        marked(Cell(in_text.value, float(value), (on_page.value, "")), interval),
        Cell(in_text.span(), interval.get("low"), (on_page.span(), "")),
    )


def amount_cell(value: Any) -> Cell:
    return Cell(f"{value:,.0f}" if value == round(value) else f"{value:,.6g}", float(value))


def area_cell(value: float, total: float, interval: Document | None = None, sign: str = "") -> Cell:
    """An area, to as many places as its whole deserves. A page has its interval beneath."""
    area = rounded_area(value, interval, total, sign)
    return marked(Cell(area.value, float(value), (area.value, " to ".join(area.ends))), interval)


def class_cells(entry: Document) -> list[Cell]:
    """Each class's code, and its name if that says more."""
    return [
        Cell(name, code=code)
        if name in (str(code), f"#{code:06x}")
        else Cell(f"{code} {name}", None, (name, f"code {code}"), code)
        for code, name in zip(entry["classes"], entry["names"], strict=True)
    ]


def class_table(entry: Document, metrics: Sequence[str], shown: Column | None = None) -> Block:
    intervals = (entry.get("intervals") or {}).get("per_class", {})

    def cell(metric: str, k: int) -> Cell:
        ends = {end: values[k] for end, values in intervals.get(metric, {}).items()}
        values = entry["per_class"][metric]
        if is_count(metric):
            return amount_cell(values[k])
        if not metric.endswith("area_ha"):
            return metric_cell(values[k], ends)
        return area_cell(values[k], values.sum(), ends)

    rows = (
        {"Class": label}
        | {
            on_two_lines(title(metric) + " (Dice)" * (metric == "f1")): cell(metric, k)
            for metric in metrics
        }
        for k, label in enumerate(class_cells(entry))
        if shown is None or shown[k]
    )
    return table(rows, sortable=True)


def area_table(entries: Sequence[Document]) -> Iterator[Block]:
    """Each class's hectares in the reference and in each map, if there is a CRS."""
    if (reference := entries[0]["per_class"].get("reference_area_ha")) is None:
        return
    names = [entry["name"] for entry in entries] if len(entries) > 1 else ["Predicted"]
    sides = [reference, *(entry["per_class"]["predicted_area_ha"] for entry in entries)]
    rows = [
        [label, *(area_cell(areas[k], reference.sum()) for areas in sides)]
        for k, label in enumerate(class_cells(entries[0]))
    ]
    yield DisplayTable(["Area, ha", "Reference", *names], rows, sortable=True)


def on_two_lines(header: str) -> str:
    return (
        header.replace(" of ", " of\n", 1) if " of " in header else "\n".join(header.rsplit(" ", 1))
    )


def matrix_blocks(
    name: str,
    entry: Document,
    cells: Column,
    form: Callable[[Any], str],
    axes: tuple[str, str] = ("reference", "predicted"),
    *,
    with_totals: bool = False,
) -> Iterator[Block]:
    if len(cells) > _MOST_MATRIX_CLASSES:
        yield prose(
            f"{name}: not shown for over {_MOST_MATRIX_CLASSES} classes. --format json has it."
        )
        return
    yield Heading(f"{name}: {axes[0]} in rows, {axes[1]} in columns")
    labels, headers = class_cells(entry), list(map(str, entry["classes"]))
    if with_totals:
        cells = np.column_stack([cells, cells.sum(axis=1)])
        cells = np.vstack([cells, cells.sum(axis=0)])
        labels, headers = [*labels, Cell("Total")], [*headers, "Total"]
    rows = [
        [label, *(Cell(form(cell)) for cell in row)]
        for label, row in zip(labels, cells.tolist(), strict=True)
    ]
    yield DisplayTable(["", *headers], rows)


def describe_widths_of(document: Document) -> list[str]:
    widths = {name: document[name] for name in Spatial.__dataclass_fields__ if name in document}
    return [f"Widths, in pixels: {describe_widths(widths)}."] * bool(widths)


def describe_ground(entry: Document) -> Iterator[str]:
    """What was scored and what was not, for a result that has no table of areas."""
    if (hectares := entry["per_class"].get("reference_area_ha")) is not None:
        yield f"The scored pixels cover {area_text(hectares.sum(), hectares.sum())} ha."
    yield pixel_account(entry["pixels"])
