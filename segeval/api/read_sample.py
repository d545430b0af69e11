"""From the options of an estimate to its points, and to what the maps say of them."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from segeval.api import running
from segeval.doubts import Doubt, settle
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.tables.design import STRATUM, WEIGHT
from segeval.formats.tables.points import Samples, Wanted, read_samples
from segeval.inputs.keywords import parse_request
from segeval.inputs.spec import Request, Source, as_source, own_options
from segeval.model.legend import code_for_name
from segeval.notes import Note
from segeval.options import OptionError, changed, declared, filled, parsers
from segeval.options.sampling import Columns, EstimateOptions
from segeval.sampling.dates import frame_of_a_later_date, within_frame
from segeval.sampling.design_doubts import (
    drawn_doubt,
    merged_strata_doubt,
    other_map_doubts,
    unused_columns_doubt,
)
from segeval.sampling.frames import pixels_of_polygons
from segeval.sampling.interpreters import (
    DECISION,
    interpreter_fields,
    with_any_labels,
    with_majority,
)
from segeval.sampling.label_doubts import gap_doubts, label_doubts, repeats_doubt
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

# The options that may name a column of the samples, beside `field` and `interpreters`.
COLUMN_OPTIONS = (*declared(Columns), "zone_field")
_OF_RASTERS = "band", "threshold", "glob", "date", "asset"


def label_columns(options: EstimateOptions) -> list[str]:
    """Those of `field`. Commas part them, unless the samples have a column of the whole name."""
    source = as_source(options["samples"])
    field = options["field"] or source.field
    if isinstance(field, str) and "," in field:
        with suppress(InputError):
            read_samples(source.data, Wanted({"--field": field}, located=False), None)
            return [field]
    return parsers.names("--field", field or ())


def read_settled(
    predicted: Any,
    options: EstimateOptions,
    design: Design,
    notes: list[Note],
    *,
    passed_over: Collection[str],
    first: SampleReading | None = None,
) -> SampleReading:
    """The reading to estimate from. Repeats come first, as the other doubts rest on the count.

    Args:
        passed_over: The options for which the user said that no column holds them.
        first: If the map is of a later date, the reading of the first.
    """
    reading = _read_in_one_coding(predicted, options, design, notes, first)

    def settle_all(*doubts: Doubt | None) -> SampleReading:
        changes, said = settle(filter(None, doubts), as_is=options["as_is"])
        notes.extend(said)
        return replace(reading, **changes) if changes else reading

    if options["cluster_field"] is None:  # within a plot, rows may repeat at will
        reading = settle_all(repeats_doubt(reading))
    if first:
        both = replace(first, maps=[*first.maps, *reading.maps])
        return settle_all(*other_map_doubts(both, are_dates=True), *gap_doubts(reading))
    reading = settle_all(merged_strata_doubt(reading))
    return settle_all(
        unused_columns_doubt(reading, passed_over),
        *other_map_doubts(reading),
        drawn_doubt(reading),
        *gap_doubts(reading),
    )


def _read_in_one_coding(
    predicted: Any,
    options: EstimateOptions,
    design: Design,
    notes: list[Note],
    first: SampleReading | None,
) -> SampleReading:
    """Read the points and the maps, and again for as long as a doubt changes what codes mean."""
    while True:
        reading = _read_points(predicted, options, design, first)
        if names := _interpreters(options):
            points, agreement = with_majority(
                reading.points, names, reading.maps[0].legend, reading.request
            )
            reading = replace(reading, points=points, agreement=agreement)
        chosen, said = settle(label_doubts(reading), as_is=options["as_is"])
        notes += said
        if not chosen:
            return reading
        options = filled(EstimateOptions, {**options, **chosen})


def _interpreters(options: EstimateOptions) -> list[str]:
    names = parsers.names("--interpreters", options["interpreters"] or ())
    if options["interpreters"] is not None and len(names) < 2:
        raise OptionError("--interpreters takes two columns or more. One goes in --field.")
    return names


def _read_points(
    predicted: Any, options: EstimateOptions, design: Design, first: SampleReading | None
) -> SampleReading:
    """The points, what each map says of them, and what the first does with any `strata`."""
    source = as_source(options["samples"])
    for option in own_options(source).keys() & _OF_RASTERS:
        raise InputError(
            f"The option '{option}' is for rasters, and the samples are points. Drop it."
        )
    points = read_samples(
        source.data, _wanted(options, has_map=predicted is not None), options["crs"]
    )
    if names := _interpreters(options):
        points = with_any_labels(points, names)
    labels = replace(source, data=None, field=None)  # its options apply, but it is no raster
    if predicted is None:
        map, request = _map_in_column(points, labels, options)
        return SampleReading(points, [map], None, request, design)

    def request_with(zones: Any, field: str | None) -> Request:
        """Without a file of zones, the field is a column of the points."""
        areas = {"zones": zones, "zone_field": None if zones is None else field}
        return parse_request({**options, **areas}, labels, predicted)

    request, by_strata = request_with(options["zones"], options["zone_field"]), None
    singles = [replace(request, maps={name: map}) for name, map in request.maps.items()]
    if points.polygons is not None:  # plots have the pixels of the first map, at every date
        with gdal_settings():
            plan = plan_for_points(points, first.request if first else singles[0])
            points = pixels_of_polygons(points, plan.scenes)
    is_stated = points.drawn or design.kind == "simple" or STRATUM in points.fields
    drawn_in = None if is_stated or options["strata"] is not None else first
    is_sized = _is_sized(points, design)
    with running("Sizing the strata", options) as execution:

        def read(own: Request) -> SampledMap:
            return from_raster(points, own, execution, options["tolerance"], is_sized=is_sized)

        if options["strata"] is not None or drawn_in:
            strata = (
                _first_map(drawn_in)
                if drawn_in
                else request_with(options["strata"], options["strata_field"]).zones
            )
            by_strata = read(replace(singles[0], zones=strata, zones_are_strata=True))
        # With no regions, that scan of the first map has all that another would find.
        known = [_without_zones(by_strata)] if by_strata and request.zones is None else []
        maps = known + [read(own) for own in singles[len(known) :]]
        maps = _with_one_legend([*(first.maps if first else ()), *maps])[-len(maps) :]
        reading = SampleReading(points, maps, by_strata, request, design)
        if drawn_in:
            frame = frame_of_a_later_date(drawn_in.sample.frame, by_strata)
            reading = replace(reading, maps=[within_frame(maps[0], frame)], by_strata=None)
            return reading.treated(drawn_in=frame)
        if maps[0].merges_classes and reading.takes_classes_as_strata:
            as_stored = replace(singles[0], zones=replace(_first_map(reading), recode=None))
            reading = replace(reading, by_stored_classes=read(as_stored))
    return reading


def _is_sized(points: Samples, design: Design) -> bool:
    """Whether the points or the options give all that the map's scan would add to an estimate."""
    if points.polygons is not None:
        return False
    has_sizes = design.sizes is not None or WEIGHT in points.fields
    if points.drawn:
        first, is_restated = points.drawn[0], has_sizes or STRATUM in points.fields
        return bool(first.strata) and not (first.zone or is_restated or design.kind == "simple")
    # Only the map tells which unit the sizes have, and how a pixel's area varies.
    return has_sizes and design.hectares_per_unit is not None and design.weight != "area"


