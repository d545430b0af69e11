"""How much of a metric goes with class prevalence."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts
from segeval.model.layout import Units
from segeval.model.legend import class_position
from segeval.model.provenance import input_paths
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.plots.subject import (
    describe_units,
    main_metrics,
    metric_title,
    too_few,
    view_of,
)
from segeval.output.words import title
from segeval.paths import StrPath
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility.analysis import choose_levels
from segeval.stats.reproducibility.levels import Level
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.scores import ChosenMetric

_MOST_VECTOR_POINTS = 500


def against_prevalence(
    counts: Counts,
    *,
    map: str | None = None,
    metric: str = "mice",
    label: int | str | None = None,
    extent: int | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """A metric in each used tile or image, beside what that unit's prevalence alone predicts.

    The x axis is the prevalence of the class `label`, or without one of the unit's largest class.
    """
    view = view_of(counts, map)
    data = view.data
    check_choice("metric", metric, *metric_names(pairwise=False))  # prevalence predicts no other
    by_class = metric in metric_names(per_class=True)
    chosen = ChosenMetric.of(data, metric, label if by_class else None)
    position = None if label is None else class_position(data.classes, data.legend, label)
    chart = scatter_chart(view.level(extent), chosen, position)
    return chart.show(ax, path, input_paths(data.all_runs))


def variance_split(
    counts: Counts,
    *,
    map: str | None = None,
    label: int | str | None = None,
    extent: int | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each main metric's variance across units, split into prevalence and discriminative power.

    The shares and their 95% intervals are those of `segeval.reproducibility`, and take 30 used
    units. Markers give the share at the other extents. With a `label` they are of that class's
    metrics.
    """
    view = view_of(counts, map)
    chart = split_chart(
        view.level(extent), main_metrics(view.data, label=label), choose_levels(view.data)
    )
    return chart.show(ax, path, input_paths(view.data.all_runs))


def scatter_chart(level: Level, metric: ChosenMetric, position: int | None = None) -> Chart:
    used, data, name = level.judged(metric), level.view.data, level.view.name
    if used.sum() < 2:
        raise too_few(level, int(used.sum()), 2)
    shares = level.observed.prevalence[used]
    x = shares.max(axis=1) if position is None else shares[:, position]
    of = f"the {level.units.by}'s largest class"
    of = of if position is None else style.literal(data.names[position])
    many, pooled = len(x) > _MOST_VECTOR_POINTS, float(metric.values(level.whole))

    def draw(ax: Axes) -> None:
        entries: list[tuple[Artist, str]] = []
        below = False
        for source, marker, colour, text in (
            (level.observed, "o", style.BLUE, "Observed"),
            (level.expected, "x", style.ORANGE, "Predicted by prevalence alone"),
        ):
            y = metric.values(source)[used]
            # For a map that is worse than chance, values down there are no outliers.
            far = (y < style.FLOOR) & (pooled > 0)
            look: dict[str, Any] = {"color": colour, "rasterized": many}
            look |= {"ms": 2.5, "alpha": 0.5} if many else {"ms": 4, "alpha": 0.8}
            ax.plot(x[~far], y[~far], marker, **look)
            ax.plot(x[far], np.full(far.sum(), style.FLOOR), "v", **look)
            entries.append((style.mark(marker, colour, ms=4), text))
            below |= bool(far.any())
        entries.append((ax.axhline(pooled, color=style.INK, linewidth=1, ls="--"), "Pooled"))
        if below:
            entries.append((style.mark("v", style.MUTED, ms=4), "Below −1"))
        ax.set(xlabel=f"Prevalence of {of}", ylabel=style.literal(metric_title(metric, data), 48))
        style.frame(ax, f"{style.literal(name)}: {len(x):,} {describe_units(level)}", "both")
        style.key(ax, entries, 2 if below else 3)

    return Chart(draw)


def split_chart(level: Level, metrics: list[ChosenMetric], level_units: Sequence[Units]) -> Chart:
    if (most := int(level.mixed.sum())) < FEWEST_UNITS:
        raise too_few(level, most, FEWEST_UNITS)
    spreads = {metric: level.spread(metric) for metric in metrics}
    metrics = [metric for metric in metrics if np.isfinite(spreads[metric].prevalence_share)]
    splits = {
        f"{title(m.name)}\nSD {spreads[m].total_variance ** 0.5:.3f}": spreads[m] for m in metrics
    }
    if not splits:
        raise InputError(
            f"No metric varies across the {describe_units(level)}, so none can be split."
        )
    *_, share, low, high = np.array(list(splits.values())).T
    others = (replace(level, units=units) for units in level_units if units != level.units)
    elsewhere = {
        describe_units(other): np.array([other.spread(m).prevalence_share for m in metrics])
        for other in others
        if len(other.numbers) >= FEWEST_UNITS
    }
    rows, position, view = np.arange(len(splits)), metrics[0].position, level.view
    name = view.name if position is None else f"{view.name}, {view.data.names[position]}"

    def draw(ax: Axes) -> None:
        tied = ax.barh(rows, share, 0.6, color=style.ORANGE)
        rest = ax.barh(rows, 1 - share, 0.6, left=share, color=style.SERIES[4])
        ax.hlines(rows, low, high, color=style.INK, linewidth=1.2)
        ax.set_yticks(rows, list(splits), fontsize="small")
        ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="Share of the metric's variance")
        ax.xaxis.set_major_formatter("{x:.0%}")
        style.frame(ax, f"{style.literal(name, 40)}: {most:,} {describe_units(level)}", "x")
        entries: list[tuple[Artist, str]] = [
            (tied[0], "Associated with prevalence"),
            (rest[0], "Discriminative power, and noise"),
            (style.mark("", style.INK, linestyle="-"), f"{view.confidence * 100:g}% interval"),
        ]
        for (units, shares), marker in zip(elsewhere.items(), cycle("os^Dv"), strict=False):
            look: dict[str, Any] = {"ms": 4.5, "mfc": "white", "clip_on": False, "zorder": 4}
            (points,) = ax.plot(shares, rows + 0.17, marker, color=style.INK, **look)
            entries.append((points, f"In {units}"))
        style.key(ax, entries, 2)

    return Chart(draw, (WIDTH, style.rows_height(len(rows), 2) + 0.1 * len(elsewhere)))
