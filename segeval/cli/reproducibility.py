from typing import Any

import click

from segeval.cli.flags import CHOICE, OUTPUTS, SCAN, SCORES, TESTING, flags, given
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import emit, judged, write_files
from segeval.cli.verb import verb

_SETTINGS = ("weight", "min_gini", "min_scored", "confidence", "interval", "seed", *CHOICE)
_METRIC = {"help": "The metric to judge places by, such as mean_iou or iou:Car.  [default: mice]"}


@verb(
    lead=("reference", "legend", "metric", "zones", "zone_field", "group", "tile_map", "report"),
    examples=(
        "map.tif --reference ref.tif --tile-map tiles.tif",
        "map.tif --reference ref.tif --extents 32,64,128 --grains 1,2,4",
        "unet/ --reference masks/ --ignore 255 --group cities.csv --metric mean_iou",
    ),
)
@click.argument("predicted", nargs=-1)
@flags(
    "reference",
    "model",
    "extents",
    "grains",
    "format",
    *OUTPUTS,
    "photos",
    *SCAN,
    "scores",
    *SCORES,
    *_SETTINGS,
    metric=_METRIC,
)
def reproducibility(predicted: tuple[str, ...], **values: Any) -> None:
    """Say how steady a score is from place to place, and where it fails.

    PREDICTED are rasters or folders of masks, or saved runs.
    """
    from segeval.model.counts import data_of
    from segeval.output.documents import spread
    from segeval.output.views.reproducibility import layout
    from segeval.stats.reproducibility.analysis import analyse

    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    result = analyse(data_of(counts), **given(values, "extents", "models", *_SETTINGS))
    document = spread(result, sorted(set(values["grains"] or counts.grains)))
    if values["models"]:
        from segeval.output.model_documents import with_deviations, with_models

        document = with_models(document, counts, values["models"], given(values, *TESTING))
        document = with_deviations(document, result.to_dataset())
    write_files(counts, values, document := judged(document, values))
    emit(document, values["format"], layout)
