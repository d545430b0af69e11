"""STAC items for rasters that a test has written."""

import json
from pathlib import Path

import rasterio
from rasterio.warp import transform_bounds

from tests.helpers import text


def item(path, day="2021-01-01", href=None, id=None, **asset):
    """It has no proj: fields."""
    with rasterio.open(path) as raster:
        box = transform_bounds(raster.crs, "EPSG:4326", *raster.bounds)
    return bare_item(
        id or Path(path).with_suffix("").as_posix(), box, href or str(path), day, **asset
    )


def bare_item(id, box, href, day="2021-01-01", **asset):
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": id,
        "bbox": list(box),
        "geometry": None,
        "properties": {"datetime": f"{day}T00:00:00Z"},
        "links": [],
        "assets": {"map": {"href": href, "roles": ["data"], **asset}},
    }


def items_of(folder, day="2021-01-01", **asset):
    return [item(path, day, **asset) for path in sorted(Path(folder).glob("*.tif"))]


def collection(path, items, **more):
    return text(path, json.dumps({"type": "FeatureCollection", "features": items, **more}))
