"""Figures with a row for each class or metric: ICE, areas, change and differences."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from segeval.arrays import Column
from segeval.errors import InputError, check_choice
from segeval.model.counts import Counts, data_of
from segeval.model.layout import Zone
from segeval.model.provenance import input_paths
from segeval.options.analysis import Models
from segeval.output.plots import FLOOR, style, view_of
from segeval.output.plots.colours import SERIES, colours_of, series_colour
from segeval.output.plots.style import WIDTH, Chart
from segeval.output.views.change import amounts
from segeval.output.words import area_text, interval_title, phrase, title
from segeval.paths import StrPath
from segeval.results import Entry, Result
from segeval.results.of_counts import Analysis
from segeval.results.of_datasets import dataset_result
from segeval.stats.jackknife import FEWEST_BLOCKS
from segeval.stats.registry import METRICS, WITH_INTERVALS, metric_names
from segeval.stats.scores import MAIN_OVERALL, ChosenMetric

if TYPE_CHECKING:
    import xarray as xr

_SIDES = (("precision", style.BLUE, "o", -0.2), ("recall", SERIES[5], "s", 0.2))
_HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 4}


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
            (filled,) = ax.plot(np.where(ice < FLOOR, np.nan, ice), y, ms=size - 0.5, **look)
            entries += [(filled, title(name)), (plain, title(side))]
            for row in np.flatnonzero(ice < FLOOR):
                ax.plot(FLOOR, y[row], "<", color=colour, ms=size)
            if entry.has_intervals:
                ends = entry.scores.statistics(name)
                low, high = (np.maximum(ends[end][shown], FLOOR) for end in ("low", "high"))
                thin.append(ends["thin"][shown])
                style.interval_lines(
                    ax, y, low, high, thin[-1], color=colour, linewidth=1.1, zorder=3
                )
                ice = np.fmin(ice, low)
            least = np.fmin.reduce(ice, initial=least)
        entries.append((Patch(color=style.MUTED, alpha=0.45), "Prevalence"))
        if any((values[f"{side}_ice"][shown] < FLOOR).any() for side, *_ in _SIDES):
            entries.append((style.mark("<", style.INK), "ICE below −1"))
        entries += style.thin_key(np.array(thin))
        ax.axvline(0, color=style.MUTED, linewidth=0.8)
        style.class_rows(ax, names, swatches)
        ax.set_xlim(max(least, FLOOR) - 0.03, 1.03)
        ax.set_xlabel("Value (an ICE of 0 is no better than chance)")
        ax.tick_params("x", labeltop=len(shown) > 40)
        said = f", with {interval_title(entry.method)}s" if entry.has_intervals else ""
        style.frame(ax, f"{style.literal(entry.name)}: class ICE{said}", "x")
        style.key(ax, entries, 3)

    return Chart(draw, (WIDTH, style.rows_height(len(shown), 2)))


def areas(
    estimate: xr.Dataset,
    *,
    map: str | None = None,
    zone: Zone | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each class's area from `segeval.estimate`, with its interval and its mapped area.

    Areas are in hectares where those are known, and otherwise shares of the whole.
    """
    result = dataset_result(estimate, "estimate")
    return areas_chart(estimate_entry(result, map, zone)).show(ax, path, result.sources)


def estimate_entry(result: Result, map: str | None, zone: Zone | None) -> Entry:
    """The results of one map, in one zone or in all."""
    entries = {entry.name: entry for entry in result.entries}
    check_choice("map", map, None, *entries)
    entry = in_zone(result.first if map is None else entries[map], zone)
    if entry.scored == 0:
        raise InputError(f"No point lies in {zone}, so nothing is known there.")
    return entry


def in_zone(entry: Entry, zone: Zone | None) -> Entry:
    """One of the entry's zones, named after both. With none it is the entry itself."""
    zones = {unit.place["zone"]: unit for unit in entry.units}
    check_choice("zone", zone, None, *zones)
    return entry if zone is None else replace(zones[zone], name=f"{entry.name} in {zone}")