def _first_map(reading: SampleReading) -> Source:
    """In the classes that are the strata."""
    first = next(iter(reading.request.maps.values()))
    return replace(first, recode=None) if reading.by_strata else first


def _without_zones(map: SampledMap) -> SampledMap:
    return replace(map, zones=None, sizes=map.sizes._replace(zones=()))


def _with_one_legend(maps: list[SampledMap]) -> list[SampledMap]:
    """The first map to name a code has the say. Raise if two give one name different codes."""
    names: dict[int, str] = {}
    for map in maps:
        own = map.legend.names.items()
        if moved := [name for code, name in own if code_for_name(names, name) not in (None, code)]:
            raise InputError(
                f"{map.name} has other codes than {maps[0].name} for {listing(moved)}. Give it the "
                f"same codes with --for {map.name} recode=FILE."
            )
        names = dict(own) | names
    return [replace(map, legend=replace(maps[0].legend, names=names)) for map in maps]


def _wanted(options: EstimateOptions, *, has_map: bool) -> Wanted:
    field, x, y = options["field"], options["x_field"], options["y_field"]
    labels = interpreter_fields(_interpreters(options))
    labels |= {} if field is None else {DECISION if labels else "--field": str(field)}
    if not labels or has_map != (options["predicted_field"] is None):
        raise InputError(
            "An estimate needs the column of reference labels as --field, and either a map or the "
            "column of map classes as --predicted-field, but not both."
        )
    given = changed(EstimateOptions, options)
    of_others = {"strata_field": "strata", "zone_field": "zones"}
    fields = labels | {
        as_flag(name): given[name]
        for name in COLUMN_OPTIONS
        if name in given and of_others.get(name) not in given
    }
    return Wanted(fields, has_map, (x, y) if x and y else None)


def _map_in_column(
    points: Samples, labels: Source, options: EstimateOptions
) -> tuple[SampledMap, Request]:
    given = changed(EstimateOptions, options)
    of_files = (f"predicted_{name}" for name in _OF_RASTERS)
    for name in ("strata", "zones", "mask", "tolerance", *of_files, "palette"):
        if name in given:
            column = {"strata": "--strata-field", "zones": "--zone-field"}.get(name)
            advice = f" If a column of the points has them, give it as {column}." if column else ""
            raise InputError(
                f"{as_flag(name)} needs the map itself, and not --predicted-field.{advice}"
            )
    of_labels = points.fields.keys() & {
        "--field",
        DECISION,
        *interpreter_fields(_interpreters(options)),
    }
    recodes: dict[str, Any] = dict.fromkeys(
        sorted(of_labels), options["reference_recode"] or labels.recode
    )
    recodes["--predicted-field"] = options["predicted_recode"]
    nodata = options["predicted_nodata"]
    names = {} if options["legend"] else names_in_columns(points, recodes, nodata)
    request = parse_request({**options, "zone_field": None}, labels, None, lambda: names)
    notes = list(request.notes)
    if idle := [n for n in ("crs", "workers", "scheduler") if n in given]:
        text = f"No map is read, so {listing(map(as_flag, idle))} has no effect."
        notes.append(Note("no effect", text))
    return replace(from_column(points, request, names), notes=tuple(notes)), request
