"""The confusion matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from segeval.arrays import Column
from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts
from segeval.model.layout import Zone
from segeval.model.markers import NO_CLASS
from segeval.model.provenance import input_paths
from segeval.output.plots import in_use, view_of
from segeval.output.plots.colours import colours_of
from segeval.output.plots.rows import estimate_entry
from segeval.output.plots.style import INK, Chart, frame, literal, name_classes, pitch
from segeval.output.words import number
from segeval.paths import StrPath
from segeval.results import Classes
from segeval.results.of_datasets import dataset_result, kind_of

if TYPE_CHECKING:
    import xarray as xr

_LEAST_ROOM_FOR_NUMBERS = 21


def confusion(
    counts: Counts | xr.Dataset,
    *,
    map: str | None = None,
    zone: Zone | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """The confusion matrix, with the reference in rows, shaded by each cell's share of its row.

    Cells carry their counts where there is room. Classes that neither side has are left out.
    Of the result of `segeval.estimate`, it is the population matrix, in proportions.
    """
    if not isinstance(counts, Counts) and kind_of(counts):
        result = dataset_result(counts, "estimate")
        entry = estimate_entry(result, map, zone)
        chart = matrix_chart(
            entry.matrix.shares, entry.classes, f"{entry.name}: estimated proportions"
        )
        return chart.show(ax, path, result.sources)
    view = view_of(counts, map)  # type: ignore[arg-type]
    data, title = view.data, view.name
    data.spatial.refuse("a confusion matrix", ["multilabel"])
    if zone is not None:
        check_choice("zone", zone, *data.layout.zones or [None])
        data, title = data.within("zone", data.layout.zones.index(zone)), f"{title} in {zone}"
        if not data.pixels["scored"]:
            raise InputError(f"No pixel of {zone} is scored.")
    chart = matrix_chart(data.matrix(view.map), Classes.of(data), title)
    return chart.show(ax, path, input_paths(data.all_runs))


def matrix_chart(
    cells: Column,
    classes: Classes,
    title: str,
    axes: tuple[str, str] = ("Reference", "Predicted"),
) -> Chart:
    """`cells` may have one more column than rows, for what was predicted as no class."""
    rows, columns = in_use(cells)
    names, colours = classes.names, colours_of(classes)
    cells = cells[np.ix_(rows, columns)]
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    labels = [[*names, NO_CLASS][k] for k in columns]
    swatches = [[*colours, "#ffffff"][k] for k in columns]
    side = float(np.interp(len(columns), [2, 12, 40, 200], [2.4, 5.2, 6.5, 20]))
    margin = 0.7 + max(len(literal(label)) for label in labels) * (0.065 if side < 8 else 0.04)

    def draw(ax: Axes) -> None:
        room = min(pitch(ax, "x", len(columns)), pitch(ax, "y", len(rows)), side * 72 / len(rows))
        # A square-root scale, or the confusions that matter would be as pale as those that do not.
        image = ax.imshow(
            np.ma.masked_where(cells == 0, shares),
            cmap=mpl.colormaps["Blues"].with_extremes(bad="white"),
            norm=PowerNorm(0.5, 0, 1),
            interpolation="none",
        )
        name_classes(ax, "y", labels[: len(rows)], swatches[: len(rows)], room)
        name_classes(ax, "x", labels, swatches, room)
        ax.set(xlabel=axes[1], ylabel=axes[0])
        ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        frame(ax, literal(title, 48))
        bar = ax.figure.colorbar(
            image,
            cax=ax.inset_axes((1 + 0.12 / side, 0, 0.14 / side, 1)),
            label=f"Share of the {axes[0].lower()} class",
            ticks=[0, 0.05, 0.25, 0.5, 1],
            format=PercentFormatter(1, decimals=0),
        )
        bar.ax.tick_params(labelsize="small")
        if room >= _LEAST_ROOM_FOR_NUMBERS:
            size = min(9, room / 4)
            in_full = len(f"{cells.max():,.0f}") * 0.62 * size <= room
            for row, col in np.argwhere(cells):
                text = _amount(cells[row, col], in_full=in_full)
                ink = "white" if shares[row, col] > 0.4 else INK
                ax.text(col, row, text, ha="center", va="center", fontsize=size, color=ink)

    return Chart(draw, (side + margin + 1, side + margin + 0.2))


def _amount(value: float, *, in_full: bool) -> str:
    if value < 999.5:
        return f"{value:.3g}" if value >= 1 else number(value, 3)
    if in_full:
        return f"{value:,.0f}"
    rounded = float(f"{value:.3g}")
    power = min(int(np.log10(rounded)) // 3, 4)
    return f"{rounded / 1000**power:g}{' kMGT'[power]}"
