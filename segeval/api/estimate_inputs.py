"""Reading the points and the maps that the keywords of `segeval.estimate` name."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from segeval.api.running import running
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.tables.points import Samples, Wanted, read_samples
from segeval.inputs.keywords import parse_request
from segeval.inputs.spec import Request, Source, as_source, own_options
from segeval.model.legend import code_for_name
from segeval.notes import Note
from segeval.options import changed, declared
from segeval.options.sampling import Columns, EstimateOptions
from segeval.sampling.frames import pixels_of_polygons
from segeval.sampling.labelled import (
    SampledMap,
    from_column,
    from_raster,
    names_in_columns,
    plan_for_points,
)
from segeval.sampling.readings import SampleReading
from segeval.sampling.strata import Design
from segeval.text import as_flag, listing

# The options that may name a column of the samples, beside `field`.
COLUMN_OPTIONS = (*declared(Columns), "zone_field")


def read_points(predicted: Any, options: EstimateOptions, design: Design) -> SampleReading:
    """The points, what each map says of them, and what the first does with any `strata`."""
    source = as_source(options["samples"])
    for option in own_options(source).keys() & {"band", "threshold", "glob"}:
        raise InputError(f"A {option} is for rasters, and the samples are points.")
    points = read_samples(
        source.data, _wanted(source, options, has_map=predicted is not None), options["crs"]
    )
    labels = replace(source, data=None)  # its options apply, but it is no raster
    if predicted is None:
        map, request = _map_in_column(points, labels, options)
        return SampleReading(points, [map], None, request, design)

    def request_with(zones: Any, field: str | None) -> Request:
        """Without a file of zones, the field is a column of the points."""
        areas = {"zones": zones, "zone_field": None if zones is None else field}
        return parse_request({**options, **areas}, labels, predicted)

    request, by_strata = request_with(options["zones"], options["zone_field"]), None
    singles = [replace(request, maps={name: map}) for name, map in request.maps.items()]
    if points.polygons is not None:
        with gdal_settings():
            points = pixels_of_polygons(points, plan_for_points(points, singles[0]).scenes)
    with running("Sizing the strata", options) as execution:
        if options["strata"] is not None:
            strata = request_with(options["strata"], options["strata_field"]).zones
            by_strata = from_raster(
                points, replace(singles[0], zones=strata, zones_are_strata=True), execution
            )
        # With no regions, that scan of the first map has all that another would find.
        known = [_without_zones(by_strata)] if by_strata and request.zones is None else []
        maps = known + [from_raster(points, each, execution) for each in singles[len(known) :]]
        reading = SampleReading(points, _with_one_legend(maps), by_strata, request, design)
        if maps[0].merges_classes and reading.takes_classes_as_strata:
            (first,) = singles[0].maps.values()
            as_stored = replace(singles[0], zones=replace(first, recode=None))
            reading = replace(reading, by_stored_classes=from_raster(points, as_stored, execution))
    return reading


def _without_zones(map: SampledMap) -> SampledMap:
    return replace(map, zones=None, sizes=map.sizes._replace(zones=()))


def _with_one_legend(maps: list[SampledMap]) -> list[SampledMap]:
    """The first map to name a code has the say. Raise if two give one name different codes."""
    names: dict[int, str] = {}
    for map in maps:
        own = map.legend.names.items()
        if moved := [name for code, name in own if code_for_name(names, name) not in (None, code)]:
            raise InputError(
                f"{map.name} has other codes than {maps[0].name} for {listing(moved)}. "
                f"--for {map.name} recode=FILE mends that."
            )
        names = dict(own) | names
    return [replace(map, legend=replace(maps[0].legend, names=names)) for map in maps]


def _wanted(source: Source, options: EstimateOptions, *, has_map: bool) -> Wanted:
    field, x, y = options["field"] or source.field, options["x_field"], options["y_field"]
    if field is None or has_map != (options["predicted_field"] is None):
        raise InputError("Samples need a field of labels, and either a map or a predicted_field.")
    given = changed(EstimateOptions, options)
    of_others = {"strata_field": "strata", "zone_field": "zones"}
    fields = {"--field": field} | {
        as_flag(name): given[name]
        for name in COLUMN_OPTIONS
        if name in given and of_others.get(name) not in given
    }
    return Wanted(fields, has_map, (x, y) if x and y else None)


def _map_in_column(
    points: Samples, labels: Source, options: EstimateOptions
) -> tuple[SampledMap, Request]:
    given = changed(EstimateOptions, options)
    of_files = "predicted_band", "predicted_threshold", "predicted_glob", "palette"
    for name in ("strata", "zones", "mask", *of_files):
        if name in given:
            column = {"strata": "--strata-field", "zones": "--zone-field"}.get(name)
            advice = f" Those that the samples name go in {column}." if column else ""
            raise InputError(
                f"{as_flag(name)} needs the map itself, and not --predicted-field.{advice}"
            )
    recodes = {
        "--field": options["reference_recode"] or labels.recode,
        "--predicted-field": options["predicted_recode"],
    }
    nodata = options["predicted_nodata"]
    names = {} if options["legend"] else names_in_columns(points, recodes, nodata)
    request = parse_request({**options, "zone_field": None}, labels, None, lambda: names)
    notes = list(request.notes)
    if idle := [n for n in ("crs", "workers", "scheduler") if n in given]:
        text = f"No map is read, so {listing(map(as_flag, idle))} has no effect."
        notes.append(Note("no effect", text))
    return replace(from_column(points, request, names), notes=tuple(notes)), request
