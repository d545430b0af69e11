from dataclasses import replace
from typing import Any

import click

import segeval
from segeval.cli.flags import EXECUTION, ONE_MAP, flags, keywords
from segeval.cli.outputs import check_outputs, emit, show_progress, write_files
from segeval.cli.verb import verb

_OPTIONS = (
    *("output", "size", "target_se", "target_area", "expected_accuracy", "expected_share"),
    *("allocation", "min_per_stratum", "design", "confidence", "seed", "blind"),
    *(*ONE_MAP, *EXECUTION),
)
_SEED = {"help": "The same seed gives the same points.  [default: 0]"}


@verb(
    lead=("output", "size", "target_se", "legend", "mask", "blind", "seed"),
    examples=(
        "map.tif --target-se 0.015 --expected-accuracy 0.85",
        "map.tif --size 600 --legend legend.csv --blind --output points.gpkg",
    ),
)
@click.argument("predicted", metavar="MAP")
@flags(*_OPTIONS, "format", "tables", seed=_SEED)
def sample(predicted: str, **values: Any) -> None:
    """Size and draw a sample of points to label.

    MAP is a raster, or a folder of its tiles. Its classes are the strata. Once the points'
    field 'reference' is filled in, segeval estimate reads the file as it is.
    """
    from segeval.results.of_datasets import dataset_result

    if values["blind"] and not values["output"]:
        raise click.UsageError("--blind is about the file of points, so it needs --output.")
    check_outputs([predicted], values)
    result = segeval.sample(predicted, progress=show_progress(), **keywords(values, *_OPTIONS))
    plan = dataset_result(result)
    plan = replace(plan, sample=plan.sample._replace(output=values["output"]))
    emit(write_files(plan, values), values["format"])
