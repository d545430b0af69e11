"""Features of a GeoPackage, Shapefile, GeoJSON or KML file, which may be zipped."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray

from segeval.errors import InputError, ignoring, require
from segeval.formats.archives import list_members, member_path
from segeval.formats.gdal.access import cannot_read, open_bytes, pyogrio_name, reading
from segeval.formats.gdal.library import vsi_name
from segeval.formats.tables.sheets import plain
from segeval.geo.crs import parse_crs
from segeval.geo.shapes import shapely
from segeval.notes import Note
from segeval.paths import is_remote, shown, split_member, without_query
from segeval.text import distinct, listing

_IN_ARCHIVES = (".shp", ".gpkg", ".geojson", ".fgb", ".kml")
_OTHER_JSON = "it is not GeoJSON, COCO, LabelMe or STAC. Export it in one of those formats."
_NOT_AS_NAMED = "it is not a vector file of the format that its name says, so it may be damaged."
# It marks the outlines of drawn points' pixels, which are no data of their own.
AID_TO_LABELLING = {"MADE_BY": "segeval sample, as an aid to labelling"}


@dataclass(frozen=True)
class Features:
    """Geometries and their fields.

    Attributes:
        may_be_pixels: Whether the CRS is only GeoJSON's default, which tools for labelling
            pictures do not mean.
        key: The field that is the file's primary key, if GDAL keeps it apart from the others.
    """

    name: str
    geometries: NDArray[Any]
    crs: str | None
    fields: dict[str, NDArray[Any]]
    may_be_pixels: bool = False
    notes: tuple[Note, ...] = ()
    key: str = ""

    def field(self, name: str | None, option: str) -> list[Any]:
        """A field's values, None where they are null. Its name may be in any case.

        Of an object, as QuPath writes a class, it is the `name`, or the member after a dot.
        """
        column, path = self._find(name), list[str]()
        if name and column is None and "." in name:
            outer, *path = name.split(".")
            column = self._find(outer)
        if column is None:
            lack = f"has no field '{name}'" if name else "holds features"
            raise InputError(
                f"{self.name} {lack}. Choose with {option} among: "
                f"{listing(self.fields, 20) or 'no fields'}."
            )
        stored = list(map(_as_object, column.tolist()))
        values = [member_of(value, path) for value in stored]
        has_objects = any(isinstance(value, dict) for value in values)
        if has_objects or (path and all(value is None for value in values)):
            members = distinct(member for value in stored for member in _members(value))
            choices = [f"{str(name).partition('.')[0]}{member}" for member in members]
            raise InputError(
                f"The field '{name}' of {self.name} gives no single value for each feature. "
                f"Choose with {option} among: {listing(choices, 20)}."
            )
        if any(isinstance(value, list) or getattr(value, "ndim", 0) for value in values):
            raise InputError(
                f"The field '{name}' of {self.name} holds lists. Choose a field that has one value "
                f"for each feature, with {option}."
            )
        return [None if _is_null(value) else value for value in values]

    def has_field(self, name: str) -> bool:
        return self._find(name) is not None or self._find(name.partition(".")[0]) is not None

    def _find(self, name: str | None) -> NDArray[Any] | None:
        if name in self.fields:
            return self.fields[name]
        near = [field for field in self.fields if name and plain(field) == plain(name)]
        return self.fields[near[0]] if len(near) == 1 else None


def _as_object(value: Any) -> Any:
    """GDAL gives a nested object as its JSON."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            return json.loads(value)
    return value


def member_of(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict) and isinstance(value.get("names"), list):
        # This is how QuPath shows a class such as Tumor: Positive.
        return ": ".join(map(str, value["names"]))
    return value.get("name", value or None) if isinstance(value, dict) else value


def _members(value: Any) -> list[str]:
    """What follows a field's name to reach each value inside it, such as '.color'."""
    if not isinstance(value, dict):
        return [] if value is None else [""]
    return [f".{key}{rest}" for key, inner in value.items() for rest in _members(inner)]


def describe(source: str) -> Features | None:
    """Read all features of a file's only layer, or of the one named as in `zones.gpkg:layer`."""
    file, layer = split_member(source)
    suffix = os.path.splitext(without_query(file))[1].lower()
    if suffix == ".gpkg" and layer is None and os.path.isfile(file):
        with suppress(rasterio.RasterioIOError), rasterio.open(file):
            return None  # this GeoPackage holds a raster
    if not (is_remote(file) or file.startswith("/vsi") or os.path.exists(file)):
        raise cannot_read(file, "there is no such file")
    if suffix in (".zip", ".kmz"):
        if (member := _vector_member(file, layer if suffix == ".zip" else None)) is None:
            return None
        file, layer = member_path(file, member), layer if suffix == ".kmz" else None
    pyogrio = require("pyogrio", extra="vector", purpose=f"Reading {source}")
    file = pyogrio_name(file)
    try:
        with ignoring(RuntimeWarning), ignoring(UserWarning):  # they would quote a URL's secrets
            layers = (
                [layer] if layer else [name for name, kind in pyogrio.list_layers(file) if kind]
            )
            if len(layers) > 1 and suffix == ".gpkg":
                metadata = (pyogrio.read_info(file, own)["layer_metadata"] for own in layers)
                layers = [
                    own for own, m in zip(layers, metadata, strict=True) if m != AID_TO_LABELLING
                ] or layers
            if len(layers) > 1 and not file.lower().endswith(".kml"):
                raise InputError(
                    f"{source} has the layers {listing(layers)}. "
                    f"Name one, as in {source}:{layers[0]}"
                )
            parts = {name: _read_layer(pyogrio, file, name) for name in layers or [None]}
    except (RuntimeError, UnicodeError, shapely().errors.ShapelyError) as error:
        is_unknown = "not recognized as" in str(error) and not is_remote(file)
        cause = _OTHER_JSON if suffix == ".json" else _NOT_AS_NAMED
        raise cannot_read(source, cause if is_unknown else error) from None
    if not (parts := {name: part for name, part in parts.items() if len(part.geometries)}):
        return Features(shown(source), np.empty(0, object), None, {})
    if file.lower().endswith(".shp") and _is_cut_short(file):
        raise cannot_read(source, "it is truncated")
    return replace(_joined(parts, shown(source)), name=shown(source))


