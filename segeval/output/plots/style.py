"""What all figures share: their colours, labels and keys, and the ways to show one."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation, Transform, blended_transform_factory

from segeval.arrays import Column
from segeval.output.files import check_output, write_output
from segeval.output.plots.colours import SERIES, colours_of
from segeval.paths import StrPath
from segeval.results import Classes
from segeval.text import printable

WIDTH = 6.4
NARROW = 4.3  # a figure of this width can still be read on a phone
_LETTERS_OF_A_NARROW_TITLE, _LETTERS_OF_A_NARROW_LABEL = 34, 20
_DPI = 200
_PDF_STYLE: Any = {"pdf.fonttype": 42}  # journals refuse the default Type 3 fonts
_MOST_PIXELS_ON_A_SIDE = 16_000
BLUE, ORANGE = SERIES[:2]
INK, MUTED, FAINT = "#222222", "#777777", "#e6e6e6"
_SMALLEST_TYPE = 4.5


class Chart(NamedTuple):
    """What to draw, and the width and height in inches that it needs.

    Attributes:
        narrow_height: What it needs at the width `NARROW`, if that is more.
    """

    draw: Callable[[Axes], None]
    size: tuple[float, float] = (WIDTH, 4.2)
    narrow_height: float = 0

    def narrowed(self) -> "Chart":
        """For a page. A large matrix keeps its size, and is scrolled."""
        if self.size[0] > 1.2 * WIDTH:
            return self
        return self._replace(size=(NARROW, max(self.size[1], self.narrow_height)))

    def detached(self) -> Axes:
        """Draw on a figure that pyplot does not know, and so does not keep alive."""
        ax = Figure(self.size, layout="constrained").add_subplot()
        self.draw(ax)
        return ax

    def show(self, ax: Axes | None, path: StrPath | None, sources: Iterable[str]) -> Axes:
        if path is not None:
            check_output(path, "plot", sources := list(sources))
        if ax is None and path is not None:
            ax = self.detached()
        else:
            if ax is None:  # only pyplot's figures appear in a notebook or a window
                from matplotlib import pyplot

                ax = pyplot.figure(figsize=self.size, layout="constrained").add_subplot()
            self.draw(ax)
        if path is not None:
            with write_output(path, "plot", sources) as draft, mpl.rc_context(_PDF_STYLE):
                figure = figure_of(ax)
                dpi = min(_DPI, _MOST_PIXELS_ON_A_SIDE / max(figure.get_size_inches()))
                figure.savefig(draft, format=Path(path).suffix[1:], dpi=dpi, bbox_inches="tight")
        return ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure, even of axes that lie in a subfigure."""
    return ax.figure.figure


def literal(name: object, most: int = 32) -> str:
    """A name that matplotlib will not read as mathematics, cut in the middle if it is long."""
    text = printable(name)
    if len(text) > most:
        text = f"{text[: most - 9]}…{text[-8:]}"
    return text.replace("$", r"\$")


def literals(names: Sequence[str]) -> list[str]:
    """As `literal`. If that would make some alike, the start that they all share is cut."""
    if len(set(labels := list(map(literal, names)))) == len(labels):
        return labels
    shared = len(commonprefix(list(names)))  # noqa: RUF071  # these are names, not paths
    return [literal(f"…{name[max(shared - 8, 0) :]}") for name in names]


def labels_of(classes: Classes, positions: Iterable[int]) -> tuple[list[str], list[str]]:
    """The names and the colours of some of the classes."""
    colours, positions = colours_of(classes), list(positions)
    return [classes.names[k] for k in positions], [colours[k] for k in positions]


def is_narrow(ax: Axes) -> bool:
    return bool(figure_of(ax).get_figwidth() <= NARROW)


def frame(ax: Axes, title: str, grid: Literal["x", "y", "both"] | None = None) -> None:
    # With no height given, matplotlib measures all the ticks again at each step to find one.
    has_labels_on_top = ax.xaxis.majorTicks[0].label2.get_visible()
    if is_narrow(ax):
        title = textwrap.fill(title, _LETTERS_OF_A_NARROW_TITLE)
    ax.set_title(title, loc="left", fontsize="medium", y=None if has_labels_on_top else 1)
    if grid:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis=grid, color=FAINT)
        ax.set_axisbelow(True)


