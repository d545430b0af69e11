from typing import Any

import click

from segeval.cli.flags import CHOICE, OUTPUTS, SCAN, SCORES, TESTING, flags, given
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import analysis_of, emit, judged, write_files
from segeval.cli.verb import verb
from segeval.text import as_flag, listing

_SETTINGS = (*TESTING, "prevalence")


@verb(
    lead=("reference", "legend", "ignore", "by", "report", "save", "format"),
    examples=(
        "map.tif --reference ref.tif --legend legend.csv --report report.html",
        "unet/ segformer/ --reference masks/ --ignore 255 --metric mean_iou",
        "map.tif --reference ref.tif --zones zones.gpkg --zone-field name --by zone",
    ),
)
@click.argument("predicted", nargs=-1)
@flags(
    "reference",
    "model",
    "by",
    "format",
    *CHOICE,
    "fail_if",
    *OUTPUTS,
    "photos",
    *SCAN,
    "scores",
    *SCORES,
    *_SETTINGS,
)
def evaluate(predicted: tuple[str, ...], **values: Any) -> None:
    """Score maps against a reference.

    PREDICTED are rasters or folders of masks, or saved runs. Several are ranked.
    """
    if values["model"] and values["prevalence"]:
        raise click.UsageError("--model needs intervals, and --prevalence has none. Drop one.")
    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    analysis = analysis_of(counts, values)
    result = analysis.evaluation(values["by"])
    if values["prevalence"] and (files := given(values, "report", "tile_map", "layer")):
        text = (
            f"--prevalence does not apply to {listing(map(as_flag, files))}, which is as counted."
        )
        result = result.with_notes([text])
    emit(write_files(judged(result, values, analysis.data), values, counts), values["format"])
