"""Drawn points, as a file for a GIS, Google Earth or a spreadsheet."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from segeval.errors import FileError, InputError
from segeval.formats.tables.design import DESIGN_COLUMN
from segeval.geo.crs import is_on_earth
from segeval.geo.grid import Grid
from segeval.geo.shapes import shapely
from segeval.output.files import check_output, write_output
from segeval.output.tables import DataTable
from segeval.output.writers.sheets import write_csv
from segeval.output.writers.vectors import Layer, vector_library, write_layer
from segeval.paths import StrPath

if TYPE_CHECKING:
    import xarray as xr

_IN_DEGREES = (".geojson", ".kml")  # these formats know no other CRS
_PLACES = 9  # of a degree, which is a tenth of a millimetre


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


def write_points(sample: xr.Dataset, path: StrPath, sources: Sequence[str]) -> None:
    columns: dict[str, Any] = {name: sample[name].values for name in ("id", "x", "y")}
    columns |= {name: sample[name].values.round(_PLACES) for name in ("lon", "lat")}
    if "weight" in sample:
        columns |= {"stratum": sample["point_stratum"].values, "weight": sample["weight"].values}
    for label in sample.attrs["label_columns"]:
        columns[label] = np.full(sample.sizes["id"], None)
    columns[DESIGN_COLUMN] = sample[DESIGN_COLUMN].values
    suffix = Path(path).suffix.lower()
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
        _check_new(path)
