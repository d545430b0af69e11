"""The cells and tables that several results share."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from segeval.arrays import Column
from segeval.model.markers import pixel_account
from segeval.model.spatial import describe_span, describe_widths
from segeval.output.blocks import Block, Cell, DisplayTable, Heading, aside, cells_in, prose, table
from segeval.output.words import (
    ROUGH_MARK,
    ROUGH_MEANING,
    TIE_MARK,
    area_text,
    capitalised,
    is_count,
    is_length,
    phrase,
    rounded_area,
    rounded_score,
    title,
    with_unit,
)
from segeval.results import Classes, Entry, Result
from segeval.results.of_counts import MOST_CLASSES_UNASKED
from segeval.stats.jackknife import Method
from segeval.stats.scores import Score
from segeval.text import and_listing

_MOST_MATRIX_CLASSES = 200
_WIDEST_UNSEEN_INTERVAL = 0.1
_BOUND = re.compile(r"[<>][-+\d.]+")


def is_rough(metric: str, score: Score, method: Method) -> bool:
    """Whether its interval would mislead.

    The default intervals of shares allow for scarce evidence, and hold in simulations. Others are
    a multiple of the standard error, which a few blocks or points do not show.
    """
    if not score.thin:
        return False
    is_symmetric = math.isclose(score.value - score.low, score.high - score.value, abs_tol=1e-12)
    is_symmetric &= not math.isclose(score.value, 0.5)  # where every interval of a share is
    return method.interval == "wald" or is_symmetric or is_length(metric) or math.isnan(score.low)


def score_cell(metric: str, score: Score, method: Method, sign: str = "") -> Cell:
    """A metric. A page rounds it further, and has room for its interval beneath."""
    on_page, in_text = (rounded_score(metric, score, places, sign) for places in (3, 4))
    cell = Cell(in_text.value, float(score.value), (on_page.value, " to ".join(on_page.ends)))
    # As text it stands alone, with no interval to show how little is known.
    is_unsure = score.thin and score.high - score.low > _WIDEST_UNSEEN_INTERVAL
    return marked(cell, is_unsure or is_rough(metric, score, method))


def value_cell(metric: str, value: float, sign: str = "") -> Cell:
    return score_cell(metric, Score(value), Method(), sign)


def marked(cell: Cell, is_rough: bool) -> Cell:
    if not is_rough:
        return cell

    def with_mark(text: str) -> str:
        """Such as "<0.0001" is about 0."""
        return ROUGH_MARK + (str(round(float(text[1:]))) if _BOUND.fullmatch(text) else text)

    lines = cell.lines and (with_mark(cell.lines[0]), cell.lines[1])
    return cell._replace(text=with_mark(cell.text), lines=lines, is_rough=True)


def marks_in(table: DisplayTable, best_mark: str = "Bold") -> Iterator[str]:
    """What the marks of a ranking mean, if it is one."""
    if standings := {cell.standing for cell in cells_in([table]) if cell.standing}:
        tie = f", and {TIE_MARK} a score that is not clearly worse" if "tied" in standings else ""
        yield f"{best_mark} marks the best in each column{tie}."


def with_footnotes(blocks: Iterable[Block], best_mark: str = "Bold") -> Iterator[Block]:
    """The blocks, with what their marks mean: above a ranking, and at the end for rough scores."""
    listed = list(blocks)
    for block in listed:
        if isinstance(block, DisplayTable):
            yield from map(aside, marks_in(block, best_mark))
        yield block
    if any(cell.is_rough for cell in cells_in(listed)):
        yield aside(ROUGH_MEANING)


def value_and_interval(
    metric: str, score: Score, method: Method, sign: str = ""
) -> tuple[Cell, Cell]:
    """Cells for two columns, with the same places in both."""
    on_page, in_text = (rounded_score(metric, score, places, sign) for places in (3, 4))
    value = Cell(in_text.value, float(score.value), (on_page.value, ""))
    return (
        # A difference, which has a sign, always has a symmetric interval.
        marked(value, score.thin if sign else is_rough(metric, score, method)),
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
    return Cell(shown.value, float(score.value), lines)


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


def class_table(
    entry: Entry, metrics: Sequence[str], shown: Column | None = None, unit: str | None = None
) -> Block:
    """The classes at the positions `shown`, or by default those that are present.

    Args:
        unit: That of distances.
    """

    def cells(metric: str) -> list[Cell]:
        scores = entry.scores.of_classes(metric)
        if is_count(metric):
            return [amount_cell(score.value) for score in scores]
        if metric.endswith("area_ha"):
            total = entry.scores.per_class[metric].sum()
            return [
                marked(area_cell(score, total), is_rough(metric, score, entry.method))
                for score in scores
            ]
        return [score_cell(metric, score, entry.method) for score in scores]

    columns = {title(entry.classes.kind): class_cells(entry.classes)}
    for metric in metrics:
        header = "F1 (Dice)" if metric == "f1" else with_unit(title(metric), metric, unit)
        columns[on_two_lines(header)] = cells(metric)
    positions = entry.classes.shown if shown is None else shown
    rows = ({header: own[k] for header, own in columns.items()} for k in positions)
    caption = f"{capitalised(and_listing(map(phrase, metrics)))} of {entry.name}"
    return table(
        rows,
        sortable=True,
        caption=f"{caption}, by {entry.classes.kind}.",
        may_be_cut=len(positions) > MOST_CLASSES_UNASKED,
    )


def area_table(entry: Entry) -> Iterator[Block]:
    """Each class's hectares or millilitres in the reference and in the map, if those are known."""
    if (reference := entry.scores.per_class.get("reference_volume_ml")) is not None:
        sizes = zip(reference, entry.scores.per_class["predicted_volume_ml"], strict=True)
        by_class = zip(class_cells(entry.classes), entry.classes.codes, sizes, strict=True)
        cells = [[label, *map(_volume_cell, own)] for label, code, own in by_class if code]
        caption = f"Each class's volume in the reference and in {entry.name}."
        headers = ["Total volume, mL", "Reference", "Predicted"]
        yield DisplayTable(headers, cells, sortable=True, caption=caption, has_scores=False)
    if (reference := entry.scores.per_class.get("reference_area_ha")) is None:
        return
    sides = reference, entry.scores.per_class["predicted_area_ha"]
    rows = [
        [label, *(area_cell(areas[k], reference.sum()) for areas in sides)]
        for k, label in enumerate(class_cells(entry.classes))
    ]
    caption = f"Each class's area in the reference and in {entry.name}."
    yield DisplayTable(
        ["Area, ha", "Reference", "Predicted"],
        rows,
        sortable=True,
        caption=caption,
        has_scores=False,
    )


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
    heading = f"{name}: {axes[0]} in rows, {axes[1]} in columns"
    yield Heading(heading)
    labels, headers = class_cells(classes), list(classes.names)
    if with_totals:
        cells = np.column_stack([cells, cells.sum(axis=1)])
        cells = np.vstack([cells, cells.sum(axis=0)])
        labels, headers = [*labels, Cell("Total")], [*headers, "Total"]
    rows = [
        [label, *(Cell(form(cell)) for cell in row)]
        for label, row in zip(labels, cells.tolist(), strict=True)
    ]
    yield DisplayTable(["", *headers], rows, caption=f"{heading}.", has_scores=False)


