"""Questions about a coordinate reference system, which is kept as WKT."""

import json
import math
import re
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segeval.arrays import Floats
from segeval.errors import InputError

Points = tuple[Floats, Floats]

EARTH_RADIUS = 6_378_137.0


def parse_crs(text: object) -> str:
    """Any spelling of a CRS, as WKT."""
    from rasterio.crs import CRS

    try:
        return str(CRS.from_user_input(text).to_wkt())
    except ValueError as error:
        raise InputError(f"'{text}' is not a CRS. Write it like EPSG:32618.") from error


def reproject(x: ArrayLike, y: ArrayLike, source: str | None, target: str | None) -> Points:
    """Points in another CRS, NaN where they have no place. With either CRS unknown, unchanged."""
    x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
    if source is None or target is None or source == target or not x.size:
        return x, y
    points = _transform(np.stack([x.ravel(), y.ravel()]), *map(_without_heights, (source, target)))
    points[:, ~np.isfinite(points).all(axis=0)] = np.nan
    return points[0].reshape(x.shape), points[1].reshape(x.shape)


def latitude_longitude(x: ArrayLike, y: ArrayLike, crs: str | None) -> Points:
    """Points in degrees of WGS 84. They are NaN if the CRS is unknown, or is not of the Earth."""
    if crs is None or not is_on_earth(crs):
        unknown = np.full(np.broadcast(x, y).shape, np.nan)
        return unknown, unknown
    longitude, latitude = reproject(x, y, crs, _wgs84())
    return latitude, (longitude + 180) % 360 - 180


@cache
def _wgs84() -> str:
    return parse_crs("EPSG:4326")


def describe_position(latitude: float, longitude: float) -> str:
    """Such as '1.58133° N, 7.39733° E', which web maps accept. It is empty for NaN."""
    if math.isnan(latitude + longitude):
        return ""
    north, east = "NS"[int(latitude < 0)], "EW"[int(longitude < 0)]
    return f"{abs(latitude):.5f}° {north}, {abs(longitude):.5f}° {east}"


@lru_cache(maxsize=64)
def _without_heights(wkt: str) -> str:
    """PROJ may drop a datum shift that it cannot apply to the heights too."""
    if not wkt.startswith("COMP"):
        return wkt
    return parse_crs(json.dumps(_projjson(wkt)["components"][0]))


def _projjson(wkt: str) -> dict[str, Any]:
    from rasterio.crs import CRS

    return dict(CRS.from_wkt(wkt).to_dict(projjson=True))


def _transform(points: Floats, source: str, target: str) -> Floats:
    import rasterio.warp
    from rasterio._err import CPLE_BaseError, CPLE_NotSupportedError

    try:
        return np.array(rasterio.warp.transform(source, target, *points.tolist()))
    except CPLE_BaseError as error:
        if points.shape[1] == 1 or isinstance(error, CPLE_NotSupportedError):
            return np.full(points.shape, np.nan)
        # One point beyond the projection's domain fails the whole call.
        halves = np.array_split(points, 2, axis=1)
        return np.hstack([_transform(half, source, target) for half in halves])


def is_on_earth(wkt: str) -> bool:
    radius = re.search(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+)', wkt)
    return radius is not None and abs(float(radius[1]) / EARTH_RADIUS - 1) < 0.01


@lru_cache(maxsize=64)
def _bare(wkt: str) -> dict[str, Any]:
    """A CRS in PROJJSON, without any heights or datum shift that are attached to it."""
    crs = _projjson(_without_heights(wkt))
    return dict(crs.get("source_crs", crs))


@lru_cache(maxsize=64)
def full_turn(wkt: str | None) -> float:
    """One turn of the globe in the units of a geographic CRS: 360 for degrees. Otherwise 0."""
    if wkt is None or (system := _bare(wkt)["coordinate_system"])["subtype"] != "ellipsoidal":
        return 0
    unit = system["axis"][0]["unit"]
    return 360 if unit == "degree" else round(2 * math.pi / unit["conversion_factor"], 6)


def is_geographic(wkt: str | None) -> bool:
    return bool(full_turn(wkt))


@lru_cache(maxsize=64)
def geographic_base(wkt: str) -> str | None:
    """The longitudes and latitudes that a CRS is made from, with any datum shift that it has."""
    if is_geographic(wkt):
        return wkt
    if "base_crs" not in _bare(wkt):
        return None
    crs, base = (
        _projjson(_without_heights(wkt)),
        {"type": "GeographicCRS", **_bare(wkt)["base_crs"]},
    )
    found = parse_crs(json.dumps(crs | {"source_crs": base} if "source_crs" in crs else base))
    return found if is_geographic(found) else None


def central_meridian(wkt: str) -> float:
    parameters = _bare(wkt).get("conversion", {}).get("parameters", ())
    return float(next((p["value"] for p in parameters if p["name"].startswith("Longitude of")), 0))


@lru_cache(maxsize=64)
def same_crs(first: str, second: str) -> bool:
    from rasterio.crs import CRS

    return first == second or bool(
        CRS.from_wkt(_without_heights(first)) == CRS.from_wkt(_without_heights(second))
    )


def crs_name(wkt: str | None) -> str:
    """Its code, such as EPSG:32633, or failing that its name."""
    if wkt is None:
        return "no CRS"
    code = re.search(r'(?:AUTHORITY|ID)\["(\w+)","?(\w+)"?\]\]$', wkt)
    return ":".join(code.groups()) if code else wkt.split('"')[1]
