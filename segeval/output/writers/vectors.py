"""Shapes with fields, as the layers of a vector file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from segeval.arrays import Column
from segeval.errors import FileError, ignoring, require
from segeval.formats.gdal.access import pyogrio_name
from segeval.geo.shapes import shapely
from segeval.output.files import check_output, write_output
from segeval.paths import StrPath
from segeval.text import printable

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".kml": "LIBKML"}
_MAKER = {"MADE_BY": "segeval --layer"}


class Layer(NamedTuple):
    """A field's None and NaN are written as null."""

    name: str
    shapes: Column
    crs: str | None
    fields: Mapping[str, Any]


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
            f"{path} holds more than an earlier --layer, and is not overwritten. "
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


def _field(values: Any) -> "np.ma.MaskedArray[Any, Any]":
    """Numbers if all the values are, and otherwise text."""
    cells = np.array(values, object)
    is_null = np.array([cell is None for cell in cells], bool)
    known = np.array(cells[~is_null].tolist())
    if not len(known) or known.dtype.kind not in "bif":
        known = np.array([printable(cell) for cell in cells[~is_null]], object)
    filled = np.zeros(len(cells), known.dtype)
    filled[~is_null] = known
    return np.ma.masked_array(filled, is_null)
