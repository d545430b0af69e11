"""Zones, tiles and sample points as layers, each with its results as fields."""

from collections.abc import Iterator, Sequence

import numpy as np

from segeval.arrays import Column
from segeval.errors import InputError
from segeval.geo.crs import reproject
from segeval.geo.shapes import shapely
from segeval.inputs.vectors import zone_shapes
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.output import flat
from segeval.output.writers.json import to_builtin
from segeval.output.writers.vectors import Layer, write_layers
from segeval.paths import StrPath
from segeval.results import Entry, Result, Sample, UnitEntries
from segeval.text import distinct

Outlines = tuple[Column, str | None]  # shapes, and their CRS

_MOST_UNITS = 200_000
_MOST_FIELDS, _MOST_VALUES = 1900, 20_000_000  # a GeoPackage has room for 2,000 fields


def write_result_layers(result: Result, path: StrPath) -> list[Note]:
    """Write the units of a result, and the points of an estimate. Return any notes on that."""
    notes: list[Note] = []
    write_layers(_layers(result, notes), path, result.sources)
    return notes


def _layers(result: Result, notes: list[Note]) -> Iterator[Layer]:
    listed = result.first.units
    if result.kind == "change" and not listed:
        raise InputError("A layer of change holds its zones, so it needs --zones FILE.")
    if isinstance(listed, UnitEntries):
        units, numbers = listed.units, _units_with_outlines(listed)
        if units.by == "zone":
            outlines = zone_shapes(result.zones, units.labels)
        else:
            outlines = _unit_outlines(units, numbers)
        yield from _unit_layers(result, f"{units.by}s", outlines, numbers, notes)
    elif result.zones or result.kind == "change":  # an estimate's zones may be only a column
        outlines = zone_shapes(result.zones, [zone.place["zone"] for zone in listed])
        yield from _unit_layers(result, "zones", outlines, np.arange(len(listed)), notes)
    if result.kind == "estimate":
        yield _point_layer(result.sample)


def _units_with_outlines(listed: UnitEntries) -> Column:
    """Tiles with no scored pixel are left out."""
    by = listed.units.by
    if by == "group":
        raise InputError("A layer holds zones, tiles or images. Groups have no outline.")
    numbers = np.flatnonzero(listed.values["scored"]) if by == "tile" else np.arange(len(listed))
    if len(numbers) > _MOST_UNITS:
        advice = " Take a larger --tile, or write a --tile-map." if by == "tile" else ""
        raise InputError(
            f"A layer takes up to {_MOST_UNITS:,} {by}s, and there are {len(numbers):,}.{advice}"
        )
    return numbers


def _unit_layers(
    result: Result, kind: str, outlines: Outlines, numbers: Column, notes: list[Note]
) -> Iterator[Layer]:
    """A layer of the units of these `numbers` for each map, or for each step of change."""
    entries = result.entries
    # Names that differ only in case are one name to a GeoPackage.
    are_alike = len({entry.name.casefold() for entry in entries}) < len(entries)
    for number, entry in enumerate(entries, 1):
        fields = _fields([entry.units[n] for n in numbers.tolist()], notes)
        title = f"{number} {entry.name}" if are_alike else entry.name
        yield Layer(kind if len(entries) == 1 else f"{kind} {title}", *outlines, fields)


def _fields(units: Sequence[Entry], notes: list[Note]) -> dict[str, list[object]]:
    """A class's fields end in its code. Those that there is no room for are left out."""
    codes = units[0].classes.codes
    overall = [{**unit.place, **flat.by_name(unit, per_class=False)} for unit in units]
    names = distinct(name for own in overall for name in own)
    fields = {name: to_builtin([own.get(name) for own in overall]) for name in names}
    by_class = [{own.name: own for own in flat.numbers(unit, per_class=True)} for unit in units]
    is_value = {name: number.is_value for own in by_class for name, number in own.items()}
    room = (min(_MOST_FIELDS, _MOST_VALUES // len(units)) - len(fields)) // len(codes)
    # Values come before their statistics, and are the last to go.
    kept = sorted(is_value, key=lambda name: not is_value[name])[: max(room, 0)]
    if len(kept) < len(is_value):
        text = f"The layer has room for {len(kept)} of each class's {len(is_value)} fields."
        notes.append(Note("fields left out", text, "--tables has them all."))
    for name in kept:
        blank = [None] * len(codes)
        rows = to_builtin([own[name].value if name in own else blank for own in by_class])
        fields |= {f"{name}_{code}": [row[k] for row in rows] for k, code in enumerate(codes)}
    return fields


def _unit_outlines(units: Units, numbers: Column) -> Outlines:
    """The footprint of each of these tiles or images, in the CRS of the first image."""
    grids = [image.grid for image in units.layout.images]
    if len(grids) > 1 and not all(grid.transform for grid in grids):
        raise InputError("These images have no georeferencing, so they cannot lie in one layer.")
    images, windows = map(np.array, zip(*map(units.window, numbers.tolist()), strict=True))
    top, left, height, width = windows.T[:, :, None]
    rows, cols = top + height * [0, 1, 1, 0], left + width * [0, 0, 1, 1]
    corners = np.empty((len(numbers), 4, 2))
    for image in np.unique(images):
        own, grid = images == image, grids[image]
        x, y = grid.to_world(cols[own], rows[own])
        corners[own] = np.stack(reproject(x, y, grid.crs, grids[0].crs), axis=-1)
    return shapely().polygons(corners), grids[0].crs


def _point_layer(sample: Sample) -> Layer:
    if "x" not in (columns := dict(sample.points)):
        raise InputError("This estimate read no map, so its points have no places for a layer.")
    x, y = (np.array(columns.pop(axis), float) for axis in "xy")
    return Layer("points", shapely().points(x, y), sample.crs, columns)
