"""Class areas estimated from a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from segeval.errors import InputError, check_choice
from segeval.model.zones import Zone
from segeval.output.documents import Document
from segeval.output.plots import style
from segeval.output.plots.chart import WIDTH, Chart
from segeval.output.sample_documents import check_kind, estimates
from segeval.output.words import area_text
from segeval.paths import StrPath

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
    chart = areas_chart(estimate_entry(estimate, map, zone), dataset_colours(estimate))
    return chart.show(ax, path, estimate.encoding.get("sources", ()))


def estimate_entry(estimate: xr.Dataset, map: str | None, zone: Zone | None) -> Document:
    """The results of one map, in one zone or in all."""
    check_kind(estimate, "estimate")
    entries = {entry["name"]: entry for entry in estimates(estimate)["maps"]}
    check_choice("map", map, None, *entries)
    entry: Document = entries[next(iter(entries)) if map is None else map]
    if (part := zone_in(entry, zone)) is entry:
        return entry
    if not part["scored"]:
        raise InputError(f"No point lies in {zone}, so nothing is known there.")
    return entry | part | {"name": f"{entry['name']} in {zone}"}


def zone_in(entry: Document, zone: Zone | None) -> Document:
    """One of the entry's zones, or with none the entry itself."""
    zones = {unit["zone"]: unit for unit in entry.get("units", ())}
    check_choice("zone", zone, None, *zones)
    return entry if zone is None else zones[zone]


def dataset_colours(result: xr.Dataset) -> list[str]:
    classes = result["label"].values.tolist()
    given = result["colour"].values.tolist() if "colour" in result.coords else []
    return style.class_colours(classes, dict(zip(classes, given, strict=False)))


def areas_chart(entry: Document, colours: Sequence[str]) -> Chart:
    name = "area_ha" if "area_ha" in entry["per_class"] else "proportion"
    kept, intervals = np.flatnonzero(entry["present"]), entry["intervals"]
    values, colours = entry["per_class"][name][kept], [colours[k] for k in kept.tolist()]
    low, high, thin = (intervals["per_class"][name][key][kept] for key in ("low", "high", "thin"))
    mapped = entry["per_class"].get("mapped_area_ha", np.full(len(entry["names"]), np.nan))[kept]
    rows, ends, total = np.arange(len(values)), np.fmax(np.fmax(values, high), mapped), values.sum()
    entries: list[Any] = [(style.mark("D", style.INK, **_HOLLOW), "Mapped")] * bool(
        np.isfinite(mapped).any()
    )
    entries += style.thin_key(thin)

    def draw(ax: Axes) -> None:
        ax.barh(rows, values, 0.65, color=colours, edgecolor=style.MUTED, linewidth=0.4)
        style.interval_lines(ax, rows, low, high, thin, color=style.INK)
        ax.plot(mapped, rows, "D", color=style.INK, clip_on=False, **_HOLLOW)
        for row, value in enumerate(values):
            look: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": "small"}
            ax.annotate(area_text(value, total), (ends[row], row), (6, 0), **look)
        style.class_rows(ax, entry["names"][kept], colours)
        ax.set_xlim(0, 1.2 * ends.max())
        ax.set_xlabel("Area, ha" if name == "area_ha" else "Share of the area")
        ax.locator_params("x", nbins=4)
        ax.xaxis.set_major_formatter("{x:,.10g}")
        said = f", with {intervals['confidence'] * 100:g}% intervals" * bool(np.isfinite(low).any())
        style.frame(ax, f"{style.literal(entry['name'])}: estimated areas{said}", "x")

        if entries:
            style.key(ax, entries, 2)

    return Chart(draw, (WIDTH, style.rows_height(len(rows)) - 0.6 * (not entries)))
