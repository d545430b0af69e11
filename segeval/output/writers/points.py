"""Drawn points as a file to label: for QGIS, for Google Earth, or for a sheet."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.arrays import Floats
from segeval.errors import FileError, InputError
from segeval.formats.features import AID_TO_LABELLING
from segeval.formats.tables.design import DESIGN_COLUMN
from segeval.formats.tables.sheets import plain
from segeval.geo.crs import is_on_earth
from segeval.geo.grid import Grid
from segeval.geo.shapes import shapely
from segeval.output.files import check_output, write_output
from segeval.output.tables import DataTable
from segeval.output.writers.sheets import write_csv
from segeval.output.writers.vectors import Layer, vector_library, write_layer
from segeval.paths import StrPath
from segeval.text import printable

if TYPE_CHECKING:
    import xarray as xr

_IN_DEGREES = (".geojson", ".kml")  # these formats know no other CRS
_PLACES = 9  # of a degree, which is a tenth of a millimetre
_CONFIDENCES = {"high": "high", "medium": "medium", "low": "low"}
_TAKEN = "id x y lon lat zone stratum weight design confidence remarks fid geom name"


def check_label_columns(names: Sequence[str]) -> None:
    taken = _TAKEN.split()
    for name in names:
        if plain(name) in taken:
            raise InputError(f"The file of points has a column like '{name}' already. Rename it.")
        taken.append(plain(name))


def check_points_file(path: StrPath, grid: Grid, sources: Sequence[str]) -> None:
    _check_new(path)
    check_output(path, "points", sources)
    suffix = Path(path).suffix.lower()
    if suffix in _IN_DEGREES and not (grid.crs and grid.transform and is_on_earth(grid.crs)):
        raise InputError(f"The map has no place on Earth, so {path} cannot hold it. Write a .csv.")
    if suffix != ".csv":
        vector_library(path)


def _check_new(path: StrPath) -> None:
    if os.path.lexists(path):
        raise FileError(
            f"{path} exists. A file of points may hold labels, so it is never overwritten. "
            "Choose another name."
        )


def write_points(
    sample: xr.Dataset,
    path: StrPath,
    sources: Sequence[str],
    classes: Mapping[str, str],
    corners: Floats,
) -> None:
    """A GeoPackage also offers these `classes` by what is stored for each, and outlines pixels."""
    suffix, labels = Path(path).suffix.lower(), sample.attrs["label_columns"]
    columns: dict[str, Any] = {name: sample[name].values for name in ("id", "x", "y")}
    columns |= {name: sample[name].values.round(_PLACES) for name in ("lon", "lat")}
    for name in filter(sample.__contains__, ("point_zone", "point_stratum", "weight")):
        columns[name.removeprefix("point_")] = sample[name].values
    for label in (*labels, *(("confidence", "remarks") if suffix == ".gpkg" else ())):
        columns[label] = np.full(sample.sizes["id"], None)
    columns[DESIGN_COLUMN] = sample[DESIGN_COLUMN].values
    if suffix == ".kml":
        columns["Name"] = columns["id"].astype(str)  # what Google Earth shows beside a pin
    with write_output(path, "points", sources) as draft:
        if suffix == ".csv":
            write_csv(draft, DataTable.of_columns("points", columns))
        else:
            axes, crs = ("x", "y"), sample.attrs["crs"] or None
            axes, crs = (("lon", "lat"), "EPSG:4326") if suffix in _IN_DEGREES else (axes, crs)
            points = shapely().points(*(columns[axis] for axis in axes))
            write_layer(draft, Layer("points", points, crs, columns))
            if suffix == ".gpkg":
                pixels = Layer("pixels", shapely().polygons(corners), crs, {"id": columns["id"]})
                write_layer(draft, pixels, layer_metadata=AID_TO_LABELLING)
                _prepare_for_labelling(draft, labels, classes)
        _check_new(path)


def _prepare_for_labelling(path: Path, labels: Sequence[str], classes: Mapping[str, str]) -> None:
    """Add field domains, which QGIS shows as drop-downs, and a style. pyogrio writes neither."""
    script = files(__package__).joinpath("assets", "labelling.sql").read_text("utf-8")
    domains = {"classes": classes, "confidence": _CONFIDENCES}
    columns = {**dict.fromkeys(labels, "classes"), "confidence": "confidence"}
    choices = [
        (domain, printable(value), printable(text))
        for domain, own in domains.items()
        for value, text in own.items()
    ]
    try:
        with closing(sqlite3.connect(path)) as package, package:
            package.executescript(script)
            package.executemany(
                "INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name) "
                "VALUES ('points', ?, ?)",
                columns.items(),
            )
            package.executemany(
                "INSERT INTO gpkg_data_column_constraints "
                "(constraint_name, constraint_type, value, description) VALUES (?, 'enum', ?, ?)",
                choices,
            )
    except sqlite3.Error as error:
        raise OSError(str(error)) from None