def _moved(ax: Axes, transform: Transform, right: float, up: float) -> Transform:
    return transform + ScaledTranslation(right / 72, up / 72, figure_of(ax).dpi_scale_trans)


def mark(marker: str, colour: str, **style: Any) -> Line2D:
    """A marker for a key."""
    return Line2D([], [], marker=marker, color=colour, **{"linestyle": "none", **style})


def interval_lines(
    ax: Axes, y: Column, low: Column, high: Column, thin: Column, **look: Any
) -> None:
    """Level lines, which are dotted for rough scores."""
    for is_thin, dashes in ((False, "solid"), (True, "dotted")):
        if (shown := np.asarray(thin, bool) == is_thin).any():
            ax.hlines(y[shown], low[shown], high[shown], linestyles=dashes, **look)  # type: ignore[arg-type]


def thin_key(thin: Column) -> list[tuple[Artist, str]]:
    """An entry for the key, if any score is rough."""
    if not np.any(thin):
        return []
    return [(mark("", INK, linestyle=":"), "Rough: too little data")]


def key(ax: Axes, entries: Sequence[tuple[Artist, str]], columns: int, drop: float = 36) -> None:
    """A legend that lies `drop` points below the axes, where it can hide no data."""
    where = ax.transAxes
    if is_narrow(ax):  # the names of rows may leave the axes too little of the figure's width
        columns = min(columns, 1 if max(len(label) for _, label in entries) > 26 else 2)
        where = blended_transform_factory(figure_of(ax).transFigure, where)
    legend = ax.legend(
        [handle for handle, _ in entries],
        [" "] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=_moved(ax, where, 0, -drop),
        ncols=columns,
        frameon=False,
        fontsize="small",
        columnspacing=1.2,
    )
    # Set afterwards, since matplotlib drops an entry that starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)


def pitch(ax: Axes, axis: Literal["x", "y"], items: int) -> float:
    """The points that each of these items has along an axis."""
    box = ax.get_window_extent()
    return (box.width if axis == "x" else box.height) * 72 / figure_of(ax).dpi / items


def name_classes(
    ax: Axes, axis: Literal["x", "y"], names: Sequence[str], colours: Sequence[str], room: float
) -> None:
    """Name and colour the classes at 0, 1, 2 and so on, each of which has `room` points."""
    step = int(np.ceil(_SMALLEST_TYPE / room))
    size, places = min(9, max(_SMALLEST_TYPE, 0.9 * room)), np.arange(len(names))
    side, edge = min(7, 0.8 * room), np.zeros_like(places)
    labels = [literal(name) for name in names[::step]]
    if is_narrow(ax) and axis == "y" and room > 2 * size:
        labels = [textwrap.fill(label, _LETTERS_OF_A_NARROW_LABEL) for label in labels]
    ax.tick_params(axis, length=0, pad=side + 6, labelsize=size)
    if axis == "y":
        ax.set_yticks(places[::step], labels)
        points, where = (edge, places), _moved(ax, ax.get_yaxis_transform(), -3 - side / 2, 0)
    else:
        slant: dict[str, Any] = {}
        if max(map(len, labels)) * size * 0.65 > room * step:
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            slant = slant if room > 2 * size else {"rotation": 90}
        ax.set_xticks(places[::step], labels, **slant)
        points, where = (places, edge), _moved(ax, ax.get_xaxis_transform(), 0, -3 - side / 2)
    swatches = {"marker": "s", "edgecolors": MUTED, "linewidths": 0.3, "clip_on": False}
    ax.scatter(*points, side**2, colours, transform=where, **swatches)  # type: ignore[arg-type]


def class_rows(ax: Axes, names: Sequence[str], colours: Sequence[str]) -> None:
    """A row for each class, from the top down."""
    name_classes(ax, "y", names, colours, pitch(ax, "y", len(names)))
    stripe_rows(ax, len(names))


def stripe_rows(ax: Axes, rows: int) -> None:
    for row in range(1, rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
    ax.set_ylim(rows - 0.5, -0.5)


def rows_height(rows: int, series: int = 1) -> float:
    """Inches for a figure of rows, which are closer together when they are many."""
    return 1.7 + rows * max(series, 1.5) * (0.19 if rows <= 20 else 0.1)
