"""`segeval.estimate`: from its options to the points and the maps, and on to estimates."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from segeval.api import running
from segeval.doubts import Doubt, settle
from segeval.errors import InputError
from segeval.formats.gdal.access import gdal_settings
from segeval.formats.tables.design import NO_COLUMN
from segeval.formats.tables.points import Samples, Wanted, read_samples
from segeval.inputs.keywords import parse_request
from segeval.inputs.names import name_maps
from segeval.inputs.records import record_run, with_options
from segeval.inputs.spec import Request, Source, as_source, own_options, recorded_path
from segeval.inputs.vectors import zones_source
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.model.legend import code_for_name
from segeval.notes import Note
from segeval.options import changed, declared, filled, takes
from segeval.options.sampling import Columns, EstimateOptions
from segeval.output.writers.json import to_builtin
from segeval.paths import is_file, is_path
from segeval.results.of_datasets import with_origin
from segeval.sampling.design_doubts import (
    drawn_doubt,
    merged_strata_doubt,
    other_map_doubts,
    unused_columns_doubt,
)
from segeval.sampling.estimators import estimate_sample
from segeval.sampling.frames import pixels_of_polygons
from segeval.sampling.label_doubts import gap_doubts, label_doubts, repeats_doubt
from segeval.sampling.labelled import (
    SampledMap,
    from_column,
    from_raster,
    names_in_columns,
    plan_for_points,
)
from segeval.sampling.readings import SampleReading
from segeval.sampling.strata import Design, load_sizes
from segeval.sampling.stratified_sample import from_matrix
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    import xarray as xr

_DESIGN_FIELDS = ("strata_field", "weight_field", "cluster_field")
# The options that may name a column of the samples, beside `field`.
COLUMN_OPTIONS = (*declared(Columns), "zone_field")


@takes(EstimateOptions)
def estimate(*, predicted: Any = None, **options: Unpack[EstimateOptions]) -> xr.Dataset:
    """Accuracy, ICE and class areas from a probability sample, with standard errors.

    Areas in hectares are ground areas, whatever the `weight`. Zones may cut across the strata.

    Args:
        predicted: The map, or several. By default the first one's classes are the strata.

    Returns:
        A variable for each metric and for ``proportion``, ``area`` and ``area_ha``, along
        ``statistic``: value, se, low and high. Beside it, one such as ``recall_thin`` marks
        the scores that rest on too few points. Also ``mapped_area_ha``, ``sample_matrix``,
        ``population_matrix`` and ``matrix_ha``. ``present`` is false for a class that only the
        legend has. One such as ``mean_iou_unscored_classes`` counts the mapped classes that a mean
        lacks, and if there are any only its interval should be quoted. Several maps add
        ``map``, and ``accuracy_difference`` and the like. Zones add ``zone``, and the whole map's
        results are then ``accuracy_whole`` and the like.
    """
    as_given, samples = changed(EstimateOptions, options), options["samples"]
    passed_over = [name for name in _DESIGN_FIELDS if as_given.get(name) == NO_COLUMN]
    options = filled(EstimateOptions, as_given | dict.fromkeys(passed_over))
    _check_options(options)
    notes: list[Note] = []
    design, sources, crs = _design(options, notes), list(_tables(options)), ""
    options["missing"] = None  # it is about the points, and not about how the map is read
    if isinstance(samples, Counts):
        sample = from_matrix(_sample_matrix(samples, predicted, options), design)
    else:
        reading = settled(
            read_in_one_coding(predicted, options, design, notes),
            notes,
            passed_over=[as_flag(name) for name in passed_over],
            has_plots=options["cluster_field"] is not None,
        )
        sample, crs = reading.sample, reading.points.crs or ""
        read = *reading.maps, reading.by_strata
        sources += [source for map in read if map for source in map.sources]

    base = _baseline(options["baseline"], list(sample.surveys), predicted)
    result = estimate_sample(sample, base, options["confidence"], options["interval"], notes)
    # As variables, the points would multiply the rows of `to_dataframe`.
    points = json.dumps({name: to_builtin(own) for name, own in sample.points.items()}, default=str)
    run = record_run(predicted, as_given, sources)
    result = result.assign_attrs(crs=crs, run=run, points=points)
    return with_origin(result, "estimate", sources, zones_source(options))


def _design(options: EstimateOptions, notes: list[Note]) -> Design:
    sizes = options["strata_sizes"]
    return Design(
        options["design"],
        None if sizes is None else load_sizes(sizes, notes),
        options["weight"],
        options["drawn"],
        options["hectares_per_unit"],
        options["fpc"],
        options["missing"],
    )


def _tables(options: EstimateOptions) -> Iterator[str]:
    """The files beside the maps that an estimate rests on."""
    for name in (
        "samples",
        "strata",
        "strata_sizes",
        "legend",
        "reference_recode",
        "predicted_recode",
    ):
        own = vars(as_source(options.get(name))).values()
        yield from (os.fspath(path) for path in own if is_path(path) and is_file(path))


def _check_options(options: EstimateOptions) -> None:
    def has(*names: str) -> bool:
        return any(options.get(name) is not None for name in names)

    if has("missing") and isinstance(options["samples"], Counts):
        raise InputError("A sample matrix has no point that is missing from the map.")
    if options["design"] == "simple" and has("strata", "strata_field"):
        raise InputError(
            "A simple random sample has no strata. Drop --design simple, or the strata."
        )
    if (options["drawn"], options["weight"]) == ("area", "pixels"):
        raise InputError("With --drawn area every result is by area, so drop --weight pixels.")
    if options["fpc"] and options["drawn"] == "area":
        raise InputError("Points drawn by area come from no finite set of units, so drop --fpc.")
    if has("x_field") != has("y_field"):
        raise InputError("--x-field and --y-field go together.")
    if has("before_field") and has("alternate_field", "reference_recode"):
        raise InputError("--before-field goes with no --alternate-field and no --reference-recode.")
    if has("by") and not has("zones", "zone_field"):
        raise InputError("--by zone needs --zones FILE, or the samples' own --zone-field.")
    if has("weight_field") and has("strata_sizes") != options["fpc"]:
        raise InputError(
            "Beside --weight-field, --strata-sizes and --fpc go together: the weights size the "
            "strata, and the sizes only count the units that were drawn from."
        )


def _baseline(name: str | None, maps: Sequence[str], predicted: Any) -> int:
    """Find a map by its name or its path."""
    if name is None:
        return 0
    if len(maps) == 1:
        raise InputError("--baseline needs two or more maps.")
    paths = [recorded_path(as_source(source)) for source in name_maps(predicted).values()]
    for spellings in (maps, paths, list(map(os.path.basename, paths))):
        if spellings.count(name) == 1:
            return spellings.index(name)
    raise InputError(f"There is no map named '{name}'. The maps are {listing(maps)}.")


def _sample_matrix(counts: Counts, predicted: Any, options: EstimateOptions) -> CountData:
    data = data_of(counts)
    of_points = {"x_field", "crs", "strata", "zones", "mask", *COLUMN_OPTIONS}
    request = parse_request(
        {**options, "zones": None, "zone_field": None}, None, None, lambda: data.legend.names
    )
    of_codes = request.recorded.keys() - {"legend", "exclude_from_mean"}
    if predicted is not None or of_codes or of_points & changed(EstimateOptions, options).keys():
        raise InputError(
            "A sample matrix takes strata_sizes, a legend and exclude_from_mean, but no map, "
            "field, CRS, strata or option that changes codes."
        )
    return with_options(data, options)


def read_in_one_coding(
    predicted: Any, options: EstimateOptions, design: Design, notes: list[Note]
) -> SampleReading:
    """Read the points and the maps, and again for as long as a doubt changes what codes mean."""
    reading = read_points(predicted, options, design)
    chosen, said = settle(label_doubts(reading), as_is=options["as_is"])
    notes += said
    if not chosen:
        return reading
    return read_in_one_coding(
        predicted, filled(EstimateOptions, {**options, **chosen}), design, notes
    )


def settled(
    reading: SampleReading, notes: list[Note], *, passed_over: Collection[str], has_plots: bool
) -> SampleReading:
    """The reading to estimate from. Repeats come first, as the other doubts rest on the count.

    Args:
        passed_over: The options for which the user said that no column holds them.
        has_plots: Whether the user named the plots, within which rows may repeat at will.
    """
    as_is = reading.request.rules.options["as_is"]

    def settle_all(*doubts: Doubt | None) -> SampleReading:
        changes, said = settle(filter(None, doubts), as_is=as_is)
        notes.extend(said)
        return replace(reading, **changes) if changes else reading

    if not has_plots:
        reading = settle_all(repeats_doubt(reading))
    reading = settle_all(merged_strata_doubt(reading))
    return settle_all(
        unused_columns_doubt(reading, passed_over),
        *other_map_doubts(reading),
        drawn_doubt(reading),
        *gap_doubts(reading),
    )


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
