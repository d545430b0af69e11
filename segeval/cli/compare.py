from typing import Any

import click

from segeval.cli.flags import CHOICE, OUTPUTS, SCAN, TESTING, flags
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import analysis_of, emit, judged, write_files
from segeval.cli.verb import verb

_FAIL_IF = {"help": "Exit with 3 if this holds of a difference, as in 'mean_iou<-0.005'."}


@verb(
    lead=("reference", "legend", "ignore", "metric", "model", "fail_if", "format"),
    examples=(
        "unet/ segformer/ --reference masks/ --ignore 255 --metric mean_iou",
        "--model unet='runs/unet_*' --model seg='runs/seg*' --reference masks/ --ignore 255",
        "old.nc new.nc --fail-if 'mean_iou<-0.005'",
    ),
)
@click.argument("predicted", nargs=-1, metavar="BASELINE OTHER...")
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
    "baseline",
    *TESTING,
    fail_if=_FAIL_IF,
)
def compare(predicted: tuple[str, ...], **values: Any) -> None:
    """Test whether maps differ from a baseline.

    The maps are rasters or folders of masks, or saved runs that saw the same reference. To
    compare training recipes and not single maps, name the runs of each with --model.
    """
    if len(predicted) == 1 and values["reference"] and not values["model"]:
        raise click.UsageError("A comparison needs two or more maps.")
    if values["by"] and values["model"]:
        raise click.UsageError(
            "--by compares single maps, and --model their means. Drop one, or use segeval evaluate."
        )
    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    analysis = analysis_of(counts, values)
    result = judged(analysis.comparison(values["by"]), values, analysis.data)
    emit(write_files(result, values, counts), values["format"])
