"""How far metrics spread across units, at each extent and at each grain."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.errors import InputError
from segeval.model.counts import Counts
from segeval.model.layout import Units
from segeval.model.provenance import input_paths
from segeval.output import words
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.plots.subject import main_metrics, too_few, view_of
from segeval.output.words import title
from segeval.paths import StrPath
from segeval.stats.reproducibility.analysis import choose_levels
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import ChosenMetric

_QUANTILES = {"whislo": 0.05, "q1": 0.25, "med": 0.5, "q3": 0.75, "whishi": 0.95}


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
            colour, shift = style.SERIES[index], (index - (len(metrics) - 1) / 2) * width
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
