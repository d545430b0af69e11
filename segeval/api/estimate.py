"""`segeval.estimate`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import segeval
from segeval.api.estimate_doubts import read_in_one_coding, settled
from segeval.api.estimate_inputs import COLUMN_OPTIONS, NO_ZONES
from segeval.errors import InputError, check_choice
from segeval.formats.legends.codes import Codes
from segeval.formats.legends.load import LegendSource, RecodeSource
from segeval.formats.tables.design import NO_COLUMN
from segeval.inputs.keywords import parse_request
from segeval.inputs.map_names import name_maps
from segeval.inputs.replay import with_options
from segeval.inputs.run_record import record_run
from segeval.inputs.spec import Band, Nodata, as_source, recorded_path
from segeval.inputs.zone_shapes import zones_source
from segeval.model.counts import Counts, data_of
from segeval.model.data import CountData
from segeval.notes import Note
from segeval.paths import absolute, is_file, is_path
from segeval.sampling.estimators import estimate_sample
from segeval.sampling.sizes import Sizes, load_sizes
from segeval.sampling.strata import Design
from segeval.sampling.stratified_sample import from_matrix
from segeval.stats.proportions import Interval
from segeval.stats.tallies import Weight
from segeval.text import as_flag, listing

if TYPE_CHECKING:
    import xarray as xr

_DESIGN_FIELDS = ("strata_field", "weight_field", "cluster_field")


def estimate(
    *,
    samples: Any,
    predicted: Any = None,
    field: str | None = None,
    x_field: str | None = None,
    y_field: str | None = None,
    crs: str | None = None,
    design: Literal["stratified", "simple"] = "stratified",
    drawn: Literal["pixels", "area"] | None = None,
    strata: Any = None,
    strata_field: str | None = None,
    strata_sizes: Sizes | None = None,
    predicted_field: str | None = None,
    before_field: str | None = None,
    cluster_field: str | None = None,
    weight_field: str | None = None,
    alternate_field: str | None = None,
    zones: Any = None,
    zone_field: str | None = None,
    by: Literal["zone"] | None = None,
    baseline: str | None = None,
    hectares_per_unit: float | None = None,
    fpc: bool = False,
    confidence: float = 0.95,
    interval: Interval = "adjusted",
    weight: Weight | None = None,
    missing: Literal["drop"] | None = None,
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    exclude_from_mean: Codes | None = None,
    binary: bool = False,
    reference_recode: RecodeSource | None = None,
    predicted_recode: RecodeSource | None = None,
    predicted_nodata: Nodata | str | None = None,
    predicted_band: Band | None = None,
    palette: Literal["index", "colour"] | None = None,
    as_is: bool = False,
    predicted_glob: str | None = None,
    mask: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Accuracy, ICE and class areas from a probability sample, with standard errors.

    The arguments not listed here are those of `count`.

    Args:
        samples: Reference points or polygon plots: a table, a workbook, a vector file, a
            DataFrame or a dict of columns. Points from `sample` know their own design and CRS. Or
            a sample matrix as `Counts`, stratified by predicted class.
        predicted: The map, or several. By default the first one's classes are the strata.
        field: The column of reference labels, which may be codes or class names.
        x_field: The column of x or longitude, if its name does not tell. Likewise `y_field`.
        crs: The points' CRS. A table needs it, and it overrides a vector file's own.
        design: ``"simple"`` for a simple random sample, which is one stratum.
        drawn: What had an equal chance within a stratum: each pixel, or each hectare. With
            ``"area"``, every result is by ground area. It must be given where it matters.
        strata: A raster or polygons of the strata, if they are not the map's classes.
        strata_field: The field that names each stratum: of the `strata` polygons, or without
            them of the samples, which then need `strata_sizes`. Here, and for `cluster_field` and
            `weight_field`, ``"none"`` passes over a column that only seems to hold the design.
        strata_sizes: Pixels, areas or proportions, by stratum or in ascending order of stratum.
            Or a table of them.
        predicted_field: The column of map classes, in place of a `predicted` raster.
        before_field: For a change map, the column of labels at the earlier date. `field` then has
            those at the later.
        cluster_field: The column that names each point's plot, if whole plots were drawn.
        weight_field: The column of what each point stands for, in place of the strata's sizes.
        alternate_field: The column of a second label, with which a map is right too.
        zones: Polygons or a raster of regions to estimate apart. They may cut across the strata.
        zone_field: The field that names each zone: of the `zones`, or without them of the samples.
        by: ``"zone"``, which zones imply.
        baseline: The map that the others are compared with. By default the first.
        hectares_per_unit: The area of one unit of `strata_sizes` or of weight.
        fpc: Apply the finite population correction.
        confidence: The level of the intervals.
        interval: ``"wald"`` for the estimate ± z standard errors, which many reporting rules
            prescribe. For rare classes it is too narrow.
        weight: Whether the metrics weigh pixels or ground area. Areas in hectares are ground
            areas either way. By default it is area, if the pixels differ in it by over 1%.
        missing: ``"drop"`` says that points on the map's nodata are no part of the study.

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
    as_given = dict(locals())
    passed_over = [name for name in _DESIGN_FIELDS if as_given[name] == NO_COLUMN]
    keywords = as_given | dict.fromkeys(passed_over)
    _check_options(keywords)
    del keywords["missing"]  # it is about the points, and not about how the map is read
    notes: list[Note] = []
    sizes = None if strata_sizes is None else load_sizes(strata_sizes, notes)
    plan = Design(design, sizes, weight, drawn, hectares_per_unit, fpc, missing)
    given = samples, strata, strata_sizes, legend, reference_recode, predicted_recode
    paths = [value for source in given for value in vars(as_source(source)).values()]
    sources, places = [os.fspath(path) for path in paths if is_path(path) and is_file(path)], ""
    if isinstance(samples, Counts):
        sample = from_matrix(_sample_matrix(samples, keywords), plan)
    else:
        reading = settled(
            read_in_one_coding(keywords, plan, notes),
            notes,
            passed_over=[as_flag(name) for name in passed_over],
            has_plots=keywords["cluster_field"] is not None,
        )
        sample, places = reading.sample, reading.points.crs or ""
        read = *reading.maps, reading.by_strata
        sources += [source for map in read if map for source in map.sources]

    base = _baseline(baseline, list(sample.surveys), predicted)
    result = estimate_sample(sample, base, confidence, interval, notes)
    run = record_run(estimate, as_given, sources)
    result.attrs |= {"crs": places, "run": run, "segeval_version": segeval.__version__}
    result.encoding["sources"] = [*map(absolute, sources)]  # no picture or page may replace these
    # As variables, the points would multiply the rows of `to_dataframe`.
    result.encoding |= {"zones": zones_source(keywords), "points": sample.points}
    return result


def _check_options(keywords: Mapping[str, Any]) -> None:
    def has(*names: str) -> bool:
        return any(keywords[name] is not None for name in names)

    check_choice("design", keywords["design"], "stratified", "simple")
    check_choice("weight", keywords["weight"], None, "pixels", "area")
    check_choice("drawn", keywords["drawn"], None, "pixels", "area")
    check_choice("missing", keywords["missing"], None, "drop")
    check_choice("by", keywords["by"], None, "zone")
    if has("missing") and isinstance(keywords["samples"], Counts):
        raise InputError("A sample matrix has no point that is missing from the map.")
    if keywords["design"] == "simple" and has("strata", "strata_field"):
        raise InputError(
            "A simple random sample has no strata. Drop --design simple, or the strata."
        )
    if (keywords["drawn"], keywords["weight"]) == ("area", "pixels"):
        raise InputError("With --drawn area every result is by area, so drop --weight pixels.")
    if keywords["fpc"] and keywords["drawn"] == "area":
        raise InputError("Points drawn by area come from no finite set of units, so drop --fpc.")
    if has("hectares_per_unit") and not (hectares := keywords["hectares_per_unit"]) > 0:
        raise InputError(f"--hectares-per-unit must be above 0, not {hectares}.")
    if has("x_field") != has("y_field"):
        raise InputError("--x-field and --y-field go together.")
    if has("before_field") and has("alternate_field", "reference_recode"):
        raise InputError("--before-field goes with no --alternate-field and no --reference-recode.")
    if has("by") and not has("zones", "zone_field"):
        raise InputError("--by zone needs --zones FILE, or the samples' own --zone-field.")
    if has("weight_field") and has("strata_sizes") != keywords["fpc"]:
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


def _sample_matrix(counts: Counts, keywords: Mapping[str, Any]) -> CountData:
    data = data_of(counts)
    of_points = "predicted", "x_field", "crs", "strata", "zones", *COLUMN_OPTIONS
    options = parse_request({**keywords, **NO_ZONES}, None, None, lambda: data.legend.names).options
    if options.keys() - {"legend", "exclude_from_mean"} or any(
        keywords[name] is not None for name in of_points
    ):
        raise InputError(
            "A sample matrix takes strata_sizes, a legend and exclude_from_mean, but no map, "
            "field, CRS, strata or option that changes codes."
        )
    return with_options(data, keywords)
