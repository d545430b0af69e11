"""Class areas estimated from a sample."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from segeval.errors import InputError, check_choice
from segeval.model.layout import Zone
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.words import area_text, interval_title
from segeval.paths import StrPath
from segeval.results import Entry, Result
from segeval.results.of_datasets import dataset_result

if TYPE_CHECKING:
    import xarray as xr

_HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 4}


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