def holds_features(archive: str) -> bool:
    return any(member.lower().endswith(_IN_ARCHIVES) for member in list_members(archive))


def _vector_member(archive: str, wanted: str | None) -> str | None:
    """The vector file in an archive, or None if it has none."""
    members = [m for m in list_members(archive) if m.lower().endswith(_IN_ARCHIVES)]
    named = [m for m in members if wanted in (None, m, PurePath(m).name, PurePath(m).stem)]
    if members and len(named) != 1:
        raise InputError(
            f"{archive} holds {listing(members)}. Name one, as in {archive}:{members[0]}"
        )
    return next(iter(named), None)


def _read_layer(pyogrio: ModuleType, file: str, layer: str | None) -> Features:
    meta, ids, wkb, values = pyogrio.raw.read(file, layer=layer, force_2d=True, return_fids=True)
    info = pyogrio.read_info(file, layer=layer)
    if len(ids) < info["features"] and _has_lost_features(file, info["features"]):
        found = f"only {len(ids):,} of its {info['features']:,} features are there"
        raise cannot_read(shown(file), f"it is truncated or damaged, as {found}")
    fields = dict(zip(meta["fields"], values, strict=True))
    for name, stated in zip(meta["fields"], meta["dtypes"], strict=True):
        if stated == "int64" and (np.abs(fields[name]) >= 2**53).any():
            fields[name] = _exact_integers(pyogrio, file, layer, name, ids)
    key = "" if plain(info["fid_column"]) in map(plain, fields) else info["fid_column"]
    if key:
        fields[key] = ids
    geometries = shapely().from_wkb(wkb) if wkb is not None else np.empty(0, object)
    crs = parse_crs(meta["crs"]) if meta["crs"] and "Undefined" not in meta["crs"] else None
    may_be_pixels = False
    if len(geometries) and file.lower().endswith("json") and meta["crs"] == "EPSG:4326":
        # Degrees would put a whole scene inside a pixel or two of a picture.
        west, south, east, north = shapely().total_bounds(geometries)
        may_be_pixels = bool(min(east - west, north - south) >= 2 and min(west, south) > -2)
    return Features(file, geometries, crs, fields, may_be_pixels, key=key)


def _joined(parts: Mapping[Any, Features], name: str) -> Features:
    """The folders of a KML file as one layer. Their names, which may be classes, become a field."""
    first, *others = parts.values()
    if not others:
        return first
    sizes = [len(part.geometries) for part in parts.values()]
    fields = {"folder": np.repeat(np.array(list(parts), object), sizes)}
    for field in distinct(field for part in parts.values() for field in part.fields):
        columns = (p.fields.get(field, np.full(len(p.geometries), None)) for p in parts.values())
        fields[field] = np.concatenate([column.astype(object) for column in columns])
    text = f"its folders {listing(parts)} are read together."
    note = Note(
        "folders", text, f"To read only one, name it as in {name}:{next(iter(parts))}", scope=name
    )
    geometries = np.concatenate([part.geometries for part in parts.values()])
    return replace(first, geometries=geometries, fields=fields, notes=(note,))


def pixel_coordinates_note(name: str) -> Note:
    text = (
        "is taken to hold columns and rows, and not degrees, because the raster has no "
        "georeferencing."
    )
    return Note("pixel coordinates", text, files=(name,))


def _is_null(value: Any) -> bool:
    try:
        return bool(value is None or value != value or value == "")
    except TypeError:  # pandas' NA is neither equal nor unequal
        return True


def _exact_integers(
    pyogrio: ModuleType, file: str, layer: str | None, name: str, ids: NDArray[Any]
) -> NDArray[Any]:
    """A field of integers with nulls arrives as floats, so read it again without the nulls."""
    filled = '"{}" IS NOT NULL'.format(name.replace('"', '""'))
    _, found, _, (values,) = pyogrio.raw.read(
        file, layer=layer, columns=[name], where=filled, read_geometry=False, return_fids=True
    )
    return np.array([*map(dict(zip(found, values.tolist(), strict=True)).get, ids)], object)


def _has_lost_features(file: str, stated: int) -> bool:
    """Whether fewer features mean damage. Deleted records count too, and other totals go stale."""
    for suffix in (".dbf", ".DBF") if file.lower().endswith(".shp") else ():
        with suppress(OSError), open_bytes(file[:-4] + suffix) as table:
            return int.from_bytes(table.read(8)[4:], "little") < stated
    return without_query(file).lower().endswith(".fgb")


def _is_cut_short(shapefile: str) -> bool:
    """GDAL reads lost shapes as null ones. The header has the true length, in 16-bit words."""
    with reading(shapefile), open_bytes(vsi_name(shapefile)) as file:
        return 2 * int.from_bytes(file.read(28)[24:], "big") > file.seek(0, os.SEEK_END)
