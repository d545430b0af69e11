"""The HTML report. Here are the parts that several kinds of report share."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from segeval import paths
from segeval.arrays import Column
from segeval.errors import InputError, ignoring
from segeval.geo.crs import crs_name, is_on_earth
from segeval.model.layout import Units
from segeval.model.markers import NO_CLASS, REASON_WORDS
from segeval.model.provenance import IN_MEMORY, Run
from segeval.model.table import Table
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
from segeval.output.plots import in_use
from segeval.output.plots.colours import colours_of
from segeval.output.views import level_title
from segeval.output.views.leaderboard import MOST_SHOWN_IN_FULL
from segeval.output.views.parts import amount_cell, class_cells
from segeval.output.words import amount_text
from segeval.output.writers.html import render
from segeval.results import Classes, Entry, Result
from segeval.text import distinct, listing, percent

# matplotlib is slow to import, and a report of many maps has no charts.
if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

    from segeval.output.plots.style import Chart

# Text stays text, so that the browser finds a font for names in any script.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "segeval"}
_NO_GLYPH = "Glyph .* missing from|Matplotlib currently does not"
_CLASSES_IN_A_FIGURE = 38  # as many as fit a printed page
_MOST_MATRIX_CELLS = 50_000


class Report(NamedTuple):
    """A title, the blocks of each section, and the classes whose colours they show.

    Attributes:
        subtitle: What goes under the title, such as the CRS.
    """

    title: str
    sections: Sections
    classes: Classes
    subtitle: str = ""

    def as_html(self) -> str:
        return render(self.title, self.subtitle, self.sections, _colours_by_code(self.classes))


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
    import matplotlib.style

    from segeval.output.plots.style import figure_of

    try:
        chart = make(*arguments).narrowed()
    except InputError as error:
        return aside(f"The chart “{description}” is left out. {error}")
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), ignoring(UserWarning, _NO_GLYPH):
        drawn = figure_of(chart.detached())
        box = fitted_box(drawn)
        drawn.savefig(svg, format="svg", dpi=150, bbox_inches=box, metadata={"Date": None})
    source = data_address("svg+xml", svg.getvalue())
    return Widget("figure", {"source": source, "description": description, "inches": chart.size[0]})


def fitted_box(figure: Figure) -> Bbox:
    """Fit a detached figure's margins for SVG, and give the box around all that it shows.

    Left to `savefig`, that would take a whole drawing more.
    """
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    FigureCanvasSVG(figure)
    figure.set_dpi(72)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.1)


def describe_crs(whose: str, systems: Iterable[str | None]) -> str:
    """Such as 'The reference is in EPSG:32633.', for the words 'The reference is'."""
    if not (known := distinct(filter(None, systems))):
        return ""
    degrees = " Latitudes and longitudes are in WGS 84." if any(map(is_on_earth, known)) else ""
    return f"{whose} in {listing(distinct(map(crs_name, known)), 3)}.{degrees}"


def largest_of_each(key: str, rows: Table, units: Units, classes: int, most: int) -> Table:
    """Pixels by `cell` of the matrix and by `unit`: the largest few for each value of one `key`."""
    cell = rows["reference"].astype(np.int64) * (classes + 1) + rows["predicted"] % (classes + 1)
    keyed = Table({"cell": cell, "unit": units.of(rows)}, {"count": rows["count"]}).summed()
    keyed = keyed.where(np.lexsort((-keyed["count"], keyed[key])))
    return keyed.where(np.arange(len(keyed)) - np.searchsorted(keyed[key], keyed[key]) < most)


def against(runs: Iterable[Run]) -> str:
    """The end of a title, which names the reference of these scans if that was a file."""
    references = distinct(filter(None, (short_name(run.inputs["reference"]) for run in runs)))
    return f" against {listing(references, 2)}" if references else ""


def short_name(path: str) -> str:
    """What a title calls a file or a folder. It is empty for what was passed from Python."""
    return "" if path == IN_MEMORY else PurePath(paths.shown(path)).name


def note_blocks(notes: Iterable[str]) -> list[Block]:
    return [Paragraph([text], "note") for text in notes]


def explain_class_metrics() -> Block:
    return aside(
        "Precision (user's accuracy) is the share of what was predicted as a class that really is "
        "that class. Recall (producer's accuracy) is the share of a class that was found. ICE "
        "rescales either one, so that 1 is perfect and 0 is no better than chance. Prevalence is "
        "the class's share of the reference. A dash means that a score is undefined."
    )


def class_figures(entry: Entry) -> Iterator[Block]:
    from segeval.output.plots.rows import class_chart, present_classes

    present = present_classes(entry)
    for part in np.array_split(present, math.ceil(len(present) / _CLASSES_IN_A_FIGURE)):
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
        return aside(f"{summary}: this table is too large for the page. --tables writes it.")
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


def each_of(
    entries: Sequence[Entry], blocks_of: Callable[[Entry], Iterable[Block]], lead: str = ""
) -> list[Block]:
    """The blocks of each map, under its name if there are several.

    Of many, the one named `lead` comes first, and the others are folded.
    """
    are_many, found = len(entries) > MOST_SHOWN_IN_FULL, list[Block]()
    for entry in sorted(entries, key=lambda own: are_many and own.name != lead):
        if blocks := list(blocks_of(entry)):
            if are_many and entry.name != lead:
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
