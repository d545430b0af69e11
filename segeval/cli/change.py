from typing import Any

import click

import segeval
from segeval.cli.flags import BY_ZONE, EXECUTION, ONE_MAP, flags, keywords
from segeval.cli.inputs import with_own_options
from segeval.cli.outputs import check_outputs, emit, show_progress, write_files
from segeval.cli.verb import verb

_OPTIONS = (
    *("bands", "zones", "zone_field", "by", "change_map"),
    *(*ONE_MAP, "predicted_threshold", "for", "align", *EXECUTION),
)
_IGNORE = {
    "help": "Codes or names that are not classes. A pixel with one at either date is left out."
}


@verb(
    lead=("legend", "zones", "zone_field", "change_map", "tables", "report"),
    examples=(
        "2013.tif 2022.tif --legend legend.csv --change-map change.tif",
        "2013.tif 2022.tif --zones zones.gpkg --zone-field name --tables change.xlsx",
    ),
)
@click.argument("predicted", nargs=-1, required=True, metavar="MAP...")
@flags("format", "report", "tables", "layer", *_OPTIONS, by=BY_ZONE, ignore=_IGNORE)
def change(predicted: tuple[str, ...], **values: Any) -> None:
    """Give transitions, gain, loss, net change and swap between dates.

    The maps are in order of time, or one stack with --bands. The --predicted- flags apply to
    every date, and --for to one.
    """
    from segeval.results.of_datasets import dataset_result

    if values["layer"] and not values["zones"]:
        raise click.UsageError("A layer of change holds its zones, so --layer needs --zones FILE.")
    check_outputs(predicted, values)
    maps = with_own_options(predicted, values)
    result = segeval.change(maps, progress=show_progress(), **keywords(values, *_OPTIONS))
    emit(write_files(dataset_result(result), values), values["format"])
