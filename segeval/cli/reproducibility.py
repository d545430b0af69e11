from typing import Any

import click

from segeval.cli.flags import CHOICE, OUTPUTS, SCAN, SCORES, flags
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import analysis_of, emit, write_files
from segeval.cli.verb import verb

_SETTINGS = ("weight", "min_gini", "min_scored", "confidence", "interval", *CHOICE)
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
    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    result = analysis_of(counts, values).spread(values["grains"] or ())
    emit(write_files(result, values, counts), values["format"])