def areas_chart(entry: Entry) -> Chart:
    name, kept = "area_ha" if "area_ha" in entry.scores else "proportion", entry.classes.shown
    own = entry.scores.statistics(name)
    values, low, high, thin = (own[key][kept] for key in ("value", "low", "high", "thin"))
    names, colours = style.labels_of(entry.classes, kept)
    unknown = np.full(len(entry.classes.codes), np.nan)
    mapped = entry.scores.per_class.get("mapped_area_ha", unknown)[kept]
    rows, ends, total = np.arange(len(values)), np.fmax(np.fmax(values, high), mapped), values.sum()
    entries: list[Any] = []
    if np.isfinite(mapped).any():
        entries.append((style.mark("D", style.INK, **_HOLLOW), "Mapped"))
    entries += style.thin_key(thin)

    def draw(ax: Axes) -> None:
        ax.barh(rows, values, 0.65, color=colours, edgecolor=style.MUTED, linewidth=0.4)
        style.interval_lines(ax, rows, low, high, thin, color=style.INK)
        ax.plot(mapped, rows, "D", color=style.INK, clip_on=False, **_HOLLOW)
        for row, value in enumerate(values):
            look: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": "small"}
            ax.annotate(area_text(value, total), (ends[row], row), (6, 0), **look)
        style.class_rows(ax, names, colours)
        ax.set_xlim(0, 1.2 * ends.max())
        ax.set_xlabel("Area, ha" if name == "area_ha" else "Share of the area")
        ax.locator_params("x", nbins=4)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        said = f", with {interval_title(entry.method)}s" if np.isfinite(low).any() else ""
        style.frame(ax, f"{style.literal(entry.name)}: estimated areas{said}", "x")

        if entries:
            style.key(ax, entries, 2)

    return Chart(draw, (WIDTH, style.rows_height(len(rows)) - (0 if entries else 0.6)))


def change(
    result: xr.Dataset,
    *,
    step: str | None = None,
    zone: Zone | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each class's gain, loss and net change, from `segeval.change`.

    `step` is one of the result's, such as ``"2013 to 2018"``. By default it is first to last.
    """
    found = dataset_result(result, "change")
    steps = {own.name: own for own in found.entries}
    check_choice("step", step, None, *steps)
    entry = in_zone(found.entries[-1] if step is None else steps[step], zone)
    return change_chart(entry).show(ax, path, found.sources)


def change_chart(step: Entry) -> Chart:
    (cells, unit), per_class = amounts(step), step.scores.per_class
    if not len(shown := np.flatnonzero(cells.sum(axis=0) + cells.sum(axis=1))):
        raise InputError("No pixel there has a class at both dates.")
    gain, loss, net = (per_class[f"{name}_{unit}"][shown] for name in ("gain", "loss", "net"))
    rows, reach = np.arange(len(shown)), 1.05 * max(gain.max(), loss.max()) or 1
    look: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5}

    def draw(ax: Axes) -> None:
        ax.barh(rows, gain, 0.65, color=style.BLUE)
        ax.barh(rows, -loss, 0.65, color=style.ORANGE)
        ax.axvline(0, color=style.INK, linewidth=0.8)
        ax.plot(net, rows, "D", color=style.INK, **look)
        style.class_rows(ax, *style.labels_of(step.classes, shown))
        ax.set(xlim=(-reach, reach), xlabel="Change, ha" if unit == "ha" else "Change, pixels")
        ax.locator_params("x", nbins=5)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        style.frame(ax, style.literal(step.name, 64), "x")
        bars = [(Patch(color=style.ORANGE), "Loss"), (Patch(color=style.BLUE), "Gain")]
        style.key(ax, [*bars, (style.mark("D", style.INK, **look), "Net")], 3)

    return Chart(draw, (WIDTH, style.rows_height(len(rows))))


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
    maps, colours, method = result.challengers, colours_of(result.classes), result.method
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
    baseline, *of_maps = style.literals([entry.name for entry in (result.base, *maps)])
    said = f"{interval_title(method)}s over {method.describe_blocks()}"
    said = f"{said}, and the runs" if result.models else said
    said = said if method.blocks >= FEWEST_BLOCKS else "Too few blocks for intervals"

    def draw(ax: Axes) -> None:
        entries: list[tuple[Artist, str]] = []
        for index, name in enumerate(of_maps):
            value, low, high, thin = table[index, shown].T
            y = rows + (index - (len(maps) - 1) / 2) * 0.7 / len(maps)
            colour, marker = series_colour(index), "osD^v"[index % 5]
            style.interval_lines(ax, y, low, high, thin, color=colour, linewidth=1.3)
            (points,) = ax.plot(value, y, marker, color=colour, ms=5 if len(rows) <= 20 else 3.5)
            entries.append((points, name))
        ax.axvline(0, color=style.INK, linewidth=0.8)
        if by_class:
            style.class_rows(ax, labels, [colours[k] for k in shown.tolist()])
        else:
            ax.set_yticks(rows, labels)
            style.stripe_rows(ax, len(rows))
        ax.locator_params("x", nbins=6)
        ax.tick_params("x", labeltop=len(rows) > 40)
        what = f" in {phrase(metric)}" if metric else ""
        ax.set_xlabel(f"Difference{what} from {baseline}")
        style.frame(ax, said, "x")
        style.key(ax, entries + style.thin_key(table[:, shown, 3]), 2)

    return Chart(draw, (WIDTH, style.rows_height(len(rows), len(maps))))
