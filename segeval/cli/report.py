from typing import Any

import click

from segeval.cli.flags import REPORT_SETTINGS, SCAN, SCORES, flags
from segeval.cli.inputs import get_counts, maps_and_models
from segeval.cli.outputs import analysis_of, print_notes, write_files
from segeval.cli.verb import verb


@verb(
    lead=("report", "reference", "legend", "ignore", "metric", "photos"),
    examples=(
        "map.tif --reference ref.tif --legend legend.csv --output report.html",
        "old.nc new.nc --metric mean_iou --output report.html",
    ),
)
@click.argument("predicted", nargs=-1)
@click.option("--output", "report", metavar="FILE.html", required=True, help="The report to write.")
@flags("reference", "model", "grains", "save", "tables", "layer", "error_map", "tile_map", *SCAN)
@flags("scores", *SCORES, *REPORT_SETTINGS)
def report(predicted: tuple[str, ...], **values: Any) -> None:
    """Write one HTML file with every result.

    PREDICTED are rasters or folders of masks, or saved runs.
    """
    maps, values["models"] = maps_and_models(predicted, values)
    counts = get_counts(maps, values)
    analysis = analysis_of(counts, values)
    result = analysis.ranking()
    if values["tables"] or values["layer"]:
        result = analysis.everything("zone" if counts.zones else None)
    print_notes(write_files(result, values, counts).notes)
