"""A series of three or more dates: area by class and date, how ground changed, and trajectories."""

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import Block, Cell, DisplayTable, Folded, Heading, Row, prose, table
from segeval.output.views.parts import area_cell, class_cells
from segeval.output.words import class_name
from segeval.results import Classes, Result
from segeval.results.series import Series
from segeval.text import percent, plural

_CHANGES_SHOWN, _CHANGES_OF_A_ZONE = 10, 3
_MOST_DATES_ACROSS = 12
MOST_ZONES_IN_FULL = 50
_KINDS = {
    "ever_changed": ("Ever changed", "at least once"),
    "changed_once": ("Changed once", "and then stayed"),
    "returned": ("Returned", "changed, and ended as it began"),
    "flicker": ("Flickered", "had another class for one date"),
}


def describe_series(result: Result, series: Series) -> Iterator[str]:
    if total := series.total("total"):
        changed = series.total("ever_changed")
        whole, part = (_cell(amount, series).text for amount in (total, changed))
        share = percent(changed / total)
        yield f"Of {whole} {series.unit}, {part} changed class at some date ({share})."
        net = series.amounts[-1] - series.amounts[0]
        yield from describe_net(result.classes, net, total, series.unit)
    else:
        yield f"No pixel has a class at all {len(result.dates)} dates."
    if left_out := series.totals["left_out_pixels"]:
        share = percent(left_out / (left_out + series.totals["total_pixels"]))
        yield f"Left out, as some date gives them no class: {plural(left_out, 'pixel')} ({share})."


def describe_net(classes: Classes, net: Column, total: float, unit: str) -> Iterator[str]:
    """The classes that grew and shrank most, if any did."""
    if net.max() > total * 1e-12:
        grew, shrank = (
            area_cell(own, total if unit == "ha" else np.inf, "+").text
            for own in (net.max(), net.min())
        )
        winner, loser = (class_name(classes, int(k)) for k in (net.argmax(), net.argmin()))
        yield (
            f"In all, {winner} grew most ({grew} {unit}), and {loser} shrank most "
            f"({shrank} {unit})."
        )


def by_date(
    corner: str,
    dates: Sequence[str],
    labels: Sequence[Cell],
    cells: Sequence[Sequence[Cell]],
    caption: str,
) -> DisplayTable:
    """`cells` are by date and label. The dates run across, unless they are many."""
    if len(dates) <= max(_MOST_DATES_ACROSS, len(labels)):
        rows = [[label, *own] for label, *own in zip(labels, *cells, strict=True)]
        return DisplayTable([corner, *dates], rows, caption=caption)
    rows = [[Cell(date), *own] for date, own in zip(dates, cells, strict=True)]
    return DisplayTable([corner, *(label.text for label in labels)], rows, caption=caption)


def area_table(result: Result, series: Series) -> Block:
    shown, labels = np.flatnonzero(series.pixels.any(axis=0)), class_cells(result.classes)
    cells = [[_cell(amount, series) for amount in row] for row in series.amounts[:, shown].tolist()]
    corner = "Area, ha" if series.unit == "ha" else "Pixels"
    caption = f"Each class's mapped area by date{f' in {series.zone}' if series.place else ''}."
    return by_date(corner, result.dates, [labels[k] for k in shown], cells, caption)


def kinds_table(series: Series) -> Block:
    rows = (
        {"Ground that": title, **_amount(series.total(name), series), " ": meaning}
        for name, (title, meaning) in _KINDS.items()
    )
    return table(rows, words=(0, 3), caption="How the ground changed through the series.")


def trajectories_table(series: Series, most: int = _CHANGES_SHOWN) -> Block:
    changes = [own for own in series.trajectories if len(own.classes) > 1][:most]
    return table(
        ({"Largest trajectories": own.name, **_amount(own.amount, series)} for own in changes),
        caption="The commonest sequences of classes.",
    )


def by_zone(result: Result, series: Series) -> Iterator[Block]:
    def row(zone: Series) -> Row:
        totals = {title: _cell(zone.total(name), zone) for name, (title, _) in _KINDS.items()}
        whole = _cell(zone.total("total"), zone)
        return {"Zone": str(zone.zone), f"In all, {zone.unit}": whole, **totals}

    def in_full(zone: Series) -> list[Block]:
        tables = area_table(result, zone), trajectories_table(zone, _CHANGES_OF_A_ZONE)
        return [Heading(str(zone.zone)), *tables]

    if zones := [zone for zone in series.units if zone.totals["total_pixels"]]:
        yield table(
            map(row, zones), sortable=True, caption="Mapped change by zone.", may_be_cut=True
        )
    if len(zones) > MOST_ZONES_IN_FULL:
        yield prose("--tables gives each zone's areas and trajectories.")
    elif zones:
        yield Folded("The areas of each zone", [own for zone in zones for own in in_full(zone)])
    if empty := len(series.units) - len(zones):
        yield prose(
            f"Not shown: {plural(empty, 'zone')} with no pixel that has a class at every date."
        )


def _amount(amount: float, series: Series) -> Row:
    share = amount / series.total("total")
    return {series.unit: _cell(amount, series), "Share": Cell(percent(share), share)}


def _cell(amount: float, series: Series) -> Cell:
    return area_cell(amount, series.total("total") if series.unit == "ha" else np.inf)
