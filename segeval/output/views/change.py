"""The result of `segeval change`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from segeval.model.table import Column
from segeval.output.blocks import Block, Cell, Folded, Heading, aside, prose, table
from segeval.output.documents import Document
from segeval.output.views.parts import area_cell, class_cells, matrix_blocks
from segeval.output.words import area_text
from segeval.text import percent, plural

CAVEAT = (
    "Mapped change holds the errors of both maps. For areas that allow for them, draw a sample "
    "from the change map, and estimate."
)
_COMPONENTS = ("before", "after", "gain", "loss", "net", "swap")
_LEFT_OUT = {
    "masked": "outside the mask",
    "nodata": "nodata",
    "ignored": "ignored",
    "outside": "outside a map",
}


def layout(document: Document) -> Iterator[Block]:
    for step in document["transitions"]:
        yield Heading(describe_step(step), [describe_change(step)])
        yield components(step, step)
        cells, unit = amounts(step)
        form = partial(area_text, total=cells.sum() if unit == "ha" else np.inf)
        yield from matrix_blocks(f"Transitions, in {unit}", step, cells, form, ("before", "after"))
        yield from by_zone(step)
        yield prose(account(step))
    yield aside(CAVEAT)


def describe_step(step: Document) -> str:
    return f"{step['from']} to {step['to']}"


def amounts(part: Document) -> tuple[Column, str]:
    """The matrix in hectares if there are any, and its unit."""
    return (part["area_ha"], "ha") if "area_ha" in part else (part["pixels"], "pixels")


def describe_change(step: Document) -> str:
    total, changed, unit = _totals(step)
    whole, part = (_cell(amount, total, unit).text for amount in (total, changed))
    return f"Of {whole} {unit}, {part} changed class ({percent(changed / total)})."


def components(step: Document, part: Document) -> Block:
    """Each class's amounts in the step, or in one `part` of it. Absent classes are left out."""
    (cells, unit), per_class = amounts(part), part["per_class"]
    rows = (
        {"Area, ha" if unit == "ha" else "Pixels": label}
        | {
            name.capitalize(): _cell(
                per_class[f"{name}_{unit}"][k], cells.sum(), unit, "+" * (name == "net")
            )
            for name in _COMPONENTS
        }
        for k, label in enumerate(class_cells(step))
        if per_class["before_pixels"][k] or per_class["after_pixels"][k]
    )
    return table(rows, sortable=True)


def by_zone(step: Document) -> Iterator[Block]:
    zones = [zone for zone in step.get("units", ()) if zone["pixels"].any()]
    rows = []
    for zone in zones:
        total, changed, unit = _totals(zone)
        sizes = {
            f"In all, {unit}": _cell(total, total, unit),
            "Changed": _cell(changed, total, unit),
        }
        rows.append(
            {
                "Zone": Cell(str(zone["zone"])),
                **sizes,
                "Share": Cell(percent(changed / total), changed / total),
            }
        )
    if zones:
        yield table(rows, sortable=True)
        headed = (block for z in zones for block in (Heading(str(z["zone"])), components(step, z)))
        yield Folded("The classes of each zone", list(headed))
    if empty := len(step.get("units", ())) - len(zones):
        yield prose(
            f"Not shown: {plural(empty, 'zone')} with no pixel that has a class at both dates."
        )


def account(step: Document) -> str:
    pixels = step["pixel_account"]
    parts = [f"{pixels[key]:,} {words}" for key, words in _LEFT_OUT.items() if pixels[key]]
    total = plural(pixels["total"], "pixel")
    return f"Of {total}, left out at either date: {', '.join(parts) or 'none'}."


def _totals(part: Document) -> tuple[float, float, str]:
    _, unit = amounts(part)
    return part["overall"][f"total_{unit}"], part["overall"][f"changed_{unit}"], unit


def _cell(value: float, total: float, unit: str, sign: str = "") -> Cell:
    return area_cell(value, total if unit == "ha" else np.inf, sign=sign)
