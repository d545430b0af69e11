"""The scores of each image, zone or group."""

from collections.abc import Iterator

from segeval.model.layout import Units
from segeval.output.blocks import Block, Cell, aside
from segeval.output.report.parts import (
    exact_matrix,
)
from segeval.output.views.units import unit_intervals, unit_metrics, unit_table, units_of
from segeval.output.words import named, titled
from segeval.results import Result
from segeval.stats.registry import WITH_INTERVALS, metric_names
from segeval.stats.reproducibility.levels import Level, MapView
from segeval.stats.scores import MAIN_OVERALL

MOST_UNITS_LISTED = 200
_MOST_CELLS_OF_ZONES = 20_000


def subset_blocks(view: MapView, result: Result) -> Iterator[Block]:
    """Each zone or group, with its intervals and, as far as there is room, its matrix."""
    entry = result.entries[view.map]
    units = [unit for unit in entry.units if unit.scored]
    yield from worst_first(view, units_of(entry).units, result)
    yield from unit_intervals(units, result)
    for unit in units:
        cells = unit.matrix.counts
        if len(result.entries) * len(units) * cells.size <= _MOST_CELLS_OF_ZONES:
            yield exact_matrix(f"The matrix of {unit.unit_name}", entry.classes, cells)


def worst_first(view: MapView, units: Units, result: Result) -> Iterator[Block]:
    """Each image's, zone's or group's own metrics, as far as there is room."""
    level = Level(view, units)
    numbers, pixels, _ = level.occupied
    shown = unit_metrics(result, metric_names(MAIN_OVERALL, WITH_INTERVALS))
    listed = shown[0].worst_first(level.in_occupied(shown[0]), pixels)[:MOST_UNITS_LISTED]
    mixed = level.numbers[level.mixed]
    names = (
        Cell(name := units.name(n), lines=(name, "" if n in mixed else "not used for MICE"))
        for n in numbers[listed]
    )
    metrics = {titled(result, m): m.values(level.in_occupied(m))[listed] for m in shown}
    yield unit_table(units.by, names, pixels[listed], metrics)
    if len(listed) < len(numbers):
        yield aside(
            f"These are the {len(listed)} worst of {len(numbers):,} by "
            f"{named(result, shown[0])}. segeval evaluate --by {units.by} --format csv has all."
        )
    if empty := level.left_out["empty"]:
        yield aside(f"Not listed: {empty:,} with no scored pixel.")
