"""The HTML report. Here are the parts that several kinds of report share."""

import base64
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError, ignoring
from segeval.model.markers import NO_CLASS, REASON_WORDS
from segeval.output.blocks import (
    Block,
    Cell,
    DisplayTable,
    Folded,
    Heading,
    Paragraph,
    Sections,
    Widget,
    aside,
    in_own_colours,
    table,
)
from segeval.output.plots.matrix import in_use
from segeval.output.plots.rows import class_chart, present_classes
from segeval.output.plots.style import Chart, colours_of, figure_of, fitted_box
from segeval.output.views import level_title
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.views.parts import amount_cell, class_cells
from segeval.output.words import amount_text
from segeval.output.writers.html import render
from segeval.results import Classes, Entry, Result
from segeval.text import percent

# Text stays text, so that the browser finds a font for names in any script.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "segeval"}
_NO_GLYPH = "Glyph .* missing from|Matplotlib currently does not"
_CLASSES_IN_A_FIGURE = 38  # as many as fit a printed page
_MOST_MATRIX_CELLS = 50_000


class Report(NamedTuple):
    """A title, the blocks of each section, and the classes whose colours they show."""

    title: str
    sections: Sections
    classes: Classes

    def as_html(self) -> str:
        return render(self.title, self.sections, _colours_by_code(self.classes))


def _colours_by_code(classes: Classes) -> dict[int, str]:
    return dict(zip(classes.codes, colours_of(classes), strict=True))


def level_sections(result: Result, blocks_of: Callable[[Result], Iterable[Block]]) -> Sections:
    """A section for each level of the legend."""
    return {
        level_title(name): list(in_own_colours(blocks_of(level), _colours_by_code(level.classes)))
        for name, level in result.levels.items()
    }


def data_address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def figure(description: str, make: Callable[..., Chart], *arguments: Any) -> Block:
    """Draw a chart as an image, or say why there is none."""
    try:
        chart = make(*arguments)
    except InputError as error:
        return aside(f"{description}: not drawn. {error}")
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), ignoring(UserWarning, _NO_GLYPH):
        drawn = figure_of(chart.detached())
        box = fitted_box(drawn)
        drawn.savefig(svg, format="svg", dpi=150, bbox_inches=box, metadata={"Date": None})
    source = data_address("svg+xml", svg.getvalue())
    return Widget("figure", {"source": source, "description": description, "inches": chart.size[0]})


def note_blocks(notes: Iterable[str]) -> list[Block]:
    return [Paragraph([text], "note") for text in notes]


def class_figures(entry: Entry) -> Iterator[Block]:
    yield aside(
        "Precision is user's accuracy, and recall is producer's accuracy. A class's ICE is 1 when "
        "it is perfect, and 0 when it is no better than chance. A dash is undefined."
    )
    shown = present_classes(entry)
    for part in np.array_split(shown, math.ceil(len(shown) / _CLASSES_IN_A_FIGURE)):
        yield figure("Class ICE", class_chart, entry, part)


def exact_matrix(
    summary: str,
    classes: Classes,
    cells: Column,
    maps: int = 1,
    corner: str = "Reference \\ Predicted",
) -> Block:
    """A matrix as numbers with totals, without the classes that neither side has.

    `cells` may have a last column for what was given no class. The page's `maps` share the room.
    """
    rows, columns = in_use(cells)
    if maps * len(rows) ** 2 > _MOST_MATRIX_CELLS:
        return aside(f"{summary}: too large for this page. --tables writes it.")
    shown = cells[np.ix_(rows, columns)]
    shown = np.column_stack([shown, shown.sum(axis=1)])
    places = 0 if cells.dtype.kind != "f" else 2 if cells.sum() >= 100 else 6
    labels = [*map(class_cells(classes).__getitem__, rows.tolist()), Cell("Total")]
    body = [
        [label, *(Cell(amount_text(value, places) if value else "0") for value in line.tolist())]
        for label, line in zip(labels, (*shown, shown.sum(axis=0)), strict=True)
    ]
    headers = [corner, *([*classes.names, NO_CLASS][k] for k in columns), "Total"]
    return Folded(summary, [DisplayTable(headers, body)])


def each_of(entries: Sequence[Entry], blocks_of: Callable[[Entry], Iterable[Block]]) -> list[Block]:
    """The blocks of each map, under its name if there are several, and folded if there are many."""
    found: list[Block] = []
    for entry in entries:
        if blocks := list(blocks_of(entry)):
            if len(entries) > MOST_SHOWN_IN_FULL:
                blocks = [Folded(entry.name, blocks)]
            elif len(entries) > 1:
                blocks = [Heading(entry.name, major=True), *blocks]
            found += blocks
    return found


def account_table(pixels: Mapping[str, float], noun: str) -> Block:
    total = pixels["total"]
    words = {
        "scored": "scored",
        **REASON_WORDS,
        "repeated": "repeats of a place",
        "total": "in all",
    }
    rows = ((text.capitalize(), pixels[key]) for key, text in words.items() if key in pixels)
    return table({noun: r, "Count": amount_cell(n), "Share": percent(n / total)} for r, n in rows)
