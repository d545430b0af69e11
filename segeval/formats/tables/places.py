"""Which columns of a table say where its points lie."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segeval.errors import InputError
from segeval.formats.tables.sheets import plain
from segeval.geo.shapes import shapely
from segeval.text import listing

_X = ("x", "easting", "longitude", "lon", "long", "lng", "point_x", "xcoord")
_Y = ("y", "northing", "latitude", "lat", "point_y", "ycoord")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_X_WORDS, _Y_WORDS = (*_X, "east", "longitud", "rechtswert"), (*_Y, "north", "latitud", "hochwert")
_GEOMETRY = re.compile(
    r'(?i)(srid=\d+;)?(multi)?(point|polygon|linestring)\s*(z|m|zm)?\s*\(|\{.*"coordinates"'
)


def usual_axes(headings: Sequence[str]) -> tuple[str, str] | None:
    """The columns x and y, or lon and lat, or the like."""
    by_plain = {plain(heading): heading for heading in reversed(headings)}
    x, y = ([by_plain[plain(n)] for n in names if plain(n) in by_plain] for names in (_X, _Y))
    return (x[0], y[0]) if x and y else None


def likely_axes(headings: Sequence[str], table: str) -> tuple[str, str]:
    """The one pair of columns with an axis among their words, as in location_x and location_y."""
    x, y = (
        [h for h in headings if {word.lower() for word in _WORD.findall(h)}.intersection(words)]
        for words in (_X_WORDS, _Y_WORDS)
    )
    if len(x) == len(y) == 1 and x != y:
        return x[0], y[0]
    lack = "several pairs of columns that may be" if x and y else "no columns 'x' and 'y' for"
    raise InputError(
        f"{table} has {lack} the points' coordinates. Choose with --x-field and --y-field "
        f"among: {listing(x + y if x and y else headings, 20)}."
    )


def geometry_columns(first_row: Mapping[str, object]) -> list[str]:
    """The columns that hold WKT or GeoJSON."""
    return [name for name, cell in first_row.items() if _GEOMETRY.match(str(cell))]


def parse_geometries(cells: Sequence[object], table: str) -> NDArray[Any]:
    geos, texts = shapely(), [re.sub(r"(?i)^srid=\d+;", "", str(cell)) for cell in cells]
    parse = geos.from_geojson if texts[0].startswith("{") else geos.from_wkt
    geometries = parse(texts, on_invalid="ignore")
    if len(faulty := np.flatnonzero(geos.is_missing(geometries))):
        raise InputError(
            f"Point number {faulty[0] + 1} in {table} has no valid place: '{texts[faulty[0]]:.60}'."
        )
    return np.asarray(geometries)
