"""Class ICE beside precision, recall and prevalence."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.arrays import Column
from segeval.model.counts import Counts
from segeval.model.provenance import input_paths
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.plots.subject import view_of
from segeval.output.words import interval_title, title
from segeval.paths import StrPath
from segeval.results import Entry
from segeval.results.of_counts import Analysis

_SIDES = (("precision", style.BLUE, "o", -0.2), ("recall", style.SERIES[5], "s", 0.2))


def class_ice(
    counts: Counts, *, map: str | None = None, ax: Axes | None = None, path: StrPath | None = None
) -> Axes:
    """Each class's two ICEs with 95% intervals, beside its precision, recall and prevalence.

    Below ten blocks there are no intervals. Classes that neither side has are left out.
    """
    view = view_of(counts, map)
    entry = Analysis.of(view.data.select(view.name), {}).evaluation().first
    return class_chart(entry, present_classes(entry)).show(
        ax, path, input_paths(view.data.all_runs)
    )


def present_classes(entry: Entry) -> Column:
    return np.flatnonzero(np.isfinite(entry.scores.per_class["iou"]))


def class_chart(entry: Entry, shown: Column) -> Chart:
    values, rows = entry.scores.per_class, np.arange(len(shown))
    names, swatches = style.labels_of(entry.classes, shown)
    size = 5 if len(shown) <= 20 else 3.5

    def draw(ax: Axes) -> None:
        ax.barh(rows, values["prevalence"][shown], 0.8, color=swatches, alpha=0.45)
        entries: list[tuple[Artist, str]] = []
        least, thin = 0.0, []
        for side, colour, marker, shift in _SIDES:
            name, y = f"{side}_ice", rows + shift
            ice = values[name][shown]
            look: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": "none"}
            (plain,) = ax.plot(values[side][shown], y, ms=size + 2.5, mfc="white", mew=0.8, **look)
            (filled,) = ax.plot(np.where(ice < style.FLOOR, np.nan, ice), y, ms=size - 0.5, **look)
            entries += [(filled, title(name)), (plain, title(side))]
            for row in np.flatnonzero(ice < style.FLOOR):
                ax.plot(style.FLOOR, y[row], "<", color=colour, ms=size)
            if entry.has_intervals:
                ends = entry.scores.statistics(name)
                low, high = (np.maximum(ends[end][shown], style.FLOOR) for end in ("low", "high"))
                thin.append(ends["thin"][shown])
                style.interval_lines(
                    ax, y, low, high, thin[-1], color=colour, linewidth=1.1, zorder=3
                )
                ice = np.fmin(ice, low)
            least = np.fmin.reduce(ice, initial=least)
        entries.append((Patch(color=style.MUTED, alpha=0.45), "Prevalence"))
        if any((values[f"{side}_ice"][shown] < style.FLOOR).any() for side, *_ in _SIDES):
            entries.append((style.mark("<", style.INK), "ICE below −1"))
        entries += style.thin_key(np.array(thin))
        ax.axvline(0, color=style.MUTED, linewidth=0.8)
        style.class_rows(ax, names, swatches)
        ax.set_xlim(max(least, style.FLOOR) - 0.03, 1.03)
        ax.set_xlabel("Value (an ICE of 0 is no better than chance)")
        ax.tick_params("x", labeltop=len(shown) > 40)
        said = f", with {interval_title(entry.method)}s" if entry.has_intervals else ""
        style.frame(ax, f"{style.literal(entry.name)}: class ICE{said}", "x")
        style.key(ax, entries, 3)

    return Chart(draw, (WIDTH, style.rows_height(len(shown), 2)))
