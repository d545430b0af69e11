"""The spread between training runs, beside the spread between places."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.model.counts import Counts
from segeval.model.provenance import input_paths
from segeval.options.analysis import Models
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.plots.subject import describe_units, metric_title, too_few, view_of
from segeval.output.words import number
from segeval.paths import StrPath
from segeval.stats.block_intervals import find_runs
from segeval.stats.reproducibility.analysis import RunScores
from segeval.stats.reproducibility.levels import Level
from segeval.stats.scores import ChosenMetric


def runs_and_places(
    counts: Counts,
    *,
    models: Models,
    metric: str = "mice",
    label: int | str | None = None,
    extent: int | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """For each model, the pooled score of each run over a box of its scores from place to place.

    `models` has each model's runs, as in `segeval.intervals`.
    """
    view = view_of(counts, None)
    chosen = ChosenMetric.of(view.data, metric, label)
    chart = runs_chart(view.level(extent), find_runs(view.data, models), chosen)
    return chart.show(ax, path, input_paths(view.data.all_runs))


def runs_chart(level: Level, runs: Mapping[str, Sequence[int]], metric: ChosenMetric) -> Chart:
    scores = {
        name: RunScores.of(
            [replace(level, view=replace(level.view, map=map)) for map in own], metric
        )
        for name, own in runs.items()
    }
    if (used := min(each.by_unit.shape[1] for each in scores.values())) < 2:
        raise too_few(level, used, 2)

    def draw(ax: Axes) -> None:
        labels = []
        for row, (name, each) in enumerate(scores.items()):
            least, q1, median, q3, most = np.quantile(each.by_unit, [0.05, 0.25, 0.5, 0.75, 0.95])
            ax.hlines(row + 0.18, least, most, color=style.SERIES[4])
            ax.barh(row + 0.18, q3 - q1, 0.26, left=q1, color=style.SERIES[4])
            ax.vlines(median, row + 0.05, row + 0.31, color=style.INK, linewidth=1)
            places = np.linspace(row - 0.32, row - 0.08, len(each.pooled))
            ax.plot(each.pooled, places, "o", color=style.SERIES[5], ms=4, mec="white", mew=0.4)
            between_runs, _, between_places = (number(sd, 3) for sd in each.deviations())
            labels.append(
                f"{style.literal(name)}\nSD {between_runs}, runs\nSD {between_places}, places"
            )
        ax.set_yticks(range(len(scores)), labels, fontsize="small")
        ax.use_sticky_edges = False
        ax.set_xlabel(style.literal(metric_title(metric, level.view.data), 48))
        style.stripe_rows(ax, len(scores))
        style.frame(ax, f"Runs, and {used:,} {describe_units(level)}", "x")
        entries: list[tuple[Artist, str]] = [
            (style.mark("o", style.SERIES[5], ms=4), "Each run, pooled"),
            (Patch(color=style.SERIES[4]), "Places: quartiles, and 5% to 95%"),
        ]
        style.key(ax, entries, 2)

    return Chart(draw, (WIDTH, style.rows_height(len(scores), 4)))
