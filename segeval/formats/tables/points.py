"""Reference points and their places, from a table or a vector file."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segeval.arrays import Column, Floats
from segeval.errors import InputError
from segeval.formats import open_features
from segeval.formats.features import Features
from segeval.formats.legends.codes import as_number
from segeval.formats.tables.design import (
    DESIGN_COLUMN,
    WEIGHT,
    DesignColumn,
    DrawnPoint,
    decode_column,
    design_headings,
)
from segeval.formats.tables.records import Records, no_header, records_under
from segeval.formats.tables.sheets import Sheet, plain, read_table
from segeval.geo.crs import parse_crs
from segeval.geo.shapes import shapely
from segeval.notes import Note
from segeval.paths import is_path
from segeval.text import distinct, listing

_ID_HEADINGS = ("id", "point_id", "sample_id", "plot_id", "fid", "objectid", "name")
_DRAWN_HEADINGS = {"id", "x", "y", "lon", "lat", "reference"}

_X = ("x", "easting", "longitude", "lon", "long", "lng", "point_x", "xcoord")
_Y = ("y", "northing", "latitude", "lat", "point_y", "ycoord")
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_X_WORDS, _Y_WORDS = (*_X, "east", "longitud", "rechtswert"), (*_Y, "north", "latitud", "hochwert")
_GEOMETRY = re.compile(
    r'(?i)(srid=\d+;)?(multi)?(point|polygon|linestring)\s*(z|m|zm)?\s*\(|\{.*"coordinates"'
)


@dataclass(frozen=True)
class Samples:
    """The wanted fields of each point, None where they are empty, and where the points lie.

    Attributes:
        ids: What each point is called, and `id_word` what kind of name that is.
        lines: The line of each, if they are from a table.
        drawn: How each point was drawn, if `segeval.sample` drew them.
        polygons: Their shapes, if they are plots. `x` and `y` are then a place in each.
        other_places: The x and y that drawn points have beside the lon and lat that place them.
        design_columns: Columns that seem to say how they were drawn, by the option for each.
        places: For each row, the first row that has the same place, as far as that is known.
        repeated: The rows that do not count, since another stands for their place.
    """

    name: str
    fields: dict[str, list[Any]]
    ids: list[Any]
    id_word: str
    lines: Sequence[int] = ()
    x: Floats = field(default_factory=lambda: np.empty(0))
    y: Floats = field(default_factory=lambda: np.empty(0))
    crs: str | None = None
    may_be_pixels: bool = False
    drawn: list[DrawnPoint] | None = None
    polygons: Column | None = None
    other_places: Floats | None = None
    design_columns: dict[str, DesignColumn] = field(default_factory=dict)
    places: Column = field(default_factory=lambda: np.empty(0, int))
    repeated: frozenset[int] = frozenset()
    notes: tuple[Note, ...] = ()

    def named(self, points: Iterable[int]) -> str:
        """'id 4, 17 in points.csv'. Where a table has no ids, it gives the lines too."""
        rows = list(points)
        named = (
            f"{self.id_word} {listing(distinct(self.ids[at] for at in rows), 20)} in {self.name}"
        )
        if self.id_word == "id" or not self.lines:
            return named
        return f"{named}, on line {listing(distinct(self.lines[at] for at in rows), 20)}"

    def row_name(self, row: int) -> str:
        """'line 5' in a table, and otherwise 'point id 4'."""
        return f"line {self.lines[row]}" if self.lines else f"point {self.id_word} {self.ids[row]}"

    def spread(self, owners: Column, x: Floats, y: Floats) -> "Samples":
        """These points, each with all that is known of the sample that owns it."""

        def taken(values: Sequence[Any]) -> list[Any]:
            return [values[owner] for owner in owners.tolist()]

        fields = {option: taken(values) for option, values in self.fields.items()}
        drawn = taken(self.drawn) if self.drawn else None
        design_columns = {
            option: own._replace(cells=taken(own.cells) if own.cells else [])
            for option, own in self.design_columns.items()
        }
        if self.polygons is None:
            places = _first_rows(zip(x.tolist(), y.tolist(), strict=True))
        else:  # only copies of a plot repeat its pixels, and plots that merely overlap do not
            starts = np.searchsorted(owners, np.arange(len(self.ids)))
            places = np.arange(len(owners)) + (starts[self.places] - starts)[owners]
        return replace(
            self,
            fields=fields,
            ids=taken(self.ids),
            lines=self.lines and taken(self.lines),
            x=x,
            y=y,
            drawn=drawn,
            design_columns=design_columns,
            places=places,
        )


class Wanted(NamedTuple):
    """What to read of the samples.

    Attributes:
        fields: Their names, by the option that gives each, and a word more if it gives several.
        located: Whether the points' places are needed.
        axes: The columns of x and y, if the user named them.
    """

    fields: Mapping[str, str]
    located: bool
    axes: tuple[str, str] | None = None


def read_samples(source: Any, wanted: Wanted, crs: str | None) -> Samples:
    wkt, notes = None if crs is None else parse_crs(crs), list[Note]()
    if features := open_features(source):
        samples, notes = _from_columns(features, wanted, wkt), list(features.notes)
    elif is_path(source):
        samples = read_table(source, partial(_from_sheet, wanted=wanted, crs=wkt), notes)
    else:
        samples = _from_columns(_from_memory(source), wanted, wkt)
    return replace(samples, notes=(*notes, *samples.notes))


def _from_memory(source: Any) -> Features:
    if not hasattr(source, "keys"):
        raise InputError("samples must be a file, a DataFrame, a dict of columns, or Counts.")
    if {DESIGN_COLUMN, "stratum_samples"} <= set(getattr(source, "data_vars", ())):
        own = {name: array for name, array in source.variables.items() if array.dims == ("id",)}
        source = {name: array.values for name, array in own.items()}  # from `segeval.sample`
    columns = {str(name): np.asarray(source[name], object) for name in source.keys()}  # noqa: SIM118
    if len({column.shape for column in columns.values()}) != 1:
        raise InputError(
            "The columns of the samples differ in length. Give each column one value for each "
            "point."
        )
    has_shapes = any(hasattr(cell, "geom_type") for cell in columns.get("geometry", ()))
    if not has_shapes:
        return Features("the samples", np.empty(0), None, columns)
    shapes, crs = columns.pop("geometry"), getattr(source, "crs", None)
    return Features("the samples", shapes, parse_crs(crs) if crs else None, columns)


def _from_sheet(sheet: Sheet, wanted: Wanted, crs: str | None) -> Samples:
    names = [*wanted.fields.values(), *(wanted.axes or ())]
    if (records := records_under(sheet, *([name] for name in names))) is None:
        raise no_header(sheet, *names)
    if len(records) > 1 and plain(records.lines[-1].cell(0)) in ("total", "sum", "grandtotal"):
        sheet.note(
            "total", f"line {records.lines[-1].number} is a total, so it is not read as a point."
        )
        records = replace(records, lines=records.lines[:-1])

    for name in names:
        records.headed(name)  # which raises if two columns have that heading
    columns = {
        name: np.array(records.cells(col), object) for col, name in enumerate(records.headings)
    }
    return _from_columns(Features(sheet.name, np.empty(0), None, columns), wanted, crs, records)


def _numbers(
    table: Features, records: Records | None, samples: Samples, columns: Mapping[str, str]
) -> Floats:
    """These columns, by the option that names each. Typed ones share a decimal mark."""
    if records is not None:
        typed = records.numbers(*(records.headed(heading) or 0 for heading in columns.values()))
        return np.array(typed, float)
    numbers = np.empty((len(columns), len(samples.ids)))
    for col, (option, heading) in enumerate(columns.items()):
        for row, cell in enumerate(table.field(heading, option)):
            try:
                numbers[col, row] = cell
            except (TypeError, ValueError):
                raise InputError(
                    f"{table.name}, {samples.row_name(row)}: the values of '{heading}' must be "
                    f"numbers, and '{cell}' is not. Correct it, or choose another with {option}."
                ) from None
    return numbers


def _from_columns(
    table: Features, wanted: Wanted, crs: str | None, records: Records | None = None
) -> Samples:
    """The points of a table, placed by the named columns, its geometries, or its likely columns."""
    samples = _unplaced(table, wanted, records)
    if not wanted.located:
        return replace(samples, places=_first_rows(_stated_places(table, wanted) or samples.ids))
    if len(table.geometries) and not wanted.axes:
        return _from_geometries(samples, table, crs)
    notes, headings = [], list(table.fields)
    if not (crs or wanted.axes) and _has_drawn_degrees(table, samples):
        wanted, crs = wanted._replace(axes=("lon", "lat")), parse_crs("EPSG:4326")
        with suppress(InputError):  # x and y serve only as a check
            stated = {"--x-field": "x", "--y-field": "y"}
            typed = records if {"x", "y"} <= set(headings) else None
            samples = replace(samples, other_places=_numbers(table, typed, samples, stated))
    if not (axes := wanted.axes or _usual_axes(headings)):
        shaped = _geometry_columns(
            {name: next(iter(cells), "") for name, cells in table.fields.items()}
        )
        if len(shaped) == 1:
            geometries = _parse_geometries(table.fields[shaped[0]].tolist(), samples)
            return _from_geometries(samples, replace(table, geometries=geometries), crs)
        axes = _likely_axes(headings, table.name)
        text = f"'{axes[0]}' is taken as x, and '{axes[1]}' as y."
        notes.append(
            Note(
                "axes",
                text,
                "If that is wrong, name the columns with --x-field and --y-field.",
                scope=table.name,
            )
        )
    x, y = _numbers(table, records, samples, {"--x-field": axes[0], "--y-field": axes[1]})
    places = _first_rows(zip(x.tolist(), y.tolist(), strict=True))
    return replace(samples, x=x, y=y, crs=crs, places=places, notes=tuple(notes))


def _first_rows(places: Iterable[Hashable]) -> Column:
    """A row with no place repeats none."""
    first: dict[Hashable, int] = {}
    return np.array(
        [row if place is None else first.setdefault(place, row) for row, place in enumerate(places)]
    )


def _stated_places(table: Features, wanted: Wanted) -> list[Hashable]:
    """Places as they are written, which is enough to tell whether two rows share one."""
    if len(table.geometries):
        return list(shapely().to_wkb(table.geometries))
    spare = [heading for heading in table.fields if heading not in wanted.fields.values()]
    if not (axes := wanted.axes or _usual_axes(spare)):
        return []
    pairs = zip(*map(table.field, axes, ("--x-field", "--y-field")), strict=True)
    return [None if None in pair else pair for pair in pairs]


def _unplaced(table: Features, wanted: Wanted, records: Records | None) -> Samples:
    fields = {key: table.field(name, key.split()[0]) for key, name in wanted.fields.items()}
    size, headings = len(next(iter(fields.values()))), {plain(h): h for h in table.fields}

    def column(name: str) -> list[Any]:
        return table.field(headings[plain(name)], "") if plain(name) in headings else []

    # A key such as fid is the file's own numbering, and would displace the user's names.
    named = [column(name) for name in _ID_HEADINGS if name == "id" or name != plain(table.key)]
    unique = [cells for cells in named if cells and len(set(cells) - {None}) == size]
    # Numbers come first, as GDAL gives a KML file's points ids of its own, such as 'points.1'.
    cells = min(unique, key=lambda cells: as_number(cells[0]) is None, default=[])
    ids = [cell if as_number(cell) is None else as_number(cell) for cell in cells]
    ids, id_word = (ids, "id") if ids else ([*range(1, size + 1)], "number")
    lines = [line.number for line in records.lines] if records else ()
    samples = Samples(table.name, fields, ids, id_word, lines)

    def weights(heading: str) -> list[float]:
        (found,) = _numbers(table, records, samples, {WEIGHT: heading})
        if len(faulty := np.flatnonzero(~(np.isfinite(found) & (found > 0)))):
            raise InputError(
                f"A weight must be above 0, and is not for point {samples.named(faulty)}. "
                "Correct the weight, or remove the point."
            )
        return list(found)

    if WEIGHT in fields:
        fields[WEIGHT] = weights(wanted.fields[WEIGHT])
    drawn = decode_column(column(DESIGN_COLUMN), samples.ids, table.name)
    return replace(samples, drawn=drawn, design_columns=_design_columns(table, wanted, weights))


def _design_columns(
    table: Features, wanted: Wanted, weights: Callable[[str], list[float]]
) -> dict[str, DesignColumn]:
    """The first for each option that was not given. A column of one value tells nothing."""
    found: dict[str, DesignColumn] = {}
    for option, heading in design_headings(table.fields):
        column = DesignColumn(heading, table.field(heading, option))
        if option in (*wanted.fields, *found) or len(set(column.cells) - {None}) < 2:
            continue
        found[option] = column
        if option == WEIGHT:
            power = -1 if column.holds_probabilities else 1
            try:
                found[option] = column._replace(cells=[own**power for own in weights(heading)])
            except InputError:  # it is no fault in a column that may never be used
                found[option] = column._replace(cells=[])
    return found


def _has_drawn_degrees(table: Features, samples: Samples) -> bool:
    """Whether `segeval.sample` wrote its columns lon and lat, which are in WGS 84."""
    headings = set(map(plain, table.fields))
    is_drawn = headings >= ({"lon", "lat"} if samples.drawn else _DRAWN_HEADINGS)
    return is_drawn and any(cell is not None for cell in table.field("lon", "--x-field"))


def _from_geometries(samples: Samples, features: Features, crs: str | None) -> Samples:
    """Each point of a multipoint is a sample, and each polygon is a plot."""
    geos, shapes = shapely(), features.geometries
    if len(empty := np.flatnonzero(geos.is_missing(shapes) | geos.is_empty(shapes))):
        raise InputError(
            f"There are features with no geometry: {samples.named(empty)}. Give each a place, or "
            "remove it."
        )
    samples = replace(
        samples, crs=crs or features.crs, may_be_pixels=features.may_be_pixels and not crs
    )
    if (dimensions := set(geos.get_dimensions(shapes))) not in ({0}, {2}):
        raise InputError(
            f"{features.name} must hold either points or polygons, and nothing else. Save one kind "
            "alone, and give that file."
        )
    if dimensions == {2}:
        shapes = geos.make_valid(shapes)
        x, y = geos.get_coordinates(geos.point_on_surface(shapes)).T
        return replace(samples, x=x, y=y, polygons=shapes, places=_first_rows(geos.to_wkb(shapes)))
    points, owners = geos.get_coordinates(shapes, return_index=True)
    spread = samples.spread(owners, *points.T)
    return spread if samples.id_word == "id" else replace(spread, ids=[*range(1, len(owners) + 1)])


def _usual_axes(headings: Sequence[str]) -> tuple[str, str] | None:
    """The columns x and y, or lon and lat, or the like."""
    by_plain = {plain(heading): heading for heading in reversed(headings)}
    x, y = ([by_plain[plain(n)] for n in names if plain(n) in by_plain] for names in (_X, _Y))
    return (x[0], y[0]) if x and y else None


def _likely_axes(headings: Sequence[str], table: str) -> tuple[str, str]:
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


def _geometry_columns(first_row: Mapping[str, object]) -> list[str]:
    """The columns that hold WKT or GeoJSON."""
    return [name for name, cell in first_row.items() if _GEOMETRY.match(str(cell))]


def _parse_geometries(cells: Sequence[object], samples: Samples) -> NDArray[Any]:
    geos, texts = shapely(), [re.sub(r"(?i)^srid=\d+;", "", str(cell)) for cell in cells]
    parse = geos.from_geojson if texts[0].startswith("{") else geos.from_wkt
    geometries = parse(texts, on_invalid="ignore")
    if len(faulty := np.flatnonzero(geos.is_missing(geometries))):
        raise InputError(
            f"Point {samples.named(faulty[:1])} has no valid place: '{texts[faulty[0]]:.60}'. "
            "Write it as WKT, as in POINT (10 50), or as GeoJSON."
        )
    return np.asarray(geometries)
