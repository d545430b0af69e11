"""The cells and tables that several results share."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.model.markers import pixel_account
from segeval.model.spatial import describe_span, describe_widths
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, aside, cells_in, prose, table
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
from segeval.results import Classes, Entry, Result
from segeval.stats.scores import Score

_MOST_MATRIX_CLASSES = 200


def score_cell(score: Score, sign: str = "") -> Cell:
    """A metric. A page rounds it further, and has room for its interval beneath."""
    on_page = rounded(score, 3, sign)
    lines = on_page.value, " to ".join(on_page.ends)
    return marked(Cell(rounded(score, 4, sign).value, float(score.value), lines), thin=score.thin)


def value_cell(value: float, sign: str = "") -> Cell:
    return score_cell(Score(value), sign)


def marked(cell: Cell, *, thin: bool) -> Cell:
    """The cell, with a mark if its score is thin."""
    if not thin:
        return cell
    lines = cell.lines and (THIN_MARK + cell.lines[0], cell.lines[1])
    return cell._replace(text=THIN_MARK + cell.text, lines=lines, thin=True)


def with_footnotes(blocks: Iterable[Block], best_mark: str = "Bold") -> Iterator[Block]:
    """The blocks, with what their marks mean: above a ranking, and at the end for thin scores."""
    listed = list(blocks)
    for block in listed:
        cells = cells_in([block]) if isinstance(block, DisplayTable) else ()
        if standings := {cell.standing for cell in cells if cell.standing}:
            tie = f", and {TIE_MARK} what cannot be told from it" if "tied" in standings else ""
            yield aside(f"{best_mark} marks the best in each column{tie}.")
        yield block
    if any(cell.thin for cell in cells_in(listed)):
        yield aside(THIN_MEANING)


def value_and_interval(score: Score, sign: str = "") -> tuple[Cell, Cell]:
    """Cells for two columns, with the same places in both."""
    in_text, on_page = rounded(score, 4, sign), rounded(score, 3, sign)
    return (
        marked(Cell(in_text.value, float(score.value), (on_page.value, "")), thin=score.thin),
        Cell(in_text.span(), score.low, (on_page.span(), "")),
    )


def amount_cell(value: Any) -> Cell:
    if math.isnan(value):
        return Cell("-", value)
    return Cell(f"{value:,.0f}" if value == round(value) else f"{value:,.6g}", float(value))


def area_cell(area: Score | float, total: float, sign: str = "") -> Cell:
    """An area, to as many places as its whole deserves. A page has its interval beneath."""
    score = area if isinstance(area, Score) else Score(area)
    shown = rounded_area(score, total, sign)
    lines = shown.value, " to ".join(shown.ends)
    return marked(Cell(shown.value, float(score.value), lines), thin=score.thin)


def class_cells(classes: Classes) -> list[Cell]:
    """Each class's code, and its name if that says more."""
    if classes.kind == "union":
        return list(map(Cell, classes.names))
    return [
        Cell(name, code=code)
        if name in (str(code), f"#{code:06x}")
        else Cell(f"{code} {name}", None, (name, f"code {code}"), code)
        for code, name in zip(classes.codes, classes.names, strict=True)
    ]


def class_table(entry: Entry, metrics: Sequence[str], shown: Column | None = None) -> Block:
    """The classes at the positions `shown`, or by default those that are present."""

    def cells(metric: str) -> list[Cell]:
        scores = entry.scores.of_classes(metric)
        if is_count(metric):
            return [amount_cell(score.value) for score in scores]
        if metric.endswith("area_ha"):
            total = entry.scores.per_class[metric].sum()
            return [area_cell(score, total) for score in scores]
        return list(map(score_cell, scores))

    columns = {title(entry.classes.kind): class_cells(entry.classes)}
    for metric in metrics:
        header = "F1 (Dice)" if metric == "f1" else title(metric)
        columns[on_two_lines(header)] = cells(metric)
    positions = entry.classes.shown if shown is None else shown
    rows = ({header: own[k] for header, own in columns.items()} for k in positions)
    return table(rows, sortable=True)


def area_table(entry: Entry) -> Iterator[Block]:
    """Each class's hectares or millilitres in the reference and in the map, if those are known."""
    if (reference := entry.scores.per_class.get("reference_volume_ml")) is not None:
        sizes = zip(reference, entry.scores.per_class["predicted_volume_ml"], strict=True)
        by_class = zip(class_cells(entry.classes), entry.classes.codes, sizes, strict=True)
        cells = [[label, *map(_volume_cell, own)] for label, code, own in by_class if code]
        yield DisplayTable(["Total volume, mL", "Reference", "Predicted"], cells, sortable=True)
    if (reference := entry.scores.per_class.get("reference_area_ha")) is None:
        return
    sides = reference, entry.scores.per_class["predicted_area_ha"]
    rows = [
        [label, *(area_cell(areas[k], reference.sum()) for areas in sides)]
        for k, label in enumerate(class_cells(entry.classes))
    ]
    yield DisplayTable(["Area, ha", "Reference", "Predicted"], rows, sortable=True)


def _volume_cell(millilitres: float) -> Cell:
    """Organs and cells differ by twelve powers of ten."""
    return Cell(f"{millilitres:,.0f}" if millilitres >= 1000 else f"{millilitres:.4g}", millilitres)


def on_two_lines(header: str) -> str:
    if " of " in header:
        return header.replace(" of ", " of\n", 1)
    return "\n".join(header.rsplit(" ", 1))


def matrix_blocks(
    name: str,
    classes: Classes,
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
    labels, headers = class_cells(classes), list(map(str, classes.codes))
    if with_totals:
        cells = np.column_stack([cells, cells.sum(axis=1)])
        cells = np.vstack([cells, cells.sum(axis=0)])
        labels, headers = [*labels, Cell("Total")], [*headers, "Total"]
    rows = [
        [label, *(Cell(form(cell)) for cell in row)]
        for label, row in zip(labels, cells.tolist(), strict=True)
    ]
    yield DisplayTable(["", *headers], rows)


def describe_widths_of(result: Result) -> list[str]:
    """How the scores were taken, where that is not simply from the pooled pixels."""
    widths, lines = dict(result.widths), []
    image = "case" if result.of_volumes else "image"
    if result.average == "images":
        lines.append(f"A class's score is its mean over the {image}s in which either side has it.")
    if result.is_multilabel:
        lines.append("Classes may overlap, so each is scored against the rest.")
    if unit := result.distance_unit:
        within = describe_span(widths.pop("boundary_tolerance"))
        own = ", or the legend's own" if result.has_own_tolerances else ""
        lines.append(
            f"Distances are in {unit}, and are means over {image}s. A class on one side only "
            f"counts as the {image}'s diagonal. "
            f"Surface Dice has a tolerance of {within} {unit}{own}."
        )
    if threshold := widths.pop("object_iou", None):
        lines.append(f"Objects match when their IoU is over {threshold:g}.")
    pixels = "voxels" if result.of_volumes else "pixels"
    return lines + ([f"Widths, in {pixels}: {describe_widths(widths)}."] if widths else [])


def describe_ground(entry: Entry) -> Iterator[str]:
    """What was scored and what was not, for a result that has no table of areas."""
    if (hectares := entry.scores.per_class.get("reference_area_ha")) is not None:
        yield f"The scored pixels cover {area_text(hectares.sum(), hectares.sum())} ha."
    yield pixel_account(entry.account)
