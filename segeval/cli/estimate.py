from typing import Any

import click

import segeval
from segeval.cli.flags import BY_ZONE, CHOICE, EXECUTION, ONE_MAP, flags, keywords
from segeval.cli.inputs import with_own_options
from segeval.cli.outputs import check_outputs, emit, judged, show_progress, write_files
from segeval.cli.verb import verb

_POINTS = (
    "x_field",
    "y_field",
    "crs",
    "predicted_field",
    "alternate_field",
    "before_field",
    "reference_recode",
)
_DESIGN = (
    *("design", "drawn", "strata", "strata_field", "strata_sizes", "cluster_field"),
    *("weight_field", "hectares_per_unit", "fpc"),
)
_RESULTS = ("zones", "zone_field", "by", "baseline", "confidence", "interval", "weight")
_OPTIONS = (
    *_POINTS,
    *_DESIGN,
    *_RESULTS,
    *ONE_MAP,
    "exclude_from_mean",
    "missing",
    "for",
    *EXECUTION,
)
_ZONE_FIELD = {"help": "The field that names the zones, in --zones or else in --samples."}
_MISSING = {
    "type": click.Choice(["drop"]),
    "help": "Points on the map's nodata, or outside it, are no part of the study.",
}
_FIELD = {"help": "The column that holds each point's true class."}


@verb(
    lead=("samples", "field", "legend", "zones", "zone_field", "tables", "report"),
    examples=(
        "map.tif --samples labelled.csv --field reference --tables accuracy.xlsx",
        "map.tif --samples labelled.csv --field reference --zones zones.tif",
    ),
)
@click.argument("predicted", nargs=-1)
@flags(
    *("format", *CHOICE, "fail_if", "report", "tables", "layer", *_OPTIONS),
    required=("samples", "field"),
    by=BY_ZONE,
    zone_field=_ZONE_FIELD,
    field=_FIELD,
    missing=_MISSING,
)
def estimate(predicted: tuple[str, ...], **values: Any) -> None:
    """Estimate accuracy and class areas from a sample of points.

    PREDICTED is the map, or a folder of its tiles. By default its classes are the strata.
    The population is what it maps, so an ignored code in it is left out like its nodata.
    Any further maps are compared with it on the same points.
    """
    from segeval.doubts import settle
    from segeval.output.gate import sample_doubts
    from segeval.results.of_datasets import dataset_result

    if bool(predicted) != (values["predicted_field"] is None):
        raise click.UsageError("Give the map as PREDICTED, or its classes with --predicted-field.")
    check_outputs(predicted, values)
    options = keywords(values, "samples", "field", *_OPTIONS)
    maps = with_own_options(predicted, values)
    result = segeval.estimate(predicted=maps or None, progress=show_progress(), **options)
    found = judged(dataset_result(result).with_choice(values["metric"], values["metrics"]), values)
    doubts = sample_doubts(found, are_gaps_dropped=values["missing"] == "drop")
    found = found.with_notes(settle(doubts, as_is=values["as_is"]).notes)
    emit(write_files(found, values), values["format"])
