"""Paired differences between maps."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts, data_of
from segeval.options.analysis import Models
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.words import interval_title, phrase, title
from segeval.paths import StrPath
from segeval.results import Result
from segeval.results.of_counts import Analysis
from segeval.stats.jackknife import FEWEST_BLOCKS
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric


def differences(
    counts: Counts,
    *,
    baseline: str | None = None,
    metric: str | None = None,
    models: Models | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each map's main metrics less the baseline's, with the 95% intervals of `segeval.compare`.

    With a `metric` it is only that one, and a class metric has a row for each class. With
    `models` the differences are of their means over the runs.
    """
    data = data_of(counts)
    if metric is not None:
        check_choice("metric", metric, *metric_names(needs=("confusion", *data.spatial.measures)))
    result = Analysis.of(data, {"baseline": baseline, "models": models}).comparison()
    return differences_chart(result, metric).show(ax, path, result.sources)


def differences_chart(result: Result, metric: str | None = None) -> Chart:
    maps, colours, method = result.challengers, style.colours_of(result.classes), result.method
    by_class = metric is not None and METRICS[metric].per_class
    if metric and by_class:
        names = result.classes.names
        metrics = [ChosenMetric(metric, k) for k in range(len(names))]
    else:
        main = metric_names(filter(result.first.scores.__contains__, MAIN_OVERALL), WITH_INTERVALS)
        metrics = list(map(ChosenMetric, [metric] if metric else main))
        names = [title(each.name) for each in metrics]
    gaps = [[entry.less(result.base, each) for each in metrics] for entry in maps]
    table = np.array([[(gap.value, gap.low, gap.high, gap.thin) for gap in row] for row in gaps])
    shown = np.flatnonzero(np.isfinite(table[..., 0]).any(axis=0))
    if not len(shown):
        raise InputError(f"{metric} is undefined for these maps, and so is its difference.")
    rows, labels = np.arange(len(shown)), [names[k] for k in shown.tolist()]
    said = f"{interval_title(method)}s over {method.describe_blocks()}"
    said = f"{said}, and the runs" if result.models else said
    said = said if method.blocks >= FEWEST_BLOCKS else "Too few blocks for intervals"

    def draw(ax: Axes) -> None:
        entries: list[tuple[Artist, str]] = []
        for index, entry in enumerate(maps):
            value, low, high, thin = table[index, shown].T
            y = rows + (index - (len(maps) - 1) / 2) * 0.7 / len(maps)
            colour, marker = style.series_colour(index), "osD^v"[index % 5]
            style.interval_lines(ax, y, low, high, thin, color=colour, linewidth=1.3)
            (points,) = ax.plot(value, y, marker, color=colour, ms=5 if len(rows) <= 20 else 3.5)
            entries.append((points, style.literal(entry.name)))
        ax.axvline(0, color=style.INK, linewidth=0.8)
        if by_class:
            style.class_rows(ax, labels, [colours[k] for k in shown.tolist()])
        else:
            ax.set_yticks(rows, labels)
            style.stripe_rows(ax, len(rows))
        ax.locator_params("x", nbins=6)
        ax.tick_params("x", labeltop=len(rows) > 40)
        what = f" in {phrase(metric)}" if metric else ""
        ax.set_xlabel(f"Difference{what} from {style.literal(result.base.name)}")
        style.frame(ax, said, "x")
        style.key(ax, entries + style.thin_key(table[:, shown, 3]), 2)

    return Chart(draw, (WIDTH, style.rows_height(len(rows), len(maps))))