def describe_widths_of(result: Result) -> list[str]:
    """How the scores were taken, where that is not simply from the pooled pixels."""
    widths, lines = dict(result.widths), []
    image = "case" if result.of_volumes else "image"
    if result.average == "images":
        lines.append(
            f"A class's score is its mean over the {image}s in which the reference or the map "
            "has it."
        )
    if result.is_multilabel:
        lines.append("Classes may overlap, so each is scored against the rest.")
    if unit := result.distance_unit:
        within = describe_span(widths.pop("boundary_tolerance"))
        own = ", or the legend's own" if result.has_own_tolerances else ""
        lines.append(
            f"Distances are in {unit}, and are means over {image}s. Where only the reference or "
            f"only the map has a class, the distance is the {image}'s diagonal. "
            f"Surface Dice has a tolerance of {within} {unit}{own}."
        )
    if threshold := widths.pop("object_iou", None):
        lines.append(f"Objects match when their IoU is over {threshold:g}.")
    pixels = "voxels" if result.of_volumes else "pixels"
    return lines + ([f"Settings, in {pixels}: {describe_widths(widths)}."] if widths else [])


def describe_ground(entry: Entry) -> Iterator[str]:
    """What was scored and what was not, for a result that has no table of areas."""
    if (hectares := entry.scores.per_class.get("reference_area_ha")) is not None:
        yield f"The scored pixels cover {area_text(hectares.sum(), hectares.sum())} ha."
    yield pixel_account(entry.account)
