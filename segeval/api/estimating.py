"""`segeval.estimate`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

import segeval
from segeval.api.frame import Frame, Sizes, sizes_for
from segeval.counts import Counts
from segeval.errors import InputError, check_choice
from segeval.present.progress import progress_bar
from segeval.read.legends import Codes, LegendSource, RecodeSource
from segeval.read.options import Nodata, Options, Source
from segeval.read.samples import read_samples
from segeval.read.views import Band
from segeval.scan.execution import Execution
from segeval.stats.scored import Scored, Weight
from segeval.stats.survey import Strata, Survey, estimate_survey

if TYPE_CHECKING:
    import xarray as xr


def estimate(
    *,
    samples: Source,
    predicted: Source = None,
    field: str | None = None,
    crs: str | None = None,
    design: Literal["stratified", "simple"] = "stratified",
    strata: Source = None,
    strata_field: str | None = None,
    strata_sizes: Sizes | None = None,
    predicted_field: str | None = None,
    hectares_per_unit: float | None = None,
    fpc: bool = False,
    confidence: float = 0.95,
    weight: Weight = "pixels",
    legend: LegendSource | None = None,
    ignore: Codes | None = None,
    exclude_from_mean: Codes | None = None,
    binary: bool = False,
    reference_recode: RecodeSource | None = None,
    predicted_recode: RecodeSource | None = None,
    predicted_nodata: Nodata | None = None,
    predicted_band: Band | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Accuracy, ICE and class areas from a probability sample, with standard errors.

    The arguments not listed here are those of `count`.

    Args:
        samples: Reference points: a CSV, GeoPackage, Shapefile or GeoJSON file, a DataFrame or a
            dict of columns. Or a sample matrix, as `Counts`, whose strata are its predicted classes.
        predicted: The map. It gives each point's class, and by default the strata and their sizes.
        field: The column of reference labels, which may be codes or class names.
        crs: The points' CRS. A table needs it, and it overrides a vector file's own.
        design: ``"simple"`` for a simple random sample, which is one stratum.
        strata: A raster or polygons of the strata, if they are not the map's classes.
        strata_field: The field that names each stratum: of the `strata` polygons, or without
            them of the samples, which then need `strata_sizes`.
        strata_sizes: Pixels, areas or proportions, by stratum or in ascending order of stratum.
        predicted_field: The column of map classes, in place of a `predicted` raster.
        hectares_per_unit: The area of one unit of `strata_sizes`, to get areas in hectares.
        fpc: Apply the finite population correction.
        confidence: The level of the normal intervals.
        weight: Whether strata are weighted by their pixels or their ground area. Areas in hectares
            are ground areas either way.

    Returns:
        A variable for each metric and for ``proportion``, ``area`` and ``area_ha``, along
        ``statistic``: value, se, low and high. Also ``sample_matrix`` and ``population_matrix``.
    """
    options = Options.among({**locals(), "field": None})
    check_choice("design", design, "stratified", "simple")
    check_choice("weight", weight, "pixels", "area")
    if design == "simple" and (strata is not None or strata_field is not None):
        raise InputError(
            "A simple random sample has no strata. Drop --design simple, or the strata."
        )
    if isinstance(samples, Counts):
        survey = _from_matrix(samples, _simple_or(design, strata_sizes))
        points, notes, name = samples.pixels, list(samples.notes), samples.maps[0]
    else:
        if field is None or (predicted is None) == (predicted_field is None):
            raise InputError(
                "Samples need a --field of reference labels, and a map or a predicted_field."
            )
        wanted = {"--field": field, "predicted_field": predicted_field}
        wanted["--strata-field"] = strata_field if strata is None else None
        fields = {option: name for option, name in wanted.items() if name is not None}
        table = read_samples(samples, fields, crs, located=predicted is not None)
        frame = Frame(table, options, design)
        if predicted is None:
            frame.read_predicted_field()
        else:
            with progress_bar("Sizing the strata", shown=progress) as advance:
                zoned = replace(
                    options, zones=strata, zone_field=None if strata is None else strata_field
                )
                frame.read_map(predicted, zoned, Execution(workers, scheduler, advance), weight)
        survey = frame.survey(strata_sizes)
        points, notes, name = frame.account, frame.notes, frame.name
    if hectares_per_unit is not None:
        if not hectares_per_unit > 0:
            raise InputError(f"--hectares-per-unit must be above 0, not {hectares_per_unit}.")
        survey = replace(
            survey,
            strata=replace(survey.strata, hectares=survey.strata.population * hectares_per_unit),
        )
    result = estimate_survey(replace(survey, fpc=fpc), confidence, notes)
    facts = {"map": name, "design": design, "segeval_version": segeval.__version__}
    return (
        result.assign(points=("reason", list(points.values())))
        .assign_coords(reason=list(points))
        .assign_attrs(facts)
    )


def _simple_or(design: str, sizes: Sizes | None) -> Sizes | None:
    if design == "stratified" and sizes is None:
        raise InputError("Without a map, the strata need their sizes: pass --strata-sizes.")
    return None if design == "simple" else sizes


def _from_matrix(counts: Counts, sizes: Sizes | None) -> Survey:
    cells = Scored.of(counts).rows.summed("reference", "predicted")
    if len(counts.maps) > 1 or cells["count"].dtype.kind == "f" or cells["predicted"].min() < 0:
        raise InputError(
            "A sample matrix must be one map's whole numbers of samples, each with a class."
        )
    if sizes is None:
        one = np.ones(1)
        return Survey(
            cells.with_keys(stratum=0), Strata(["all"], one, one), counts.classes, counts.legend
        )
    population = sizes_for(sizes, counts.classes, counts.legend)
    strata = Strata(counts.names, population, population, are_map_classes=True)
    return Survey(
        cells.with_keys(stratum=cells["predicted"]), strata, counts.classes, counts.legend
    )
