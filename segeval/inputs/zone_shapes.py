"""The outline of each zone, read again from its polygons or traced from its raster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
import rasterio.features

from segeval.errors import InputError
from segeval.formats import open_features, open_rasters
from segeval.formats.gdal.access import gdal_settings, open_dataset, reading
from segeval.geo.shapes import Shapes, shapely
from segeval.inputs.folders import is_folder
from segeval.inputs.spec import Source, as_source, own_options
from segeval.inputs.vectors import Vector
from segeval.model.provenance import IN_MEMORY, Run
from segeval.model.table import Column
from segeval.model.zones import Zone
from segeval.paths import absolute, is_path, shown


def zones_source(keywords: Mapping[str, Any]) -> Source | None:
    """The zones among these keywords, if they are a file, in a form that holds from anywhere."""
    source = as_source(keywords.get("zones"))
    if not is_path(source.data):
        return None
    field = source.field or keywords.get("zone_field")
    return replace(source, data=absolute(os.fspath(source.data)), field=field)


def recorded_zones(runs: Sequence[Run]) -> Source | None:
    """The file of zones that all these scans had, if there is one."""
    sources = list(map(_zones_of_run, runs))
    described = [own and vars(own) for own in sources]
    return sources[0] if sources and described.count(described[0]) == len(sources) else None


def _zones_of_run(run: Run) -> Source | None:
    zones, field = run.options.get("zones"), run.options.get("zone_field")
    source = Source(**zones) if isinstance(zones, dict) else Source(zones)
    if source.data in (None, IN_MEMORY):
        return None
    return zones_source({"zones": replace(source, data=run.find(source.data)), "zone_field": field})


def zone_shapes(source: Source | None, zones: Sequence[Zone]) -> tuple[Column, str | None]:
    """A shape for each of these zones, and the shapes' CRS."""
    if source is None or is_folder(source.data):
        raise InputError(
            "A layer of zones takes their shapes from one file of --zones, and there is none."
        )
    with gdal_settings():
        if features := open_features(source.data):
            labels, shapes, crs = (
                Vector("zones", source, features).zones,
                features.geometries,
                features.crs,
            )
        else:
            labels, shapes, crs = _traced(source, zones)
    geos, parts = shapely(), dict[Any, list[Any]]()
    polygons, owners = Shapes.of(geos.make_valid(shapes), np.arange(len(shapes)))
    for polygon, owner in zip(polygons, owners, strict=True):
        parts.setdefault(labels[owner], []).append(polygon)
    if not set(zones) <= set(labels):
        raise InputError(f"{shown(source.data)} has changed since its zones were counted.")
    return np.array([geos.union_all(parts[z]) if z in parts else None for z in zones], object), crs


def _traced(source: Source, zones: Sequence[Zone]) -> tuple[list[Any], Column, str | None]:
    if own_options(source):
        raise InputError(
            "A layer cannot trace zones that have options of their own. Give polygons."
        )
    raster, *_ = open_rasters(source.data)
    with reading(raster.name), open_dataset(source.data) as dataset:
        band = rasterio.band(dataset, 1)
        traced = [
            (shapely().geometry.shape(s), int(v))
            for s, v in rasterio.features.shapes(band)
            if v == v and v != raster.nodata
        ]
    names = raster.legend([]).names if isinstance(zones[0], str) else {}
    shapes = np.array([shape for shape, _ in traced], object)
    return [names.get(code, code) for _, code in traced], shapes, raster.grid.crs
