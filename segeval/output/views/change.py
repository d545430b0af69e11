"""The result of `segeval change`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from segeval.arrays import Column
from segeval.output.blocks import Block, Cell, Heading, Row, aside, folded, prose, table
from segeval.output.views import series
from segeval.output.views.parts import area_cell, class_cells, matrix_blocks
from segeval.output.words import area_text, class_name
from segeval.results import Entry, Result
from segeval.results.series import Series
from segeval.text import percent, plural

CAVEAT = (
    "Some of this change is only error in the maps. For areas that allow for that, write a "
    "--change-map, and use segeval sample and segeval estimate on it."
)
_COMPONENTS = ("before", "after", "gain", "loss", "net", "swap")
_LEFT_OUT = {
    "masked": "outside the mask",
    "nodata": "nodata",
    "ignored": "ignored",
    "outside": "outside a map",
}


def layout(result: Result) -> Iterator[Block]:
    if result.series:
        yield from _of_series(result, result.series)
    for step in () if result.series else result.entries:
        yield Heading(step.name, [describe_change(step)])
        yield components(step)
        cells, unit = amounts(step)
        form = partial(area_text, total=cells.sum() if unit == "ha" else np.inf)
        title = f"Transitions, in {unit}"
        matrix = matrix_blocks(title, step.classes, cells, form, ("before", "after"))
        yield from folded("The transitions", matrix, if_room=True)
        yield from by_zone(step)
        yield prose(account(step))
    yield aside(CAVEAT)


def _of_series(result: Result, own: Series) -> Iterator[Block]:
    whole = result.entries[-1]
    yield Heading(
        f"{whole.name}: {len(result.dates)} dates", [*series.describe_series(result, own)]
    )
    if own.totals["total_pixels"]:
        yield series.area_table(result, own)
        yield from folded("How the ground changed", [series.kinds_table(own)], if_room=True)
        yield from folded("The trajectories", [series.trajectories_table(own)], if_room=True)
        yield from series.by_zone(result, own)
    yield from folded("Each step", [steps_table(result)], if_room=True)
    heading = Heading(f"First to last, {whole.name}", [describe_change(whole)])
    footer = prose(account(whole), "--tables and --report give every step's transitions.")
    yield from folded("Gain and loss from first to last", [heading, components(whole), footer])


def steps_table(result: Result) -> Block:
    rows = ({"Step": step.name, **_changed(step)} for step in result.entries[:-1])
    return table(rows, caption="Mapped change from each date to the next.")


def _changed(entry: Entry) -> Row:
    total, changed, unit = _totals(entry)
    return {
        f"In all, {unit}": _cell(total, total, unit),
        "Changed": _cell(changed, total, unit),
        "Share": Cell(percent(changed / total), changed / total),
    }


def amounts(entry: Entry) -> tuple[Column, str]:
    """The matrix in hectares if there are any, and its unit."""
    pixels, hectares, _ = entry.matrix
    return (pixels, "pixels") if hectares is None else (hectares, "ha")


def describe_change(step: Entry) -> str:
    total, changed, unit = _totals(step)
    whole, part = (_cell(amount, total, unit).text for amount in (total, changed))
    said = f"Of {whole} {unit}, {part} changed class ({percent(changed / total)})."
    if not changed:
        return said
    cells, _ = amounts(step)
    moved = cells - np.diag(cells.diagonal())
    before, after = (class_name(step.classes, k) for k in divmod(int(moved.argmax()), len(moved)))
    largest = _cell(moved.max(), total, unit).text
    said += f" The largest change is from {before} to {after} ({largest} {unit})."
    return " ".join(
        [
            said,
            *series.describe_net(step.classes, cells.sum(axis=0) - cells.sum(axis=1), total, unit),
        ]
    )


def components(entry: Entry) -> Block:
    """Each class's amounts in a step, or in one zone of it. Absent classes are left out."""
    (cells, unit), per_class = amounts(entry), entry.scores.per_class

    def cell(name: str, k: int) -> Cell:
        sign = "+" if name == "net" else ""
        return _cell(per_class[f"{name}_{unit}"][k], cells.sum(), unit, sign)

    rows = (
        {"Area, ha" if unit == "ha" else "Pixels": label}
        | {name.capitalize(): cell(name, k) for name in _COMPONENTS}
        for k, label in enumerate(class_cells(entry.classes))
        if per_class["before_pixels"][k] or per_class["after_pixels"][k]
    )
    caption = (
        f"Mapped gain and loss of each class, {entry.name}. Net is gain less loss, and swap is "
        "twice the lesser of the two."
    )
    return table(rows, sortable=True, caption=caption)


def by_zone(step: Entry) -> Iterator[Block]:
    if zones := [zone for zone in step.units if zone.matrix.counts.any()]:
        yield table(
            ({"Zone": own.unit_name, **_changed(own)} for own in zones),
            sortable=True,
            caption=f"Mapped change by zone, {step.name}.",
            may_be_cut=True,
        )
        headed = [block for own in zones for block in (Heading(own.unit_name), components(own))]
        yield from folded("The classes of each zone", headed)
    if empty := len(step.units) - len(zones):
        yield prose(
            f"Not shown: {plural(empty, 'zone')} with no pixel that has a class at both dates."
        )


def account(step: Entry) -> str:
    pixels = step.account
    parts = [f"{pixels[key]:,} {words}" for key, words in _LEFT_OUT.items() if pixels[key]]
    total = plural(pixels["total"], "pixel")
    return f"Of {total}, left out at either date: {', '.join(parts) or 'none'}."


def _totals(entry: Entry) -> tuple[float, float, str]:
    _, unit = amounts(entry)
    return entry.value(f"total_{unit}"), entry.value(f"changed_{unit}"), unit


def _cell(value: float, total: float, unit: str, sign: str = "") -> Cell:
    return area_cell(value, total if unit == "ha" else np.inf, sign)
