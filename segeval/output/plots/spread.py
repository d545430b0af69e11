"""How a metric spreads across places: by extent and grain, by prevalence, and beside runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts
from segeval.model.layout import Units
from segeval.model.legend import class_position
from segeval.model.provenance import input_paths
from segeval.options.analysis import Models
from segeval.output import words
from segeval.output.plots import (
    FLOOR,
    describe_units,
    main_metrics,
    metric_title,
    style,
    too_few,
    view_of,
)
from segeval.output.plots.colours import SERIES
from segeval.output.plots.style import WIDTH, Chart
from segeval.output.words import number, title
from segeval.paths import StrPath
from segeval.stats.jackknife.models import find_runs
from segeval.stats.registry import metric_names
from segeval.stats.reproducibility import RunScores, choose_levels
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.reproducibility.variance import FEWEST_UNITS
from segeval.stats.scores import ChosenMetric

_QUANTILES = {"whislo": 0.05, "q1": 0.25, "med": 0.5, "q3": 0.75, "whishi": 0.95}
_MOST_VECTOR_POINTS = 500


def spread_by_extent(
    counts: Counts,
    *,
    map: str | None = None,
    metric: str | None = None,
    label: int | str | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Box plots of the main metrics over the used tiles, as the tile is doubled.

    With a `label` they are that class's metrics, and with a `metric` only that one.
    """
    view = view_of(counts, map)
    chart = extent_chart(view, choose_levels(view.data), main_metrics(view.data, metric, label))
    return chart.show(ax, path, input_paths(view.data.all_runs))


def spread_by_grain(
    counts: Counts,
    *,
    map: str | None = None,
    metric: str | None = None,
    label: int | str | None = None,
    extent: int | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """The box plots of `spread_by_extent`, at each of the grains that were counted."""
    view = view_of(counts, map)
    chart = grain_chart(view.level(extent), main_metrics(view.data, metric, label))
    return chart.show(ax, path, input_paths(view.data.all_runs))


def extent_chart(
    view: MapView, level_units: Sequence[Units], metrics: Sequence[ChosenMetric]
) -> Chart:
    levels = {units.side: Level(view, units) for units in level_units if units.by == "tile"}
    if not levels:
        raise InputError("Extents need tiles, and these counts have none. Count with --tile N.")
    return _boxes(view, levels, metrics, "tiles", "Extent: the side of a tile, in pixels")


def grain_chart(finest: Level, metrics: Sequence[ChosenMetric]) -> Chart:
    view, grains = finest.view, finest.view.data.grains
    if len(grains) < 2:
        raise InputError("These counts have one grain. Count with several, as in --grains 1,2,4.")
    levels = {side: replace(finest, grain=grain) for grain, side in enumerate(grains)}
    across = words.describe_units(finest.units.by, finest.units.extent, 1)
    return _boxes(view, levels, metrics, across, "Grain: the side of a block, in pixels")


def _boxes(
    view: MapView,
    levels: Mapping[int, Level],
    metrics: Sequence[ChosenMetric],
    across: str,
    axis: str,
) -> Chart:
    used = [max(int(level.judged(metric).sum()) for metric in metrics) for level in levels.values()]
    if max(used) < 2:
        raise too_few(next(iter(levels.values())), used[0], 2)
    width = 0.8 / max(len(metrics), 2)

    def draw(ax: Axes) -> None:
        entries: list[tuple[Artist, str]] = []
        for index, metric in enumerate(metrics):
            colour, shift = SERIES[index], (index - (len(metrics) - 1) / 2) * width
            for place, level in enumerate(levels.values()):
                if level.judged(metric).sum() > 1:
                    box = level.quantiles(metric, list(_QUANTILES.values()))
                    ax.bxp(
                        [dict(zip(_QUANTILES, box, strict=True))],
                        [place + shift],
                        widths=0.8 * width,
                        patch_artist=True,
                        showfliers=False,
                        showcaps=False,
                        manage_ticks=False,
                        boxprops={"facecolor": colour, "linewidth": 0},
                        whiskerprops={"color": colour},
                        medianprops={"color": style.INK},
                    )
                pooled = metric.values(level.whole)
                ax.plot(place + shift, pooled, "D", ms=4, mfc="white", mec=style.INK, zorder=4)
            entries.append((Patch(color=colour), title(metric.name)))
        entries.append((style.mark("D", style.INK, ms=4, mfc="white"), "Pooled"))
        ticks = [f"{side:,}\nn = {n:,}" for side, n in zip(levels, used, strict=True)]
        ax.set_xticks(range(len(levels)), ticks)
        ax.set(xlim=(-0.5, len(levels) - 0.5), xlabel=axis)
        ax.set_ylabel("Median, quartiles, and 5% to 95%")
        position = metrics[0].position
        of_class = "" if position is None else f", {style.literal(view.data.names[position])}"
        style.frame(ax, f"{style.literal(view.name)}{of_class}: across {across}", "y")
        style.key(ax, entries, 4 if len(entries) > 6 else 3, drop=48)

    return Chart(draw, (WIDTH, 4.4))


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
            far = (y < FLOOR) & (pooled > 0)
            look: dict[str, Any] = {"color": colour, "rasterized": many}
            look |= {"ms": 2.5, "alpha": 0.5} if many else {"ms": 4, "alpha": 0.8}
            ax.plot(x[~far], y[~far], marker, **look)
            ax.plot(x[far], np.full(far.sum(), FLOOR), "v", **look)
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
        rest = ax.barh(rows, 1 - share, 0.6, left=share, color=SERIES[4])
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
            ax.hlines(row + 0.18, least, most, color=SERIES[4])
            ax.barh(row + 0.18, q3 - q1, 0.26, left=q1, color=SERIES[4])
            ax.vlines(median, row + 0.05, row + 0.31, color=style.INK, linewidth=1)
            places = np.linspace(row - 0.32, row - 0.08, len(each.pooled))
            ax.plot(each.pooled, places, "o", color=SERIES[5], ms=4, mec="white", mew=0.4)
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
            (style.mark("o", SERIES[5], ms=4), "Each run, pooled"),
            (Patch(color=SERIES[4]), "Places: quartiles, and 5% to 95%"),
        ]
        style.key(ax, entries, 2)

    return Chart(draw, (WIDTH, style.rows_height(len(scores), 4)))
