"""The scores of each image, zone or group."""

from collections.abc import Iterator

import numpy as np

from segeval.model.layout import Units
from segeval.output.blocks import Block, Cell, aside
from segeval.output.choice import named, titled
from segeval.output.documents import Document, tested_metrics
from segeval.output.report.parts import (
    exact_matrix,
)
from segeval.output.views.units import unit_intervals, unit_metrics, unit_table
from segeval.output.words import describe_place
from segeval.stats.registry import MAIN_OVERALL
from segeval.stats.reproducibility.levels import Level, MapView

MOST_UNITS_LISTED = 200
_MOST_CELLS_OF_ZONES = 20_000


def subset_blocks(view: MapView, document: Document) -> Iterator[Block]:
    """Each zone or group, with its intervals and, as far as there is room, its matrix."""
    entry = document["maps"][view.map]
    units = [unit for unit in entry["units"] if unit["scored"]]
    yield from worst_first(view, entry["units"].units, document)
    yield from unit_intervals(units, document)
    for unit in units:
        cells = np.column_stack([unit["matrix"]["counts"], unit["matrix"]["unclassified"]])
        if len(document["maps"]) * len(units) * cells.size <= _MOST_CELLS_OF_ZONES:
            yield exact_matrix(f"The matrix of {describe_place(unit)}", entry, cells)


def worst_first(view: MapView, units: Units, document: Document) -> Iterator[Block]:
    """Each image's, zone's or group's own metrics, as far as there is room."""
    level = Level(view, units)
    (numbers, pixels, _), shown = (
        level.occupied,
        unit_metrics(document, tested_metrics(MAIN_OVERALL)),
    )
    listed = shown[0].worst_first(level.in_occupied(shown[0]), pixels)[:MOST_UNITS_LISTED]
    mixed = level.numbers[level.mixed]
    names = (
        Cell(name := units.name(n), lines=(name, "" if n in mixed else "not used for MICE"))
        for n in numbers[listed]
    )
    metrics = {titled(document, m): m.values(level.in_occupied(m))[listed] for m in shown}
    yield unit_table(units.by, names, pixels[listed], metrics)
    if len(listed) < len(numbers):
        yield aside(
            f"These are the {len(listed)} worst of {len(numbers):,} by "
            f"{named(document, shown[0])}. segeval evaluate --by {units.by} --format csv has all."
        )
    if empty := level.left_out["empty"]:
        yield aside(f"Not listed: {empty:,} with no scored pixel.")
