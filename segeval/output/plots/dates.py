"""Figures along the dates of a series: mapped areas, and estimated accuracy and areas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from segeval.arrays import Column
from segeval.errors import InputError, check_choice
from segeval.model.layout import Zone
from segeval.output.plots import style
from segeval.output.plots.rows import in_zone
from segeval.output.plots.style import WIDTH, Chart
from segeval.output.words import interval_title
from segeval.paths import StrPath
from segeval.results import Classes, Entry, Result
from segeval.results.of_datasets import dataset_result
from segeval.results.series import Series
from segeval.series.dates import dates_in

if TYPE_CHECKING:
    import xarray as xr

_MOST_TICKS, _MOST_PANELS, _PANELS_ACROSS = 10, 23, 3


def by_date(
    result: xr.Dataset,
    *,
    zone: Zone | None = None,
    level: str | None = None,
    ax: Axes | None = None,
    path: StrPath | None = None,
) -> Axes:
    """Each class's area at each date, from `segeval.change` or `segeval.estimate`.

    Each class has a panel and a scale of its own, so that a small one's trend shows. An estimate
    adds accuracy, and intervals. `level` is one that `legend_level` asked for.
    """
    found = dataset_result(result)
    check_choice("level", level, None, *found.levels)
    own = found if level is None else found.levels[level]
    if own.series:
        zones = {unit.zone: unit for unit in own.series.units}
        check_choice("zone", zone, None, *zones)
        chart = mapped_areas_chart(own, own.series if zone is None else zones[zone])
    elif own.kind == "estimate" and own.dates:
        chart = estimates_chart(own, [in_zone(entry, zone) for entry in own.entries])
    else:
        raise InputError(
            "This figure takes change of three or more dates, or an estimate with a field for each."
        )
    return chart.show(ax, path, found.sources)


def mapped_areas_chart(result: Result, series: Series) -> Chart:
    amounts, unit = series.amounts, series.unit
    if not amounts.any():
        raise InputError("No pixel there has a class at every date.")
    shown, said = _largest(amounts)
    names, colours = style.labels_of(result.classes, shown)

    def draw(ax: Axes) -> None:
        panels, x = _panels(ax, result.dates, len(shown))
        for panel, k, name, colour in zip(panels, shown, names, colours, strict=True):
            _line(panel, x, amounts[:, k], colour, name)
        style.frame(ax, f"Mapped area by date, in {unit}{said}")

    return _of_panels(draw, len(shown))


def estimates_chart(result: Result, entries: Sequence[Entry]) -> Chart:
    def along_dates(metric: str, statistic: str = "value") -> Column:
        return np.array([entry.scores.statistics(metric)[statistic] for entry in entries])

    area = "area_ha" if "area_ha" in result.first.scores else "proportion"
    has_mapped = "mapped_area_ha" in result.first.scores
    mapped = along_dates("mapped_area_ha") if has_mapped else np.zeros(1)
    shown, said = _largest(np.fmax(along_dates(area), mapped))
    classes: Classes = result.classes
    names, colours = style.labels_of(classes, shown)

    def draw(ax: Axes) -> None:
        (first, *panels), x = _panels(ax, result.dates, 1 + len(shown))
        value, *ends = (along_dates("accuracy", own) for own in ("value", "low", "high"))
        _line(first, x, value, style.INK, "Overall accuracy", ends)
        value, *ends = (along_dates(area, own) for own in ("value", "low", "high"))
        for panel, k, name, colour in zip(panels, shown, names, colours, strict=True):
            _line(panel, x, value[:, k], colour, name, [end[:, k] for end in ends])
            if has_mapped:
                panel.plot(x, mapped[:, k], "--", color=style.INK, linewidth=0.8)
        entries: list[tuple[Artist, str]] = [
            (style.mark("o", style.MUTED, linestyle="-"), "Estimated"),
            (style.mark("|", style.MUTED, markersize=10), interval_title(result.method)),
            *([(style.mark("", style.INK, linestyle="--"), "Mapped")] if has_mapped else []),
        ]
        unit = "in ha" if area == "area_ha" else "as a share"
        style.frame(ax, f"Accuracy, and area {unit}, by date{said}")
        style.key(ax, entries, 3, drop=2)

    return _of_panels(draw, 1 + len(shown))


def _largest(amounts: Column) -> tuple[Column, str]:
    """The classes that get a panel, in the legend's order, and what a title says of that."""
    most = np.nan_to_num(amounts).max(axis=0)
    order = np.argsort(-most, kind="stable")[: np.count_nonzero(most)]
    said = f": the {_MOST_PANELS} largest classes" if len(order) > _MOST_PANELS else ""
    return np.sort(order[:_MOST_PANELS]), said


def _of_panels(draw: Callable[[Axes], None], panels: int) -> Chart:
    wide, narrow = (0.6 + 1.55 * -(-panels // across) for across in (_PANELS_ACROSS, 2))
    return Chart(draw, (WIDTH * 1.15, wide), narrow)


def _panels(ax: Axes, dates: Sequence[str], count: int) -> tuple[list[Axes], Column]:
    """Small axes within these, and each date's place. A missing year leaves a wider gap."""
    days = dates_in(dates)
    is_timed = days and days == sorted(set(days))
    x = np.array([day.toordinal() for day in days] if days and is_timed else range(len(dates)))
    across = _PANELS_ACROSS - style.is_narrow(ax)
    rows = -(-count // across)
    named = min(len(dates), 3 if max(map(len, dates)) < 8 else 2)
    ticks = np.unique(np.linspace(0, len(dates) - 1, named).round().astype(int))
    ax.set_axis_off()
    panels = []
    for row, col in (divmod(number, across) for number in range(count)):
        box = (col + 0.26) / across, (rows - row - 0.83) / rows, 0.68 / across, 0.64 / rows
        panels.append(panel := ax.inset_axes(box))
        panel.set_xticks(x[ticks], [style.literal(dates[at], 10) for at in ticks])
        panel.set_xticks(x, minor=True)
        panel.tick_params(labelsize="small" if style.is_narrow(ax) else "x-small")
        panel.locator_params("y", nbins=3)
        panel.yaxis.set_major_formatter("{x:,.10g}")
    return panels, x


def _line(
    panel: Axes, x: Column, values: Column, colour: str, name: str, ends: Sequence[Column] = ()
) -> None:
    if ends:
        panel.vlines(x, ends[0], ends[1], color=style.MUTED, linewidth=1)
    # The outline keeps a pale class, such as snow, in sight.
    panel.plot(x, values, color=style.MUTED, linewidth=2.2, solid_capstyle="round")
    size = 4 if len(x) <= 2 * _MOST_TICKS else 0
    panel.plot(x, values, "o-", color=colour, linewidth=1.6, ms=size, mec=style.MUTED, mew=0.4)
    style.frame(panel, "", "y")
    panel.set_title(style.literal(name, 26), loc="left", fontsize="small")
