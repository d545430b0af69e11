from typing import Any

import click

from segeval.cli.flags import CHOICE, OUTPUTS, SCAN, SCORES, TESTING, flags, given
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import emit, judged, write_files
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
    from segeval.model.counts import data_of
    from segeval.output.documents import evaluation
    from segeval.output.leaderboard import with_leaderboard
    from segeval.output.views.evaluation import layout
    from segeval.stats import evaluation as stats

    settings = given(values, "by", *_SETTINGS)
    if values["model"] and values["prevalence"]:
        raise click.UsageError("--model needs intervals, and --prevalence has none. Drop one.")
    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    document = evaluation(stats.evaluate(data_of(counts), **settings))
    if values["models"]:
        from segeval.output.model_documents import with_models

        document = with_models(document, counts, values["models"], given(values, *TESTING))
    if values["prevalence"] and (files := given(values, "report", "tile_map", "layer")):
        text = (
            f"--prevalence does not apply to {listing(map(as_flag, files))}, which is as counted."
        )
        document["notes"].append(text)
    document = with_leaderboard(
        judged(document, values, data_of(counts)), data_of(counts), given(values, *_SETTINGS)
    )
    write_files(counts, values, document)
    emit(document, values["format"], layout)
