"""Vector files: layers of results, and the writing of any layer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import FileError, InputError, ignoring, require
from segeval.formats.gdal.access import pyogrio_name
from segeval.geo.crs import reproject
from segeval.geo.shapes import shapely
from segeval.inputs.vectors import zone_shapes
from segeval.model.layout import Units
from segeval.notes import Note
from segeval.output.files import check_output, write_output
from segeval.output.tables import by_name, level_tags, numbers
from segeval.output.writers.json import to_builtin
from segeval.paths import StrPath
from segeval.results import Entry, Result, Sample, UnitEntries
from segeval.text import distinct, printable

Outlines = tuple[Column, str | None]  # shapes, and their CRS
_MOST_UNITS = 200_000
_MOST_FIELDS, _MOST_VALUES = 1900, 20_000_000  # a GeoPackage has room for 2,000 fields
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".kml": "LIBKML"}
_MAKER = {"MADE_BY": "segeval --layer"}


class Layer(NamedTuple):
    """A field's None and NaN are written as null."""

    name: str
    shapes: Column
    crs: str | None
    fields: Mapping[str, Any]


def write_result_layers(result: Result, path: StrPath) -> list[Note]:
    """Write the units of a result, and the points of an estimate. Return any notes on that."""
    notes: list[Note] = []
    layers = [_layers(result, notes)]
    for tag, level in zip(level_tags(result), result.levels.values(), strict=True):
        of_units = _layers(replace(level, zones=result.zones), notes, with_points=False)
        layers.append(_of_level(tag, of_units))
    write_layers(chain.from_iterable(layers), path, result.sources)
    return notes


def _of_level(tag: str, layers: Iterable[Layer]) -> Iterator[Layer]:
    return (layer._replace(name=f"{tag} {layer.name}") for layer in layers)


def _layers(result: Result, notes: list[Note], *, with_points: bool = True) -> Iterator[Layer]:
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
        if result.series:
            records = [{**zone.place, **zone.totals} for zone in result.series.units]
            fields = {name: [own[name] for own in records] for name in records[0]}
            yield Layer("zones series", *outlines, fields)
    if result.kind == "estimate" and with_points:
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
    overall = [{**unit.place, **by_name(unit, per_class=False)} for unit in units]
    names = distinct(name for own in overall for name in own)
    fields = {name: to_builtin([own.get(name) for own in overall]) for name in names}
    by_class = [{own.name: own for own in numbers(unit, per_class=True)} for unit in units]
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


def vector_library(path: StrPath) -> ModuleType:
    """pyogrio, provided that it would write this very file."""
    pyogrio = require("pyogrio", extra="vector", purpose=f"Writing {path}")
    pyogrio_name(Path(path).resolve())
    return pyogrio


def check_layer_file(path: StrPath, sources: Iterable[str]) -> None:
    """A GeoPackage may hold any number of other layers, so only an earlier result is replaced."""
    check_output(path, "layer", sources)
    pyogrio = vector_library(path)
    if not (file := Path(path).resolve()).exists():
        return
    try:
        layers = [pyogrio.read_info(file, name) for name, _ in pyogrio.list_layers(file)]
    except RuntimeError:
        layers = []
    if not layers or any(layer["layer_metadata"] != _MAKER for layer in layers):
        raise FileError(
            f"{path} exists and has layers that segeval did not write, so it is not overwritten. "
            "Choose another name."
        )


def write_layers(layers: Iterable[Layer], path: StrPath, sources: Iterable[str]) -> None:
    check_layer_file(path, sources := list(sources))
    with write_output(path, "layer", sources) as draft:
        for layer in layers:
            write_layer(draft, layer, layer_metadata=_MAKER)


def write_layer(path: Path, layer: Layer, **options: Any) -> None:
    pyogrio, geos = vector_library(path), shapely()
    columns = list(map(_field, layer.fields.values()))
    kinds = {shape.geom_type for shape in layer.shapes if shape is not None}
    is_package = path.suffix.lower() == ".gpkg"
    try:
        with ignoring(UserWarning), ignoring(RuntimeWarning):  # as that there is no CRS
            pyogrio.raw.write(
                str(path),
                geos.to_wkb(layer.shapes),
                [column.data for column in columns],
                list(layer.fields),
                field_mask=[np.ma.getmaskarray(column) for column in columns],
                layer=printable(layer.name),
                driver=_DRIVERS[path.suffix.lower()],
                geometry_type=min(kinds, default="Unknown"),  # MultiPolygon before Polygon
                promote_to_multi=len(kinds) > 1,
                crs=layer.crs,
                # Programs built on an older GDAL warn of any later version.
                dataset_options={"VERSION": "1.2"} if is_package else None,
                **options,
            )
            written = pyogrio.read_info(path, printable(layer.name))
    except RuntimeError as error:
        raise OSError(f"GDAL says: {error}") from None
    is_whole = written["features"] == len(layer.shapes)
    if is_package:
        # GDAL adds the index and the metadata as the file closes, and does not raise if that fails.
        is_whole &= written["capabilities"]["fast_spatial_filter"]
        is_whole &= written["layer_metadata"] == options.get("layer_metadata")
    if not is_whole:
        raise OSError("only a part of it was written, so the disk may be full")


def _field(values: Any) -> np.ma.MaskedArray[Any, Any]:
    """Numbers if all the values are, and otherwise text."""
    cells = np.array(values, object)
    is_null = np.array([cell is None for cell in cells], bool)
    known = np.array(cells[~is_null].tolist())
    if not len(known) or known.dtype.kind not in "bif":
        known = np.array([printable(cell) for cell in cells[~is_null]], object)
    filled = np.zeros(len(cells), known.dtype)
    filled[~is_null] = known
    return np.ma.masked_array(filled, is_null)
