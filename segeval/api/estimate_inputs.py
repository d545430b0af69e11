"""Reading the points and the maps that the keywords of `segeval.estimate` name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.tables.points import Samples, Wanted, read_samples
from segeval.inputs.keywords import parse_request
from segeval.inputs.spec import Request, Source, as_source, own_options
from segeval.model.legend import code_for_name
from segeval.notes import Note
from segeval.output.progress import progress_bar
from segeval.sampling.labelled import (
    SampledMap,
    from_column,
    from_raster,
    names_in_columns,
    plan_for_points,
)
from segeval.sampling.plots import pixels_of_polygons
from segeval.sampling.readings import SampleReading
from segeval.sampling.strata import Design
from segeval.scan.execution import Execution
from segeval.text import as_flag, listing

# The options that may name a column of the samples, beside `field`.
COLUMN_OPTIONS = [
    f"{k}_field"
    for k in ("predicted", "strata", "zone", "cluster", "weight", "alternate", "before")
]
NO_ZONES = dict.fromkeys(["zones", "zone_field"])


def read_points(keywords: Mapping[str, Any], design: Design) -> SampleReading:
    """The points, what each map says of them, and what the first does with any `strata`."""
    source, predicted = as_source(keywords["samples"]), keywords["predicted"]
    for option in own_options(source).keys() & {"band", "threshold", "glob"}:
        raise InputError(f"A {option} is for rasters, and the samples are points.")
    points = read_samples(source.data, _wanted(source, keywords), keywords["crs"])
    labels = replace(source, data=None)  # its options apply, but it is no raster
    if predicted is None:
        map, request = _map_in_column(points, labels, {**keywords, "zone_field": None})
        return SampleReading(points, [map], None, request, design)

    def request_with(zones: str, field: str) -> Request:
        given = {"zones": keywords[zones], "zone_field": keywords[field]}
        return parse_request(
            {**keywords, **(NO_ZONES if given["zones"] is None else given)}, labels, predicted
        )

    request, by_strata = request_with("zones", "zone_field"), None
    singles = [replace(request, maps={name: map}) for name, map in request.maps.items()]
    if points.polygons is not None:
        with gdal_settings():
            points = pixels_of_polygons(points, plan_for_points(points, singles[0]).scenes)
    with progress_bar("Sizing the strata", shown=keywords["progress"]) as advance:
        execution = Execution(keywords["workers"], keywords["scheduler"], advance)
        if keywords["strata"] is not None:
            strata = request_with("strata", "strata_field").zones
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


def _wanted(source: Source, keywords: Mapping[str, Any]) -> Wanted:
    has_map, field = keywords["predicted"] is not None, keywords["field"] or source.field
    if field is None or has_map != (keywords["predicted_field"] is None):
        raise InputError("Samples need a field of labels, and either a map or a predicted_field.")
    of_others = {"strata_field": keywords["strata"], "zone_field": keywords["zones"]}
    fields = {"--field": field} | {
        as_flag(name): keywords[name]
        for name in COLUMN_OPTIONS
        if keywords[name] is not None and of_others.get(name) is None
    }
    return Wanted(
        fields, has_map, keywords["x_field"] and (keywords["x_field"], keywords["y_field"])
    )


def _map_in_column(
    points: Samples, labels: Source, keywords: Mapping[str, Any]
) -> tuple[SampledMap, Request]:
    for name in ("strata", "zones", "mask", "predicted_band", "predicted_glob", "palette"):
        if keywords[name] is not None:
            column = {"strata": "--strata-field", "zones": "--zone-field"}.get(name)
            advice = f" Those that the samples name go in {column}." * bool(column)
            raise InputError(
                f"{as_flag(name)} needs the map itself, and not --predicted-field.{advice}"
            )
    recodes = {
        "--field": keywords["reference_recode"] or labels.recode,
        "--predicted-field": keywords["predicted_recode"],
    }
    nodata = keywords["predicted_nodata"]
    names = {} if keywords["legend"] else names_in_columns(points, recodes, nodata)
    request = parse_request(keywords, labels, None, lambda: names)
    notes = list(request.notes)
    if idle := [n for n in ("crs", "workers", "scheduler") if keywords[n]]:
        text = f"No map is read, so {listing(map(as_flag, idle))} has no effect."
        notes.append(Note("no effect", text))
    return replace(from_column(points, request, names), notes=tuple(notes)), request
